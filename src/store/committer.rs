//! The writer's thread: commits what the inbox holds, tidies in between, and heals after a failure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Engine;
use super::inbox::{Reply, Work};
use crate::error::{Error, ErrorKind, Result, contain};
use crate::model::Batch;
use crate::query::CommittedTotals;
use crate::storage::{MaintenanceOutcome, SealDelay, Submission, WriteVerdict, Writer};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A turn that took longer hung, which says nothing of its cost.
const LONGEST_TURN: Duration = Duration::from_secs(10);
/// What is pending at the close has no later chance, so one passing error must not decide.
const ATTEMPTS_AT_CLOSE: u32 = 3;
/// Looking for upkeep costs a few seeks, which is too much for every commit.
const TIDY_EVERY: Duration = Duration::from_secs(15);

pub(super) struct Committer {
    engine: Arc<Engine>,
    writer: Writer,
    /// A recorded batch whose commit failed, with the number that the commit had. It is held until
    /// the reopened file tells whether it landed, so that it is applied exactly once.
    in_doubt: Option<(u64, Batch)>,
    /// Set when commits may have landed that the ledger has not been told of.
    ledger_is_behind: bool,
    has_failed: bool,
    /// When to look for upkeep next, on the steady clock.
    tidy_at: Duration,
}

impl Committer {
    pub fn new(engine: Arc<Engine>, writer: Writer) -> Self {
        Self {
            engine,
            writer,
            in_doubt: None,
            ledger_is_behind: false,
            has_failed: false,
            tidy_at: Duration::ZERO,
        }
    }

    pub fn run(mut self) {
        let (mut last_turn, mut attempts_at_close) = (Duration::ZERO, 0);
        loop {
            let wait = match (self.has_failed, self.is_tidying_due()) {
                // A large backlog makes each attempt costly, and the host needs its cores.
                (true, _) => RETRY_AFTER.max(last_turn * 4),
                (false, true) => Duration::ZERO,
                (false, false) => TIDY_EVERY,
            };
            let work = self.engine.inbox.take(wait, self.has_failed);
            let (is_last, started) = (work.is_last, Instant::now());
            self.engine.vitals.lock().busy_since = Some(started);
            let outcome = contain(|| self.turn(work)).unwrap_or_else(|panic| {
                self.engine.vitals.lock().note_panic("the writer", &panic);
                self.has_failed = true;
                Err(Error::io("commit", format!("the writer panicked: {panic}")))
            });
            self.engine.vitals.lock().busy_since = None;
            last_turn = started.elapsed().min(LONGEST_TURN);
            attempts_at_close += u32::from(is_last);
            if is_last && (outcome.is_ok() || attempts_at_close == ATTEMPTS_AT_CLOSE) {
                let closed = self.writer.close();
                return self.engine.inbox.finish(outcome.and(closed));
            }
        }
    }

    fn is_tidying_due(&self) -> bool {
        self.engine.clock.steady() >= self.tidy_at
    }

    /// Returns how the commit went.
    fn turn(&mut self, work: Work) -> Result<()> {
        let committed = self.commit(work.recorded, work.submissions);
        let mut outcome = committed.clone();
        if let Some(patience) = work.flushes.iter().find_map(|(upkeep, _)| *upkeep) {
            outcome = outcome.and_then(|()| self.tidy_all(patience));
        }
        // While the disk is failing, only upkeep that works too counts as healed. It runs even after
        // a failed commit, because what it frees may be what the commit needs.
        let tidies_first = self.has_failed && !work.is_last;
        if tidies_first {
            let tidied = if self.in_doubt.is_none() {
                self.tidy_once()
            } else {
                Ok(())
            };
            outcome = outcome.and(tidied);
        }
        self.report(&outcome);
        for (upkeep, reply) in work.flushes {
            reply.send(if upkeep.is_some() {
                outcome.clone()
            } else {
                committed.clone()
            });
        }
        if outcome.is_ok() && !tidies_first && !work.is_last && self.is_tidying_due() {
            let tidied = self.tidy_once();
            self.report(&tidied);
        }
        committed
    }

    fn commit(
        &mut self,
        mut recorded: Batch,
        submitted: Vec<(Arc<Submission>, Reply<WriteVerdict>)>,
    ) -> Result<()> {
        let (submissions, replies): (Vec<_>, Vec<_>) = submitted.into_iter().unzip();
        let refuse_all = |replies: Vec<Reply<WriteVerdict>>, error: &Error| {
            replies
                .into_iter()
                .for_each(|reply| reply.send(Err(error.clone())));
        };
        match self.resolve_doubt() {
            Ok(Some(mut earlier)) => {
                earlier.append(recorded);
                recorded = earlier;
            }
            Ok(None) => {}
            Err(error) => {
                self.engine.inbox.put_back(recorded);
                refuse_all(replies, &not_stored(&error));
                return Err(error);
            }
        }
        // After a failure even an empty commit is made, since only a write shows that the disk works.
        if recorded.is_empty() && submissions.is_empty() && !self.has_failed {
            self.refresh_ledger();
            return Ok(());
        }

        let number = self.writer.state().commit + 1;
        match self.writer.commit(
            &recorded,
            &Vec::from_iter(submissions.iter().map(Arc::as_ref)),
        ) {
            Ok(verdicts) => {
                self.publish(&recorded, &submissions, &verdicts);
                replies
                    .into_iter()
                    .zip(verdicts)
                    .for_each(|(reply, verdict)| reply.send(Ok(verdict)));
                Ok(())
            }
            Err(error) => {
                self.in_doubt = Some((number, recorded));
                let told = match self.resolve_doubt() {
                    Ok(Some(unapplied)) => {
                        self.engine.inbox.put_back(unapplied);
                        not_stored(&error)
                    }
                    // Even if it shows now, a commit whose sync failed is not known to be durable.
                    _ => Error::new(
                        ErrorKind::OutcomeUnknown,
                        format!("{error}; the commit may have landed"),
                    ),
                };
                self.report(&Err(error.clone()));
                refuse_all(replies, &told);
                Err(error)
            }
        }
    }

    /// Reopens the file if need be, and returns the batch in doubt if it turns out not to be there.
    fn resolve_doubt(&mut self) -> Result<Option<Batch>> {
        self.writer.recover()?;
        let Some((number, batch)) = self.in_doubt.take() else {
            return Ok(None);
        };
        let has_landed = self.writer.state().commit >= number;
        self.ledger_is_behind |= has_landed;
        Ok((!has_landed).then_some(batch))
    }

    /// Brings what is answered from memory up to the commit, before anyone hears of the commit.
    fn publish(
        &mut self,
        recorded: &Batch,
        submissions: &[Arc<Submission>],
        verdicts: &[WriteVerdict],
    ) {
        let applied = submissions
            .iter()
            .zip(verdicts)
            .filter(|(_, verdict)| matches!(verdict, WriteVerdict::Applied));
        let applied = applied.map(|(submission, _)| &submission.batch);
        {
            let mut ledger = self.engine.ledger.write();
            ledger.catalog = Arc::clone(self.writer.catalog());
            applied
                .chain([recorded])
                .for_each(|batch| ledger.apply(batch));
        }
        self.engine.inbox.note_committed();
        self.refresh_ledger();
        self.report_figures();
    }

    fn refresh_ledger(&mut self) {
        let now = self.engine.clock.now();
        if self.ledger_is_behind || self.engine.ledger.read().is_stale(now) {
            // On an error the old figures stay, and the next commit tries again.
            if let Ok(ledger) = self
                .engine
                .access
                .read(|snapshot| CommittedTotals::load(snapshot, now))
            {
                *self.engine.ledger.write() = ledger;
                self.ledger_is_behind = false;
            }
        }
    }

    fn tidy_once(&mut self) -> Result<()> {
        if self.writer.run_maintenance(SealDelay::Rest)? == MaintenanceOutcome::Idle {
            self.tidy_at = self.engine.clock.steady().saturating_add(TIDY_EVERY);
        }
        Ok(())
    }

    fn tidy_all(&mut self, patience: SealDelay) -> Result<()> {
        while self.writer.run_maintenance(patience)? == MaintenanceOutcome::Worked {}
        Ok(())
    }

    fn report(&mut self, outcome: &Result<()>) {
        self.has_failed = outcome.is_err();
        self.engine.note_outcome(outcome);
        self.report_figures();
    }

    fn report_figures(&self) {
        // Asked before the lock is taken: `health` must never wait for the disk.
        let file_bytes = self.engine.access.disk().size().ok();
        self.engine
            .vitals
            .lock()
            .note_figures(&self.writer, file_bytes);
    }
}

/// What a sender hears when its batch is known not to be in the file.
fn not_stored(cause: &Error) -> Error {
    Error::new(
        ErrorKind::Io,
        format!("{cause}; nothing was stored, so send it again later"),
    )
}
