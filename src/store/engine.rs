//! The state that the handles and the threads share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::Builder;
use super::health::Vitals;
use super::inbox::Inbox;
use super::runtime::Runtimes;
use super::sampler::{Drain, Sampler};
use super::sources::Sources;
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::{Committed, Write, WriterKind};
use crate::model::{Batch, BrokerName, MinuteWindow, RuntimeTable, SystemTopics, limits};
use crate::query::{CommittedTotals, LiveWindows, QuietTime, Reader};
use crate::record::{Recorder, Registry};
use crate::storage::{Access, Catalog, Receipt, SealDelay, Submission, WriteVerdict, Writer};
use crate::time::Clock;

/// How long a sender waits for a disk that has stopped answering.
const SUBMIT_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Engine {
    pub clock: Clock,
    pub access: Arc<Access>,

    pub registry: Arc<Registry>,
    /// What the collectors last reported.
    pub sources: Sources,
    /// The process that opened the store. A fork has none of its threads.
    process: u32,
    pub(super) quiet: RwLock<Arc<QuietTime>>,
    pub(super) boot_ms: i64,
    /// Every broker that is stored or in use.
    pub(super) recorders: RwLock<BTreeMap<BrokerName, Arc<Recorder>>>,
    pub(super) sampler: Mutex<Sampler>,
    pub(super) runtimes: Runtimes,
    pub(super) inbox: Inbox,
    pub(super) ledger: RwLock<CommittedTotals>,
    pub(super) vitals: Mutex<Vitals>,
    /// Sampling whenever a manual clock moves stands in for the sampler's thread.
    on_clock_move: Arc<dyn Fn() + Send + Sync>,
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("disk", &self.access.disk().to_string())
            .finish_non_exhaustive()
    }
}

impl Engine {
    pub(super) fn new(
        access: Arc<Access>,
        writer: &Writer,
        builder: &Builder,
    ) -> Result<Arc<Self>> {
        let (clock, catalog) = (builder.clock.clone(), writer.catalog());
        let stats = catalog
            .stats
            .iter()
            .map(|stat| (stat.name.as_str(), stat.kind));
        let registry = Arc::new(Registry::new(builder.max_series, stats));
        let recorders = catalog.brokers.iter().map(|broker| {
            let recorder = Recorder::new(broker.system_topics.clone(), Arc::clone(&registry));
            (broker.name().clone(), Arc::new(recorder))
        });
        let recorders = RwLock::new(recorders.collect());
        let ledger = RwLock::new(
            access
                .read(|snapshot| CommittedTotals::load(snapshot, clock.now()))
                .map_err(|error| match error.kind() {
                    ErrorKind::Damaged => Error::damaged(format!(
                        "{error}; the baselines need that part, so run `brokerstats salvage` first"
                    )),
                    _ => error,
                })?,
        );
        let engine = Arc::new_cyclic(|engine: &std::sync::Weak<Self>| {
            let engine = engine.clone();
            Self {
                sources: Sources::default(),
                process: std::process::id(),
                quiet: RwLock::default(),
                boot_ms: clock.now_ms(),
                sampler: Mutex::new(Sampler::new(&clock, builder.flush_interval)),
                runtimes: Runtimes::default(),
                inbox: Inbox::new(builder.max_pending),
                vitals: Mutex::new(Vitals::new(writer, access.disk())),
                on_clock_move: Arc::new(move || {
                    engine
                        .upgrade()
                        .iter()
                        .for_each(|engine| engine.sample(Drain::Usual))
                }),
                clock,
                access,
                registry,
                recorders,
                ledger,
            }
        });
        engine.clock.on_move(Arc::downgrade(&engine.on_clock_move));
        Ok(engine)
    }

    pub fn reader(self: &Arc<Self>) -> Reader {
        Reader::new(
            Arc::clone(&self.access),
            self.clock.clone(),
            Some(Arc::clone(self) as _),
        )
    }

    /// As of the last commit.
    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.ledger.read().catalog)
    }

    /// The recorder of a broker, which is added if it is new and there is room.
    pub fn recorder(&self, broker: &BrokerName) -> Result<Arc<Recorder>> {
        if let Some(recorder) = self.recorders.read().get(broker) {
            return Ok(Arc::clone(recorder));
        }
        let mut recorders = self.recorders.write();
        if recorders.len() >= limits::BROKERS && !recorders.contains_key(broker) {
            return Err(limits::too_many_brokers());
        }
        let new = || {
            Arc::new(Recorder::new(
                SystemTopics::new(broker.clone()),
                Arc::clone(&self.registry),
            ))
        };
        Ok(Arc::clone(
            recorders.entry(broker.clone()).or_insert_with(new),
        ))
    }

    /// Has the broker listed from the next commit on, and adds to its system topics.
    pub fn declare(&self, recorder: &Recorder, system_topics: BTreeSet<String>) {
        if recorder.add_system_topics(system_topics.iter().cloned()) {
            self.sample(Drain::EvictAll);
        }
        let mut batch = Batch::default();
        batch.brokers.insert(recorder.broker.clone(), system_topics);
        self.inbox.add(batch, false);
    }

    pub fn is_system_topic(&self, broker: &BrokerName, topic: &str) -> bool {
        match self.recorders.read().get(broker) {
            Some(recorder) => recorder.is_system_topic(topic),
            None => SystemTopics::new(broker.clone()).contains(topic),
        }
    }

    /// Begins a write, for [`Self::commit`].
    pub fn write(&self, intake: WriterKind) -> Write<'_> {
        Write::new(intake, &self.registry, self.catalog())
    }

    /// Commits a write, and waits. An error means that it never will be applied, unless its kind is
    /// `OutcomeUnknown`.
    pub fn commit(&self, write: Write<'_>, receipt: Option<Receipt>) -> Result<Committed> {
        write.commit(receipt, self.clock.now_ms(), |submission| {
            self.submit(submission)
        })
    }

    /// As [`Self::commit`], for a batch that holds no counts, such as a cursor alone.
    pub fn submit(&self, submission: impl Into<Arc<Submission>>) -> Result<WriteVerdict> {
        self.require_own_process()?;
        self.inbox.submit(submission.into(), SUBMIT_PATIENCE)
    }

    /// Fails in a fork of the process that opened the store. It takes no lock, because a lock that
    /// was held at the fork stays held for ever.
    pub fn require_own_process(&self) -> Result<()> {
        if std::process::id() == self.process {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Closed,
            "the store was opened before this process was forked, so nothing that is recorded here is saved; open it after the fork",
        ))
    }

    pub fn flush(&self, timeout: Duration) -> Result<()> {
        self.require_own_process()?;
        self.sample(Drain::Usual);
        self.inbox.flush(None, timeout)
    }

    /// Flushes, then seals every period that is over and lets go what has expired.
    pub fn settle(&self) -> Result<()> {
        self.sample(Drain::Usual);
        self.inbox.flush(Some(SealDelay::None), Duration::MAX)
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<()> {
        self.require_own_process()?;
        self.registry.close();
        self.sample(Drain::Last);
        self.inbox.close(timeout)
    }
}

impl LiveWindows for Engine {
    fn quiet_time(&self) -> Arc<QuietTime> {
        Arc::clone(&self.quiet.read())
    }

    fn runtime(&self, broker: &BrokerName) -> Option<RuntimeTable> {
        self.runtimes
            .table(broker, &self.clock)
            .filter(|_| !self.registry.is_closed())
    }

    fn minute(
        &self,
        broker: &BrokerName,
        stat: &str,
        key: &str,
        now_ms: i64,
    ) -> Option<MinuteWindow> {
        let window = self
            .registry
            .find(broker, stat, key)
            .and_then(|series| series.window(self.boot_ms, now_ms));
        (!self.registry.is_closed())
            .then(|| window.unwrap_or_else(|| MinuteWindow::idle(self.boot_ms, now_ms)))
    }
}
