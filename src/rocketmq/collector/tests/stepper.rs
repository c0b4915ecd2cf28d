//! Runs a collector's tasks one at a time, on a manual clock.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use futures_util::future::join_all;

use super::super::decide::{Listing, Task};
use super::super::worker::{NodeHandle, TaskOutcome, Worker};
use super::*;
use crate::model::BrokerName;
use crate::store::Engine;
use crate::time::{ManualClock, length_ms};

pub struct Stepper {
    collector: Collector,
    brokers: BTreeMap<BrokerName, (Arc<Worker>, Listing)>,
}

impl Stepper {
    pub fn new(engine: Arc<Engine>, settings: CollectorSettings) -> Self {
        Self {
            collector: Collector::new(engine, settings),
            brokers: BTreeMap::new(),
        }
    }

    /// Discovery, and then one poll of every node, without schedule or back-off.
    pub async fn round(&mut self) {
        for (broker, listing) in self.collector.discovery.refresh().await {
            let known = self.brokers.remove(&broker).map(|(worker, _)| worker);
            let worker = known.unwrap_or_else(|| self.collector.worker(&broker));
            worker.set_listing(listing.clone());
            self.brokers.insert(broker, (worker, listing));
        }
        let now = self.collector.engine.clock.read();
        join_all(self.brokers.values().map(async |(worker, listing)| {
            for address in listing.addresses.values() {
                worker
                    .run(Task::Poll, &NodeHandle::new(address.clone()), now, |_| {
                        ready(())
                    })
                    .await;
            }
            worker
                .run(Task::Review, &NodeHandle::default(), now, |_| ready(()))
                .await;
        }))
        .await;
    }

    /// Polls and sweeps as they fall due. A sweep takes four seconds, and holds up the others.
    pub async fn run(&mut self, manual: &ManualClock, seconds: i64) {
        let (clock, interval) = (
            self.collector.engine.clock.clone(),
            self.collector.settings.interval,
        );
        let end = clock.steady() + span(seconds);
        let go_to = |steady: Duration| manual.advance(steady.saturating_sub(clock.steady()));
        let next_poll = || {
            clock.steady() + interval
                - Duration::from_millis((clock.now_ms() % length_ms(interval)) as u64)
        };
        let mut poll_at = if self.brokers.is_empty() {
            clock.steady()
        } else {
            next_poll()
        };
        loop {
            let mut sweeps = Vec::new();
            for (worker, listing) in self.brokers.values() {
                for address in listing.addresses.values() {
                    let peer = NodeHandle::new(address.clone());
                    sweeps.extend(
                        worker
                            .next_window_task(&peer)
                            .await
                            .map(|(start, task)| (start, task, Arc::clone(worker), peer)),
                    );
                }
            }
            let first = sweeps.into_iter().min_by_key(|(start, ..)| *start);
            let Some((start, task, worker, peer)) =
                first.filter(|(start, ..)| *start < poll_at.min(end))
            else {
                go_to(poll_at.min(end));
                if poll_at > end {
                    return;
                }
                self.round().await;
                poll_at = next_poll();
                continue;
            };
            go_to(start);
            // A search for the tick would hold up the test's traffic, so the clock stands still and it
            // finds nothing. The simulation runs those that succeed.
            if matches!(task, Task::FindTick) {
                worker.run(task, &peer, clock.read(), |_| ready(())).await;
                continue;
            }
            let run = async |task| {
                worker
                    .run(task, &peer, clock.read(), |steady| {
                        go_to(steady);
                        ready(())
                    })
                    .await
            };
            let mut outcome = run(task).await;
            go_to(start + span(2));
            if outcome.wants_poll {
                poll_at = clock.steady();
            }
            while let TaskOutcome {
                is_answered: true,
                wants_refill: true,
                ..
            } = outcome
            {
                outcome = run(Task::Refill).await;
            }
        }
    }
}
