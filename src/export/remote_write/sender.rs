//! Sends closed minutes in order, one request at a time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::compose::{ExtraLabels, compose};
use super::cursor::{Cursor, Position};
use super::delivery::{Delivery, Progress};
use super::receiver::{Problem, Receiver};
use crate::error::{ErrorKind, Result};
use crate::query::running::{next_sample_time, readable_minutes};
use crate::store::{Engine, RemoteWriteReport};
use crate::time::{HOUR, MIN_UNIX, MINUTE};

/// How long after its end a minute is closed, in seconds.
const GRACE: i64 = 10;
/// Series go one after another, and receivers take samples only up to an hour behind their newest.
const RUN: i64 = 30 * MINUTE;
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const FLUSH_PATIENCE: Duration = Duration::from_secs(30);
/// How long a clock that leapt is doubted. A sample with a wrong time cannot be taken back.
const DOUBT: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(crate) struct Sender {
    engine: Arc<Engine>,
    delivery: Delivery,
    labels: ExtraLabels,
    cursor: Cursor,
    is_saved: bool,
    backoff: Duration,
    report: RemoteWriteReport,
    /// The times, among the minutes under way, that have been counted as rejected.
    rejected_ms: BTreeSet<i64>,
    /// Whether the minutes under way have been counted as damaged.
    is_damaged: bool,
    /// The wall clock less the steady one when it was last believed, and the steady time then.
    believed: (i64, Duration),
}

impl Sender {
    /// Resumes from the receiver's cursor, or without one starts `since` ago.
    pub fn new(
        engine: Arc<Engine>,
        receiver: Receiver,
        labels: ExtraLabels,
        since: Duration,
    ) -> Result<Self> {
        let stored = match Cursor::load(&engine, &receiver.identity) {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                tracing::warn!("remote write starts afresh: {error}");
                None
            }
            stored => stored?,
        };
        let (now, steady) = (engine.clock.now(), engine.clock.steady());
        let is_saved = stored.is_some();
        let cursor = stored.unwrap_or_else(|| {
            let start = now.saturating_sub_unsigned(since.as_secs()).max(MIN_UNIX);
            Cursor::at(readable_minutes(&engine.catalog(), whole(start)..whole(now)).start)
        });
        let mut sender = Self {
            engine,
            delivery: Delivery::new(receiver),
            labels,
            cursor,
            is_saved,
            backoff: Duration::ZERO,
            report: RemoteWriteReport::default(),
            rejected_ms: BTreeSet::new(),
            is_damaged: false,
            believed: (now.saturating_sub_unsigned(steady.as_secs()), steady),
        };
        sender.publish();
        Ok(sender)
    }

    /// Sends at most one request's samples, and says how long to wait before the next call.
    pub fn step(&mut self) -> Duration {
        let pause = match self.work() {
            Ok(pause) => {
                self.backoff = Duration::ZERO;
                pause
            }
            Err(problem) => {
                self.backoff = (self.backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
                // Jitter, so that a fleet does not come back all at once.
                let jitter =
                    self.backoff / 4_000 * self.engine.clock.now_ms().rem_euclid(1_000) as u32;
                let pause =
                    (self.backoff + jitter).max(problem.retry_after.min(LONGEST_RETRY_AFTER));
                self.complain(problem, "will try again");
                pause
            }
        };
        self.publish();
        pause
    }

    fn work(&mut self) -> Result<Duration, Problem> {
        self.save()?;
        if !self.cursor.request.is_empty() {
            self.deliver()?;
            if self.delivery.is_unfinished() {
                return Ok(Duration::ZERO);
            }
            self.cursor.request = Vec::new();
            self.is_saved = false;
        } else if !self.backoff.is_zero() {
            // With no request under way, it was the store that failed.
            self.report.error = None;
        }
        let has_more = self.prepare()?;
        self.save()?;
        Ok(if has_more { Duration::ZERO } else { IDLE_PAUSE })
    }

    fn save(&mut self) -> Result<()> {
        if !self.is_saved {
            self.cursor
                .save(&self.engine, &self.delivery.receiver.identity)?;
            self.is_saved = true;
        }
        Ok(())
    }

    /// Succeeds if the request, or its next part, need not be sent again as it is.
    fn deliver(&mut self) -> Result<(), Problem> {
        let now = self.engine.clock.now();
        match self.delivery.attempt(&self.cursor.request, now)? {
            Progress::Accepted => {
                if self.report.error.take().is_some() {
                    tracing::info!("remote write to {} works again", self.delivery.receiver);
                }
            }
            Progress::Divided => {}
            Progress::Skipped(times_ms, problem) => {
                let counted = self.rejected_ms.len();
                self.rejected_ms.extend(times_ms);
                // Other series' samples of the same minutes are no news.
                if self.rejected_ms.len() > counted {
                    self.report.rejected_minutes += (self.rejected_ms.len() - counted) as u64;
                    self.complain(problem, "skips the samples that were refused");
                }
            }
        }
        Ok(())
    }

    /// Moves the cursor on to the next request. Returns false if no closed minute is left.
    fn prepare(&mut self) -> Result<bool> {
        let has_more = self.cursor.next.is_some() || self.begin_run()?;
        let (minutes, Some(first)) = (self.cursor.minutes.clone(), self.cursor.next) else {
            return Ok(has_more);
        };
        let composed = self.engine.access.read(|snapshot| {
            let is_kept = readable_minutes(&snapshot.catalog, minutes.clone()) == minutes;
            is_kept
                .then(|| compose(snapshot, &minutes, first, &self.labels))
                .transpose()
        })?;
        let Some(composed) = composed else {
            self.report.expired_minutes += minutes.end.abs_diff(minutes.start) / 60;
            self.cursor.next = None;
            return Ok(true);
        };
        if let Some(damage) = &composed.damage {
            if !std::mem::replace(&mut self.is_damaged, true) {
                self.report.damaged_minutes += minutes.end.abs_diff(minutes.start) / 60;
            }
            tracing::warn!("remote write leaves series out: {damage}");
        }
        if composed.request.samples > 0 {
            self.cursor.request = composed.request.compress()?;
            self.is_saved = false;
        }
        self.cursor.next = composed.next;
        Ok(true)
    }

    fn begin_run(&mut self) -> Result<bool> {
        let start = self.cursor.minutes.end;
        let closed = self.believed_time().map_or(start, |now| whole(now - GRACE));
        // After a short step back, waiting keeps the order. A long one would stop the sending.
        if start > closed + HOUR {
            tracing::warn!("remote write was ahead of the clock, and goes back to the present");
            (self.cursor, self.is_saved) = (Cursor::at(closed), false);
            return Ok(false);
        }
        if start >= closed {
            self.is_saved &= self.cursor.minutes.is_empty();
            self.cursor = Cursor::at(start);
            return Ok(false);
        }
        self.engine.flush(FLUSH_PATIENCE)?;
        let kept = readable_minutes(&self.engine.catalog(), start..closed);
        if kept.start > start {
            let expired = kept.start.abs_diff(start) / 60;
            self.report.expired_minutes += expired;
            tracing::warn!("remote write skips {expired} minutes that have expired");
        }
        self.is_saved &= kept.start == start;
        self.cursor = Cursor::at(kept.start);
        let news = self
            .engine
            .access
            .read(|snapshot| next_sample_time(snapshot, kept.start))?
            .min(closed);
        if news > kept.start || kept.is_empty() {
            (self.cursor, self.is_saved) = (Cursor::at(news), false);
        } else {
            self.cursor.minutes.end = kept.end.min(kept.start + RUN);
            self.cursor.next = Some(Position::default());
            self.delivery.begin_minutes();
            (self.rejected_ms, self.is_damaged) = (BTreeSet::new(), false);
        }
        Ok(true)
    }

    fn believed_time(&mut self) -> Option<i64> {
        let (now, steady) = (self.engine.clock.now(), self.engine.clock.steady());
        let offset = now.saturating_sub_unsigned(steady.as_secs());
        if (offset - self.believed.0).abs() > HOUR && steady < self.believed.1 + DOUBT {
            return None;
        }
        self.believed = (offset, steady);
        Some(now)
    }

    /// A problem is logged when it starts or changes, not at every attempt.
    fn complain(&mut self, problem: Problem, consequence: &str) {
        let Problem {
            summary,
            explanation,
            ..
        } = problem;
        if self.report.error.as_ref() != Some(&summary) {
            let words = if explanation.is_empty() {
                explanation
            } else {
                format!(": {explanation:?}")
            };
            tracing::warn!(
                "remote write to {} {consequence}: {summary}{words}",
                self.delivery.receiver
            );
        }
        self.report.error = Some(summary);
    }

    fn publish(&mut self) {
        let is_done = self.cursor.next.is_none() && self.cursor.request.is_empty();
        let minutes = &self.cursor.minutes;
        self.report.done_until = if is_done { minutes.end } else { minutes.start };
        self.engine.note_remote_write(self.report.clone());
    }
}

/// The start of the minute that holds `unix`.
fn whole(unix: i64) -> i64 {
    unix - unix.rem_euclid(MINUTE)
}
