//! Decides what to seal or expire next.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::budget::Demand;
use super::id::Place;
use super::table::{Table, Tables};
use super::{Level, Slot, Snapshot};
use crate::error::{Error, Result};

/// How long a period must have been over, and unwritten, before it is sealed. Otherwise a stream
/// of late data would seal it again at every commit.
const REST: Duration = Duration::from_secs(60);
/// Keeps one transaction short when a shortened limit lets much go at once.
const PERIODS_PER_DROP: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SealDelay {
    /// Let periods rest first.
    Rest,
    /// Seal every period that is over.
    None,
}

/// Whether a call to [`Writer::run_maintenance`](super::Writer::run_maintenance) found work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MaintenanceOutcome {
    Worked,
    Idle,
}

/// What the disk budget has cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BudgetState {
    /// This level is being dropped before its limit.
    Drops(Level),
    /// Everything that may go has gone, and it is not enough.
    Unmet,
}

/// One transaction's worth of upkeep.
#[derive(Debug)]
pub(super) enum Chore {
    Seal(Level, Slot),
    Drop(Level, Vec<Range<Slot>>),
}

#[derive(Debug, Default)]
pub(super) struct Planner {
    /// When, on the steady clock, the minutes of each hour were last written.
    written: BTreeMap<Slot, Duration>,
    /// Periods whose seal met damage. They keep their frames, and the others go on.
    pub stuck: BTreeMap<(Level, Slot), Error>,
    /// The hour in which retention was last found to have nothing to do.
    retention_checked: Option<Slot>,
    pub pressure: Option<BudgetState>,
}

impl Planner {
    pub fn note_written(&mut self, periods: impl IntoIterator<Item = Slot>, steady: Duration) {
        self.written
            .extend(periods.into_iter().map(|period| (period, steady)));
    }

    pub fn next(
        &mut self,
        snapshot: &Snapshot,
        patience: SealDelay,
        run: &Range<i64>,
        steady: Duration,
    ) -> Result<Option<Chore>> {
        let now = run.end;
        self.written
            .retain(|_, at| steady.saturating_sub(*at) < REST);
        let rest = if patience == SealDelay::Rest {
            REST.as_secs() as i64
        } else {
            0
        };
        let settled = Slot::at(&snapshot.catalog.calendar, now - rest);
        // Finest first, so that a day has all its hours by the time it is sealed.
        for level in Level::ALL {
            let frames = snapshot.transaction.rows(Table::Frames(level))?;
            let mut next = Slot::ALL.start;
            while let Some(place) = frames.seek(Place::before(next))? {
                let period = place.slot.max(next).period(level);
                if period.end > settled {
                    break;
                }
                let resting = patience == SealDelay::Rest
                    && self.written.range(period.clone()).next().is_some();
                if !resting && !self.stuck.contains_key(&(level, period.start)) {
                    return Ok(Some(Chore::Seal(level, period.start)));
                }
                next = period.end;
            }
        }

        let hour = settled.floor(Level::Hour);
        if self.retention_checked != Some(hour) || patience == SealDelay::None {
            for level in Level::ALL {
                let mut periods =
                    snapshot.expired(level, snapshot.catalog.settings.retention, run)?;
                periods.truncate(PERIODS_PER_DROP);
                if !periods.is_empty() {
                    return Ok(Some(Chore::Drop(level, periods)));
                }
            }
            match snapshot.demand(snapshot.catalog.settings.max_size, run)? {
                Demand::Drop(level, periods) => {
                    self.pressure = Some(BudgetState::Drops(level));
                    return Ok(Some(Chore::Drop(level, periods)));
                }
                Demand::Impossible => self.pressure = Some(BudgetState::Unmet),
                Demand::Nothing => {
                    self.pressure = self
                        .pressure
                        .filter(|pressure| *pressure != BudgetState::Unmet)
                }
            }
            self.retention_checked = Some(hour);
        }
        Ok(None)
    }
}
