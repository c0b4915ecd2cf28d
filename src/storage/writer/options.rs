//! The settings that an opener names, and whether the file can take them.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::storage::history::{BudgetAction, budget};
use crate::storage::keys::Level;
use crate::storage::tables::{Retention, Settings, Snapshot};
use crate::time::Zone;

/// The settings that an opener names. Whatever it leaves out stays as stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub zone: Option<Zone>,
    /// How long to keep each level. `Duration::MAX` is for ever.
    pub keep: [Option<Duration>; 3],
    /// The disk budget in bytes. `u64::MAX` removes the budget.
    pub max_size: Option<u64>,
    /// Whether a new limit may delete history.
    pub allow_drop: bool,
    /// Marks a new store as holding made-up traffic.
    pub simulated: bool,
}

impl Options {
    pub(super) fn for_new_store(&self) -> Result<Settings> {
        let zone = self.zone.clone().or_else(Zone::host);
        Ok(Settings {
            zone: zone.unwrap_or_else(Zone::utc).name().to_owned(),
            retention: Retention::default().with(self.keep)?,
            max_size: self.max_size.map_or(Ok(None), budget::check)?,
            simulated: self.simulated,
        })
    }

    /// The stored settings with these options applied. Refuses another zone, and a limit that would
    /// delete history unless that is allowed.
    pub(super) fn for_store(&self, snapshot: &Snapshot, now: i64) -> Result<Settings> {
        let stored = &snapshot.catalog.settings;
        if let Some(zone) = &self.zone
            && !zone.same_as(snapshot.catalog.calendar.zone())
        {
            return Err(Error::conflict(format!(
                "the store keeps its days in {}, not {}; leave the zone out, or use a new file",
                stored.zone,
                zone.name()
            )));
        }
        let retention = stored.retention.with(self.keep)?;
        let is_changed = |level: &Level| retention.of(*level) != stored.retention.of(*level);
        for level in Level::ALL.into_iter().filter(is_changed) {
            let expired = |retention| snapshot.expired(level, retention, &(now..now));
            if !self.allow_drop && expired(retention)?.len() > expired(stored.retention)?.len() {
                return Err(Error::conflict(format!(
                    "keeping {} for {} instead of {} would delete history; add --allow-drop if that is meant",
                    level.plural(),
                    retention.describe(level),
                    stored.retention.describe(level)
                )));
            }
        }
        let max_size = self.max_size.map_or(Ok(stored.max_size), budget::check)?;
        let is_tighter = max_size.unwrap_or(u64::MAX) < stored.max_size.unwrap_or(u64::MAX);
        if is_tighter
            && !self.allow_drop
            && matches!(
                snapshot.budget_action(max_size, &(now..now))?,
                BudgetAction::Drop(..)
            )
        {
            return Err(Error::conflict(
                "that disk budget would delete history; add --allow-drop if that is meant",
            ));
        }
        Ok(Settings {
            retention,
            max_size,
            ..stored.clone()
        })
    }
}
