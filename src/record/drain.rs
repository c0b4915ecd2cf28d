//! Takes counts out of a recorder: fans its rows out to their series and to the broker's totals,
//! and removes the rows that are idle or deleted.

use std::sync::Arc;

use super::registry::has_idled;
use super::table::{RowDetails, RowSeries};
use super::{Deleted, Recorder, Tally};
use crate::model::histogram::PartSeries;
use crate::model::stats::{self, FAN_OUTS, Share};
use crate::model::{Batch, Kind, Point, Reading, Series};

impl Recorder {
    /// Moves everything recorded into `batch`, dated `at_ms`. Rows that are idle or deleted are
    /// removed, and with `evict_all` every row is.
    pub fn drain(&self, at_ms: i64, evict_all: bool, batch: &mut Batch) {
        self.drain_handles(evict_all && self.registry.is_closed());
        let now = self.registry.now();
        // For each typed call, the sum of its rows for ordinary topics and that for system topics.
        let mut sums = [[Tally::default(); 2]; FAN_OUTS.len()];
        // The series of histograms' parts are looked up afterwards, when no stripe is locked.
        let mut parts = Vec::new();
        self.stripes.retain(|tally, row| {
            if !tally.is_idle() {
                let tally = std::mem::take(tally);
                row.active_at = now;
                feed(row, tally, at_ms, batch);
                if let Some(buckets) = &mut row.buckets {
                    let counts = buckets.drain(tally.extra);
                    let counts = counts
                        .map(|(bucket, count)| (PartSeries::Bucket(bucket), Point::new(count, 0)));
                    let max = (PartSeries::Max, Point::new(tally.extra, tally.calls));
                    parts.push((
                        Arc::clone(&row.targets.amount),
                        Vec::from_iter(counts.chain([max])),
                    ));
                }
                let (call, tally) = match row.counts_as {
                    None => (row.call, tally),
                    Some((call, Share::Bytes)) => (call, Tally::new(0, 0, tally.amount)),
                    Some((call, _)) => (call, Tally::new(0, tally.amount, 0)),
                };
                if let Some(sums) = sums.get_mut(call as usize) {
                    sums[usize::from(row.is_system)].add(tally);
                }
            }
            !evict_all && !row.is_deleted && !has_idled(row.active_at, now)
        });
        for (histogram, points) in parts {
            for (part, point) in points {
                if let Ok(series) = self.registry.admit_part(&histogram, part) {
                    batch.count(&series, at_ms, point);
                }
            }
        }
        let (broker, cluster) = (&self.broker, self.broker.cluster());
        for (fan_out, [ordinary, system]) in FAN_OUTS.iter().zip(sums) {
            for (stat, share) in fan_out.totals() {
                let mut total = ordinary.point(share, false);
                total.add(system.point(share, true));
                if !total.is_idle()
                    && let Ok(series) = self.registry.admit(broker, stat, Kind::Counter, cluster)
                {
                    count(&series, total, at_ms, batch);
                }
            }
        }
    }

    /// Takes the series of a deleted topic or group out of the registry, and marks their rows for
    /// removal at the next drain. Returns the gauges among those series.
    ///
    /// The registry goes first. A record that races with the deletion is then still counted, and
    /// leaves no row behind that feeds a series which the registry has forgotten.
    pub fn delete(&self, deleted: Deleted<'_>) -> Vec<Arc<Series>> {
        self.drain_handles(false);
        let gauges = self.registry.forget(&self.broker, deleted);
        self.stripes.retain(|_, row| {
            let series = &row.targets.amount;
            row.is_deleted |= deleted.may_be_in(&series.key)
                && deleted.is_in(stats::shape_of(&series.family.stat), &series.key);
            true
        });
        gauges
    }
}

/// Passes a row's tally on to the row's own series.
fn feed(row: &RowDetails, tally: Tally, at_ms: i64, batch: &mut Batch) {
    let RowSeries { amount, extra } = &row.targets;
    let point = tally.point(Share::Amount, row.is_system);
    if row.call.kind() == Kind::Gauge {
        let value = tally.extra;
        amount.read(Reading { value, at_ms }, at_ms);
        batch.count(amount, at_ms, point);
        return batch.set_last_reading(amount, Reading { value, at_ms });
    }
    count(amount, point, at_ms, batch);
    if let Some(bytes) = extra {
        count(
            bytes,
            tally.point(Share::Bytes, row.is_system),
            at_ms,
            batch,
        );
    }
}

fn count(series: &Arc<Series>, point: Point, at_ms: i64, batch: &mut Batch) {
    series.count(at_ms, point);
    batch.count(series, at_ms, point);
}
