//! Fans a broker's rows out to their series and to the broker's totals.

use std::sync::Arc;

use super::registry::has_idled;
use super::shape::Total;
use super::stripes::{Counted, Targets};
use super::{Recorder, Tally};
use crate::model::{Batch, Kind, Point, Reading, Series};

impl Recorder {
    /// Moves everything recorded into `batch`, dated `at_ms`. Idle and deleted rows leave the
    /// tables, and with `evict_all` the others too.
    pub fn drain(&self, at_ms: i64, evict_all: bool, batch: &mut Batch) {
        self.drain_pins();
        let now = self.registry.now();
        let mut sums = [0_u64; Total::ALL.len()];
        self.stripes.retain(|row| {
            let tally = std::mem::take(&mut row.tally);
            if !tally.is_idle() {
                row.active_at = now;
                feed(row, tally, at_ms, batch);
                for (sum, total) in sums.iter_mut().zip(Total::ALL) {
                    if total.shape == row.shape {
                        *sum = sum.saturating_add(total.share.of(tally, row.is_system).sum);
                    }
                }
            }
            !evict_all && !row.is_deleted && !has_idled(row.active_at, now)
        });
        for (sum, total) in sums.into_iter().zip(Total::ALL) {
            let admit = || {
                self.registry.admit(
                    &self.broker,
                    total.stat,
                    Kind::Counter,
                    self.broker.cluster(),
                )
            };
            if let Some(Ok(series)) = (sum > 0).then(admit) {
                count(&series, Point::new(sum, 0), at_ms, batch);
            }
        }
    }
}

fn feed(row: &Counted, tally: Tally, at_ms: i64, batch: &mut Batch) {
    let Targets { amount, extra } = &row.targets;
    if row.shape.is_gauge() {
        let reading = Reading {
            value: tally.extra,
            at_ms,
        };
        amount.read(reading, at_ms);
        batch.count(amount, at_ms, tally.amount_point());
        batch.set_last_reading(amount, reading);
        return;
    }
    count(amount, tally.amount_point(), at_ms, batch);
    if let Some(extra) = extra {
        count(extra, tally.extra_point(), at_ms, batch);
    }
}

fn count(series: &Arc<Series>, point: Point, at_ms: i64, batch: &mut Batch) {
    series.count(at_ms, point);
    batch.count(series, at_ms, point);
}
