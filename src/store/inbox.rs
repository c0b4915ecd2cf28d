//! What waits for the writer, and who waits for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::backlog;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Batch;
use crate::storage::{SealDelay, Submission, WriteVerdict};
use crate::time::{Calendar, format_duration};

/// Longer waits are for ever in effect, and could overflow a deadline.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Where one waiter hears an outcome.
#[derive(Debug)]
pub(super) struct Reply<T>(SyncSender<Result<T>>);

impl<T> Reply<T> {
    pub fn send(self, outcome: Result<T>) {
        // A waiter that has timed out is gone, and has been told that the outcome is open.
        let _ = self.0.try_send(outcome);
    }
}

/// One turn of the writer.
#[derive(Debug, Default)]
pub(super) struct Work {
    /// What the sampler drained, if a commit is due.
    pub recorded: Batch,
    pub submissions: Vec<(Arc<Submission>, Reply<WriteVerdict>)>,
    /// With the upkeep to finish before the answer, if any.
    pub flushes: Vec<(Option<SealDelay>, Reply<()>)>,
    pub is_last: bool,
}

#[derive(Debug, Default)]
struct Waiting {
    recorded: Batch,
    /// How many entries coarsening last left.
    coarsened_to: usize,
    commit_is_due: bool,
    /// Whether the writer has taken records that are not known to be in the file yet.
    is_committing: bool,
    submissions: Vec<(u64, Arc<Submission>, Reply<WriteVerdict>)>,
    next_ticket: u64,
    flushes: Vec<(Option<SealDelay>, Reply<()>)>,
    is_closing: bool,
    /// Set when the writer has finished.
    outcome: Option<Result<()>>,
}

impl Waiting {
    fn has_waiter(&self) -> bool {
        self.is_closing || !self.submissions.is_empty() || !self.flushes.is_empty()
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    waiting: Mutex<Waiting>,
    max_pending: usize,
    /// Apart from the lock, so that health never waits for a sort.
    pending_points: AtomicUsize,
    work_arrived: Condvar,
    closing_moved: Condvar,
}

fn closed() -> Error {
    Error::new(ErrorKind::Closed, "the store is closed")
}

fn timed_out(timeout: Duration) -> Error {
    let message = format!(
        "the disk did not finish within {}; the write goes on",
        format_duration(timeout)
    );
    Error::new(ErrorKind::TimedOut, message)
}

impl Inbox {
    pub fn new(max_pending: usize) -> Self {
        Self {
            max_pending,
            ..Self::default()
        }
    }

    /// Adds to what the next commit takes, and returns whether that is more than coverage.
    pub fn add(&self, batch: Batch, commit_now: bool) -> bool {
        let mut waiting = self.waiting.lock();
        waiting.recorded.append(batch);
        self.note_pending(&waiting);
        // While the disk works, a long flush interval must not lead to coarsening.
        if commit_now || waiting.recorded.entries.len() > self.max_pending / 2 {
            waiting.commit_is_due = true;
            self.work_arrived.notify_one();
        }
        waiting.recorded.has_data()
    }

    pub fn ask_for_commit(&self) {
        self.add(Batch::default(), true);
    }

    /// Returns a batch whose commit failed, to be tried again with the next.
    pub fn put_back(&self, mut batch: Batch) {
        let mut waiting = self.waiting.lock();
        batch.append(std::mem::take(&mut waiting.recorded));
        waiting.recorded = batch;
        self.note_pending(&waiting);
    }

    /// Coarsens what waits if it is too much, and returns whether it did.
    pub fn bound(&self, calendar: &Calendar, now: i64) -> bool {
        let mut waiting = self.waiting.lock();
        // What could not be made smaller is not tried again until it has doubled.
        if waiting.recorded.entries.len() <= self.max_pending.max(2 * waiting.coarsened_to) {
            return false;
        }
        let has_coarsened =
            backlog::coarsen(&mut waiting.recorded, calendar, now, self.max_pending / 2);
        waiting.coarsened_to = waiting.recorded.entries.len();
        self.note_pending(&waiting);
        has_coarsened
    }

    /// For the writer: says that what it took is in the file.
    pub fn note_committed(&self) {
        let mut waiting = self.waiting.lock();
        waiting.coarsened_to = 0;
        waiting.is_committing = false;
        self.note_pending(&waiting);
    }

    fn note_pending(&self, waiting: &Waiting) {
        self.pending_points
            .store(waiting.recorded.entries.len(), Relaxed);
    }

    /// Whether every record that has been added is in the file.
    pub fn has_saved_all(&self) -> bool {
        let waiting = self.waiting.lock();
        waiting.recorded.entries.is_empty() && !waiting.is_committing
    }

    pub fn pending_points(&self) -> usize {
        self.pending_points.load(Relaxed)
    }

    pub fn submit(&self, submission: Arc<Submission>, timeout: Duration) -> Result<WriteVerdict> {
        let (sender, receiver) = mpsc::sync_channel(1);
        let ticket = self.enqueue(|waiting| {
            waiting.next_ticket += 1;
            waiting
                .submissions
                .push((waiting.next_ticket, submission, Reply(sender)));
            waiting.next_ticket
        })?;
        receiver.recv_timeout(timeout).unwrap_or_else(|_| {
            let mut waiting = self.waiting.lock();
            let withdrawn = waiting
                .submissions
                .extract_if(.., |(held, ..)| *held == ticket)
                .count()
                > 0;
            let (kind, what) = match withdrawn {
                true => (ErrorKind::Io, "nothing was stored"),
                false => (ErrorKind::OutcomeUnknown, "the commit may still land"),
            };
            Err(Error::new(
                kind,
                format!("the disk is not answering; {what}"),
            ))
        })
    }

    pub fn flush(&self, upkeep: Option<SealDelay>, timeout: Duration) -> Result<()> {
        let (sender, receiver) = mpsc::sync_channel(1);
        if self
            .enqueue(|waiting| waiting.flushes.push((upkeep, Reply(sender))))
            .is_err()
        {
            // The close commits all that a flush would have.
            return self.close(timeout);
        }
        match receiver.recv_timeout(timeout.min(LONGEST_WAIT)) {
            Ok(outcome) => outcome,
            Err(RecvTimeoutError::Timeout) => Err(timed_out(timeout)),
            Err(RecvTimeoutError::Disconnected) => Err(Error::io(
                "flush",
                "the writer failed; see the store's health",
            )),
        }
    }

    fn enqueue<T>(&self, push: impl FnOnce(&mut Waiting) -> T) -> Result<T> {
        let mut waiting = self.waiting.lock();
        if waiting.is_closing {
            return Err(closed());
        }
        self.work_arrived.notify_one();
        Ok(push(&mut waiting))
    }

    pub fn close(&self, timeout: Duration) -> Result<()> {
        let mut waiting = self.waiting.lock();
        waiting.is_closing = true;
        self.work_arrived.notify_one();
        self.closing_moved.notify_all();
        self.closing_moved.wait_while_for(
            &mut waiting,
            |waiting| waiting.outcome.is_none(),
            timeout.min(LONGEST_WAIT),
        );
        waiting
            .outcome
            .clone()
            .unwrap_or_else(|| Err(timed_out(timeout)))
    }

    /// Sleeps for `timeout` unless the store starts closing, and returns whether it has.
    pub fn wait_for_closing(&self, timeout: Duration) -> bool {
        let mut waiting = self.waiting.lock();
        self.closing_moved
            .wait_while_for(&mut waiting, |waiting| !waiting.is_closing, timeout);
        waiting.is_closing
    }

    /// For the writer: waits up to `timeout` for a reason to commit. With `is_retry` the end of the
    /// wait is one, and the flush interval is none.
    pub fn take(&self, timeout: Duration, is_retry: bool) -> Work {
        let mut waiting = self.waiting.lock();
        let wants_commit =
            |waiting: &Waiting| waiting.has_waiter() || (waiting.commit_is_due && !is_retry);
        self.work_arrived.wait_while_for(
            &mut waiting,
            |waiting| !wants_commit(waiting),
            timeout.min(LONGEST_WAIT),
        );
        if !wants_commit(&waiting) && !is_retry {
            return Work::default();
        }
        waiting.commit_is_due = false;
        waiting.is_committing |= !waiting.recorded.entries.is_empty();
        Work {
            recorded: std::mem::take(&mut waiting.recorded),
            submissions: waiting
                .submissions
                .drain(..)
                .map(|(_, submission, reply)| (submission, reply))
                .collect(),
            flushes: std::mem::take(&mut waiting.flushes),
            is_last: waiting.is_closing,
        }
    }

    /// For the writer: says how the close went.
    pub fn finish(&self, outcome: Result<()>) {
        self.waiting.lock().outcome = Some(outcome);
        self.closing_moved.notify_all();
    }
}
