//! The state that the handles and the threads share, and the operations that span it: sampling,
//! committing, flushing and closing.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, ControlFlow};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::health_state::HealthState;
use super::inbox::{CommitDue, Inbox};
use super::runtime::Runtimes;
use super::sampler::{SampleKind, SampleTime, Sampler};
use super::sources::{BrokerStatus, SourceKind, Sources};
use crate::error::{Error, ErrorKind, Result, contain};
use crate::ingest::{Committed, Write, WriterKind};
use crate::model::alerts::rules::{BLIND, DEGRADED};
use crate::model::alerts::{Sentence, Subject};
use crate::model::stats::{GET, PUT, shape_of};
use crate::model::{
    Batch, BrokerName, Happening, HappeningKind, MASTER, MinuteWindow, Profile, RuntimeTable,
    limits,
};
use crate::query::{CommittedTotals, LiveFault, LiveWindows, QuietTime, Reader};
use crate::record::{Recorder, Registry};
use crate::storage::{
    Access, Catalog, MaintenanceOutcome, Receipt, SealDelay, Submission, WriteVerdict, Writer,
    WriterTask,
};
use crate::time::Clock;

/// How long a sender waits for a disk that has stopped answering.
pub(super) const SUBMIT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a read on a manual clock waits for a disk that has stopped answering.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// How many notes and jumps of the clock may wait for a commit, which bounds their memory while the
/// disk is failing.
const WAITING_HAPPENINGS: usize = 10_000;

/// The settings that last only as long as the store is open.
#[derive(Clone, Debug)]
pub(super) struct EngineSettings {
    pub clock: Clock,
    pub flush_interval: Duration,
    pub max_series: usize,
    /// How many points may wait for the disk before they are coarsened.
    pub max_pending: usize,
    /// Whether a read waits for a commit that is due. On a manual clock a test expects that.
    pub reads_wait: bool,
}

/// Everything that an open store holds in memory.
pub(crate) struct Engine {
    pub clock: Clock,
    pub access: Arc<Access>,
    pub registry: Arc<Registry>,
    /// What the collectors last reported.
    pub sources: Sources,
    /// Held by the one import or `forget` that is under way.
    pub(super) edit_turn: Mutex<()>,
    /// Set while an edit needs the tiles to stay as they are.
    pub(super) holds_maintenance: AtomicBool,
    /// The process that opened the store. A fork has none of its threads.
    process: u32,
    /// The observed time whose records are all in the file, although its coverage may not be yet.
    pub(super) quiet: RwLock<Arc<QuietTime>>,
    /// When the store was opened.
    pub(super) boot_ms: i64,
    /// Every broker that is stored or in use.
    pub(super) recorders: RwLock<BTreeMap<BrokerName, Arc<Recorder>>>,
    pub(super) sampler: Mutex<Sampler>,
    pub(super) runtimes: Runtimes,
    pub(super) inbox: Inbox,
    /// How many happenings have entered the inbox since the last commit.
    pub(super) waiting_happenings: AtomicUsize,
    /// The catalog and the daily totals, as of the last commit.
    pub(super) totals: RwLock<CommittedTotals>,
    pub(super) health: Mutex<HealthState>,
    reads_wait: bool,
    /// What the sampler calls once in each minute, for as long as its owner keeps it.
    pub(super) each_minute: Mutex<Vec<Weak<dyn Fn() + Send + Sync>>>,
    /// A store on a manual clock has no sampler thread. The clock calls this instead, whenever it
    /// is moved.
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
        settings: &EngineSettings,
    ) -> Result<Arc<Self>> {
        let (clock, catalog) = (settings.clock.clone(), writer.catalog());
        let stats = catalog.stats.iter().map(|it| (it.name.as_str(), it.kind));
        let registry = Arc::new(Registry::new(settings.max_series, stats));
        let recorders = catalog.brokers.iter().map(|broker| {
            let recorder = Recorder::new(broker.profile.clone(), Arc::clone(&registry));
            (broker.name().clone(), Arc::new(recorder))
        });
        let recorders = RwLock::new(recorders.collect());
        let loaded = access.read(|snapshot| CommittedTotals::load(snapshot, clock.now()));
        let totals = RwLock::new(loaded.map_err(|error| {
            if error.kind() != ErrorKind::Damaged {
                return error;
            }
            let advice = "the baselines need that part, so run `brokerstats salvage` first";
            let message = format!("{error}; {advice}");
            error.reworded(ErrorKind::Damaged, message)
        })?);
        let engine = Arc::new_cyclic(|engine: &Weak<Self>| {
            let engine = engine.clone();
            Self {
                sources: Sources::default(),
                edit_turn: Mutex::default(),
                holds_maintenance: AtomicBool::default(),
                process: std::process::id(),
                quiet: RwLock::default(),
                boot_ms: clock.now_ms(),
                sampler: Mutex::new(Sampler::new(&clock, settings.flush_interval)),
                runtimes: Runtimes::default(),
                reads_wait: settings.reads_wait,
                each_minute: Mutex::default(),
                inbox: Inbox::new(settings.max_pending),
                waiting_happenings: AtomicUsize::new(0),
                health: Mutex::new(HealthState::new(writer, access.disk())),
                on_clock_move: Arc::new(move || {
                    if let Some(engine) = engine.upgrade() {
                        engine.sample(SampleKind::Regular);
                    }
                }),
                clock,
                access,
                registry,
                recorders,
                totals,
            }
        });
        engine.clock.on_move(Arc::downgrade(&engine.on_clock_move));
        Ok(engine)
    }

    pub fn reader(self: &Arc<Self>) -> Reader {
        let live = Some(Arc::clone(self) as _);
        Reader::new(Arc::clone(&self.access), self.clock.clone(), live)
    }

    /// The catalog as of the last commit.
    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.totals.read().catalog)
    }

    /// The recorder of a broker, which is added if it is new and there is room.
    pub fn recorder(&self, broker: &BrokerName) -> Result<Arc<Recorder>> {
        if let Some(recorder) = self.recorders.read().get(broker) {
            return Ok(Arc::clone(recorder));
        }
        let profile = self.stored_profile(broker);
        let mut recorders = self.recorders.write();
        if recorders.len() >= limits::BROKERS && !recorders.contains_key(broker) {
            return Err(limits::too_many_brokers());
        }
        let recorder = recorders
            .entry(broker.clone())
            .or_insert_with(|| Arc::new(Recorder::new(profile, Arc::clone(&self.registry))));
        Ok(Arc::clone(recorder))
    }

    /// Takes the collector's report on a broker. Its table replaces one that was worked out from
    /// events before it was first polled.
    pub fn report_collected(&self, broker: &BrokerName, status: BrokerStatus) {
        self.sources.report_broker(broker, status);
        if self.runtimes.find(broker).is_some() && !self.is_observed(broker) {
            self.runtimes.remove(broker);
        }
    }

    /// Lets go of the brokers and stats that have left the file, so that they count against no limit.
    pub(super) fn release_removed(&self, before: &Catalog, after: &Catalog) {
        let brokers = before.brokers.iter().map(|entry| entry.name());
        for broker in brokers.filter(|it| after.broker(it).is_none() && !self.is_observed(it)) {
            self.recorders.write().remove(broker);
            self.runtimes.remove(broker);
            self.sources.remove_broker(broker);
            self.registry.release(|family| family.broker == *broker);
        }
        for stat in before
            .stats
            .iter()
            .filter(|it| after.stat(&it.name).is_none())
        {
            self.registry.release_stat(&stat.name);
        }
    }

    /// Whether a host in this process records into the broker.
    pub fn is_observed(&self, broker: &BrokerName) -> bool {
        self.sampler.lock().observed.contains_key(broker)
    }

    /// Makes the next commit store the broker even if it has no data, and adds to its profile.
    pub fn declare(&self, recorder: &Recorder, profile: Profile) {
        if recorder.merge_profile(&profile) {
            self.sample(SampleKind::EvictAll);
        }
        let mut batch = Batch::default();
        batch.declare(profile);
        self.inbox.add(batch, CommitDue::Later);
    }

    /// Makes the next commit store a happening, unless too many are waiting for it already.
    pub(super) fn add_happening(&self, broker: BrokerName, happening: Happening) {
        if self.waiting_happenings.fetch_add(1, Relaxed) >= WAITING_HAPPENINGS {
            self.registry.refused.fetch_add(1, Relaxed);
            return;
        }
        let mut batch = Batch::default();
        batch.happenings.push((broker, happening));
        self.inbox.add(batch, CommitDue::Later);
    }

    pub fn is_system_topic(&self, broker: &BrokerName, topic: &str) -> bool {
        let recorder = self.recorders.read().get(broker).cloned();
        match recorder {
            Some(recorder) => recorder.profile().is_system_topic(topic),
            None => self.stored_profile(broker).is_system_topic(topic),
        }
    }

    /// A broker's profile, with what has been declared and not yet committed.
    pub fn profile(&self, broker: &BrokerName) -> Profile {
        let recorder = self.recorders.read().get(broker).cloned();
        recorder.map_or_else(|| self.stored_profile(broker), |it| it.profile().clone())
    }

    /// Fails if the broker has counted a topic that is a system topic by RocketMQ's rules alone. Its
    /// totals leave that traffic out, so they would contradict its keys once it is generic.
    pub fn require_no_built_in_topics(&self, profile: &Profile) -> Result<()> {
        let broker = &profile.broker;
        if self.recorders.read().contains_key(broker) {
            self.flush(Duration::from_secs(30))?;
        }
        let is_built_in = |topic: &&str| {
            profile.is_system_topic(topic) && !profile.system_topics.contains(*topic)
        };
        self.access.read(|snapshot| {
            let mut found = None;
            for stat in [PUT.nums, GET.nums] {
                let Some(family) = snapshot.catalog.family(broker, stat) else {
                    continue;
                };
                snapshot.names(family, Bound::Unbounded, |key, _| {
                    let Some(topic) = shape_of(stat).topic(key).filter(is_built_in) else {
                        return ControlFlow::Continue(());
                    };
                    found = Some(topic.to_owned());
                    ControlFlow::Break(())
                })?;
            }
            found.map_or(Ok(()), |topic| {
                Err(Error::conflict(format!(
                    "{broker} has counted {topic} as a system topic of RocketMQ, so it cannot become generic; give the generic broker another name"
                )))
            })
        })
    }

    fn stored_profile(&self, broker: &BrokerName) -> Profile {
        let stored = self.catalog().broker(broker).map(|it| it.profile.clone());
        stored.unwrap_or_else(|| Profile::new(broker.clone()))
    }

    /// Begins a write, for [`Self::commit`].
    pub fn write(&self, kind: WriterKind) -> Write<'_> {
        Write::new(kind, &self.registry, self.catalog())
    }

    /// Commits a write, and waits for the outcome. After an error the write will never be applied,
    /// unless the error's kind is `OutcomeUnknown`.
    pub fn commit(&self, write: Write<'_>, receipt: Option<Receipt>) -> Result<Committed> {
        let pending = write.begin_commit(receipt)?;
        let verdict = self.submit(pending.submission());
        pending.end(verdict, self.clock.now_ms())
    }

    /// As [`Self::commit`], for a batch that holds no counts, such as a cursor alone.
    pub fn submit(&self, submission: impl Into<Arc<Submission>>) -> Result<WriteVerdict> {
        self.require_own_process()?;
        self.inbox.submit(submission.into(), SUBMIT_TIMEOUT)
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

    /// Counts the broker as observed from now until the close.
    pub(super) fn observe(&self, broker: &BrokerName) {
        let observed = &mut self.sampler.lock().observed;
        // The clock is read under the lock, or a sample could see a jump after this reading.
        let now = self.clock.now();
        observed.entry(broker.clone()).or_insert(now..now);
    }

    /// Moves what has been recorded since the previous sample into the inbox, without any I/O.
    pub(super) fn sample(&self, kind: SampleKind) {
        if self.require_own_process().is_err() {
            return;
        }
        let mut sampler = self.sampler.lock();
        let Some(tick) = sampler.begin(kind, &self.clock) else {
            return;
        };
        self.registry.set_now(tick.now.steady.as_secs() as u32);
        let mut batch = self.drain_recorders(tick);
        sampler.cover(tick, &mut batch);
        if let Some((jump_ms, all)) = tick.jump_ms.zip(Happening::every_broker(None).ok()) {
            let (kind, seconds) = (HappeningKind::ClockJump, Some(jump_ms / 1_000));
            self.add_happening(
                all,
                Happening::new(tick.now.wall_ms, kind, seconds, String::new()),
            );
        }
        let is_due = sampler.is_maintenance_due(tick);
        let maintenance_due = self.sample_runtimes(tick, is_due, &mut batch);
        self.inbox.add(batch, sampler.finish(tick, maintenance_due));
        if self.inbox.has_saved_all() {
            *self.quiet.write() = Arc::new(sampler.observed.clone());
        }
        if self.inbox.bound(&self.catalog().calendar, tick.second()) {
            self.health.lock().coarsened_at = Some(tick.second());
        }
        if maintenance_due {
            self.registry.evict_idle();
        }
        // Logging calls the host's code, which must not run under the lock.
        drop(sampler);
        if let Some(jump_ms) = tick.jump_ms {
            self.note_clock_jump(tick.second(), jump_ms / 1_000);
        }
        if tick.crosses(60_000) && !tick.is_last() {
            let mut listeners = self.each_minute.lock();
            listeners.retain(|it| it.upgrade().inspect(|listener| listener()).is_some());
        }
    }

    fn drain_recorders(&self, tick: SampleTime) -> Batch {
        let mut batch = Batch::default();
        let recorders: Vec<_> = self.recorders.read().values().cloned().collect();
        for recorder in recorders {
            let start = batch.entries.len();
            recorder.drain(tick.since_ms, tick.kind != SampleKind::Regular, &mut batch);
            if let Some(runtime) = self.runtimes.find(&recorder.broker) {
                runtime.count(&batch.entries[start..], tick);
            }
        }
        batch
    }

    /// Adds the runtime readings and tables that are due, and returns whether maintenance is due.
    /// A minute's readings make maintenance due early, so that the two share one commit.
    fn sample_runtimes(&self, tick: SampleTime, mut is_due: bool, batch: &mut Batch) -> bool {
        let runtimes = self.runtimes.all();
        for runtime in &runtimes {
            is_due |= runtime.sample(tick, &self.registry, batch);
        }
        for runtime in runtimes.iter().filter(|_| is_due || tick.is_last()) {
            let node = (runtime.broker.clone(), MASTER);
            batch.runtimes.insert(node, runtime.table(&self.clock));
            if tick.is_last() {
                runtime.end();
            }
        }
        is_due
    }

    /// A handle does not check whether the store has closed, so its later records are counted as
    /// refused here.
    pub(super) fn count_late_records(&self) {
        if self.registry.is_closed() {
            let recorders = Vec::from_iter(self.recorders.read().values().cloned());
            recorders.iter().for_each(|it| it.drain_handles(false));
        }
    }

    /// The sampler's thread, which samples until the store starts closing.
    pub(super) fn run_sampler(&self) {
        let next_wait = || self.sampler.lock().time_to_next_sample(&self.clock);
        while !self.inbox.wait_for_closing(next_wait()) {
            if let Err(panic) = contain(|| self.sample(SampleKind::Regular)) {
                self.health.lock().note_panic("the sampler", &panic);
            }
        }
    }

    /// Commits everything recorded so far, and waits for the commit.
    pub fn flush(&self, timeout: Duration) -> Result<()> {
        self.require_own_process()?;
        self.sample(SampleKind::Regular);
        self.inbox.flush(timeout)
    }

    /// Flushes, then seals every period that is over and deletes what has expired. Other commits
    /// go on between the steps.
    pub fn flush_and_seal(&self) -> Result<()> {
        self.sample(SampleKind::Regular);
        let step = || self.inbox.run(WriterTask::Maintain(SealDelay::None));
        while step()? == MaintenanceOutcome::Worked {}
        Ok(())
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<()> {
        self.require_own_process()?;
        self.registry.close();
        self.sample(SampleKind::Last);
        self.inbox.close(timeout)
    }
}

impl LiveWindows for Engine {
    fn catch_up(&self) {
        if self.reads_wait && self.require_own_process().is_ok() {
            self.inbox.wait_for_due_commit(CATCH_UP_TIMEOUT);
        }
    }

    fn quiet_time(&self) -> Arc<QuietTime> {
        Arc::clone(&self.quiet.read())
    }

    fn faults(&self) -> Vec<LiveFault> {
        let health = self.health();
        let degraded = health.cause.map(|cause| LiveFault {
            rule: &DEGRADED,
            subject: Subject::STORE.to_owned(),
            since: None,
            sentence: Sentence {
                english: format!("The store is degraded: {cause}."),
                chinese: format!("统计库异常：{cause}。"),
            },
        });
        // The file shows the other sources that are blind.
        let name_servers = health
            .blind
            .into_iter()
            .filter(|it| it.kind == SourceKind::NameServer);
        let blind = name_servers.map(|source| LiveFault {
            rule: &BLIND,
            sentence: Sentence {
                english: format!(
                    "The name server {} lists no broker: {}.",
                    source.name, source.reason
                ),
                chinese: format!(
                    "NameServer {} 没有列出任何 Broker：{}。",
                    source.name, source.reason
                ),
            },
            subject: source.name,
            since: source.since.map(|since| since.unix_seconds()),
        });
        degraded.into_iter().chain(blind).collect()
    }

    fn runtime(&self, broker: &BrokerName) -> Option<RuntimeTable> {
        let runtime = self.runtimes.find(broker)?;
        (!self.registry.is_closed()).then(|| runtime.table(&self.clock))
    }

    fn minute(
        &self,
        broker: &BrokerName,
        stat: &str,
        key: &str,
        now_ms: i64,
    ) -> Option<MinuteWindow> {
        let series = self.registry.find(broker, stat, key);
        let window = series.and_then(|series| series.window(self.boot_ms, now_ms));
        (!self.registry.is_closed())
            .then(|| window.unwrap_or_else(|| MinuteWindow::idle(self.boot_ms, now_ms)))
    }
}
