//! The settings that an opener names, and whether the file can take them.

use std::time::Duration;

use super::budget::{self, Demand};
use super::meta::Settings;
use super::{Level, Retention, Snapshot};
use crate::error::{Error, Result};
use crate::time::Zone;

/// What the opener names. Whatever it leaves out stays as stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub zone: Option<Zone>,
    /// By level; `Duration::MAX` is for ever.
    pub keep: [Option<Duration>; 3],
    /// In bytes; `u64::MAX` is none.
    pub max_size: Option<u64>,
    pub allow_drop: bool,
    /// Marks a new store as holding made-up traffic.
    pub simulated: bool,
}

impl Options {
    pub(super) fn for_new_store(&self) -> Result<Settings> {
        let zone = self
            .zone
            .clone()
            .or_else(Zone::host)
            .unwrap_or_else(Zone::utc);
        Ok(Settings {
            zone: zone.name().to_owned(),
            retention: Retention::default().with(self.keep)?,
            max_size: self.max_size.map_or(Ok(None), budget::check)?,
            simulated: self.simulated,
        })
    }

    pub(super) fn for_store(&self, snapshot: &Snapshot, now: i64) -> Result<Settings> {
        let stored = &snapshot.catalog.settings;
        if let Some(zone) = self
            .zone
            .as_ref()
            .filter(|zone| !zone.same_as(snapshot.catalog.calendar.zone()))
        {
            return Err(Error::conflict(format!(
                "the store keeps its days in {}, not {}; leave the zone out, or use a new file",
                stored.zone,
                zone.name()
            )));
        }
        let retention = stored.retention.with(self.keep)?;
        for level in Level::ALL
            .into_iter()
            .filter(|level| retention.of(*level) != stored.retention.of(*level))
        {
            let lost = |retention| {
                snapshot
                    .expired(level, retention, &(now..now))
                    .map(|periods| periods.len())
            };
            if !self.allow_drop && lost(retention)? > lost(stored.retention)? {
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
            && matches!(snapshot.demand(max_size, &(now..now))?, Demand::Drop(..))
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
