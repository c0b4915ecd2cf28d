//! Sends minutes in order, one request at a time. A minute is *closed*, and ready to be sent, a few
//! seconds after its end. Closed minutes are taken in *runs*: every series is sent for one run
//! before the next run begins.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::compose::{ExtraLabels, compose};
use super::cursor::{Cursor, SeriesPosition};
use super::delivery::{AttemptOutcome, Delivery};
use super::receiver::Receiver;
use super::response::SendFailure;
use crate::error::{ErrorKind, Result};
use crate::query::running::{next_sample_time, readable_minutes};
use crate::store::{Engine, RemoteWriteReport};
use crate::time::{HOUR, MIN_UNIX, MINUTE};

/// How long after its end a minute is closed, in seconds.
const CLOSE_DELAY: i64 = 10;
/// The longest run. Each series starts again at the run's first minute, and receivers take samples
/// only up to an hour behind the newest that they have.
const LONGEST_RUN: i64 = 30 * MINUTE;
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(30);
/// How long sending pauses after the clock jumps by over an hour, in case it jumps back. A sample
/// with a wrong time cannot be recalled.
const CLOCK_JUMP_PAUSE: Duration = Duration::from_secs(600);

/// What the sender must do next. It cycles through composing a request, saving it and sending it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SenderState {
    /// No request is under way, and the next is yet to be read from the store.
    Composing,
    /// The cursor has changed. Nothing may be sent until the change is on disk.
    Saving,
    /// The cursor on disk holds a request that the receiver has not taken yet.
    Sending,
}

impl SenderState {
    /// The state of a sender whose `cursor` is on disk.
    fn after_saving(cursor: &Cursor) -> Self {
        match cursor.request.is_empty() {
            true => Self::Composing,
            false => Self::Sending,
        }
    }
}

/// Sends a store's minutes to one receiver. The caller drives it by calling [`Self::step`].
#[derive(Debug)]
pub(crate) struct Sender {
    engine: Arc<Engine>,
    delivery: Delivery,
    labels: ExtraLabels,
    cursor: Cursor,
    state: SenderState,
    backoff: Duration,
    report: RemoteWriteReport,
    /// The sample times in this run that have been counted as rejected.
    rejected_ms: BTreeSet<i64>,
    /// Whether this run has been counted as damaged.
    has_counted_damage: bool,
    /// When the wall clock was last trusted: its offset from the monotonic clock, and the monotonic
    /// time.
    trusted_clock: (i64, Duration),
}

impl Sender {
    /// Resumes from the receiver's stored cursor. With a new receiver, starts `since` ago.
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
        let saved = stored.as_ref().map(SenderState::after_saving);
        let cursor = stored.unwrap_or_else(|| {
            let start = now.saturating_sub_unsigned(since.as_secs()).max(MIN_UNIX);
            Cursor::at(
                readable_minutes(&engine.catalog(), minute_start(start)..minute_start(now)).start,
            )
        });
        let mut sender = Self {
            engine,
            delivery: Delivery::new(receiver),
            labels,
            cursor,
            state: saved.unwrap_or(SenderState::Saving),
            backoff: Duration::ZERO,
            report: RemoteWriteReport::default(),
            rejected_ms: BTreeSet::new(),
            has_counted_damage: false,
            trusted_clock: (now.saturating_sub_unsigned(steady.as_secs()), steady),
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
                self.report_failure(problem, "will try again");
                pause
            }
        };
        self.publish();
        pause
    }

    /// Sends the request under way, then composes and saves the next. Returns how long to pause.
    fn work(&mut self) -> Result<Duration, SendFailure> {
        self.save()?;
        if self.state == SenderState::Sending {
            self.deliver()?;
            if self.delivery.is_unfinished() {
                return Ok(Duration::ZERO);
            }
            self.cursor.request = Vec::new();
            self.state = SenderState::Saving;
        } else if !self.backoff.is_zero() {
            // The last step failed with no request under way, so the store was at fault and not the
            // receiver. That error is cleared here, and comes back if the store fails again.
            self.report.error = None;
        }
        let has_more = self.prepare()?;
        self.save()?;
        Ok(if has_more { Duration::ZERO } else { IDLE_PAUSE })
    }

    fn save(&mut self) -> Result<()> {
        if self.state == SenderState::Saving {
            self.cursor
                .save(&self.engine, &self.delivery.receiver.identity)?;
            self.state = SenderState::after_saving(&self.cursor);
        }
        Ok(())
    }

    /// Succeeds if the request, or its next part, need not be sent again as it is.
    fn deliver(&mut self) -> Result<(), SendFailure> {
        let now = self.engine.clock.now();
        match self.delivery.attempt(&self.cursor.request, now)? {
            AttemptOutcome::Accepted => {
                if self.report.error.take().is_some() {
                    tracing::info!("remote write to {} works again", self.delivery.receiver);
                }
            }
            AttemptOutcome::Divided => {}
            AttemptOutcome::Skipped(times_ms, problem) => {
                let counted = self.rejected_ms.len();
                self.rejected_ms.extend(times_ms);
                // A minute is counted and logged once, however many of its series are refused.
                if self.rejected_ms.len() > counted {
                    self.report.rejected_minutes += (self.rejected_ms.len() - counted) as u64;
                    self.report_failure(problem, "skips the samples that were refused");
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
            if !std::mem::replace(&mut self.has_counted_damage, true) {
                self.report.damaged_minutes += minutes.end.abs_diff(minutes.start) / 60;
            }
            tracing::warn!("remote write leaves series out: {damage}");
        }
        if composed.request.samples > 0 {
            self.cursor.request = composed.request.compress()?;
            self.state = SenderState::Saving;
        }
        self.cursor.next = composed.next;
        Ok(true)
    }

    /// Starts the next run, or skips minutes that have expired or have no samples. Returns false if
    /// no closed minute is left.
    fn begin_run(&mut self) -> Result<bool> {
        let start = self.cursor.minutes.end;
        let closed = self
            .trusted_time()
            .map_or(start, |now| minute_start(now - CLOSE_DELAY));
        // If the clock has stepped back a little, waiting for it keeps the samples in order. After
        // a long step back, waiting would stop remote write for too long.
        if start > closed + HOUR {
            tracing::warn!("remote write was ahead of the clock, and goes back to the present");
            self.move_to(closed);
            return Ok(false);
        }
        if start >= closed {
            self.move_to(start);
            return Ok(false);
        }
        self.engine.flush(FLUSH_TIMEOUT)?;
        let kept = readable_minutes(&self.engine.catalog(), start..closed);
        if kept.start > start {
            let expired = kept.start.abs_diff(start) / 60;
            self.report.expired_minutes += expired;
            tracing::warn!("remote write skips {expired} minutes that have expired");
        }
        self.move_to(kept.start);
        let read = |snapshot: &_| next_sample_time(snapshot, kept.start);
        let next_sample = self.engine.access.read(read)?.min(closed);
        if next_sample > kept.start || kept.is_empty() {
            self.move_to(next_sample);
        } else {
            self.cursor.minutes.end = kept.end.min(kept.start + LONGEST_RUN);
            self.cursor.next = Some(SeriesPosition::default());
            self.delivery.begin_run();
            (self.rejected_ms, self.has_counted_damage) = (BTreeSet::new(), false);
        }
        Ok(true)
    }

    /// Puts the cursor at `unix`, with no minutes under way.
    fn move_to(&mut self, unix: i64) {
        if self.cursor != Cursor::at(unix) {
            (self.cursor, self.state) = (Cursor::at(unix), SenderState::Saving);
        }
    }

    /// The wall time, or `None` while a jump of the clock is still in doubt.
    fn trusted_time(&mut self) -> Option<i64> {
        let (now, steady) = (self.engine.clock.now(), self.engine.clock.steady());
        let offset = now.saturating_sub_unsigned(steady.as_secs());
        if (offset - self.trusted_clock.0).abs() > HOUR
            && steady < self.trusted_clock.1 + CLOCK_JUMP_PAUSE
        {
            return None;
        }
        self.trusted_clock = (offset, steady);
        Some(now)
    }

    /// Shows a problem in health. It is logged only when it starts or changes, not at every
    /// attempt.
    fn report_failure(&mut self, problem: SendFailure, consequence: &str) {
        if self.report.error.as_ref() != Some(&problem.summary) {
            let (receiver, summary) = (&self.delivery.receiver, &problem.summary);
            let words = match problem.explanation.as_str() {
                "" => String::new(),
                words => format!(": {words:?}"),
            };
            tracing::warn!("remote write to {receiver} {consequence}: {summary}{words}");
        }
        self.report.error = Some(problem.summary);
    }

    /// Hands the sender's progress to the store, for `/health` and `/metrics`.
    fn publish(&mut self) {
        let is_done = self.cursor.next.is_none() && self.cursor.request.is_empty();
        let minutes = &self.cursor.minutes;
        self.report.done_until = if is_done { minutes.end } else { minutes.start };
        self.engine.note_remote_write(self.report.clone());
    }
}

/// The start of the minute that holds `unix`.
fn minute_start(unix: i64) -> i64 {
    unix - unix.rem_euclid(MINUTE)
}
