//! Carries out the tasks of one broker: sends what they ask, and commits what they find.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;

use super::client::Client;
use super::commit::{TaskCommit, counted_time};
use super::decide::{
    Context, CountedTime, Decision, Listing, Readings, Task, decide, next_window_task,
};
use super::request::{Name, Request};
use super::state::BrokerState;
use super::status::StatusReporter;
use super::{CollectorSettings, blocking, cursors};
use crate::error::Result;
use crate::ingest::WriterKind;
use crate::model::BrokerName;
use crate::store::Engine;
use crate::time::Instants;

/// A task that is in no hurry lets others use the node after this many requests.
const REQUESTS_PER_TURN: usize = 256;
const CONNECT_ADVICE: &str =
    "the broker advertises this address, so if it is running, check its brokerIP1 and the network";

pub(super) struct Worker {
    pub engine: Arc<Engine>,
    pub settings: Arc<CollectorSettings>,
    broker: BrokerName,
    listing: Mutex<Arc<Listing>>,
    /// The broker's cursors as they are in the file, or `None` after a failed commit, when they
    /// must be loaded again. The lock is held from a task's last decision until its commit has
    /// ended, and never while waiting for a broker.
    state: Arc<AsyncMutex<Option<BrokerState>>>,
    status: Mutex<StatusReporter>,
}

/// A master or a slave.
#[derive(Debug, Default)]
pub(super) struct NodeHandle {
    pub address: Name,
    /// Locked while requests are in flight, so that all of a node's tasks together stay within the
    /// limit on those.
    turn: AsyncMutex<()>,
}

/// How a task ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TaskOutcome {
    pub is_answered: bool,
    pub wants_poll: bool,
    pub wants_refill: bool,
}

/// A task under way.
struct Job {
    task: Task,
    start: Instants,
    address: Name,
    /// The broker id that the address had at the start.
    node: Option<u64>,
    counted_time: Option<CountedTime>,
    readings: Readings,
}

enum JobStep {
    Ask(Vec<Request>, Duration, bool),
    End(TaskOutcome),
}

impl NodeHandle {
    pub fn new(address: Name) -> Self {
        Self {
            address,
            ..Self::default()
        }
    }
}

impl Worker {
    pub fn new(engine: Arc<Engine>, settings: Arc<CollectorSettings>, broker: BrokerName) -> Self {
        Self {
            status: Mutex::new(StatusReporter::new(&engine, &broker)),
            engine,
            settings,
            broker,
            listing: Mutex::default(),
            state: Arc::default(),
        }
    }

    pub fn set_listing(&self, listing: Listing) {
        *self.listing.lock() = Arc::new(listing);
    }

    pub async fn next_window_task(&self, peer: &NodeHandle) -> Option<(Duration, Task)> {
        let state = self.state.lock().await;
        next_window_task(state.as_ref()?, &peer.address, self.engine.clock.steady())
    }

    /// `wait_until` sleeps until a time of the steady clock.
    pub async fn run<F: Future<Output = ()>>(
        self: &Arc<Self>,
        task: Task,
        peer: &NodeHandle,
        start: Instants,
        wait_until: impl Fn(Duration) -> F,
    ) -> TaskOutcome {
        let outcome = self.try_run(task, peer, start, wait_until).await;
        self.status
            .lock()
            .note_store(&self.broker, outcome.as_ref().err());
        outcome.unwrap_or_default()
    }

    async fn try_run<F: Future<Output = ()>>(
        self: &Arc<Self>,
        task: Task,
        peer: &NodeHandle,
        start: Instants,
        wait_until: impl Fn(Duration) -> F,
    ) -> Result<TaskOutcome> {
        let node = self.listing.lock().node_at(&peer.address);
        let mut job = Job {
            task,
            start,
            address: peer.address.clone(),
            node,
            counted_time: None,
            readings: Readings::default(),
        };
        // One connection serves the whole task, so that all its replies come from one process.
        let (mut client, mut urgent_turn) = (None, None);
        loop {
            let (worker, mut state) =
                (Arc::clone(self), Arc::clone(&self.state).lock_owned().await);
            let next;
            (next, job) =
                blocking(move || Ok((worker.advance(&mut job, &mut state)?, job))).await?;
            let (requests, not_before, is_urgent) = match next {
                JobStep::Ask(requests, not_before, is_urgent) => (requests, not_before, is_urgent),
                JobStep::End(outcome) => return Ok(outcome),
            };
            if !is_urgent || self.engine.clock.steady() < not_before {
                urgent_turn = None;
            }
            wait_until(not_before).await;
            let client = match &mut client {
                Some(client) => client,
                None => client.insert(self.connect(peer).await),
            };
            if is_urgent && urgent_turn.is_none() {
                urgent_turn = Some(peer.turn.lock().await);
            }
            for requests in requests.chunks(REQUESTS_PER_TURN) {
                let _turn = match is_urgent {
                    true => None,
                    false => Some(peer.turn.lock().await),
                };
                let answers = client.ask_all(requests).await;
                let steady = self.engine.clock.steady();
                for (request, answer) in requests.iter().zip(answers) {
                    job.readings.add(request.clone(), answer, steady);
                }
            }
        }
    }

    async fn connect(&self, peer: &NodeHandle) -> Client {
        let credentials = self.settings.credentials.clone();
        let client = Client::connect(&peer.address, credentials, &self.settings).await;
        client.with_advice(CONNECT_ADVICE)
    }

    /// Decides, and commits if nothing more is to be asked.
    fn advance(&self, job: &mut Job, stored: &mut Option<BrokerState>) -> Result<JobStep> {
        let Self {
            engine,
            settings,
            broker,
            ..
        } = self;
        let listing = Arc::clone(&self.listing.lock());
        // What a node said in its old role must not be counted in its new one.
        if listing.node_at(&job.address) != job.node
            || (job.node.is_none() && !matches!(job.task, Task::Review))
        {
            return Ok(JobStep::End(TaskOutcome {
                wants_poll: true,
                ..TaskOutcome::default()
            }));
        }
        // A broker that nobody lists and that has been forgotten must not be stored again.
        if listing.addresses.is_empty() && engine.catalog().broker(broker).is_none() {
            *stored = None;
            engine.sources.remove_broker(broker);
            return Ok(JobStep::End(TaskOutcome::default()));
        }
        // After a failure the state stays out, so that it is loaded again.
        let mut state = match stored.take() {
            Some(state) => state,
            None => self.reload()?,
        };
        let counted_time = match &job.counted_time {
            Some(counted_time) => counted_time,
            None => {
                let now = job.start.wall_ms / 1_000;
                job.counted_time.insert(
                    engine
                        .access
                        .read(|snapshot| counted_time(snapshot, broker, now))?,
                )
            }
        };
        let (catalog, node) = (engine.catalog(), job.node.unwrap_or_default());
        let context = Context {
            listing: &listing,
            node,
            address: &job.address,
            start: job.start,
            interval: settings.interval,
            limits: settings.limits,
            collected_by: &settings.label(),
            calendar: &catalog.calendar,
            profile: &engine.recorder(broker)?.profile().clone(),
            counted_time,
        };
        let next = match decide(job.task, &state, &context, &job.readings) {
            Decision::Ask {
                requests,
                not_before,
                is_urgent,
            } => JobStep::Ask(requests, not_before, is_urgent),
            Decision::Done(mut changes) => {
                job.readings = Readings::default();
                let has_overflowed = TaskCommit {
                    engine,
                    broker,
                    node,
                    interval: settings.interval,
                    large_commits: &settings.large_commits,
                }
                .write(&state, &mut changes)?;
                let outcome = TaskOutcome {
                    is_answered: changes.is_answered,
                    wants_poll: changes.wants_poll,
                    wants_refill: listing.is_master(node)
                        && !changes.progress.sweeps.byte_gaps.is_empty(),
                };
                changes.apply(&mut state);
                let is_poll = matches!(job.task, Task::Poll) && listing.is_master(node);
                self.status
                    .lock()
                    .report(engine, broker, &state, has_overflowed, is_poll);
                JobStep::End(outcome)
            }
        };
        *stored = Some(state);
        Ok(next)
    }

    /// A commit whose outcome was unknown may still be under way. Commits keep their order, so once
    /// a later one has landed, the file says for good what became of it.
    fn reload(&self) -> Result<BrokerState> {
        let mut barrier = self.engine.write(WriterKind::Poll);
        barrier.batch.declare(self.engine.profile(&self.broker));
        self.engine.commit(barrier, None)?;
        self.engine
            .access
            .read(|snapshot| cursors::load(snapshot, &self.broker))
    }
}
