//! Follows one broker: polls its nodes, and commits what they said.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::watch;

use super::account::{Findings, account};
use super::books::Books;
use super::clock::{PollClock, TOLERANCE_MS};
use super::discovery::Addresses;
use super::poll::Poll;
use super::position::{self, Position, Row};
use super::schedule::{BackOff, Tick, next_tick};
use super::timeline::Moment;
use super::{Settings, blocking};
use crate::error::{Quoted, Result};
use crate::ingest::overlap::PostedSums;
use crate::ingest::{Committed, Intake};
use crate::model::{BrokerName, MASTER, NodeState, Role};
use crate::query::MISSED_FOR;
use crate::storage::Snapshot;
use crate::store::{BlindSource, BrokerStatus, Engine, SourceKind};
use crate::time::Instants;

pub(super) struct Worker {
    engine: Arc<Engine>,
    settings: Arc<Settings>,
    broker: BrokerName,
    /// The same as in the file. A turn takes it, and puts it back only after its commit.
    position: Option<Position>,
    clock: PollClock,
    has_overflowed: bool,
    /// What the log last said of each node, and of the store.
    logged: BTreeMap<u64, (NodeState, String)>,
    is_store_failing: bool,
}

impl Worker {
    pub fn new(engine: Arc<Engine>, settings: Arc<Settings>, broker: BrokerName) -> Self {
        engine
            .sources
            .report_broker(&broker, BrokerStatus::default());
        Self {
            engine,
            settings,
            broker,
            position: None,
            clock: PollClock::default(),
            has_overflowed: false,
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
            let now = Instants {
                wall_ms: tick.at_ms,
                steady: self.engine.clock.steady(),
            };
            let answered = self.turn(listed.clone(), now, is_due).await;
            back_off.note(&listed, &answered);
            tick = next_tick(&self.engine, self.settings.interval).await;
        }
    }

    /// Polls the nodes that are due, and returns for each whether it yielded anything.
    pub async fn turn(
        &mut self,
        listed: Addresses,
        now: Instants,
        is_due: impl Fn(&str) -> bool,
    ) -> BTreeMap<u64, bool> {
        let outcome = self.try_turn(listed, now, is_due).await;
        let broker = &self.broker;
        match (&outcome, self.is_store_failing) {
            (Err(error), false) => tracing::error!("cannot store the polls of {broker}: {error}"),
            (Ok(_), true) => tracing::info!("the polls of {broker} are stored again"),
            _ => {}
        }
        self.is_store_failing = outcome.is_err();
        self.log_changes();
        self.report();
        outcome.unwrap_or_default()
    }

    async fn try_turn(
        &mut self,
        listed: Addresses,
        now: Instants,
        is_due: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<u64, bool>> {
        let recorder = self.engine.recorder(&self.broker)?;
        let mut position = self.take_position().await?;
        let poll = &Poll {
            settings: &self.settings,
            recorder: &recorder,
        };
        let mut polls = Vec::new();
        for (id, address) in &listed {
            if is_due(address) {
                polls.push(async move { (*id, poll.node(*id, address).await) });
            }
        }
        let polled: BTreeMap<_, _> = join_all(polls).await.into_iter().collect();

        let evidence = polled
            .get(&MASTER)
            .map(|(report, _)| report.evidence(&position));
        let stored_clock = position.clock.clone();

        let mut clock = self.clock.clone();
        let dated = clock.date(
            now,
            position.head.topics_ms,
            evidence.unwrap_or_default(),
            &mut position.clock,
        );
        // A poll that nobody answered counts nothing, so the next one is still judged against the last.
        let is_answered = polled.values().any(|(report, _)| !report.is_empty());
        if !is_answered {
            position.clock = stored_clock.clone();
        }
        let (moment, posted) = self
            .load_moment(dated.now_ms, position.head.topics_ms)
            .await?;
        let mut reports = BTreeMap::new();
        for (id, (mut report, mut client)) in polled {
            report.complete(&mut client, &position, &moment).await;
            reports.insert(id, report);
        }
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
        let (engine, interval) = (Arc::clone(&self.engine), self.settings.interval);
        let commit = move || {
            let mut books = Books {
                write: engine.write(Intake::Poll),
                broker: &recorder.broker,
                posted,
            };
            let (broker, batch) = (books.broker, &mut books.write.batch);
            let poll_seconds = Some(u32::try_from(interval.as_secs().max(1)).unwrap_or(u32::MAX));
            if engine
                .catalog()
                .broker(broker)
                .is_none_or(|entry| entry.facts.poll_seconds != poll_seconds)
            {
                batch.facts.entry(broker.clone()).or_default().poll_seconds = poll_seconds;
            }
            if position.clock != stored_clock {
                position::write(batch, broker, (Row::Clock, ""), Some(&position.clock))?;
            }
            if let Some(ms) = dated.retracted_ms.filter(|_| is_answered) {
                batch
                    .retracted
                    .insert(broker.clone(), ms.start / 1_000..ms.end / 1_000);
            }
            for report in findings.reports.values() {
                if let Some(Ok(offsets)) = &report.offsets
                    && !offsets.system_topics.is_empty()
                {
                    engine.declare(&recorder, offsets.system_topics.clone());
                }
            }
            account(&mut position, &findings, &mut books)?;
            let mut has_overflowed = false;
            if !books.write.batch.is_empty() {
                has_overflowed = matches!(
                    engine.commit(books.write, None)?,
                    Committed::Applied {
                        has_overflowed: true
                    }
                );
            }
            Ok((position, has_overflowed))
        };
        let (position, has_overflowed) = blocking(commit).await?;
        (self.position, self.has_overflowed) = (Some(position), has_overflowed);
        if is_answered {
            self.clock = clock;
        }
        Ok(answered)
    }

    async fn take_position(&mut self) -> Result<Position> {
        let (engine, broker) = (Arc::clone(&self.engine), self.broker.clone());
        match self.position.take() {
            Some(position) => Ok(position),
            None => blocking(move || reload(&engine, &broker)).await,
        }
    }

    async fn load_moment(
        &self,
        now_ms: i64,
        topics_ms: Option<i64>,
    ) -> Result<(Moment, PostedSums)> {
        let (engine, broker) = (Arc::clone(&self.engine), self.broker.clone());
        let interval = self.settings.interval;
        let load = move |snapshot: &Snapshot| {
            let moment = Moment::load(snapshot, &broker, now_ms, interval, topics_ms.is_none())?;
            let since_ms = moment.since(topics_ms).at_ms;
            let posted = match topics_ms.and_then(|ms| moment.on_schedule_since(ms)) {
                Some(_) => PostedSums::default(),
                None => PostedSums::load(snapshot, &broker, since_ms / 1_000..now_ms / 1_000 + 1)?,
            };
            Ok((moment, posted))
        };
        blocking(move || engine.access.read(load)).await
    }

    /// Tells the store's health of the nodes that cannot be polled.
    fn report(&self) {
        let Some(position) = &self.position else {
            return;
        };
        let (catalog, now) = (self.engine.catalog(), self.engine.clock.now());
        let mut blind = Vec::new();
        for (id, node) in &position.nodes {
            let last_poll = node.last_poll_ms.map(|ms| ms.div_euclid(1_000));
            let is_retired =
                node.state == NodeState::Gone && last_poll.is_none_or(|at| now - at >= MISSED_FOR);
            if node.state != NodeState::Ok && !is_retired {
                let (role, reason) = (Role::of(*id), node.reason.as_deref().unwrap_or_default());
                blind.push(BlindSource {
                    kind: SourceKind::Broker,
                    name: self.broker.to_string(),
                    reason: format!(
                        "its {role} at {} is {}: {reason}",
                        Quoted(&node.address),
                        node.state
                    ),
                    since: last_poll.map(|at| catalog.calendar.timestamp(at)),
                });
            }
        }
        let skew_seconds = position
            .clock
            .skew_ms
            .filter(|ms| ms.abs() > TOLERANCE_MS)
            .map(|ms| ms / 1_000);
        let note = match skew_seconds {
        _ if self.clock.distrusts_wall() => Some("this host's clock is in doubt, so polls are dated by the time that has passed since the last good one".to_owned()),
        Some(seconds) => Some(format!("the clock of {} differs from this host's by {seconds:+} seconds", self.broker)),
        None => None,
    };
        let status = BrokerStatus {
            blind,
            has_overflowed: self.has_overflowed,
            note,
        };
        self.engine.sources.report_broker(&self.broker, status);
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
    let mut barrier = engine.write(Intake::Poll);
    barrier.batch.brokers.entry(broker.clone()).or_default();
    engine.commit(barrier, None)?;
    engine
        .access
        .read(|snapshot| Position::load(snapshot, broker))
}
