//! The queue in front of the committer: the records and submissions that wait for a commit, and the
//! callers that wait for its outcome.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::backlog;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Batch;
use crate::storage::{MaintenanceOutcome, Submission, WriteVerdict, WriterTask};
use crate::time::{Calendar, format_duration};

/// Timeouts are capped at this, because a longer timeout could overflow when it is added to the
/// clock.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 86_400);

/// Sends an outcome to one waiting caller.
pub(super) struct ReplySender<T>(Box<dyn FnOnce(Result<T>) + Send>);

impl<T: Send + 'static> ReplySender<T> {
    /// For a caller that blocks until the outcome comes.
    fn with_receiver() -> (Self, Receiver<Result<T>>) {
        let (sender, receiver) = mpsc::sync_channel(1);
        // Sending fails if the caller has timed out. That caller has already been told that the
        // outcome is unknown.
        let send = move |outcome| drop(sender.try_send(outcome));
        (Self(Box::new(send)), receiver)
    }

    pub fn send(self, outcome: Result<T>) {
        (self.0)(outcome);
    }
}

impl<T> fmt::Debug for ReplySender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ReplySender")
    }
}

/// How soon a batch that enters the inbox must be committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CommitDue {
    /// With the next commit, whenever that is.
    Later,
    /// At once, unless the inbox holds nothing but coverage.
    IfData,
    Now,
}

#[derive(Debug, Default)]
enum InboxPhase {
    #[default]
    Open,
    /// No more submissions are taken, and the writer is making its last commit.
    Closing,
    /// The writer has finished, with this outcome.
    Closed(Result<()>),
}

/// What the committer takes from the inbox for one turn.
#[derive(Debug, Default)]
pub(super) struct CommitterWork {
    /// What the sampler drained, if a commit is due.
    pub recorded: Batch,
    pub submissions: Vec<(Arc<Submission>, ReplySender<WriteVerdict>)>,
    pub flushes: Vec<ReplySender<()>>,
    /// What to do after the commit.
    pub tasks: Vec<(WriterTask, ReplySender<MaintenanceOutcome>)>,
    /// Whether the store is closing, so that no more work will come.
    pub is_last: bool,
}

#[derive(Debug, Default)]
struct InboxState {
    recorded: Batch,
    /// How many entries coarsening last left.
    coarsened_to: usize,
    commit_is_due: bool,
    /// Whether the writer has taken records that are not known to be in the file yet.
    is_committing: bool,
    /// Whether the committer is at work on what it last took.
    is_in_turn: bool,
    /// Whether its last commit failed, so that the next waits for a retry.
    is_retrying: bool,
    /// Each submission has a ticket, by which its sender can withdraw it after a timeout.
    submissions: Vec<(u64, Arc<Submission>, ReplySender<WriteVerdict>)>,
    next_ticket: u64,
    flushes: Vec<ReplySender<()>>,
    tasks: Vec<(WriterTask, ReplySender<MaintenanceOutcome>)>,
    phase: InboxPhase,
}

impl InboxState {
    fn is_open(&self) -> bool {
        matches!(self.phase, InboxPhase::Open)
    }

    /// Whether a caller is blocked until the next commit.
    fn has_waiter(&self) -> bool {
        !self.is_open()
            || !self.submissions.is_empty()
            || !self.flushes.is_empty()
            || !self.tasks.is_empty()
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    waiting: Mutex<InboxState>,
    max_pending: usize,
    /// The number of entries that wait. It is kept outside the lock, so that `health` never waits
    /// while a large batch is sorted.
    pending_points: AtomicUsize,
    work_arrived: Condvar,
    phase_changed: Condvar,
    turn_ended: Condvar,
}

fn timed_out(timeout: Duration) -> Error {
    let message = format!(
        "the disk did not finish within {}; the write goes on",
        format_duration(timeout)
    );
    Error::new(ErrorKind::TimedOut, message)
}

fn writer_failed(action: &str) -> Error {
    Error::io(action, "the writer failed; see the store's health")
}

impl Inbox {
    pub fn new(max_pending: usize) -> Self {
        Self {
            max_pending,
            ..Self::default()
        }
    }

    /// Adds a batch of records to what the next commit takes.
    pub fn add(&self, batch: Batch, due: CommitDue) {
        let mut waiting = self.waiting.lock();
        waiting.recorded.append(batch);
        self.note_pending(&waiting);
        let is_due = match due {
            CommitDue::Later => false,
            CommitDue::IfData => waiting.recorded.has_data(),
            CommitDue::Now => true,
        };
        // A large batch is committed early, so that a long flush interval never causes coarsening.
        if is_due || waiting.recorded.entries.len() > self.max_pending / 2 {
            waiting.commit_is_due = true;
            self.work_arrived.notify_one();
        }
    }

    /// Returns a batch whose commit failed, to be tried again with the next.
    pub fn put_back(&self, mut batch: Batch) {
        let mut waiting = self.waiting.lock();
        batch.append(std::mem::take(&mut waiting.recorded));
        waiting.recorded = batch;
        self.note_pending(&waiting);
    }

    /// Coarsens the waiting records if there are too many, and returns whether any resolution was
    /// lost.
    pub fn bound(&self, calendar: &Calendar, now: i64) -> bool {
        let mut waiting = self.waiting.lock();
        // A backlog that coarsening could not bring under the limit is left alone until it has
        // doubled.
        if waiting.recorded.entries.len() <= self.max_pending.max(2 * waiting.coarsened_to) {
            return false;
        }
        let has_coarsened =
            backlog::coarsen(&mut waiting.recorded, calendar, now, self.max_pending / 2);
        waiting.coarsened_to = waiting.recorded.entries.len();
        self.note_pending(&waiting);
        has_coarsened
    }

    /// Notes that the records which the committer took are in the file.
    pub fn note_committed(&self) {
        let mut waiting = self.waiting.lock();
        waiting.coarsened_to = 0;
        waiting.is_committing = false;
        self.note_pending(&waiting);
    }

    fn note_pending(&self, waiting: &InboxState) {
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

    /// Queues a submission, and waits for its commit. After a timeout the submission is withdrawn,
    /// unless the committer has already taken it.
    pub fn submit(&self, submission: Arc<Submission>, timeout: Duration) -> Result<WriteVerdict> {
        let (reply, receiver) = ReplySender::with_receiver();
        let ticket = self.enqueue_submission(submission, reply)?;
        (receiver.recv_timeout(timeout)).unwrap_or_else(|_| Err(self.withdraw(ticket)))
    }

    /// As [`Self::submit`], but it waits without a thread.
    #[cfg(feature = "http")]
    pub async fn submit_async(
        &self,
        submission: Arc<Submission>,
        timeout: Duration,
    ) -> Result<WriteVerdict> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let reply = ReplySender(Box::new(|outcome| drop(sender.send(outcome))));
        let ticket = self.enqueue_submission(submission, reply)?;
        match tokio::time::timeout(timeout, receiver).await {
            Ok(Ok(verdict)) => verdict,
            _ => Err(self.withdraw(ticket)),
        }
    }

    /// Returns the submission's ticket.
    fn enqueue_submission(
        &self,
        submission: Arc<Submission>,
        reply: ReplySender<WriteVerdict>,
    ) -> Result<u64> {
        self.enqueue(|waiting| {
            waiting.next_ticket += 1;
            (waiting.submissions).push((waiting.next_ticket, submission, reply));
            waiting.next_ticket
        })
    }

    /// Takes back a submission that got no answer, if it still waits. Returns what to tell its sender.
    fn withdraw(&self, ticket: u64) -> Error {
        let submissions = &mut self.waiting.lock().submissions;
        let withdrawn = submissions.extract_if(.., |(held, ..)| *held == ticket);
        let (kind, what) = match withdrawn.count() > 0 {
            true => (ErrorKind::Io, "nothing was stored"),
            false => (ErrorKind::OutcomeUnknown, "the commit may still land"),
        };
        Error::new(kind, format!("the disk is not answering; {what}"))
    }

    /// Waits until everything in the inbox has been committed.
    pub fn flush(&self, timeout: Duration) -> Result<()> {
        let (reply, receiver) = ReplySender::with_receiver();
        let queued = self.enqueue(|waiting| waiting.flushes.push(reply));
        if queued.is_err() {
            // The close commits all that a flush would have.
            return self.close(timeout);
        }
        match receiver.recv_timeout(timeout.min(LONGEST_WAIT)) {
            Ok(outcome) => outcome,
            Err(RecvTimeoutError::Timeout) => Err(timed_out(timeout)),
            Err(RecvTimeoutError::Disconnected) => Err(writer_failed("flush")),
        }
    }

    /// Waits until a commit that is due has been made, or has failed.
    pub fn wait_for_due_commit(&self, timeout: Duration) {
        let is_due = |it: &mut InboxState| {
            it.is_open() && !it.is_retrying && (it.commit_is_due || it.is_in_turn)
        };
        self.turn_ended
            .wait_while_for(&mut self.waiting.lock(), is_due, timeout);
    }

    /// Has the writer commit everything in the inbox and then do `task`, and waits for that.
    pub fn run(&self, task: WriterTask) -> Result<MaintenanceOutcome> {
        let (reply, receiver) = ReplySender::with_receiver();
        self.enqueue(|waiting| waiting.tasks.push((task, reply)))?;
        (receiver.recv()).unwrap_or_else(|_| Err(writer_failed("change the store")))
    }

    fn enqueue<T>(&self, push: impl FnOnce(&mut InboxState) -> T) -> Result<T> {
        let mut waiting = self.waiting.lock();
        if !waiting.is_open() {
            return Err(Error::new(ErrorKind::Closed, "the store is closed"));
        }
        self.work_arrived.notify_one();
        Ok(push(&mut waiting))
    }

    /// Starts the close if it has not started, and waits for its outcome.
    pub fn close(&self, timeout: Duration) -> Result<()> {
        let mut waiting = self.waiting.lock();
        if waiting.is_open() {
            waiting.phase = InboxPhase::Closing;
        }
        self.work_arrived.notify_one();
        self.phase_changed.notify_all();
        let is_closing = |waiting: &mut InboxState| matches!(waiting.phase, InboxPhase::Closing);
        (self.phase_changed).wait_while_for(&mut waiting, is_closing, timeout.min(LONGEST_WAIT));
        match &waiting.phase {
            InboxPhase::Closed(outcome) => outcome.clone(),
            _ => Err(timed_out(timeout)),
        }
    }

    /// Sleeps for `timeout` unless the store starts closing, and returns whether it has.
    pub fn wait_for_closing(&self, timeout: Duration) -> bool {
        let mut waiting = self.waiting.lock();
        self.phase_changed
            .wait_while_for(&mut waiting, |waiting| waiting.is_open(), timeout);
        !waiting.is_open()
    }

    /// Waits up to `timeout` for a commit to be due, and hands the committer its work. The work is
    /// empty if no commit is due.
    ///
    /// A retry ignores the flush interval, and commits when the wait ends or a caller is waiting.
    pub fn take(&self, timeout: Duration, is_retry: bool) -> CommitterWork {
        let mut waiting = self.waiting.lock();
        (waiting.is_in_turn, waiting.is_retrying) = (false, is_retry);
        self.turn_ended.notify_all();
        let wants_commit =
            |waiting: &InboxState| waiting.has_waiter() || (waiting.commit_is_due && !is_retry);
        self.work_arrived.wait_while_for(
            &mut waiting,
            |waiting| !wants_commit(waiting),
            timeout.min(LONGEST_WAIT),
        );
        if !wants_commit(&waiting) && !is_retry {
            return CommitterWork::default();
        }
        (waiting.commit_is_due, waiting.is_in_turn) = (false, true);
        waiting.is_committing |= !waiting.recorded.entries.is_empty();
        CommitterWork {
            recorded: std::mem::take(&mut waiting.recorded),
            submissions: waiting
                .submissions
                .drain(..)
                .map(|(_, submission, reply)| (submission, reply))
                .collect(),
            flushes: std::mem::take(&mut waiting.flushes),
            tasks: std::mem::take(&mut waiting.tasks),
            is_last: !waiting.is_open(),
        }
    }

    /// Passes the outcome of the last commit to the callers that wait for the close.
    pub fn finish(&self, outcome: Result<()>) {
        self.waiting.lock().phase = InboxPhase::Closed(outcome);
        self.phase_changed.notify_all();
        self.turn_ended.notify_all();
    }
}
