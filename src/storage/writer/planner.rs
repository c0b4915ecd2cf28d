//! Decides what the writer seals or expires next, one transaction at a time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::storage::failure::ignore_damage;
use crate::storage::history::budget::most_receipts;
use crate::storage::history::{BudgetAction, Reclaim, ReclaimPosition};
use crate::storage::keys::{Level, Place, Slot};
use crate::storage::tables::{Snapshot, Table};

/// How long a period must have been over, and unwritten, before it is sealed. Otherwise a stream
/// of late data would seal it again at every commit.
const SEAL_DELAY: Duration = Duration::from_secs(60);
/// Keeps one transaction short when a shortened limit lets much go at once.
const PERIODS_PER_DROP: usize = 24;

/// Whether a period that is over waits before it is sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SealDelay {
    /// A period waits until it has been over, and unwritten, for a minute.
    Wait,
    /// Seal every period that is over.
    None,
}

/// Whether a round of the writer's maintenance found work.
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
    /// Only this many idempotency keys are kept, however recent the others are.
    LimitsReceipts(u64),
    /// Everything that may go has gone, and it is not enough.
    Unmet,
}

/// The maintenance that one transaction does.
#[derive(Debug)]
pub(super) enum MaintenanceTask {
    Seal(Level, Slot),
    Drop(Level, Vec<Range<Slot>>),
    DeleteHidden,
    Reclaim(Reclaim, Option<ReclaimPosition>),
    /// Keeps at most this many, in the check of this hour.
    ExpireReceipts(u64, Slot),
    /// Removes the collector's cursors with this prefix.
    RemoveCursors(Vec<u8>),
}

/// What the writer remembers between rounds of maintenance. None of it is stored.
#[derive(Debug, Default)]
pub(super) struct Planner {
    /// When, on the steady clock, the minutes of each hour were last written.
    written: BTreeMap<Slot, Duration>,
    /// The periods whose seal met damage. They keep their frames, and other periods are still
    /// sealed.
    pub failed_seals: BTreeMap<(Level, Slot), Error>,
    /// The hour in which retention was last found to have nothing to do.
    retention_checked: Option<Slot>,
    /// The hour in which no receipt was found to have expired.
    pub receipts_checked: Option<Slot>,
    /// Where the search for names without history goes on, while one is due.
    pub reclaim: Option<ReclaimPosition>,
    pub pressure: Option<BudgetState>,
}

impl Planner {
    pub fn note_written(&mut self, periods: impl IntoIterator<Item = Slot>, steady: Duration) {
        self.written
            .extend(periods.into_iter().map(|period| (period, steady)));
    }

    /// The next task that is due. What has been forgotten goes first, since nothing may be sealed
    /// until it has. Seals follow, then retention, then the disk budget.
    pub fn next(
        &mut self,
        snapshot: &Snapshot,
        seal_delay: SealDelay,
        run: &Range<i64>,
        steady: Duration,
    ) -> Result<Option<MaintenanceTask>> {
        if snapshot.catalog.is_erasing() {
            return Ok(Some(MaintenanceTask::DeleteHidden));
        }
        let now = run.end;
        self.written
            .retain(|_, at| steady.saturating_sub(*at) < SEAL_DELAY);
        let waits = seal_delay == SealDelay::Wait;
        let delay = if waits {
            SEAL_DELAY.as_secs() as i64
        } else {
            0
        };
        let settled = Slot::at(&snapshot.catalog.calendar, now - delay);
        // Finest first, so that a day has all its hours by the time it is sealed.
        for level in Level::ALL {
            let frames = snapshot.rows(Table::Frames(level))?;
            let mut next = Slot::ALL.start;
            while let Some(place) = frames.seek(Place::before(next))? {
                let period = place.slot.max(next).period(level);
                if period.end > settled {
                    break;
                }
                let is_recently_written =
                    waits && self.written.range(period.clone()).next().is_some();
                if !is_recently_written && !self.failed_seals.contains_key(&(level, period.start)) {
                    return Ok(Some(MaintenanceTask::Seal(level, period.start)));
                }
                next = period.end;
            }
        }

        let hour = settled.floor(Level::Hour);
        if self.retention_checked != Some(hour) || !waits || self.reclaim.is_some() {
            for level in Level::ALL {
                let mut periods =
                    snapshot.expired(level, snapshot.catalog.settings.retention, run)?;
                periods.truncate(PERIODS_PER_DROP);
                if !periods.is_empty() {
                    return Ok(Some(MaintenanceTask::Drop(level, periods)));
                }
            }
            // These free space too, so they come before any history is dropped for the budget.
            if let Some(task) = self.next_removal(snapshot, now, hour)? {
                return Ok(Some(task));
            }
            match snapshot.budget_action(snapshot.catalog.settings.max_size, run)? {
                BudgetAction::Drop(level, periods) => {
                    self.pressure = Some(BudgetState::Drops(level));
                    return Ok(Some(MaintenanceTask::Drop(level, periods)));
                }
                BudgetAction::Impossible => self.pressure = Some(BudgetState::Unmet),
                BudgetAction::Nothing if self.pressure == Some(BudgetState::Unmet) => {
                    self.pressure = None
                }
                BudgetAction::Nothing => {}
            }
            self.retention_checked = Some(hour);
        }
        Ok(None)
    }

    /// Damage that stands in the way of one kind of removal does not hold up the others.
    fn next_removal(
        &mut self,
        snapshot: &Snapshot,
        now: i64,
        hour: Slot,
    ) -> Result<Option<MaintenanceTask>> {
        let position = self.reclaim.take();
        if let Some(position) =
            position.filter(|_| !snapshot.catalog.lacking(Level::Day).is_empty())
        {
            let (reclaim, next) = snapshot.next_reclaim(position)?;
            // If the transaction fails, the same search is made again.
            self.reclaim = Some(position);
            return Ok(Some(MaintenanceTask::Reclaim(reclaim, next)));
        }
        if let Some(prefix) = ignore_damage(snapshot.removed_long_ago())?.flatten() {
            return Ok(Some(MaintenanceTask::RemoveCursors(prefix)));
        }
        let most = most_receipts(snapshot.catalog.settings.max_size);
        let Some((count, has_old)) = ignore_damage(snapshot.receipts(now * 1_000))? else {
            return Ok(None);
        };
        let is_limited = count >= most && !has_old;
        (self.pressure).take_if(|it| matches!(it, BudgetState::LimitsReceipts(_)));
        self.pressure = self
            .pressure
            .or(is_limited.then_some(BudgetState::LimitsReceipts(most)));
        let is_due = self.receipts_checked != Some(hour) && (has_old || count > most);
        Ok(is_due.then_some(MaintenanceTask::ExpireReceipts(most, hour)))
    }
}
