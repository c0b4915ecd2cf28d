//! How the store is doing, as the threads last reported it.

use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

use super::Engine;
use crate::error::Result;
use crate::storage::{Disk, Writer};
use crate::time::Timestamp;

/// Whether a store needs attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
#[non_exhaustive]
pub struct Health {
    /// Whether it needs attention.
    pub status: Status,
    /// Why it is degraded.
    pub cause: Option<String>,
    /// What is worth knowing but no fault of the store, such as a jump of the clock.
    pub notes: Vec<String>,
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
    /// Records of the wrong kind, or made after the close, which were not counted.
    pub refused_records: u64,
    /// How often the wall clock has jumped.
    pub clock_jumps: u64,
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
        self.damage = writer.damage().next().map(ToString::to_string);
        self.file_bytes = file_bytes.unwrap_or(self.file_bytes);
    }

    /// A failure is logged when it starts and when it ends, not at every retry.
    pub fn note_outcome(&mut self, outcome: &Result<()>) {
        match (outcome, &self.failure) {
            (Err(error), None) => tracing::error!("statistics are not reaching the disk: {error}"),
            (Ok(()), Some(_)) => tracing::info!("statistics are reaching the disk again"),
            _ => {}
        }
        self.failure = outcome.as_ref().err().map(ToString::to_string);
    }

    pub fn note_panic(&mut self, worker: &str, message: &str) {
        self.panic = Some(format!("{worker} panicked: {message}"));
    }

    pub fn note_clock_jump(&mut self, landed_at: i64, seconds: i64) {
        tracing::warn!("the clock jumped by {seconds} seconds");
        self.clock_jumps += 1;
        self.last_jump = Some((landed_at, seconds));
    }
}

impl Engine {
    pub fn health(&self) -> Health {
        let catalog = self.catalog();
        let (live_series, pending_points) =
            (self.registry.live_count(), self.inbox.pending_points());
        let vitals = self.vitals.lock();
        let closed = self
            .registry
            .is_closed()
            .then(|| "the store is closed".to_owned());
        let cause = [&vitals.failure, &vitals.damage, &vitals.panic, &closed]
            .into_iter()
            .flatten()
            .next()
            .cloned();
        let jump = vitals.last_jump.map(|(landed_at, seconds)| {
            let landed_at = catalog.calendar.timestamp(landed_at);
            format!("the clock jumped by {seconds:+} seconds, to {landed_at}")
        });
        Health {
            status: if cause.is_some() {
                Status::Degraded
            } else {
                Status::Ok
            },
            cause,
            notes: jump.into_iter().collect(),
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
        }
    }
}
