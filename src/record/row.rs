//! What one call records, and under which name.

use std::ops::Range;

use super::Shape;
use crate::model::Point;
use crate::model::share;

/// The name of a row, borrowed from the caller so that a lookup builds no `String`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row<'a> {
    pub shape: Shape,
    pub first: &'a str,
    pub second: &'a str,
    /// 0 where the shape has no queue.
    pub queue: i32,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(shape: Shape, first: &'a str, second: &'a str) -> Self {
        Self {
            shape,
            first,
            second,
            queue: 0,
        }
    }

    #[inline]
    pub fn in_queue(self, queue: i32) -> Self {
        Self { queue, ..self }
    }
}

/// What a row has had since it was last drained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    /// Calls, `times` or readings.
    pub calls: u64,
    /// Messages, `sum` or the peak.
    pub amount: u64,
    /// Bytes, nothing or the last reading.
    pub extra: u64,
}

impl Tally {
    #[inline]
    pub fn new(calls: u64, amount: u64, extra: u64) -> Self {
        Self {
            calls,
            amount,
            extra,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.amount = self.amount.saturating_add(other.amount);
        self.extra = self.extra.saturating_add(other.extra);
    }

    #[inline]
    pub fn merge(&mut self, other: Self, shape: Shape) {
        let peak = self.amount.max(other.amount);
        self.add(other);
        if shape.is_gauge() {
            (self.amount, self.extra) = (peak, other.extra);
        }
    }

    /// What falls within `part` of `0..whole` if it is spread evenly.
    pub fn share(self, part: Range<i64>, whole: i64) -> Self {
        let of = |total| share(total, &part, whole);
        Self::new(of(self.calls), of(self.amount), of(self.extra))
    }

    pub(super) fn is_idle(self) -> bool {
        self == Self::default()
    }

    pub(super) fn amount_point(self) -> Point {
        Point::new(self.amount, self.calls)
    }

    pub(super) fn extra_point(self) -> Point {
        Point::new(self.extra, self.calls)
    }
}
