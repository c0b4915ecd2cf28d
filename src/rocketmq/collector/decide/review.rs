//! Ends what has gone: nodes that are not listed, and readings that nothing renews.

use super::Context;
use super::changes::Changes;
use super::poll::{counter, lag};
use crate::model::stats::RUNTIME;
use crate::model::{MASTER, NodeState};
use crate::rocketmq::collector::state::{BrokerState, KEPT_MS};
use crate::time::HOUR;

/// How long after the next poll was due a failing node's readings stand.
const GRACE_MS: i64 = 60_000;

pub fn review(state: &BrokerState, context: &Context<'_>, changes: &mut Changes) {
    let (now_ms, listing) = (changes.now_ms, context.listing);
    let is_stale =
        |ms: Option<i64>| ms.is_none_or(|ms| now_ms - ms > context.interval_ms() + GRACE_MS);

    for (id, node) in &state.progress.nodes {
        let process = state.progress.processes.get(node.address.as_str());
        let is_listed = listing.addresses.contains_key(id);
        if !is_listed && node.state != NodeState::Gone {
            let gone = changes.progress.nodes.entry(*id).or_default();
            gone.state = NodeState::Gone;
            gone.reason = Some("the name servers no longer list it".to_owned());
            if let Some(process) =
                process.filter(|_| *id != MASTER && listing.node_at(&node.address).is_none())
            {
                counter::mark_unread_end(context, *id, process, now_ms, changes);
            }
        }
        if !is_listed || (node.state != NodeState::Ok && is_stale(process.map(|it| it.read_ms))) {
            let keys = changes.run.runtime_keys.remove(id).unwrap_or_default();
            changes
                .gauges
                .extend(keys.iter().map(|key| (RUNTIME, key.as_str().into(), None)));
        }
    }

    let master = listing
        .addresses
        .keys()
        .next()
        .and_then(|id| state.progress.nodes.get(id));
    let is_failing = master
        .is_some_and(|node| matches!(node.state, NodeState::Unreachable | NodeState::Refused));
    let has_no_lags =
        listing.addresses.is_empty() || (is_failing && is_stale(state.progress.head.groups_ms));
    if has_no_lags && !std::mem::replace(&mut changes.run.has_ended_lags, true) {
        for key in state.groups.keys() {
            lag::end_gauges(state, key, changes);
        }
    }
    if is_failing
        && state
            .run
            .failing_ms
            .is_none_or(|ms| (now_ms - ms).abs() >= HOUR * 1_000)
    {
        (changes.is_failing, changes.run.failing_ms) = (true, Some(now_ms));
    }

    let processes = &mut changes.progress.processes;
    processes.retain(|address, stored| {
        listing.node_at(address).is_some() || now_ms - stored.read_ms < KEPT_MS
    });
    (changes.run.uptimes).retain(|address, _| processes.contains_key(address));
    (changes.run.mistimed_since_ms).retain(|(address, _), _| processes.contains_key(address));
    (changes.run.tick_searches).retain(|address, _| processes.contains_key(address));
}
