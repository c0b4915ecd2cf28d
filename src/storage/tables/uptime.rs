//! The time that a writer has lived through, as its monotonic clock witnessed it.
//!
//! The wall clock alone cannot tell a month that passed from a jump of a month, so whatever deletes
//! by age measures the age in this time. A *run* is a stretch in which both clocks kept in step.
//! The last run starts at the `meta` record `run` and ends at the last commit, which spares each
//! commit a write. Earlier ones are spans in the table `uptime`.

use std::ops::Range;
use std::time::Duration;

use super::rows::Tables;
use super::schema::Table;
use super::snapshot::Snapshot;
use super::transaction::Transaction;
use super::{meta, spans};
use crate::error::Result;
use crate::model::Ranges;
use crate::storage::failure::ignore_damage;
use crate::time::{Clock, Instants};

/// The writer reads the clocks every few seconds. A pause this long means that its process or its
/// machine was frozen, so the pause does not count as uptime.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);

/// The run that the writer is in.
#[derive(Debug)]
pub(crate) struct UptimeRun {
    start: i64,
    last_reading: Instants,
}

impl UptimeRun {
    pub fn begin(clock: &Clock) -> Self {
        let last_reading = clock.read();
        Self {
            start: last_reading.wall_ms.div_euclid(1_000),
            last_reading,
        }
    }

    /// Reads the clocks and returns the reading. A new run begins if the wall clock has jumped, or
    /// if the process was frozen.
    pub fn advance(&mut self, clock: &Clock) -> Instants {
        let now = clock.read();
        let was_frozen = !clock.is_manual() && now.elapsed_since(self.last_reading) > LONGEST_PAUSE;
        if was_frozen || now.jump_ms_since(self.last_reading).is_some() {
            self.start = now.wall_ms.div_euclid(1_000);
        }
        self.last_reading = now;
        now
    }

    /// The run so far, in Unix seconds.
    pub fn seconds(&self) -> Range<i64> {
        self.start..self.last_reading.wall_ms.div_euclid(1_000)
    }
}

/// The stored uptime within `seconds`. `last_commit` is where the last run ends.
fn load(tables: &impl Tables, last_commit: i64, seconds: &Range<i64>) -> Result<Ranges<i64>> {
    let read = || -> Result<_> {
        let last_start: Option<i64> = tables.rows(Table::Meta)?.record(meta::RUN)?;
        let earlier = spans::touching(&tables.rows(Table::Uptime)?, &[], seconds)?;
        let last = last_start.map(|start| start..last_commit);
        Ok(Ranges::from_iter(earlier.into_iter().chain(last)))
    };
    // Too little uptime only delays an expiry, so damage here need not stop the writer.
    Ok(ignore_damage(read())?.unwrap_or_default())
}

impl Snapshot {
    pub(in crate::storage) fn uptime(&self, seconds: &Range<i64>) -> Result<Ranges<i64>> {
        let last_commit = self.state.committed_at_ms.div_euclid(1_000);
        load(&self.transaction, last_commit, seconds)
    }
}

impl Transaction {
    /// Stores `run` as the last run. If it replaces another run, that other run is added to the
    /// table `uptime`, as having ended at `last_commit_ms`.
    pub fn put_run(&self, run: &UptimeRun, last_commit_ms: i64) -> Result<()> {
        let held: Option<i64> = ignore_damage(self.rows(Table::Meta)?.record(meta::RUN))?.flatten();
        if held == Some(run.start) && last_commit_ms <= self.state.committed_at_ms {
            return Ok(());
        }
        let ended = held.map(|start| start..last_commit_ms.div_euclid(1_000));
        if let Some(ended) = ended.filter(|ended| !ended.is_empty()) {
            spans::add(&mut self.rows(Table::Uptime)?, &[], ended)?;
        }
        self.put_meta(meta::RUN, &run.start)
    }

    /// The seconds of uptime from `start` until this commit.
    pub fn uptime_since(&self, start: i64) -> Result<u64> {
        let now = self.state.committed_at_ms.div_euclid(1_000);
        Ok(load(&self.raw, now, &(start..now))?.length_within(start..now))
    }
}
