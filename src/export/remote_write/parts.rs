//! Divides a refused request until what the receiver objects to stands alone.
//!
//! Prometheus drops a whole request for one bad sample, and no receiver says which samples it kept.
//! So the request is sent again in parts, each series still in time order, and a part is skipped
//! only when it is refused and cannot usefully be divided. Nothing here is stored: after a crash
//! the whole request is sent, and divided again.

use std::collections::BTreeSet;

use super::response::RejectionReason;
use super::wire::{TimeSeries, WriteRequest, decode};
use crate::error::Result;

/// After this many refusals, parts are no longer halved to find the series that is out of order. A
/// receiver that already has every sample would otherwise get a request for each.
const SEARCH_REFUSALS: usize = 256;

/// What is left to send of one stored request.
#[derive(Debug, Default)]
pub(super) struct DividedRequest {
    /// The parts, of which the last is sent next. Every part has at least one sample.
    stack: Vec<RequestPart>,
    /// Why the whole request was refused, if it was.
    first_refusal: Option<RejectionReason>,
    refusals: usize,
}

#[derive(Debug, Default)]
struct RequestPart {
    series: Vec<TimeSeries>,
    /// Whether this part is what remained when older minutes were split off.
    is_remainder: bool,
}

impl DividedRequest {
    /// The samples of `body`, or none if it cannot be read.
    pub fn new(body: &[u8]) -> Self {
        let mut parts = Self::default();
        parts.push(decode(body).unwrap_or_default(), false);
        parts
    }

    pub fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// The body of the next part.
    pub fn body(&self) -> Result<Vec<u8>> {
        let mut request = WriteRequest::default();
        request.extend(self.next_series().to_vec());
        request.compress()
    }

    /// The times of the next part's samples.
    pub fn times_ms(&self) -> BTreeSet<i64> {
        let samples = self.next_series().iter().flat_map(|one| &one.samples);
        samples.map(|sample| sample.at_ms).collect()
    }

    fn next_series(&self) -> &[TimeSeries] {
        self.stack.last().map_or(&[], |part| &part.series)
    }

    /// Splits the next part in two by time. The samples up to `until_ms` will be sent first.
    pub fn split_at(&mut self, until_ms: i64) {
        let RequestPart { series, .. } = self.stack.pop().unwrap_or_default();
        let (mut earlier, mut later) = (series.clone(), series);
        for (early, late) in earlier.iter_mut().zip(&mut later) {
            early.samples.retain(|sample| sample.at_ms <= until_ms);
            late.samples.retain(|sample| sample.at_ms > until_ms);
        }
        self.push(later, true);
        self.push(earlier, false);
    }

    /// Drops the next part, because it was accepted or is given up.
    pub fn pop(&mut self) {
        self.stack.pop();
    }

    /// Divides the next part, which was refused, or skips it if dividing cannot help. If samples
    /// are lost by the skip, returns their time.
    pub fn refuse(&mut self, refusal: RejectionReason) -> Option<i64> {
        let first_refusal = *self.first_refusal.get_or_insert(refusal);
        self.refusals += 1;
        let blames_series = refusal == RejectionReason::TooLarge
            || (refusal == RejectionReason::OutOfOrder && self.refusals <= SEARCH_REFUSALS);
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
        // When Mimir or Thanos refuses a request for its old samples, it still keeps the good ones.
        // It then calls those out of order when they come again, although nothing is lost.
        let was_kept =
            first_refusal == RejectionReason::TooOld && refusal == RejectionReason::OutOfOrder;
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
            self.stack.push(RequestPart {
                series,
                is_remainder,
            });
        }
    }
}
