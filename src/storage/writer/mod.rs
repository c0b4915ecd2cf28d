//! The one owner of the write handle. It opens the file, commits, seals and expires, and reopens
//! the file after a failure.
//!
//! The writer's catalog and state always describe a commit that is known to be on disk. Commits are
//! numbered, so after a failure the number in the reopened file tells whether the commit landed,
//! and nothing is applied twice. The writer has no thread of its own: the `store` layer calls it.

mod options;
mod planner;
pub(super) mod preflight;

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use redb::{Database, ReadableDatabase};

pub(crate) use self::options::Options;
pub(crate) use self::planner::{BudgetState, MaintenanceOutcome, SealDelay};
use self::planner::{MaintenanceTask, Planner};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Batch;
use crate::storage::access::{Access, Found, retry_while_in_use};
use crate::storage::failure::{from_backend, guarded, held_by_writer, ignore_damage, translate};
use crate::storage::file::{Checked, Header, PinLimit, locks, redb_builder};
use crate::storage::history::{BatchWriter, CommitLimits, Erasure, ReclaimPosition, Submission};
use crate::storage::keys::Level;
use crate::storage::migrate;
use crate::storage::tables::{
    Catalog, Snapshot, State, Table, Transaction, UptimeRun, WriteVerdict, meta,
};
use crate::time::Clock;

/// Work for the writer besides commits. Each takes at most one transaction.
#[derive(Debug)]
pub(crate) enum WriterTask {
    /// The next maintenance that is due.
    Maintain(SealDelay),
    SealBroker(u16),
    Erase(Erasure),
    /// Makes maintenance search for names without history.
    SearchForUnusedNames,
}

/// Holds a store's file open for writing, which keeps every other writer out.
#[derive(Debug)]
pub(crate) struct Writer {
    access: Arc<Access>,
    clock: Clock,
    catalog: Arc<Catalog>,
    state: State,
    /// Set by a failure, after which redb refuses everything until it is reopened.
    is_broken: bool,
    planner: Planner,
    run: UptimeRun,
    pub(super) limits: CommitLimits,
    /// New keys counted under `__overflow__` because the file holds its limit of series.
    pub folded: u64,
    /// Rises whenever series, stats or brokers may have been removed.
    pub numbering: u32,
    /// Whether opening made a new store.
    pub created: bool,
}

impl Writer {
    /// Opens the store, creating or migrating it if need be, and stores the settings in `options`.
    pub fn open(access: Arc<Access>, options: &Options, clock: Clock) -> Result<Self> {
        // Opening for writing changes the file, so everything that can be refused is checked first.
        let now = clock.now();
        let found = access.look(|snapshot| options.for_store(snapshot, now))?;
        if matches!(found, Found::Nothing) {
            options.for_new_store()?;
        }
        let opened = retry_while_in_use(Duration::from_millis(250), || {
            guarded(|| {
                if matches!(found, Found::Store { .. }) {
                    preflight::check(&access)?;
                }
                Self::start(&access, options, &clock)
            })
        });
        opened.map_err(|error| access.name_file(error))
    }

    fn start(access: &Arc<Access>, options: &Options, clock: &Clock) -> Result<Self> {
        let database = open_database(access)?;
        migrate::run(&database, access.steps)?;
        let stored = access.snapshot(database.begin_read().map_err(translate)?)?;
        let created = stored.is_none();
        let settings = match &stored {
            Some(snapshot) => options.for_store(snapshot, clock.now())?,
            None => options.for_new_store()?,
        };
        let (catalog, state) = match stored {
            Some(snapshot) => (snapshot.catalog, snapshot.state),
            None => (Catalog::empty(settings.clone())?.into(), State::default()),
        };
        *access.database.write() = Some(database);
        let mut writer = Self {
            access: Arc::clone(access),
            clock: clock.clone(),
            catalog,
            state,
            is_broken: false,
            planner: Planner::default(),
            run: UptimeRun::begin(clock),
            limits: CommitLimits::default(),
            folded: 0,
            numbering: 0,
            created,
        };
        writer.planner.reclaim = Some(Default::default());
        if created || settings != writer.catalog.settings {
            writer.apply_change(|transaction| {
                transaction.put_meta(meta::SETTINGS, &settings)?;
                transaction.put_meta(meta::DROPPED, &transaction.catalog.dropped)?;
                transaction.catalog_mut().settings = settings;
                Ok(())
            })?;
        }
        Ok(writer)
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// The state of the last commit that is known to have landed.
    pub fn state(&self) -> State {
        self.state
    }

    /// The first damage that commits and seals have run into.
    pub fn damage(&self) -> Option<Error> {
        let in_seal = self.planner.failed_seals.values().next().cloned();
        let in_commit = self.catalog.quarantine.first_damage();
        in_seal.or_else(|| Some(self.access.name_file(in_commit?)))
    }

    /// What the disk budget has cost, if anything.
    pub fn budget_state(&self) -> Option<BudgetState> {
        self.planner.pressure
    }

    /// Applies `recorded` and the submissions in one commit, and returns a verdict on each
    /// submission.
    ///
    /// After an error the commit may have landed all the same. To find out, call [`Self::recover`]
    /// and compare the commit number.
    pub fn commit(
        &mut self,
        recorded: &Batch,
        submissions: &[&Submission],
    ) -> Result<Vec<WriteVerdict>> {
        let limits = self.limits;
        let (verdicts, summary) = self.transact(|transaction| {
            let mut commit = BatchWriter::new(transaction, limits);
            commit.add(recorded)?;
            let verdicts: Result<_> = submissions.iter().map(|next| commit.submit(next)).collect();
            Ok((verdicts?, commit.finish()?))
        })?;
        self.planner
            .note_written(summary.periods, self.clock.steady());
        self.folded += summary.folded;
        Ok(verdicts)
    }

    pub fn run(&mut self, task: &WriterTask) -> Result<MaintenanceOutcome> {
        match task {
            WriterTask::Maintain(delay) => return self.run_maintenance(*delay),
            WriterTask::SealBroker(broker) => {
                self.transact(|change| change.seal_broker(*broker))?
            }
            WriterTask::SearchForUnusedNames => self.planner.reclaim = Some(Default::default()),
            WriterTask::Erase(erasure) => {
                self.remove(|change, before| change.erase(before, erasure))?
            }
        }
        Ok(MaintenanceOutcome::Worked)
    }

    /// Does the next seal or expiry that is due.
    pub fn run_maintenance(&mut self, delay: SealDelay) -> Result<MaintenanceOutcome> {
        // A commit that failed may have landed, and left work to do.
        self.recover()?;
        let steady = self.run.advance(&self.clock).steady;
        let run = self.run.seconds();
        let planner = &mut self.planner;
        let next_task = |snapshot: &_| planner.next(snapshot, delay, &run, steady);
        match self.access.read(next_task)? {
            None => return Ok(MaintenanceOutcome::Idle),
            Some(MaintenanceTask::Seal(level, period)) => {
                match self.transact(|change| change.seal(level, period)) {
                    Err(error) if error.kind() == ErrorKind::Damaged => {
                        self.planner.failed_seals.insert((level, period), error);
                        self.recover()?;
                    }
                    outcome => outcome?,
                }
                // Late data for a day that has expired leaves names without history.
                if level == Level::Day && self.catalog.dropped(level).contains(period) {
                    self.planner.reclaim = Some(Default::default());
                }
            }
            Some(MaintenanceTask::DeleteHidden) => self.transact(Transaction::delete_hidden)?,
            Some(MaintenanceTask::Reclaim(reclaim, next)) => {
                self.planner.reclaim = match reclaim.is_empty() {
                    true => next,
                    false => {
                        let outcome = self.remove(|change, before| change.reclaim(before, reclaim));
                        // Names that lie beside damage stay, and the search goes on.
                        match ignore_damage(outcome)? {
                            Some(()) => next,
                            None => next.map(ReclaimPosition::after_damage),
                        }
                    }
                };
                self.recover()?;
            }
            Some(MaintenanceTask::ExpireReceipts(most, hour)) => {
                let expired = ignore_damage(self.transact(|change| change.expire_receipts(most)))?;
                self.planner.receipts_checked = (expired != Some(true)).then_some(hour);
                self.recover()?;
            }
            Some(MaintenanceTask::RemoveCursors(prefix)) => {
                self.transact(|change| change.remove_stale_cursors(&prefix))?;
            }
            Some(MaintenanceTask::Drop(level, periods)) => {
                self.transact(|change| change.drop_periods(level, &periods))?;
                if level == Level::Day {
                    self.planner.reclaim = Some(Default::default());
                }
                let is_dropped = |period| self.catalog.dropped(level).contains(period);
                self.planner
                    .failed_seals
                    .retain(|(own, period), _| *own != level || !is_dropped(*period));
            }
        }
        Ok(MaintenanceOutcome::Worked)
    }

    /// Reopens the file if the last transaction failed, and learns what it holds.
    pub fn recover(&mut self) -> Result<()> {
        if !self.is_broken {
            return Ok(());
        }
        let access = &self.access;
        let mut slot = access.database.write();
        // A broken handle cannot close cleanly; dropping it releases its locks all the same.
        let _ = guarded(|| close(slot.take()));
        let reopen = || {
            // A file that has vanished must not come back empty.
            access.disk.size().map_err(translate)?;
            let database = open_database(access)?;
            let snapshot = access.snapshot(database.begin_read().map_err(translate)?)?;
            let snapshot = snapshot.ok_or_else(|| Table::Meta.damaged(meta::STATE))?;
            Ok((database, snapshot.catalog, snapshot.state))
        };
        // A process that tries to open the file for writing may hold a lock for a moment.
        let reopened = retry_while_in_use(Duration::from_secs(1), || guarded(reopen));
        let (database, catalog, state) = reopened.map_err(|error| access.name_file(error))?;
        if state.commit < self.state.commit {
            // Series in memory have cached their ids, which may belong to other keys in the older
            // file.
            let message = "the file has gone back to an earlier commit; restart to use it as it is";
            return Err(access.name_file(Error::damaged(message)));
        }
        *slot = Some(database);
        (self.catalog, self.state, self.is_broken) = (catalog, state, false);
        Ok(())
    }

    /// Releases the file. Readers go on, by opening it themselves.
    pub fn close(&mut self) -> Result<()> {
        let database = self.access.database.write().take();
        guarded(|| close(database)).map_err(|error| self.access.name_file(error))
    }

    /// Commits a change that may remove names. It is lent a snapshot of the commit before.
    fn remove(
        &mut self,
        change: impl FnOnce(&mut Transaction, &Snapshot) -> Result<()>,
    ) -> Result<()> {
        // This comes first, because a commit that fails may have landed all the same.
        self.numbering = self.numbering.wrapping_add(1);
        let access = Arc::clone(&self.access);
        self.transact(|transaction| {
            let changed = access.through_writer(|before| change(transaction, before))?;
            changed.ok_or_else(|| Table::Meta.damaged(meta::STATE))
        })
    }

    /// Commits `change`, after reopening the file if the last transaction failed.
    fn transact<T>(&mut self, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.recover()?;
        // A deleted file would take commits without complaint, and lose them all when it is closed.
        self.access.file_size()?;
        self.apply_change(change)
            .map_err(|error| self.access.name_file(error))
    }

    /// Commits `change` under the next commit number. Any failure leaves the writer marked as
    /// broken.
    fn apply_change<T>(&mut self, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.is_broken = true;
        let now = self.run.advance(&self.clock);
        let (outcome, (catalog, state)) = guarded(|| {
            let state = State {
                commit: self.state.commit + 1,
                committed_at_ms: now.wall_ms,
                ..self.state
            };
            let mut transaction = match &*self.access.database.read() {
                Some(database) => Transaction::begin(database, &self.catalog, state)?,
                None => return Err(Error::new(ErrorKind::Closed, "the store is closed")),
            };
            transaction.numbering = self.numbering;
            transaction.put_run(&self.run, self.state.committed_at_ms)?;
            transaction.reopen_present(&self.run.seconds())?;
            Ok((change(&mut transaction)?, transaction.commit()?))
        })?;
        *self.access.catalog.lock() = Some(Arc::clone(&catalog));
        (self.catalog, self.state, self.is_broken) = (catalog, state, false);
        Ok(outcome)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Whoever cares about the outcome has called `close`.
        let _ = self.close();
    }
}

fn close(database: Option<Database>) -> Result<()> {
    database.map_or(Ok(()), |database| database.close().map_err(translate))
}

/// Opens redb for writing. A file whose creation was cut short is emptied first.
fn open_database(access: &Access) -> Result<Database> {
    let file = access.disk.create().map_err(translate)?;
    let shared = access.disk.is_shared();
    if shared {
        locks::require_writable(file.as_ref())?;
    }
    if Header::read(file.as_ref())?.is_none() {
        // Another process may be creating the file right now, so the header is read again under a
        // lock before the file is emptied.
        let lock = || file.try_lock_range(Unbounded, Unbounded);
        if shared && !lock().map_err(from_backend)? {
            return Err(held_by_writer());
        }
        if Header::read(file.as_ref())?.is_none() {
            file.set_len(0).map_err(from_backend)?;
        }
        if shared {
            file.unlock_range(Unbounded, Unbounded)
                .map_err(from_backend)?;
        }
    }
    let file = PinLimit::new(file).map_err(from_backend)?;
    redb_builder(shared)
        .create_with_backend(Checked::for_writer(file))
        .map_err(translate)
}
