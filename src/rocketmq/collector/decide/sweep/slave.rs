//! The deliveries in one sweep of a slave.

use super::minute::SweptMinute;
use super::windows::SliceReadings;
use crate::model::{Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::decide::Context;
use crate::rocketmq::collector::decide::changes::Changes;
use crate::rocketmq::collector::decide::index::scale;
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::decide::ticks::TICK_MS;
use crate::rocketmq::collector::state::{BrokerState, Process, SliceCursor};

/// Whether a slave's get counter has not risen since a tick before `since_ms`. Its windows then
/// need not be read.
pub fn is_quiet(process: &Process, report: &NodeReport, since_ms: i64) -> bool {
    report.gets == Some(process.gets) && process.risen_ms < since_ms - TICK_MS
}

pub fn count_slave(
    state: &BrokerState,
    context: &Context<'_>,
    minute: &SweptMinute,
    slice: &SliceCursor,
    readings: &SliceReadings<'_>,
    quality: Quality,
    changes: &mut Changes,
) {
    let (since_ms, end_ms) = (minute.unread_since_ms, minute.ms.end);
    // An estimate from offsets has included what slaves delivered up to its end.
    let start_ms = minute.ms.start.max(slice.estimated_until_ms).min(end_ms);
    if readings.windows.is_err()
        || quality == Quality::Estimated
        || start_ms > since_ms.max(minute.ms.start)
        || minute.ms.start > since_ms
    {
        changes.mark_slave_estimated(
            context.node,
            Source::Deliveries,
            since_ms.min(start_ms)..end_ms,
        );
    }
    let timeline = context.of_window(start_ms..end_ms, Quality::Observed);
    let gets = readings.windows.iter().flat_map(|windows| &windows.gets);
    for (key, tally) in
        gets.filter(|(key, tally)| tally.amount > 0 && readings.keys.contains_key(*key))
    {
        let tally = scaled(
            *tally,
            end_ms.abs_diff(start_ms),
            end_ms.abs_diff(minute.ms.start),
        );
        changes.count_deliveries(key, &timeline, tally);
        let mut stored = state.deliveries.get(key).cloned().unwrap_or_default();
        stored.from_slaves = stored.from_slaves.saturating_add(tally.amount);
        changes.deliveries.insert(key.clone(), Some(stored));
    }
}

fn scaled(tally: Tally, numerator: u64, denominator: u64) -> Tally {
    let of = |value| scale(value, numerator, denominator);
    Tally::new(of(tally.calls), of(tally.amount), of(tally.extra))
}
