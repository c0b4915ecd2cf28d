//! The answer to `Store::health`, and the logging of changes in health.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::health_state::ReceiverHealth;
use super::health_state::RemoteWriteReport;
use super::{BlindSource, Engine, SourceKind};
use crate::error::{Result, contain};
use crate::time::{Calendar, Timestamp, Zone};

pub(super) const LOGGER: &str = "the host's logger";
/// A disk that hangs reports no error, so a turn of the committer that takes this long counts as a
/// failure.
const STALL: Duration = Duration::from_secs(30);

/// Keeps the answer small when a whole cluster is down.
const LISTED_BLIND_SOURCES: usize = 100;

/// Whether a store needs attention. It says nothing of the sources: see [`Health::blind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Records are reaching the disk.
    Ok,
    /// Something is wrong; recording goes on, and the store heals by itself where it can.
    Degraded,
}

/// The state of a running store. Counts are since it was opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Health {
    /// Whether it needs attention.
    pub status: Status,
    /// Why it is degraded.
    pub cause: Option<String>,
    /// What is worth knowing but no fault of the store, such as a jump of the clock or
    /// history lost to the disk budget.
    pub notes: Vec<String>,
    /// How many sources give no figures at present. They do not make the store degraded.
    pub blind_sources: u64,
    /// The first 100 of them.
    pub blind: Vec<BlindSource>,
    /// The number of blind sources of each kind, in the order of [`SourceKind::ALL`].
    #[serde(skip)]
    pub(crate) blind_by_kind: [u64; 3],
    /// When the last commit was made.
    pub last_commit: Timestamp,
    /// The size of the file.
    pub file_bytes: u64,
    /// The series in the file.
    pub series: u64,
    /// The series in memory.
    pub live_series: u64,
    /// The points that wait for a commit.
    pub pending_points: u64,
    /// Records counted under `__overflow__` or `__invalid__`.
    pub folded_records: u64,
    /// Records that were not counted: those of the wrong kind or made after the close, the events
    /// read from requests that were refused as invalid, and events that another source had counted.
    pub refused_records: u64,
    /// How often the wall clock has jumped.
    pub clock_jumps: u64,
    /// How remote write is doing, if it is on. A receiver that fails does not degrade the store.
    pub(crate) remote_write: Option<RemoteWriteHealth>,
    /// How each receiver of alerts is doing. One that fails does not degrade the store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) receivers: Vec<ReceiverHealth>,
}

impl Health {
    /// Only the status and the counts, for someone who may not see names, paths or addresses.
    #[cfg(feature = "http")]
    pub(crate) fn without_text(mut self) -> Self {
        (self.cause, self.notes, self.blind) = (None, Vec::new(), Vec::new());
        self.remote_write
            .iter_mut()
            .for_each(|remote| remote.error = None);
        self.receivers.clear();
        self
    }

    /// The health of a store in a forked process, where none of the store's locks can be taken.
    fn of_fork(cause: String, opened_at: i64) -> Self {
        Self {
            status: Status::Degraded,
            cause: Some(cause),
            notes: Vec::new(),
            blind_sources: 0,
            blind: Vec::new(),
            blind_by_kind: [0; 3],
            last_commit: Zone::utc().timestamp(opened_at),
            file_bytes: 0,
            series: 0,
            live_series: 0,
            pending_points: 0,
            folded_records: 0,
            refused_records: 0,
            clock_jumps: 0,
            remote_write: None,
            receivers: Vec::new(),
        }
    }
}

/// The state of `serve --remote-write`. A minute counts as skipped if any of its samples was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub(crate) struct RemoteWriteHealth {
    /// Every minute before this has been sent or skipped.
    pub sent_until: Timestamp,
    /// The whole minutes since then.
    pub backlog_minutes: u64,
    /// Minutes skipped because the receiver rejected them.
    pub rejected_minutes: u64,
    /// Minutes skipped because they expired before their turn.
    pub expired_minutes: u64,
    /// Minutes skipped because stored data is damaged.
    pub damaged_minutes: u64,
    /// Why the last attempt failed, if it did.
    pub error: Option<String>,
}

impl RemoteWriteReport {
    fn health(&self, calendar: &Calendar, now: i64) -> RemoteWriteHealth {
        RemoteWriteHealth {
            sent_until: calendar.timestamp(self.done_until),
            backlog_minutes: (now - self.done_until).max(0).unsigned_abs() / 60,
            rejected_minutes: self.rejected_minutes,
            expired_minutes: self.expired_minutes,
            damaged_minutes: self.damaged_minutes,
            error: self.error.clone(),
        }
    }
}

impl Engine {
    /// Runs code that calls into the host, as logging does, so that a panic there costs no data.
    /// The caller holds no lock, since the host may block or call back.
    pub fn call_host(&self, what: &str, call: impl FnOnce()) {
        if let Err(panic) = contain(call) {
            self.health.lock().note_panic(what, &panic);
        }
    }

    /// Records how a commit went. A failure is logged when it starts and when it ends, not at every
    /// retry.
    pub(super) fn note_outcome(&self, outcome: &Result<()>) {
        if outcome.is_ok() {
            self.waiting_happenings.store(0, Relaxed);
        }
        let failure = outcome.as_ref().err().map(ToString::to_string);
        let had_failed = std::mem::replace(&mut self.health.lock().failure, failure).is_some();
        self.call_host(LOGGER, || match outcome {
            Err(error) if !had_failed => {
                tracing::error!("statistics are not reaching the disk: {error}")
            }
            Ok(()) if had_failed => tracing::info!("statistics are reaching the disk again"),
            _ => {}
        });
    }

    pub(super) fn note_clock_jump(&self, landed_at: i64, seconds: i64) {
        {
            let mut health = self.health.lock();
            health.clock_jumps += 1;
            health.last_jump = Some((landed_at, seconds));
        }
        self.call_host(LOGGER, || {
            tracing::warn!("the clock jumped by {seconds} seconds")
        });
    }

    pub fn note_remote_write(&self, remote_write: RemoteWriteReport) {
        self.health.lock().remote_write = Some(remote_write);
    }

    pub fn note_receivers(&self, receivers: Vec<ReceiverHealth>) {
        self.health.lock().receivers = receivers;
    }

    pub fn health(&self) -> Health {
        if let Err(error) = self.require_own_process() {
            return Health::of_fork(error.to_string(), self.boot_ms.div_euclid(1_000));
        }
        self.count_late_records();
        let now = self.clock.now();
        let calendar = &self.catalog().calendar;
        let mut blind = self.sources.blind(&self.totals.read(), now);
        let blind_by_kind = SourceKind::ALL
            .map(|kind| blind.iter().filter(|source| source.kind == kind).count() as u64);
        blind.truncate(LISTED_BLIND_SOURCES);
        let overflow = self.sources.overflowing().map(|broker| {
            let limit = self.registry.collected_limit();
            format!("{broker} has keys past the collector's limit of {limit} series, which are counted under `__overflow__`; raise --max-series above that")
        });
        let source_note = self.sources.note();
        let live_series = self.registry.live_count();
        let pending_points = self.inbox.pending_points();
        let health = self.health.lock();
        let busy_for = health.busy_since.map_or(Duration::ZERO, |it| it.elapsed());
        let stall = || {
            format!(
                "the disk has not answered for {} seconds",
                busy_for.as_secs()
            )
        };
        let full = "the file holds its limit of series, so new keys are counted under `__overflow__`; start a new store";
        // The most urgent cause comes first.
        let causes = [
            (busy_for >= STALL).then(stall),
            health.failure.clone(),
            health.damage.clone(),
            health.panic.clone(),
            (self.registry.is_closed()).then(|| "the store is closed".to_owned()),
            overflow,
            (health.folded > 0).then(|| full.to_owned()),
        ];
        let cause = causes.into_iter().flatten().next();
        Health {
            status: cause.as_ref().map_or(Status::Ok, |_| Status::Degraded),
            cause,
            notes: [health.notes(calendar), Vec::from_iter(source_note)].concat(),
            blind_sources: blind_by_kind.iter().sum(),
            blind,
            blind_by_kind,
            last_commit: calendar.timestamp(health.committed_at_ms.div_euclid(1_000)),
            file_bytes: health.file_bytes,
            series: health.series,
            live_series: live_series as u64,
            pending_points: pending_points as u64,
            folded_records: self.registry.folded.load(Relaxed) + health.folded,
            refused_records: self.registry.refused.load(Relaxed),
            clock_jumps: health.clock_jumps,
            remote_write: health
                .remote_write
                .as_ref()
                .map(|it| it.health(calendar, now)),
            receivers: health.receivers.clone(),
        }
    }
}
