//! Tells the log and the store's health how the collecting of one broker is going.

use std::collections::BTreeMap;

use super::clock::TOLERANCE_MS;
use super::state::BrokerState;
use crate::error::{Error, Quoted};
use crate::model::{BrokerName, NodeState, Role};
use crate::store::{BlindSource, BrokerStatus, Engine, SourceKind};

/// After keys were folded into `__overflow__`, the store stays degraded until this many polls have
/// folded none.
const POLLS_TO_RECOVER: u8 = 8;

#[derive(Debug, Default)]
pub(super) struct StatusReporter {
    /// What the log last said of each node, and of the store.
    logged: BTreeMap<u64, (NodeState, String)>,
    is_store_failing: bool,
    polls_to_recover: u8,
}

impl StatusReporter {
    pub fn new(engine: &Engine, broker: &BrokerName) -> Self {
        engine.report_collected(broker, BrokerStatus::default());
        Self::default()
    }

    pub fn note_store(&mut self, broker: &BrokerName, failure: Option<&Error>) {
        match (failure, self.is_store_failing) {
            (Some(error), false) => tracing::error!("cannot store the polls of {broker}: {error}"),
            (None, true) => tracing::info!("the polls of {broker} are stored again"),
            _ => {}
        }
        self.is_store_failing = failure.is_some();
    }

    /// Updates the log and the store's health after a commit.
    pub fn report(
        &mut self,
        engine: &Engine,
        broker: &BrokerName,
        state: &BrokerState,
        has_overflowed: bool,
        is_poll: bool,
    ) {
        self.polls_to_recover = match has_overflowed {
            true => POLLS_TO_RECOVER,
            false => self.polls_to_recover.saturating_sub(is_poll.into()),
        };
        self.log_changes(broker, state);
        let skew_ms = state.progress.clock.skew();
        let note = if state.run.clock.doubts_wall_clock() {
            Some("this host's clock is in doubt, so polls are dated by the time that has passed since the last good one".to_owned())
        } else {
            (skew_ms.abs() > TOLERANCE_MS).then(|| {
                format!(
                    "the clock of {broker} differs from this host's by {:+} seconds",
                    skew_ms / 1_000
                )
            })
        };
        let status = BrokerStatus {
            blind: blind_nodes(engine, broker, state),
            has_overflowed: self.polls_to_recover > 0,
            note,
        };
        engine.report_collected(broker, status);
    }

    fn log_changes(&mut self, broker: &BrokerName, state: &BrokerState) {
        for (id, node) in &state.progress.nodes {
            let current = (node.state, node.address.clone());
            if self.logged.insert(*id, current.clone()) == Some(current) {
                continue;
            }
            let (address, state) = (Quoted(&node.address), node.state);
            match &node.reason {
                None => tracing::info!("collecting {broker}, node {id}, at {address}"),
                Some(reason) => {
                    tracing::warn!("{broker}, node {id}, at {address}: {state}: {reason}")
                }
            }
        }
    }
}

fn blind_nodes(engine: &Engine, broker: &BrokerName, state: &BrokerState) -> Vec<BlindSource> {
    let (catalog, now) = (engine.catalog(), engine.clock.now());
    let mut blind = Vec::new();
    for (id, node) in &state.progress.nodes {
        let last_poll = node.last_poll_ms.map(|ms| ms.div_euclid(1_000));
        if node.state != NodeState::Ok && !node.is_retired(now) {
            let (role, reason) = (Role::of(*id), node.reason.as_deref().unwrap_or_default());
            blind.push(BlindSource {
                kind: SourceKind::Broker,
                name: broker.to_string(),
                reason: format!(
                    "its {role} at {} is {}: {reason}",
                    Quoted(&node.address),
                    node.state
                ),
                since: last_poll.map(|at| catalog.calendar.timestamp(at)),
            });
        }
    }
    blind
}
