//! The time between two readings, cut wherever a count must not be spread across.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::position::Since;
use crate::error::Result;
use crate::model::{BrokerName, MASTER, Quality, Ranges};
use crate::storage::{Catalog, Snapshot};
use crate::time::{DAY, MAX_UNIX};

/// Readings further apart than this do not tell the minute, whatever the interval.
const LONGEST_OBSERVED_MS: i64 = 90_000;
/// Bounds the requests and the writes that a long absence, or a wrong clock, can cause.
const LONGEST_GAP_MS: i64 = 31 * DAY * 1_000;

/// The moment of a poll, and what its arithmetic needs to know of the store.
#[derive(Debug)]
pub(super) struct Moment {
    pub now_ms: i64,
    interval: Duration,
    catalog: Arc<Catalog>,
    /// Milliseconds that an imported log accounts for, with the node that wrote it.
    logged: Vec<(u64, Range<i64>)>,
    /// Milliseconds that a backfill must leave alone.
    recorded: Ranges<i64>,
}

#[derive(Clone, Debug)]
pub(super) struct Timeline {
    /// In order, and never empty.
    pub pieces: Vec<Piece>,
    pub quality: Quality,
}

/// A stretch within one day. Its end belongs to it, so a poll at midnight closes the day before.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub ms: Range<i64>,
    /// Whether the store has its messages from another source.
    pub is_taken: bool,
    /// The Unix second at which its day starts.
    pub day_start: i64,
}

impl Moment {
    pub fn load(
        snapshot: &Snapshot,
        broker: &BrokerName,
        now_ms: i64,
        interval: Duration,
        is_first_sight: bool,
    ) -> Result<Self> {
        let (mut logged, mut recorded) = (Vec::new(), Ranges::default());
        let entry = snapshot.catalog.broker(broker);
        let lanes = entry.map(|entry| snapshot.lanes(entry.id)).transpose()?;
        let reach = (now_ms - LONGEST_GAP_MS) / 1_000 - DAY..MAX_UNIX;
        for (lane, _) in lanes.unwrap_or_default() {
            // Events are taken off series by series, and not by time.
            if lane.source.is_events() || (lane.source.is_collector() && !is_first_sight) {
                continue;
            }
            for span in snapshot.spans(lane, &reach)? {
                let ms = span.start.saturating_mul(1_000)..span.end.saturating_mul(1_000);
                if lane.source.is_log() {
                    logged.push((lane.node, ms.clone()));
                }
                if lane.node == MASTER {
                    recorded.insert(ms);
                }
            }
        }
        let catalog = Arc::clone(&snapshot.catalog);
        Ok(Self {
            now_ms,
            interval,
            catalog,
            logged,
            recorded,
        })
    }

    /// Where counting starts for a broker whose topics were last read at `read_ms`, if ever.
    pub fn since(&self, read_ms: Option<i64>) -> Since {
        let yesterday_ms = || self.day_at(self.day_at(self.now_ms).start - 1).start;
        Since {
            at_ms: read_ms.unwrap_or_else(yesterday_ms),
            is_backfill: read_ms.is_none(),
        }
    }

    /// The time since an earlier reading, unless a poll was missed in between.
    pub fn on_schedule_since(&self, read_ms: i64) -> Option<Range<i64>> {
        let elapsed_ms = self.now_ms.saturating_sub(read_ms).max(0).unsigned_abs();
        (u128::from(elapsed_ms) < 2 * self.interval.as_millis()).then_some(read_ms..self.now_ms)
    }

    pub fn of_topic(&self, since: Since) -> Timeline {
        match since.is_backfill {
            true => Timeline {
                pieces: self.cut(since.at_ms, &self.recorded),
                quality: Quality::Estimated,
            },
            false => self.of_node(MASTER, since.at_ms),
        }
    }

    pub fn of_node(&self, node: u64, from_ms: i64) -> Timeline {
        let mut taken = Ranges::default();
        let logged = self.logged.iter().filter(|(writer, _)| *writer == node);
        taken.extend(logged.map(|(_, ms)| ms.clone()));
        let elapsed_ms = self.now_ms.saturating_sub(from_ms).max(0);
        let missed_a_poll = self.on_schedule_since(from_ms).is_none();
        let quality = match missed_a_poll || elapsed_ms > LONGEST_OBSERVED_MS {
            true => Quality::Estimated,
            false => Quality::Observed,
        };
        Timeline {
            pieces: self.cut(from_ms, &taken),
            quality,
        }
    }

    fn cut(&self, from_ms: i64, taken: &Ranges<i64>) -> Vec<Piece> {
        let now_ms = self.now_ms;
        if from_ms >= now_ms {
            // The clock has stepped back. The messages are real all the same.
            return vec![Piece {
                ms: now_ms..now_ms,
                is_taken: false,
                day_start: self.day_at(now_ms).start / 1_000,
            }];
        }
        let (mut pieces, mut start) = (Vec::new(), from_ms);
        while start < now_ms {
            let limit = self.day_at(start).end.clamp(start + 1, now_ms);
            let (end, is_taken) = match taken.overlapping(start..limit).next() {
                Some(held) if held.start <= start => (held.end.min(limit), true),
                Some(held) => (held.start, false),
                None => (limit, false),
            };
            pieces.push(Piece {
                ms: start..end,
                is_taken,
                day_start: self.day_at(start).start / 1_000,
            });
            start = end.max(now_ms - LONGEST_GAP_MS);
        }
        pieces
    }

    fn day_at(&self, at_ms: i64) -> Range<i64> {
        let day = self.catalog.calendar.day_at(at_ms.div_euclid(1_000));
        day.start * 1_000..day.end * 1_000
    }
}

impl Timeline {
    /// How much of `total` an even flow would have reached by `at_ms`.
    pub fn reached(&self, total: u64, at_ms: i64) -> u64 {
        let start = self.pieces.first().map_or(at_ms, |piece| piece.ms.start);
        let end = self.pieces.last().map_or(at_ms, |piece| piece.ms.end);
        let part = u128::from(total) * u128::from(at_ms.clamp(start, end).abs_diff(start));
        let reached = part.checked_div(end.abs_diff(start).into());
        reached.map_or(total, |reached| reached as u64)
    }

    /// Where one piece hands over to the next.
    pub fn cuts(&self) -> impl Iterator<Item = i64> {
        self.pieces.iter().skip(1).map(|piece| piece.ms.start)
    }

    /// Shares out the rise from `base` to `end` among the pieces. `level_at` may know the level at
    /// a cut; where it does not, the flow is taken to be even.
    pub fn share(
        &self,
        base: u64,
        end: u64,
        level_at: impl Fn(i64) -> Option<u64>,
    ) -> impl Iterator<Item = u64> {
        let mut level = base.min(end);
        let (base, total) = (level, end - level);
        let at_cuts = self
            .cuts()
            .map(move |cut| level_at(cut).unwrap_or_else(|| base + self.reached(total, cut)));
        at_cuts.chain([end]).map(move |next| {
            let next = next.clamp(level, end);
            next - std::mem::replace(&mut level, next)
        })
    }
}
