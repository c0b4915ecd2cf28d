//! Stands in for the worker and the store. Tasks overlap, and traffic falls between their requests.

use std::collections::BTreeMap;

use super::super::super::decide::{
    Context, Count, CountedTime, Decision, Readings, Task, TaskLimits, decide, next_window_task,
};
use super::super::super::request::{Failure, Name, Request};
use super::super::super::state::{BrokerState, RunState};
use super::*;
use crate::model::stats::LAG;
use crate::model::{BrokerName, Profile, Quality, Source};
use crate::time::{Calendar, Instants, Zone, length_ms};

const SLOWEST_ANSWER_MS: i64 = 5_000;

pub struct Driver {
    random: Random,
    pub interval: Duration,
    pub limits: TaskLimits,
    calendar: Calendar,
    profile: Profile,
    state: BrokerState,
    /// When this run began, or `None` while the collector is down.
    run_ms: Option<i64>,
    /// By address and kind of task.
    slots: BTreeMap<(&'static str, Kind), Slot>,
    /// The chance in a hundred that answers take seconds to arrive, as on an overloaded machine.
    pub slow_percent: u64,
    /// The collector's wall clock less the true one.
    pub clock_error_ms: i64,
    pub counts: Vec<Count>,
    pub covered: Vec<(Source, Quality, Range<i64>)>,
    /// The lag of each key as it was last read, unless that has ended.
    pub lags: BTreeMap<Name, u64>,
    /// Likewise its lag in time, with the time of the reading.
    pub ages: BTreeMap<Name, (u64, i64)>,
    /// From the start to the end of each poll of a master.
    pub polls: Vec<Range<i64>>,
    /// The positions in `counts` of those that slaves gave.
    pub from_slaves: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Poll,
    Sweep,
    Refill,
}

struct Slot {
    due_ms: i64,
    job: Option<Job>,
}

struct Job {
    task: Task,
    start: Instants,
    node: u64,
    /// Of the process that its connection leads to.
    boot_ms: Option<i64>,
    requests: Vec<Request>,
    readings: Readings,
}

impl Driver {
    pub fn new(random: &mut Random, cluster: &Cluster) -> Self {
        let mut driver = Self {
            interval: span(pick(random, &[5, 15, 15, 60, 200])),
            limits: TaskLimits {
                keys_per_sweep: pick(random, &[0, 100, 100]),
                searches: pick(random, &[2, 100]),
                ..TaskLimits::default()
            },
            random: Random::new(random.below(u64::MAX)),
            calendar: Calendar::new(Zone::utc(), []),
            profile: Profile::new(BrokerName::new("DefaultCluster", "broker-a").unwrap()),
            state: BrokerState::default(),
            run_ms: None,
            slots: BTreeMap::new(),
            slow_percent: 0,
            clock_error_ms: 0,
            counts: Vec::new(),
            covered: Vec::new(),
            lags: BTreeMap::new(),
            ages: BTreeMap::new(),
            polls: Vec::new(),
            from_slaves: Vec::new(),
        };
        driver.start(cluster);
        driver
    }

    pub fn is_sliced(&self) -> bool {
        self.state.progress.sweeps.slices.len() > 1
    }

    pub fn interval_ms(&self) -> i64 {
        length_ms(self.interval)
    }

    pub fn kill(&mut self) {
        (self.run_ms, self.state.run) = (None, RunState::default());
        self.slots.clear();
    }

    pub fn start(&mut self, cluster: &Cluster) {
        self.kill();
        self.run_ms = Some(cluster.now_ms);
        for node in &cluster.nodes {
            for (kind, due_ms) in [
                (Kind::Poll, cluster.now_ms),
                (Kind::Sweep, cluster.now_ms),
                (Kind::Refill, i64::MAX),
            ] {
                self.slots
                    .insert((node.address, kind), Slot { due_ms, job: None });
            }
        }
    }

    pub fn run_until(&mut self, cluster: &mut Cluster, end_ms: i64) {
        loop {
            let next = self
                .slots
                .iter()
                .map(|(key, slot)| (slot.due_ms, *key))
                .min();
            let Some((due_ms, (address, kind))) = next.filter(|(due_ms, _)| *due_ms < end_ms)
            else {
                cluster.now_ms = cluster.now_ms.max(end_ms);
                return;
            };
            cluster.now_ms = cluster.now_ms.max(due_ms);
            let job = self.slots.get_mut(&(address, kind)).unwrap().job.take();
            let slot = match job.map_or_else(|| self.begin(cluster, address, kind), Ok) {
                Ok(job) => self.advance(cluster, address, kind, job),
                Err(due_ms) => Slot { due_ms, job: None },
            };
            self.slots.insert((address, kind), slot);
        }
    }

    fn steady(&self, now_ms: i64) -> Duration {
        Duration::from_millis((now_ms - self.run_ms.unwrap()) as u64)
    }

    fn at_steady(&self, steady: Duration) -> i64 {
        self.run_ms.unwrap() + length_ms(steady)
    }

    /// Fails with the time at which to look again.
    fn begin(&self, cluster: &Cluster, address: &str, kind: Kind) -> Result<Job, i64> {
        let (now_ms, steady) = (cluster.now_ms, self.steady(cluster.now_ms));
        let task = match kind {
            Kind::Poll => Task::Poll,
            Kind::Refill => Task::Refill,
            Kind::Sweep => match next_window_task(&self.state, address, steady) {
                Some((start, task)) if start <= steady => task,
                Some((start, _)) => return Err(self.at_steady(start).min(now_ms + 5_000)),
                None => return Err(now_ms + 1_000),
            },
        };
        let node = cluster
            .nodes
            .iter()
            .position(|node| node.address == address)
            .unwrap();
        Ok(Job {
            task,
            start: Instants {
                wall_ms: now_ms + self.clock_error_ms,
                steady,
            },
            node: node as u64,
            boot_ms: Some(cluster.nodes[node].boot_ms),
            requests: Vec::new(),
            readings: Readings::default(),
        })
    }

    fn advance(
        &mut self,
        cluster: &Cluster,
        address: &'static str,
        kind: Kind,
        mut job: Job,
    ) -> Slot {
        let (now_ms, node) = (cluster.now_ms, &cluster.nodes[job.node as usize]);
        let start_ms = self.at_steady(job.start.steady);
        let idle = |this: &Self, is_soon: bool| {
            let due_ms = match kind {
                _ if is_soon => now_ms + 1_000,
                Kind::Poll => (now_ms / this.interval_ms() + 1) * this.interval_ms(),
                Kind::Sweep if matches!(job.task, Task::FindTick) => now_ms,
                Kind::Sweep => now_ms.max(start_ms + 2_000),
                Kind::Refill => i64::MAX,
            };
            Slot { due_ms, job: None }
        };
        if node.address != address {
            return idle(self, kind == Kind::Poll);
        }
        job.boot_ms = job.boot_ms.filter(|ms| node.is_up && *ms == node.boot_ms);
        let is_slow = self.slow_percent > 0 && self.random.below(100) < self.slow_percent;
        let arrival_ms = match is_slow {
            true => now_ms + below_ms(&mut self.random, SLOWEST_ANSWER_MS),
            false => now_ms,
        };
        for request in std::mem::take(&mut job.requests) {
            let answer =
                match job.boot_ms.is_some() && self.random.below(100) >= cluster.failure_percent {
                    true => Ok(cluster.answer(node, &request)),
                    false => Err(Failure::trouble("no reply")),
                };
            job.readings.add(request, answer, self.steady(arrival_ms));
        }
        let context = Context {
            listing: &cluster.listing(),
            node: job.node,
            address: &address.into(),
            start: job.start,
            interval: self.interval,
            limits: self.limits,
            collected_by: "",
            calendar: &self.calendar,
            profile: &self.profile,
            counted_time: &CountedTime::default(),
        };
        let mut changes = match decide(job.task, &self.state, &context, &job.readings) {
            Decision::Ask {
                requests,
                not_before,
                ..
            } => {
                let due_ms = arrival_ms.max(self.at_steady(not_before))
                    + 1
                    + below_ms(&mut self.random, 120);
                return Slot {
                    due_ms,
                    job: Some(Job { requests, ..job }),
                };
            }
            Decision::Done(changes) => changes,
        };
        match (job.node, kind) {
            (0, Kind::Poll) => self.polls.push(start_ms..now_ms + 1),
            (0, _) => {}
            _ => self
                .from_slaves
                .extend(self.counts.len()..self.counts.len() + changes.counts.len()),
        }
        self.counts.append(&mut changes.counts);
        self.covered.extend(
            changes
                .covered
                .drain(..)
                .map(|(_, source, quality, ms)| (source, quality, ms)),
        );
        for (stat, key, value) in changes.gauges.drain(..) {
            if stat == LAG.messages {
                self.lags.remove(&key);
                self.lags.extend(value.map(|value| (key, value)));
            } else if stat == LAG.seconds {
                self.ages.remove(&key);
                self.ages
                    .extend(value.map(|value| (key, (value, changes.now_ms))));
            }
        }
        let wants_refill = kind != Kind::Poll
            && changes.is_answered
            && job.node == 0
            && !changes.progress.sweeps.byte_gaps.is_empty();
        for (other, is_wanted) in [
            (Kind::Poll, changes.wants_poll),
            (Kind::Refill, wants_refill),
        ] {
            if let Some(slot) = self
                .slots
                .get_mut(&(address, other))
                .filter(|slot| is_wanted && slot.job.is_none())
            {
                slot.due_ms = slot.due_ms.min(now_ms + 1_000);
            }
        }
        let is_soon =
            (kind == Kind::Poll && changes.wants_poll) || (kind == Kind::Refill && wants_refill);
        changes.apply(&mut self.state);
        idle(self, is_soon)
    }
}
