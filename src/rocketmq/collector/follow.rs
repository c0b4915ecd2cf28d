//! Starts each of a broker's tasks when it is due. Every node has its own schedule, so one that
//! hangs holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::decide::{Listing, Task};
use super::request::Name;
use super::schedule::{BackOff, PollTime, next_poll};
use super::worker::{NodeHandle, TaskOutcome, Worker};
use crate::time::Instants;

/// The pause before a poll that is wanted ahead of its time, and between checks for a sweep that is
/// due.
const PAUSE: Duration = Duration::from_secs(1);

/// Runs the tasks of one node.
struct NodeTasks {
    worker: Arc<Worker>,
    peer: NodeHandle,
    wants_poll: Notify,
    wants_refill: Notify,
}

pub(super) async fn follow(worker: Arc<Worker>, mut listings: watch::Receiver<Listing>) {
    let (mut running, mut nodes) = (JoinSet::new(), BTreeMap::<Name, AbortHandle>::new());
    loop {
        let listing = listings.borrow_and_update().clone();
        let unlisted = nodes.extract_if(.., |address, _| listing.node_at(address).is_none());
        unlisted.for_each(|(_, node)| node.abort());
        while running.try_join_next().is_some() {}
        worker.set_listing(listing.clone());
        for address in listing.addresses.into_values() {
            let follower = NodeTasks::new(&worker, address.clone());
            nodes
                .entry(address)
                .or_insert_with(|| running.spawn(follower.run()));
        }
        let (nobody, now) = (NodeHandle::default(), worker.engine.clock.read());
        worker.run(Task::Review, &nobody, now, async |_| ()).await;
        // Discovery sends the listing at each of its rounds, changed or not.
        if listings.changed().await.is_err() {
            return;
        }
    }
}

impl NodeTasks {
    fn new(worker: &Arc<Worker>, address: Name) -> Self {
        Self {
            worker: Arc::clone(worker),
            peer: NodeHandle::new(address),
            wants_poll: Notify::new(),
            wants_refill: Notify::new(),
        }
    }

    async fn run(self) {
        tokio::join!(self.poll(), self.sweep(), self.refill());
    }

    async fn poll(&self) {
        let (engine, mut back_off) = (&self.worker.engine, BackOff::default());
        let mut start = engine.clock.read();
        loop {
            back_off.note(self.start(Task::Poll, start).await.is_answered);
            let due = async {
                loop {
                    let PollTime { at_ms, is_midnight } =
                        next_poll(engine, self.worker.settings.interval).await;
                    if back_off.is_due() || is_midnight {
                        return Instants {
                            wall_ms: at_ms,
                            steady: engine.clock.steady(),
                        };
                    }
                }
            };
            let wanted = async {
                self.wants_poll.notified().await;
                sleep(PAUSE).await;
                engine.clock.read()
            };
            start = tokio::select! {
                start = due => start,
                start = wanted => start,
            };
        }
    }

    async fn sweep(&self) {
        loop {
            let clock = &self.worker.engine.clock;
            match self.worker.next_window_task(&self.peer).await {
                // A poll may find a restart meanwhile, so a distant tick is worked out again.
                Some((start, task)) if start <= clock.steady() + PAUSE => {
                    self.sleep_until(start).await;
                    if self.start(task, clock.read()).await.wants_refill {
                        self.wants_refill.notify_one();
                    }
                    // A sweep that has failed at once must not be started again for the same tick.
                    if matches!(task, Task::Sweep(_)) {
                        self.sleep_until(start + 2 * PAUSE).await;
                    }
                }
                _ => sleep(PAUSE).await,
            }
        }
    }

    async fn refill(&self) {
        loop {
            self.wants_refill.notified().await;
            let outcome = self
                .start(Task::Refill, self.worker.engine.clock.read())
                .await;
            if outcome.is_answered && outcome.wants_refill {
                self.wants_refill.notify_one();
            }
        }
    }

    async fn start(&self, task: Task, now: Instants) -> TaskOutcome {
        let outcome = self
            .worker
            .run(task, &self.peer, now, |steady| self.sleep_until(steady))
            .await;
        if outcome.wants_poll {
            self.wants_poll.notify_one();
        }
        outcome
    }

    async fn sleep_until(&self, steady: Duration) {
        let left = steady.saturating_sub(self.worker.engine.clock.steady());
        if !left.is_zero() {
            sleep(left).await;
        }
    }
}
