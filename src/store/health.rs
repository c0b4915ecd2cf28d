//! How the store is doing, as the threads last reported it.

use std::sync::atomic::Ordering::Relaxed;

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{BlindSource, Engine, SourceKind};
use crate::error::{Result, contain};
use crate::storage::{BudgetState, Disk, Writer};
use crate::time::{Calendar, Timestamp, Zone};

pub(super) const LOGGER: &str = "the host's logger";
/// A disk that hangs reports no error, so only the time that it takes can tell.
const STALL: Duration = Duration::from_secs(30);

/// Keeps the answer small when a whole cluster is down.
const LISTED_BLIND_SOURCES: usize = 100;

/// Whether a store needs attention. It says nothing of the sources: see [`Health::blind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Records are reaching the disk.
    Ok,
    /// Something is wrong; recording goes on, and the store heals by itself where it can.
    Degraded,
}

/// The state of a running store. Counts are since it was opened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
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
    /// Their number by kind, in the order of [`SourceKind::ALL`].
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
}

impl Health {
    /// Only the status and the counts, for someone who may not see names, paths or addresses.
    #[cfg(feature = "http")]
    pub(crate) fn without_text(mut self) -> Self {
        (self.cause, self.notes, self.blind) = (None, Vec::new(), Vec::new());
        self.remote_write
            .iter_mut()
            .for_each(|remote| remote.error = None);
        self
    }

    /// For a process that cannot take any of the store's locks.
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
        }
    }
}

/// The state of `serve --remote-write`. A minute counts as skipped if any of its samples was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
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

/// What the sender of remote write last reported.
#[derive(Clone, Debug, Default)]
pub(crate) struct RemoteWriteReport {
    pub done_until: i64,
    pub rejected_minutes: u64,
    pub expired_minutes: u64,
    pub damaged_minutes: u64,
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

#[derive(Debug, Default)]
pub(super) struct Vitals {
    failure: Option<String>,
    damage: Option<String>,
    panic: Option<String>,
    committed_at_ms: i64,
    file_bytes: u64,
    series: u64,
    folded: u64,
    clock_jumps: u64,
    /// Where the last one landed, and its length in seconds.
    last_jump: Option<(i64, i64)>,
    coarsened_at: Option<i64>,
    pressure: Option<BudgetState>,
    shipping: Option<RemoteWriteReport>,
    /// When the turn that the writer is in began.
    pub busy_since: Option<Instant>,
}

impl Vitals {
    pub fn new(writer: &Writer, disk: &dyn Disk) -> Self {
        let mut vitals = Self::default();
        vitals.note_figures(writer, disk.size().ok());
        vitals
    }

    pub fn note_figures(&mut self, writer: &Writer, file_bytes: Option<u64>) {
        self.committed_at_ms = writer.state().committed_at_ms;
        self.series = writer.state().series;
        self.folded = writer.folded;
        self.damage = writer.damage().map(|damage| damage.to_string());
        self.pressure = writer.pressure();
        self.file_bytes = file_bytes.unwrap_or(self.file_bytes);
    }

    pub fn note_panic(&mut self, worker: &str, message: &str) {
        self.panic = Some(format!("{worker} panicked: {message}"));
    }

    pub fn note_coarsening(&mut self, now: i64) {
        self.coarsened_at = Some(now);
    }

    fn notes(&self, calendar: &Calendar) -> Vec<String> {
        let jump = self.last_jump.map(|(landed_at, seconds)| {
            format!(
                "the clock jumped by {seconds:+} seconds, to {}",
                calendar.timestamp(landed_at)
            )
        });
        let coarsening = self.coarsened_at.map(|at| {
            let at = calendar.timestamp(at);
            format!("minutes before {at} were coarsened while they waited for the disk, and show as estimated")
        });
        let budget = self.pressure.map(|pressure| match pressure {
            BudgetState::Drops(level) => format!("the disk budget drops {} before their limit", level.plural()),
            BudgetState::Unmet => "the disk budget is too small for the daily totals and the newest history, which are never dropped".to_owned(),
        });
        let shipping = self
            .shipping
            .as_ref()
            .and_then(|shipping| shipping.error.as_ref());
        let shipping = shipping.map(|error| format!("remote write: {error}"));
        [jump, coarsening, shipping, budget]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Engine {
    /// Runs code that calls into the host, as logging does, so that a panic there costs no data.
    /// The caller holds no lock, since the host may block or call back.
    pub fn call_host(&self, what: &str, call: impl FnOnce()) {
        if let Err(panic) = contain(call) {
            self.vitals.lock().note_panic(what, &panic);
        }
    }

    /// A failure is logged when it starts and when it ends, not at every retry.
    pub(super) fn note_outcome(&self, outcome: &Result<()>) {
        let failure = outcome.as_ref().err().map(ToString::to_string);
        let had_failed = std::mem::replace(&mut self.vitals.lock().failure, failure).is_some();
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
            let mut vitals = self.vitals.lock();
            vitals.clock_jumps += 1;
            vitals.last_jump = Some((landed_at, seconds));
        }
        self.call_host(LOGGER, || {
            tracing::warn!("the clock jumped by {seconds} seconds")
        });
    }

    pub fn note_remote_write(&self, shipping: RemoteWriteReport) {
        self.vitals.lock().shipping = Some(shipping);
    }

    pub fn health(&self) -> Health {
        if let Err(error) = self.require_own_process() {
            return Health::of_fork(error.to_string(), self.boot_ms.div_euclid(1_000));
        }
        let now = self.clock.now();
        let catalog = self.catalog();
        let mut blind = self.sources.blind(&self.ledger.read(), now);
        let blind_by_kind = SourceKind::ALL
            .map(|kind| blind.iter().filter(|source| source.kind == kind).count() as u64);
        blind.truncate(LISTED_BLIND_SOURCES);
        let overflow = self.sources.overflowing().map(|broker| format!(
    "{broker} has keys past the collector's limit of {} series, which are counted under `__overflow__`; raise --max-series above that",
    self.registry.collected_limit()));
        let source_note = self.sources.note();
        let (live_series, pending_points) =
            (self.registry.live_count(), self.inbox.pending_points());
        let vitals = self.vitals.lock();
        let closed = self
            .registry
            .is_closed()
            .then(|| "the store is closed".to_owned());
        let stall = vitals
            .busy_since
            .map(|since| since.elapsed())
            .filter(|busy_for| *busy_for >= STALL);
        let stall = stall.map(|busy_for| {
            format!(
                "the disk has not answered for {} seconds",
                busy_for.as_secs()
            )
        });
        let full = (vitals.folded > 0).then(|| "the file holds its limit of series, so new keys are counted under `__overflow__`; start a new store".to_owned());
        let cause = [
            &stall,
            &vitals.failure,
            &vitals.damage,
            &vitals.panic,
            &closed,
            &overflow,
            &full,
        ]
        .into_iter()
        .flatten()
        .next()
        .cloned();
        Health {
            status: if cause.is_some() {
                Status::Degraded
            } else {
                Status::Ok
            },
            cause,
            notes: [vitals.notes(&catalog.calendar), Vec::from_iter(source_note)].concat(),
            blind_sources: blind_by_kind.iter().sum(),
            blind,
            blind_by_kind,
            last_commit: catalog
                .calendar
                .timestamp(vitals.committed_at_ms.div_euclid(1_000)),
            file_bytes: vitals.file_bytes,
            series: vitals.series,
            live_series: live_series as u64,
            pending_points: pending_points as u64,
            folded_records: self.registry.folded.load(Relaxed) + vitals.folded,
            refused_records: self.registry.refused.load(Relaxed),
            clock_jumps: vitals.clock_jumps,
            remote_write: vitals
                .shipping
                .as_ref()
                .map(|shipping| shipping.health(&catalog.calendar, now)),
        }
    }
}
