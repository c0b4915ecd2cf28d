//! The one owner of the write handle: opens the file, commits, tidies, and reopens after a failure.

use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::Duration;

use redb::{Database, ReadableDatabase};

use super::access::{Found, retry_while_in_use};
use super::commit::{Commit, CommitLimits};
use super::disk;
use super::failure::{from_backend, guarded, translate};
use super::file::{Checked, Header, PinLimit, locks};
use super::meta::{self, Settings, State};
use super::table::Table;
use super::transaction::{self, Transaction};
use super::upkeep::{Chore, Planner};
use super::uptime::Run;
use super::{
    Access, BudgetState, Catalog, MaintenanceOutcome, Options, SealDelay, Submission, WriteVerdict,
    migrate, preflight,
};
use crate::error::{Error, ErrorKind, Result};
use crate::model::Batch;
use crate::time::{Calendar, Clock, Zone};

#[derive(Debug)]
pub(crate) struct Writer {
    access: Arc<Access>,
    clock: Clock,
    catalog: Arc<Catalog>,
    state: State,
    /// Set by a failure, after which redb refuses everything until it is reopened.
    is_broken: bool,
    planner: Planner,
    run: Run,
    pub(super) room: CommitLimits,
    /// New keys counted under `__overflow__` because the file holds its limit of series.
    pub folded: u64,
    /// Whether opening made a new store.
    pub created: bool,
}

impl Writer {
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
        opened.map_err(|error| access.blame(error))
    }

    fn start(access: &Arc<Access>, options: &Options, clock: &Clock) -> Result<Self> {
        let database = open_database(access, access.disk.create().map_err(translate)?)?;
        migrate::run(&database, access.steps)?;
        let stored = access.snapshot(database.begin_read().map_err(translate)?)?;
        let created = stored.is_none();
        let (settings, catalog, state) = match stored {
            Some(snapshot) => (
                options.for_store(&snapshot, clock.now())?,
                snapshot.catalog,
                snapshot.state,
            ),
            None => {
                let settings = options.for_new_store()?;
                (
                    settings.clone(),
                    Arc::new(empty_catalog(settings)?),
                    State::default(),
                )
            }
        };
        *access.database.write() = Some(database);
        let mut writer = Self {
            access: Arc::clone(access),
            clock: clock.clone(),
            catalog,
            state,
            is_broken: false,
            planner: Planner::default(),
            run: Run::begin(clock),
            room: CommitLimits::default(),
            folded: 0,
            created,
        };
        if created || settings != writer.catalog.settings {
            writer.transact_unblamed(|transaction| {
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

    /// As of the last commit that is known to have landed.
    pub fn state(&self) -> State {
        self.state
    }

    /// The first damage that commits and seals have run into.
    pub fn damage(&self) -> Option<Error> {
        let stuck = self.planner.stuck.values().next().cloned();
        stuck.or_else(|| Some(self.access.blame(self.catalog.known_damage()?)))
    }

    pub fn pressure(&self) -> Option<BudgetState> {
        self.planner.pressure
    }

    /// Applies `recorded` and the submissions in one commit, and returns a verdict on each of these.
    ///
    /// After an error the commit may have landed all the same. [`Self::recover`] and the commit
    /// number then tell.
    pub fn commit(
        &mut self,
        recorded: &Batch,
        submissions: &[&Submission],
    ) -> Result<Vec<WriteVerdict>> {
        let room = self.room;
        let (verdicts, applied) = self.transact(|transaction| {
            let mut commit = Commit::new(transaction, room);
            commit.add(recorded)?;
            let verdicts: Result<_> = submissions
                .iter()
                .map(|submission| commit.submit(submission))
                .collect();
            Ok((verdicts?, commit.finish()?))
        })?;
        self.planner
            .note_written(applied.periods, self.clock.steady());
        self.folded += applied.folded;
        Ok(verdicts)
    }

    /// Does the next seal or expiry that is due.
    pub fn run_maintenance(&mut self, patience: SealDelay) -> Result<MaintenanceOutcome> {
        let steady = self.run.advance(&self.clock).steady;
        let run = self.run.seconds();
        let planner = &mut self.planner;
        match self
            .access
            .read(|snapshot| planner.next(snapshot, patience, &run, steady))?
        {
            None => return Ok(MaintenanceOutcome::Idle),
            Some(Chore::Seal(level, period)) => {
                match self.transact(|change| change.seal(level, period)) {
                    Err(error) if error.kind() == ErrorKind::Damaged => {
                        self.planner.stuck.insert((level, period), error);
                        self.recover()?;
                    }
                    outcome => outcome?,
                }
            }
            Some(Chore::Drop(level, periods)) => {
                self.transact(|change| change.drop_periods(level, &periods))?;
                let is_dropped = |period| self.catalog.dropped(level).contains(period);
                self.planner
                    .stuck
                    .retain(|(stuck, period), _| *stuck != level || !is_dropped(*period));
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
            let database = open_database(access, access.disk.create().map_err(translate)?)?;
            let snapshot = access.snapshot(database.begin_read().map_err(translate)?)?;
            let snapshot = snapshot.ok_or_else(|| Table::Meta.damaged(meta::STATE))?;
            Ok((database, snapshot.catalog, snapshot.state))
        };
        // A process that tries to open the file for writing may hold a lock for a moment.
        let reopened = retry_while_in_use(Duration::from_secs(1), || guarded(reopen));
        let (database, catalog, state) = reopened.map_err(|error| access.blame(error))?;
        if state.commit < self.state.commit {
            // The ids that series have cached may mean other keys in that file.
            let message = "the file has gone back to an earlier commit; restart to use it as it is";
            return Err(access.blame(Error::damaged(message)));
        }
        *slot = Some(database);
        (self.catalog, self.state, self.is_broken) = (catalog, state, false);
        Ok(())
    }

    /// Releases the file. Readers go on, by opening it themselves.
    pub fn close(&mut self) -> Result<()> {
        let database = self.access.database.write().take();
        guarded(|| close(database)).map_err(|error| self.access.blame(error))
    }

    fn transact<T>(&mut self, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        self.recover()?;
        // A deleted file takes commits without complaint, and loses them all at the close.
        self.access
            .disk
            .size()
            .map_err(|cause| self.access.blame(translate(cause)))?;
        self.transact_unblamed(change)
            .map_err(|error| self.access.blame(error))
    }

    fn transact_unblamed<T>(
        &mut self,
        change: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        self.is_broken = true;
        let now = self.run.advance(&self.clock);
        let (outcome, (catalog, state)) = guarded(|| {
            let raw = self.access.database.read().as_ref().map(transaction::begin);
            let mut transaction = Transaction {
                raw: raw.ok_or_else(|| Error::new(ErrorKind::Closed, "the store is closed"))??,
                catalog: Arc::clone(&self.catalog),
                state: State {
                    commit: self.state.commit + 1,
                    committed_at_ms: now.wall_ms,
                    ..self.state
                },
                learnt: Vec::new(),
                has_set_aside: false.into(),
            };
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

fn empty_catalog(settings: Settings) -> Result<Catalog> {
    Ok(Catalog {
        calendar: Calendar::new(Zone::named(&settings.zone)?, []),
        settings,
        brokers: Vec::new(),
        stats: Vec::new(),
        dropped: Default::default(),
        incomplete: Default::default(),
        set_aside: Vec::new(),
        stamp: 0,
    })
}

fn open_database(access: &Access, file: Box<dyn redb::StorageBackend>) -> Result<Database> {
    let shared = access.disk.is_shared();
    if shared {
        locks::require_writable(file.as_ref())?;
    }
    if Header::read(file.as_ref())?.is_none() {
        // Under the lock it cannot be a file that another process is creating at this moment.
        if shared
            && !file
                .try_lock_range(Unbounded, Unbounded)
                .map_err(from_backend)?
        {
            return Err(locks::held_by_writer());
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
    disk::builder(shared)
        .create_with_backend(Checked::for_writer(file))
        .map_err(translate)
}
