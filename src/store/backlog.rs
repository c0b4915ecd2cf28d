//! Keeps what waits for a failing disk within bounds, by giving up resolution and never counts.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{Batch, BrokerName, CoverageKey, Entry, Quality, Source};
use crate::time::{Calendar, DAY, HOUR, MINUTE};

/// About 40 MB.
pub(super) const DEFAULT_POINTS: usize = 1_000_000;

/// The last is longer than any day: daily totals stay exact, so no stretch crosses a midnight.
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
        estimated.extend(level_out(stretch));
        rest = later;
    }
    let has_coarsened = !estimated.is_empty();
    for (broker, seconds) in estimated {
        let quality = Quality::Estimated;
        batch.cover(
            CoverageKey {
                quality,
                ..CoverageKey::observed(&broker, Source::Recorder)
            },
            seconds,
        );
    }
    batch.consolidate();
    has_coarsened
}

/// Gives all entries of a broker the same minutes, so that each series merges into one entry.
/// Returns those minutes, where there is more than one.
fn level_out(entries: &mut [Entry]) -> BTreeMap<BrokerName, Range<i64>> {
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
