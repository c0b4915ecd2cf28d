//! One poll of one node: its runtime table and daily gets, and on a master also puts and lag.

mod backlog;
pub mod counter;
mod inventory;
pub mod lag;
mod offsets;
mod puts;
mod rises;
mod topics;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::counter::ProcessChange;
use self::topics::TopicReadings;
use crate::model::stats::RUNTIME;
use crate::model::{HappeningKind, NodeState, runtime};
use crate::rocketmq::collector::clock::Evidence;
use crate::rocketmq::collector::decide::changes::Changes;
use crate::rocketmq::collector::decide::readings::{Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::decide::{Context, sweep, ticks};
use crate::rocketmq::collector::replies::{GroupOffsets, RuntimeValues};
use crate::rocketmq::collector::request::{Answer, Cause, Failure, Order, Request, optional};
use crate::rocketmq::collector::state::{BrokerState, LostGets, ProcessId};
use crate::time::length_ms;

/// The readings that are taken only from a master, since a slave would give the same.
struct MasterReadings<'a> {
    topics: TopicReadings<'a>,
    groups: Answer<&'a GroupOffsets>,
}

pub fn poll(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    changes: &mut Changes,
) -> Result<(), Pending> {
    // Only the master's poll can tell whether this run's clock is right.
    if !context.is_master() && !state.run.has_tried_master {
        (changes.is_answered, changes.wants_poll) = (true, true);
        return Ok(());
    }
    changes.run.has_tried_master = true;
    let table = ask.runtime(Order::Before);
    ask.wait()?;
    let known_version = state
        .progress
        .nodes
        .get(&context.node)
        .and_then(|node| node.version.as_deref());
    let report = table.as_ref().map_or_else(
        |_| NodeReport::missing(known_version),
        |table| NodeReport::of(table),
    );

    let mut profile = context.profile.clone();
    if context.is_master() {
        let listed = ask.names(Request::SystemTopics);
        ask.wait()?;
        let listed = match optional(listed) {
            Ok(listed) => listed.into_iter().flatten(),
            Err(failure) => {
                note_node(context, Some(table.err().unwrap_or(failure)), changes);
                return Ok(());
            }
        };
        let new = listed.filter(|topic| !context.profile.is_system_topic(topic));
        changes.system_topics = new.map(|topic| topic.to_string()).collect();
        profile
            .system_topics
            .extend(changes.system_topics.iter().cloned());
    }
    let context = &Context {
        profile: &profile,
        ..*context
    };

    let master = match context.is_master() {
        true => Some(read_master(state, context, ask, &report, changes.now_ms)?),
        false => None,
    };
    if let Some(Err(failure)) = &master
        && (failure.cause == Cause::WrongBroker || table.is_err())
    {
        changes.system_topics.clear();
        let failure = table.err().unwrap_or_else(|| failure.clone());
        note_node(context, Some(failure), changes);
        return Ok(());
    }
    if let Some(master) = &master {
        date(state, context, ask, &report, master.as_ref().ok(), changes);
    }

    let mut failure = table.as_ref().err().cloned();
    let mut process_change = ProcessChange::default();
    if let Ok(table) = table {
        process_change = counter::count_gets(context, &report, changes);
        ticks::follow_uptime(
            context,
            &report,
            process_change.is_new,
            ask.time_of(&Request::Runtime(Order::Before)),
            changes,
        );
        note_runtime(context, table, &report, process_change, changes);
    }
    match master {
        Some(Ok(master)) => {
            let unread = count_master(
                state,
                context,
                ask,
                &report,
                process_change,
                &master,
                changes,
            )?;
            failure = failure.or(unread);
        }
        Some(Err(unread)) => failure = Some(unread),
        None => {}
    }
    if changes.is_answered {
        changes.progress.head.first_ms.get_or_insert(changes.now_ms);
    }
    note_node(context, failure, changes);
    Ok(())
}

fn read_master<'a>(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'a>,
    report: &NodeReport,
    now_ms: i64,
) -> Result<Answer<MasterReadings<'a>>, Pending> {
    // The groups' offsets are read before the queues, so that no group seems to be ahead of its
    // queue.
    let (listed, groups) = (ask.list(Request::Topics), ask.group_offsets());
    ask.wait()?;
    Ok(match listed {
        Ok(listed) => {
            let topics = TopicReadings::read(
                state,
                context,
                ask,
                report,
                listed,
                groups.as_ref().ok().copied(),
                now_ms,
            )?;
            topics.map(|topics| MasterReadings { topics, groups })
        }
        Err(failure) => Err(failure),
    })
}

/// Settles the poll's time, now that the broker's clock has been seen.
fn date(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    report: &NodeReport,
    master: Option<&MasterReadings<'_>>,
    changes: &mut Changes,
) {
    let arrival = ask.time_of(&Request::Runtime(Order::Before));
    let evidence = Evidence {
        broker_now_ms: report.now_ms(),
        took_ms: length_ms(arrival.saturating_sub(context.start.steady)),
        ..master
            .map(|master| master.topics.evidence(state))
            .unwrap_or_default()
    };
    let last_poll_ms = state.progress.head.topics_ms;
    let dated = (changes.run.clock).date(
        context.start,
        last_poll_ms,
        evidence,
        &mut changes.progress.clock,
    );
    (changes.now_ms, changes.retracted_ms) = (dated.now_ms, dated.retracted_ms);
}

/// Returns why something could not be counted, if so.
fn count_master(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    report: &NodeReport,
    process_change: ProcessChange,
    MasterReadings { topics, groups }: &MasterReadings<'_>,
    changes: &mut Changes,
) -> Result<Option<Failure>, Pending> {
    let mut failure = puts::count(state, context, ask, report, topics, changes)?;
    if changes.progress.head.all_topics_ms.is_none() {
        return Ok(failure);
    }
    changes.is_answered = true;
    inventory::list_topics(state, topics, changes);
    match groups {
        Ok(groups) => {
            let live = inventory::live_keys(state, ask, topics, groups, changes)?;
            let read = offsets::follow_all(state, context, topics, &live, process_change, changes);
            lag::read(state, context, ask, report, &read, changes)?;
        }
        Err(unread) => failure = Some(unread.clone()),
    }
    note_new_master(state, context, changes);
    sweep::begin(state, context, changes);
    Ok(failure)
}

/// After a restart or a failover, the old master's last gets are left for the sweeps to estimate.
fn note_new_master(state: &BrokerState, context: &Context<'_>, changes: &mut Changes) {
    let old = match (&state.progress.head.master, &changes.progress.head.master) {
        (Some(old), Some(new)) if old != new => old,
        _ => return,
    };
    let ProcessId { address, boot_ms } = old;
    if address != context.address {
        changes
            .note(HappeningKind::Failover, context.address, None)
            .detail = address.to_string();
        // Even if the old master returns before a slice's next sweep, its windows have a gap.
        for slice in &mut changes.progress.sweeps.slices {
            slice.master = ProcessId::default();
        }
    }
    let last = state
        .progress
        .processes
        .get(address)
        .filter(|it| it.boot_ms == *boot_ms);
    let from_ms = last
        .map(|it| it.read_ms)
        .or(state.progress.head.topics_ms)
        .unwrap_or(changes.now_ms);
    let restarted = changes
        .progress
        .processes
        .get(address)
        .filter(|it| it.boot_ms != *boot_ms);
    let end_ms = restarted
        .and_then(|it| it.windows.as_ref())
        .map(|it| it.since_ms);
    let end_ms = end_ms.filter(|ms| *ms > from_ms).unwrap_or(changes.now_ms);
    let lost = &mut changes.progress.sweeps.lost_gets;
    lost.get_or_insert(LostGets {
        ms: from_ms..end_ms,
        messages: 0,
    })
    .ms
    .end = end_ms;
}

fn note_runtime(
    context: &Context<'_>,
    table: &RuntimeValues,
    report: &NodeReport,
    process_change: ProcessChange,
    changes: &mut Changes,
) {
    changes.is_answered = true;
    let node = changes.progress.nodes.entry(context.node).or_default();
    let has_restarted = process_change.is_new && node.boot_ms.is_some();
    node.restarts = node.restarts.saturating_add(has_restarted.into());
    node.boot_ms = report.boot_ms.or(node.boot_ms);
    let version = table
        .get("brokerVersionDesc")
        .cloned()
        .or_else(|| node.version.clone());
    let versions = std::mem::replace(&mut node.version, version.clone()).zip(version);
    if has_restarted {
        let process = changes.progress.processes.get(context.address);
        let boot_ms = process
            .and_then(|it| it.windows.as_ref())
            .map_or(changes.now_ms, |it| it.since_ms);
        changes
            .note(HappeningKind::Restart, context.address, None)
            .at_ms = boot_ms;
    }
    if let Some((old, new)) = versions.filter(|(old, new)| old != new) {
        changes
            .note(HappeningKind::Upgrade, context.address, None)
            .detail = format!("{old} to {new}");
    }

    let mut keys = BTreeSet::new();
    for (key, value) in runtime::gauges(table, context.node) {
        changes
            .gauges
            .push((RUNTIME, key.as_str().into(), Some(value)));
        keys.insert(key);
    }
    let keys = Arc::new(keys);
    let before = changes
        .run
        .runtime_keys
        .insert(context.node, Arc::clone(&keys));
    for key in before.unwrap_or_default().difference(&keys) {
        changes.gauges.push((RUNTIME, key.as_str().into(), None));
    }
    changes.runtime = Some(table.clone());
}

fn note_node(context: &Context<'_>, failure: Option<Failure>, changes: &mut Changes) {
    let progress = &mut changes.progress;
    context
        .collected_by
        .clone_into(&mut progress.head.collected_by);
    (progress.head.cluster, progress.head.name) = (
        context.listing.cluster.clone(),
        context.listing.name.clone(),
    );
    let node = progress.nodes.entry(context.node).or_default();
    node.address = context.address.to_string();
    (node.state, node.reason, node.last_poll_ms) = match failure {
        Some(failure) => (
            failure.state(),
            Some(failure.reason.to_string()),
            node.last_poll_ms,
        ),
        None => (NodeState::Ok, None, Some(changes.now_ms)),
    };
}
