//! How long each level is kept, and what that lets go.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::id::Place;
use super::table::{RowsMut, Table, until};
use super::transaction::Transaction;
use super::{Level, Slot, Snapshot, meta};
use crate::error::{Error, Result};
use crate::model::Ranges;
use crate::time::{DAY, HOUR, format_duration};

/// The least that is kept: the hour window reads minutes, and the day window hours.
pub(super) const SHORTEST: [(Level, i64); 2] = [(Level::Minute, 2 * HOUR), (Level::Hour, 2 * DAY)];

/// For each level, the seconds for which it is kept, or `None` for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Retention([Option<i64>; 3]);

impl Default for Retention {
    fn default() -> Self {
        Self([Some(14 * DAY), Some(400 * DAY), None])
    }
}

impl Retention {
    pub fn of(self, level: Level) -> Option<Duration> {
        self.0[level as usize].map(|seconds| Duration::from_secs(seconds.unsigned_abs()))
    }

    /// Such as `14d` or `forever`.
    pub fn describe(self, level: Level) -> String {
        self.of(level)
            .map_or_else(|| "forever".to_owned(), format_duration)
    }

    /// Replaces the limits that are named, and checks the result.
    pub(super) fn with(mut self, named: [Option<Duration>; 3]) -> Result<Self> {
        for (limit, named) in self.0.iter_mut().zip(named) {
            if let Some(named) = named {
                *limit = i64::try_from(named.as_secs()).ok();
            }
        }
        let seconds = |level: Level| self.0[level as usize].unwrap_or(i64::MAX);
        for ((level, least), words) in SHORTEST.into_iter().zip(["2 hours", "2 days"]) {
            if seconds(level) < least {
                let (what, asked) = (level.plural(), self.describe(level));
                return Err(Error::invalid(format!(
                    "{what} must be kept for at least {words}, not {asked}"
                )));
            }
        }
        for (finer, coarser) in [(Level::Minute, Level::Hour), (Level::Hour, Level::Day)] {
            if seconds(coarser) < seconds(finer) {
                return Err(Error::invalid(format!(
                    "{} ({}) must be kept at least as long as {} ({})",
                    coarser.plural(),
                    self.describe(coarser),
                    finer.plural(),
                    self.describe(finer),
                )));
            }
        }
        Ok(self)
    }
}

impl Snapshot {
    /// The periods of `level` that hold data, oldest first, up to `before`.
    pub(super) fn periods(&self, level: Level, before: Slot) -> Result<Vec<Range<Slot>>> {
        let mut periods = Vec::new();
        let mut next = Slot::ALL.start;
        while let Some(start) = self
            .next_period(level, next)?
            .filter(|start| *start < before)
        {
            next = start.period(level).end;
            periods.push(start..next);
            if next >= before {
                break;
            }
        }
        Ok(periods)
    }

    /// The periods of `level` that `retention` lets go, oldest first.
    ///
    /// A period must be older than the limit, and the limit's worth of newer periods must hold data
    /// or have been observed. So a wrong clock or a long shutdown expires nothing.
    pub(super) fn expired(
        &self,
        level: Level,
        retention: Retention,
        now: i64,
    ) -> Result<Vec<Range<Slot>>> {
        let Some(mut wanted) = retention.0[level as usize] else {
            return Ok(Vec::new());
        };
        let calendar = &self.catalog.calendar;
        let seconds =
            |slots: &Range<Slot>| slots.start.start(calendar)..slots.end.start(calendar).min(now);
        let period_at = |unix| Slot::at(calendar, unix).period(level);
        let mut periods = self.periods(level, period_at(now).end)?;
        let Some(oldest) = periods
            .first()
            .map(seconds)
            .filter(|oldest| now - oldest.end >= wanted)
        else {
            return Ok(Vec::new());
        };

        let mut active = Ranges::default();
        active.extend(periods.iter().map(seconds));
        for broker in &self.catalog.brokers {
            for (lane, _) in self.lanes(broker.id)? {
                for span in self.spans(lane, &(oldest.start..now))? {
                    active.insert(seconds(
                        &(period_at(span.start).start..period_at(span.end - 1).end),
                    ));
                }
            }
        }
        let mut cutoff = i64::MIN;
        for stretch in active.iter().rev() {
            if stretch.end - stretch.start >= wanted {
                cutoff = stretch.end - wanted;
                break;
            }
            wanted -= stretch.end - stretch.start;
        }
        let dropped = self.catalog.dropped(level);
        periods.retain(|period| {
            period.end.start(calendar) <= cutoff && !dropped.contains(period.start)
        });
        Ok(periods)
    }
}

impl Transaction {
    /// Deletes the tiles of consecutive periods and remembers that they are gone. Frames stay: a
    /// seal still owes them to the coarser levels.
    pub(super) fn drop_periods(&mut self, level: Level, periods: &[Range<Slot>]) -> Result<()> {
        let limit = self.catalog.settings.retention.0[level as usize].unwrap_or(0);
        for period in periods {
            // Idle time between two periods goes with them, which keeps the set small. A gap
            // longer than the limit may be a clock's leap, over days that are yet to come.
            let calendar = &self.catalog.calendar;
            let earlier = self
                .catalog
                .dropped(level)
                .iter()
                .rfind(|held| held.end <= period.start);
            let near = |end: &Slot| period.start.start(calendar) - end.start(calendar) < limit;
            let start = earlier
                .map(|held| held.end)
                .filter(near)
                .unwrap_or(period.start);
            let (first, past) = (
                Place::before(start).to_bytes(),
                Place::before(period.end).to_bytes(),
            );
            RowsMut::open(&self.raw, Table::Tiles(level))?.remove_all(until(&first, &past))?;
            self.catalog_mut().dropped[level as usize].insert(start..period.end);
        }
        self.put_meta(meta::DROPPED, &self.catalog.dropped)
    }
}
