//! Follows one broker: polls its nodes, and commits what they said.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::watch;

use super::account::{Findings, account};
use super::books::Books;
use super::discovery::Addresses;
use super::poll::Poll;
use super::position::Position;
use super::schedule::{BackOff, Tick, next_tick};
use super::timeline::Moment;
use super::{Settings, blocking};
use crate::error::{Quoted, Result};
use crate::model::{Batch, BrokerName, NodeState};
use crate::storage::{Submission, Verdict};
use crate::store::Engine;

pub(super) struct Worker {
    engine: Arc<Engine>,
    settings: Arc<Settings>,
    broker: BrokerName,
    /// The same as in the file. A turn takes it, and puts it back only after its commit.
    position: Option<Position>,
    /// What the log last said of each node, and of the store.
    logged: BTreeMap<u64, (NodeState, String)>,
    is_store_failing: bool,
}

impl Worker {
    pub fn new(engine: Arc<Engine>, settings: Arc<Settings>, broker: BrokerName) -> Self {
        Self {
            engine,
            settings,
            broker,
            position: None,
            logged: BTreeMap::new(),
            is_store_failing: false,
        }
    }

    pub async fn run(mut self, addresses: watch::Receiver<Addresses>) {
        let mut back_off = BackOff::default();
        let mut tick = Tick {
            at_ms: self.engine.clock.now_ms(),
            is_midnight: false,
        };
        loop {
            let listed = addresses.borrow().clone();
            let is_due = |address: &str| tick.is_midnight || back_off.is_due(address);
            let answered = self.turn(listed.clone(), tick.at_ms, is_due).await;
            back_off.note(&listed, &answered);
            tick = next_tick(&self.engine, self.settings.interval).await;
        }
    }

    /// Polls the nodes that are due, and returns for each whether it yielded anything.
    pub async fn turn(
        &mut self,
        listed: Addresses,
        now_ms: i64,
        is_due: impl Fn(&str) -> bool,
    ) -> BTreeMap<u64, bool> {
        let outcome = self.try_turn(listed, now_ms, is_due).await;
        let broker = &self.broker;
        match (&outcome, self.is_store_failing) {
            (Err(error), false) => tracing::error!("cannot store the polls of {broker}: {error}"),
            (Ok(_), true) => tracing::info!("the polls of {broker} are stored again"),
            _ => {}
        }
        self.is_store_failing = outcome.is_err();
        self.log_changes();
        outcome.unwrap_or_default()
    }

    async fn try_turn(
        &mut self,
        listed: Addresses,
        now_ms: i64,
        is_due: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<u64, bool>> {
        let recorder = self.engine.recorder(&self.broker)?;
        let (mut position, moment) = self.prepare(now_ms).await?;
        let poll = &Poll {
            settings: &self.settings,
            recorder: &recorder,
            position: &position,
            moment: &moment,
        };
        let mut polls = Vec::new();
        for (id, address) in &listed {
            if is_due(address) {
                polls.push(async move { (*id, poll.node(*id, address).await) });
            }
        }
        let reports: BTreeMap<_, _> = join_all(polls).await.into_iter().collect();
        let answered = reports
            .iter()
            .map(|(id, report)| (*id, !report.is_empty()))
            .collect();

        let findings = Findings {
            collected_by: self.settings.label(),
            moment,
            listed,
            reports,
        };
        let engine = Arc::clone(&self.engine);
        let commit = move || {
            let mut books = Books {
                registry: &engine.registry,
                broker: &recorder.broker,
                batch: Batch::default(),
            };
            for report in findings.reports.values() {
                if let Some(Ok(offsets)) = &report.offsets
                    && !offsets.system_topics.is_empty()
                {
                    engine.declare(&recorder, offsets.system_topics.clone());
                }
            }
            account(&mut position, &findings, &mut books)?;
            if !books.batch.is_empty() {
                submit(&engine, books.batch)?;
            }
            Ok(position)
        };
        self.position = Some(blocking(commit).await?);
        Ok(answered)
    }

    async fn prepare(&mut self, now_ms: i64) -> Result<(Position, Moment)> {
        let (engine, broker) = (Arc::clone(&self.engine), self.broker.clone());
        let (held, interval) = (self.position.take(), self.settings.interval);
        blocking(move || {
            let position = held.map_or_else(|| reload(&engine, &broker), Ok)?;
            let is_first_sight = position.head.topics_ms.is_none();
            let moment = engine.access.read(|snapshot| {
                Moment::load(snapshot, &broker, now_ms, interval, is_first_sight)
            })?;
            Ok((position, moment))
        })
        .await
    }

    fn log_changes(&mut self) {
        for (id, node) in self.position.iter().flat_map(|position| &position.nodes) {
            let current = (node.state, node.address.clone());
            if self.logged.insert(*id, current.clone()) == Some(current) {
                continue;
            }
            let (broker, address, state) = (&self.broker, Quoted(&node.address), node.state);
            match &node.reason {
                None => tracing::info!("collecting {broker}, node {id}, at {address}"),
                Some(reason) => {
                    tracing::warn!("{broker}, node {id}, at {address}: {state}: {reason}")
                }
            }
        }
    }
}

/// A commit whose outcome was unknown may still be under way. Commits keep their order, so once a
/// later one has landed, the file says for good what became of it.
fn reload(engine: &Engine, broker: &BrokerName) -> Result<Position> {
    let mut barrier = Batch::default();
    barrier.brokers.entry(broker.clone()).or_default();
    submit(engine, barrier)?;
    engine
        .access
        .read(|snapshot| Position::load(snapshot, broker))
}

fn submit(engine: &Engine, batch: Batch) -> Result<()> {
    match engine.submit(Submission {
        batch,
        ..Submission::default()
    })? {
        Verdict::Refused(error) => Err(error),
        Verdict::Applied | Verdict::Repeated(_) => Ok(()),
    }
}
