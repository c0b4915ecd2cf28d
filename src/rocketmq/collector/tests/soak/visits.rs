//! The minutes in which the real collector and the real alerter run.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::super::super::commit::{TaskCommit, counted_time};
use super::super::super::decide::{
    Context, Decision, Readings, Task, TaskLimits, decide, next_window_task,
};
use super::super::super::state::{BrokerState, KEPT_MS};
use super::cluster::ModelBroker;
use super::*;
use crate::alerts::Alerter;
use crate::time::length_ms;

pub const VISIT: i64 = 15 * MINUTE;

/// One collector and one alerter, which keep their state from the first visit to the last.
pub struct Visitor {
    engine: Arc<Engine>,
    alerter: Alerter,
    /// In the order of the cluster's brokers.
    states: Vec<BrokerState>,
    /// When the latest visit began.
    start_ms: i64,
}

impl Visitor {
    pub fn new(engine: &Arc<Engine>, plan: &Plan) -> Self {
        Self {
            engine: Arc::clone(engine),
            alerter: Alerter::new(Arc::clone(engine)).unwrap(),
            states: vec![BrokerState::default(); plan.brokers],
            start_ms: 0,
        }
    }

    /// Collects for [`VISIT`], and returns the true traffic. The first and the last minute have
    /// none, so that no window holds traffic from outside the visit and every total is exact.
    pub fn visit(&mut self, clock: &ManualClock, cluster: &mut Cluster, plan: &Plan) -> Traffic {
        self.start_ms = self.engine.clock.now_ms();
        let busy_ms = self.start_ms + MINUTE * 1_000..self.start_ms + (VISIT - MINUTE) * 1_000;
        let mut traffic = Traffic::default();
        for second in 0..=VISIT {
            if second == MINUTE / 2 {
                cluster.churn(plan);
                traffic = cluster.send(busy_ms.clone());
            }
            for (at, broker) in cluster.brokers.iter().enumerate() {
                if second % POLL_SECONDS == 0 {
                    self.run(at, broker, Task::Poll);
                    self.run(at, broker, Task::Review);
                }
                let (address, steady) = (&broker.listing.addresses[&0], self.engine.clock.steady());
                let next = next_window_task(&self.states[at], address, steady);
                if let Some((_, task)) = next.filter(|(start, _)| *start <= steady) {
                    self.run(at, broker, task);
                }
                if !self.states[at].progress.sweeps.byte_gaps.is_empty() {
                    self.run(at, broker, Task::Refill);
                }
            }
            if second % MINUTE == 0 {
                self.alerter.evaluate().unwrap();
            }
            if second < VISIT {
                clock.advance(span(1));
            }
        }
        cluster.end_visit(self.engine.clock.now_ms());
        traffic
    }

    /// Does a worker's part for one task. The store's clock stands still meanwhile, so that the
    /// tasks of all brokers can start at the same moment.
    fn run(&mut self, at: usize, broker: &ModelBroker, task: Task) {
        let (engine, state) = (&*self.engine, &mut self.states[at]);
        let (start, catalog) = (engine.clock.read(), engine.catalog());
        let counted = (engine.access)
            .read(|snapshot| counted_time(snapshot, &broker.name, start.wall_ms / 1_000));
        let context = Context {
            listing: &broker.listing,
            node: 0,
            address: &broker.listing.addresses[&0],
            start,
            interval: span(POLL_SECONDS),
            limits: TaskLimits::default(),
            collected_by: "soak",
            calendar: &catalog.calendar,
            profile: &engine.profile(&broker.name),
            counted_time: &counted.unwrap(),
        };
        let (mut readings, mut steady) = (Readings::default(), start.steady);
        let mut changes = loop {
            match decide(task, state, &context, &readings) {
                Decision::Done(changes) => break changes,
                Decision::Ask {
                    requests,
                    not_before,
                    ..
                } => {
                    steady = steady.max(not_before);
                    let now_ms = start.wall_ms + length_ms(steady - start.steady);
                    for request in requests {
                        let answer = broker.answer(&request, now_ms);
                        readings.add(request, Ok(answer), steady);
                    }
                }
            }
        };
        // To the collector the time since its last visit is a gap without traffic. That time has
        // been filled in, and must not turn into an estimate.
        for (.., ms) in &mut changes.covered {
            ms.start = ms.start.max(self.start_ms);
        }
        let commit = TaskCommit {
            engine,
            broker: &broker.name,
            node: 0,
            interval: context.interval,
            large_commits: &Mutex::default(),
        };
        assert!(
            !commit.write(state, &mut changes).unwrap(),
            "keys overflowed"
        );
        changes.apply(state);
    }

    /// Asserts that the collector remembers nothing of deleted names, but for the queues that may
    /// still come back. Returns the number of its cursors.
    pub fn check_cursors(&self, cluster: &Cluster) -> usize {
        let (now_ms, mut cursors) = (self.engine.clock.now_ms(), 0);
        for (state, broker) in self.states.iter().zip(&cluster.brokers) {
            let keys = BTreeSet::from_iter(broker.groups.values().map(|group| &group.key));
            assert_eq!(BTreeSet::from_iter(state.groups.keys()), keys);
            assert_eq!(BTreeSet::from_iter(state.deliveries.keys()), keys);
            assert_eq!(BTreeSet::from_iter(state.lags.keys()), keys);
            assert!(state.listed_topics.keys().eq(broker.topics.keys()));
            assert!(state.listed_groups.keys().eq(broker.groups.keys()));
            for (name, cursor) in &state.topics {
                let is_awaited = (cursor.queues.iter())
                    .all(|it| it.missing_since_ms.is_some_and(|ms| now_ms - ms <= KEPT_MS));
                assert!(broker.topics.contains_key(name) || is_awaited, "{name}");
            }
            cursors += state.topics.len() + broker.topics.len() + 4 * keys.len();
        }
        cursors
    }
}
