//! Divides a refused request until what the receiver objects to stands alone.
//!
//! Prometheus drops a whole request for one bad sample, and no receiver says which samples it kept.
//! So the request is sent again in parts, each series still in time order, and a part is skipped
//! only when it is refused and cannot usefully be divided. Nothing here is stored: after a crash
//! the whole request is sent, and divided again.

use std::collections::BTreeSet;

use super::refusal::Refusal;
use super::wire::{TimeSeries, WriteRequest, decode};
use crate::error::Result;

/// After this many refusals, no more is spent on finding single series that are out of order. A
/// receiver that has all of them already would otherwise get a request for each sample.
const SEARCH_REFUSALS: usize = 256;

/// What is left to send of one stored request.
#[derive(Debug)]
pub(super) struct Parts {
    /// The last is sent next. None is empty.
    stack: Vec<Part>,
    /// Why the whole request was refused, if it was.
    first_refusal: Option<Refusal>,
    refusals: usize,
}

#[derive(Debug, Default)]
struct Part {
    series: Vec<TimeSeries>,
    /// Whether it is what remained when its oldest minute was taken off.
    is_remainder: bool,
}

impl Parts {
    /// The samples of `body`, or none if it cannot be read.
    pub fn new(body: &[u8]) -> Self {
        let mut parts = Self {
            stack: Vec::new(),
            first_refusal: None,
            refusals: 0,
        };
        parts.push(decode(body).unwrap_or_default(), false);
        parts
    }

    pub fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// The body of the next part.
    pub fn body(&self) -> Result<Vec<u8>> {
        let mut request = WriteRequest::default();
        request.extend(
            self.stack
                .last()
                .map_or(Vec::new(), |part| part.series.clone()),
        );
        request.compress()
    }

    /// The times of the next part's samples.
    pub fn times_ms(&self) -> BTreeSet<i64> {
        let series = self.stack.last().into_iter().flat_map(|part| &part.series);
        series
            .flat_map(|one| &one.samples)
            .map(|sample| sample.at_ms)
            .collect()
    }

    /// Has the next part's samples up to `until_ms` sent apart from the later ones, and first.
    pub fn split_at(&mut self, until_ms: i64) {
        let Part { series, .. } = self.stack.pop().unwrap_or_default();
        let (mut earlier, mut later) = (series.clone(), series);
        for (early, late) in earlier.iter_mut().zip(&mut later) {
            early.samples.retain(|sample| sample.at_ms <= until_ms);
            late.samples.retain(|sample| sample.at_ms > until_ms);
        }
        self.push(later, true);
        self.push(earlier, false);
    }

    /// Is done with the next part, without dividing it.
    pub fn pop(&mut self) {
        self.stack.pop();
    }

    /// Divides the next part, which was refused, or else skips it. Returns the time of the samples
    /// that are lost by this, if any are.
    pub fn refuse(&mut self, refusal: Refusal) -> Option<i64> {
        let first_refusal = *self.first_refusal.get_or_insert(refusal);
        self.refusals += 1;
        let blames_series = refusal == Refusal::TooLarge
            || (refusal == Refusal::OutOfOrder && self.refusals <= SEARCH_REFUSALS);
        if blames_series && self.halve() {
            return None;
        }
        let times = self.times_ms();
        let oldest = *times.first()?;
        if times.len() > 1 {
            self.split_at(oldest);
            return None;
        }
        self.pop();
        // The minute after a refused one is likely to be refused too, so it also goes alone.
        if self.stack.last().is_some_and(|part| part.is_remainder) {
            self.split_at(*self.times_ms().first()?);
        }
        // Mimir and Thanos keep the good samples of a request that they refuse for its old ones,
        // and then call those out of order when they come again.
        let was_kept = first_refusal == Refusal::TooOld && refusal == Refusal::OutOfOrder;
        (!was_kept).then_some(oldest)
    }

    /// Divides the next part's series in two, unless there is only one.
    fn halve(&mut self) -> bool {
        let Some(mut part) = self.stack.pop_if(|part| part.series.len() > 1) else {
            return false;
        };
        let second = part.series.split_off(part.series.len() / 2);
        self.push(second, false);
        self.push(part.series, false);
        true
    }

    fn push(&mut self, mut series: Vec<TimeSeries>, is_remainder: bool) {
        series.retain(|one| !one.samples.is_empty());
        if !series.is_empty() {
            self.stack.push(Part {
                series,
                is_remainder,
            });
        }
    }
}
