//! Bounds the memory of records that wait for a failing disk, by merging their minutes into longer
//! stretches. No count is lost.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{Batch, BrokerName, CoverageKey, Entry, Quality, Source};
use crate::time::{Calendar, DAY, HOUR, MINUTE};

/// How many points may wait before any are merged. They take about 40 MB.
pub(super) const DEFAULT_POINTS: usize = 1_000_000;

/// The lengths of stretch to try, in turn. Every stretch is cut at midnight, which keeps the daily
/// totals exact, so the last length stands for a whole day.
const WIDTHS: [i64; 3] = [10 * MINUTE, HOUR, 2 * DAY];

/// Merges the minutes before `now` into ever longer stretches, until `batch` has at most `target`
/// entries or one for each series and day. The stretches are marked as estimated.
///
/// Returns whether any resolution was lost.
pub(super) fn coarsen(batch: &mut Batch, calendar: &Calendar, now: i64, target: usize) -> bool {
    batch.consolidate();
    let mut has_coarsened = false;
    for width in WIDTHS {
        if batch.entries.len() > target {
            has_coarsened |= merge_stretches(batch, calendar, width, now - now.rem_euclid(MINUTE));
        }
    }
    has_coarsened
}

/// Merges each series' entries before `before` into stretches of `width` seconds. Returns whether
/// any stretch is longer than a minute.
fn merge_stretches(batch: &mut Batch, calendar: &Calendar, width: i64, before: i64) -> bool {
    batch.entries.sort_by_key(Entry::minute);
    let mut rest = batch.entries.as_mut_slice();
    let mut estimated = Vec::new();
    while let Some(start) = rest
        .first()
        .map(|first| first.seconds().start)
        .filter(|start| *start < before)
    {
        let day = calendar.day_at(start);
        let end = (start - (start - day.start) % width + width)
            .min(day.end)
            .min(before);
        let length = rest
            .partition_point(|entry| entry.seconds().start < end)
            .max(1);
        let (stretch, later) = rest.split_at_mut(length);
        estimated.extend(align_minutes(stretch));
        rest = later;
    }
    let has_coarsened = !estimated.is_empty();
    for (broker, seconds) in estimated {
        let mut key = CoverageKey::observed(&broker, Source::Recorder);
        key.quality = Quality::Estimated;
        batch.cover(key, seconds);
    }
    batch.consolidate();
    has_coarsened
}

/// Gives all of a broker's entries the same minutes, so that each series then merges into one
/// entry. Returns those minutes for each broker whose entries span more than one minute.
fn align_minutes(entries: &mut [Entry]) -> BTreeMap<BrokerName, Range<i64>> {
    let mut stretches = BTreeMap::<BrokerName, Range<i64>>::new();
    for entry in &*entries {
        let (broker, seconds) = (&entry.series.family.broker, entry.seconds());
        match stretches.get_mut(broker) {
            Some(held) => *held = held.start.min(seconds.start)..held.end.max(seconds.end),
            None => drop(stretches.insert(broker.clone(), seconds)),
        }
    }
    stretches.retain(|_, seconds| seconds.end - seconds.start > MINUTE);
    for entry in entries {
        if let Some(seconds) = stretches.get(&entry.series.family.broker) {
            entry.spread_over(seconds);
        }
    }
    stretches
}
