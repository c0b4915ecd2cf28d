//! The time between two readings, cut at midnights and around time that other sources have counted.

use std::ops::Range;

use super::Context;
use crate::model::{MASTER, Quality, Ranges, share};
use crate::rocketmq::collector::state::Since;
use crate::time::DAY;

/// Two readings that are further apart than this cannot say in which minute the traffic fell.
const LONGEST_OBSERVED_MS: i64 = 90_000;
/// Bounds the requests and the writes that a long absence, or a wrong clock, can cause.
pub const LONGEST_GAP_MS: i64 = 31 * DAY * 1_000;

#[derive(Clone, Debug)]
pub struct Timeline {
    /// In order, and never empty.
    pub pieces: Vec<Piece>,
    pub quality: Quality,
}

/// A span of time within one day. It includes its end, so a poll at midnight counts towards the day
/// before.
#[derive(Clone, Debug)]
pub struct Piece {
    pub ms: Range<i64>,
    /// Whether the store has its messages from another source.
    pub is_counted_elsewhere: bool,
}

impl Context<'_> {
    /// Whether no poll was missed between two readings.
    pub fn is_on_schedule(&self, ms: &Range<i64>) -> bool {
        ms.end - ms.start < 2 * self.interval_ms()
    }

    /// The time between two polls.
    pub fn between_polls(&self, ms: Range<i64>) -> Timeline {
        match self.is_on_schedule(&ms) && ms.end - ms.start <= LONGEST_OBSERVED_MS {
            true => self.timeline(ms, Quality::Observed),
            false => self.timeline(ms, Quality::Estimated),
        }
    }

    /// The time of a minute window. All of it counts at its end, even across a midnight, so that
    /// a count may come late but never early.
    pub fn of_window(&self, ms: Range<i64>, quality: Quality) -> Timeline {
        let timeline = self.timeline(ms.clone(), quality);
        if timeline
            .pieces
            .iter()
            .any(|piece| piece.is_counted_elsewhere)
        {
            return Timeline {
                quality: Quality::Estimated,
                ..timeline
            };
        }
        match quality {
            Quality::Observed => Timeline {
                pieces: vec![Piece {
                    ms,
                    is_counted_elsewhere: false,
                }],
                quality,
            },
            Quality::Estimated => timeline,
        }
    }

    pub fn timeline(&self, ms: Range<i64>, quality: Quality) -> Timeline {
        if ms.is_empty() {
            // The clock has stepped back. The messages are real all the same.
            let pieces = vec![Piece {
                ms: ms.end..ms.end,
                is_counted_elsewhere: false,
            }];
            return Timeline { pieces, quality };
        }
        let node = if self.is_master() { MASTER } else { self.node };
        let counted_time = self.counted_time.spans.iter().filter(|(of, _)| *of == node);
        let counted_time = Ranges::from_iter(counted_time.map(|(_, ms)| ms.clone()));
        let (mut pieces, mut start) = (Vec::new(), ms.start);
        while start < ms.end {
            let limit = self.day_at(start).end.clamp(start + 1, ms.end);
            let (end, is_counted_elsewhere) = match counted_time.overlapping(start..limit).next() {
                Some(stored) if stored.start <= start => (stored.end.min(limit), true),
                Some(stored) => (stored.start, false),
                None => (limit, false),
            };
            pieces.push(Piece {
                ms: start..end,
                is_counted_elsewhere,
            });
            start = end.max(ms.end - LONGEST_GAP_MS);
        }
        Timeline { pieces, quality }
    }

    /// Where counting starts at the first sight of a broker: at the start of yesterday.
    pub fn backfill_since(&self, now_ms: i64) -> Since {
        let yesterday = self.day_at(self.day_at(now_ms).start - 1);
        let collected_ms = self.counted_time.collected_until_ms.min(now_ms);
        Since {
            at_ms: yesterday.start.max(collected_ms),
            is_backfill: true,
        }
    }

    fn day_at(&self, at_ms: i64) -> Range<i64> {
        let day = self.calendar.day_at(at_ms.div_euclid(1_000));
        day.start * 1_000..day.end * 1_000
    }
}

impl Timeline {
    pub fn ms(&self) -> Range<i64> {
        let start = self.pieces.first().map_or(0, |piece| piece.ms.start);
        start..self.pieces.last().map_or(0, |piece| piece.ms.end)
    }

    /// The times at which one piece ends and the next begins.
    pub fn cuts(&self) -> impl Iterator<Item = i64> {
        self.pieces.iter().skip(1).map(|piece| piece.ms.start)
    }

    /// Splits `offsets` among the pieces. `at_cuts` may know the offset at each cut. Where it does
    /// not, the flow is taken to be even.
    pub fn split(&self, offsets: Range<u64>, at_cuts: &[Option<u64>]) -> Vec<Range<u64>> {
        let (whole, end) = (self.ms(), offsets.end);
        let start = offsets.start.min(end);
        let evenly = |cut| {
            start
                + share(
                    end - start,
                    &(0..cut - whole.start),
                    whole.end - whole.start,
                )
        };
        let levels = self
            .cuts()
            .zip(at_cuts)
            .map(|(cut, found)| found.unwrap_or_else(|| evenly(cut)));
        let mut level = start;
        let up_to = |next: u64| {
            let from = level;
            level = next.clamp(from, end);
            from..level
        };
        levels.chain([end]).map(up_to).collect()
    }
}
