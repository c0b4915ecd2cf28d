//! Finds a store's nodes, and the topics and groups that its keys name. A question about one topic
//! seeks in the index of names and does not scan, because tools ask it once for every topic.

use std::collections::BTreeSet;
use std::ops::{Bound, ControlFlow};

use crate::error::Result;
use crate::model::inventory::Listed;
use crate::model::stats::topic_and_group;
use crate::model::stats::{GROUP_GET_NUMS, GROUP_LAG, RETRY_PREFIX, TOPIC_PUT_NUMS};
use crate::model::{BrokerName, Kind, MASTER};
use crate::query::Reader;
use crate::storage::collected::CursorKind;
use crate::storage::{BrokerEntry, Selection, Snapshot};

/// A group that is stuck from the start has a lag and no gets.
const GROUP_STATS: [&str; 2] = [GROUP_GET_NUMS, GROUP_LAG];

/// Every real broker has this system topic. It is listed when there is no other to show,
/// because rocketmq-exporter takes an empty list of topics for an error.
pub(super) const SELF_TEST_TOPIC: &str = "SELF_TEST_TOPIC";

/// A master or slave that tools can ask about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ServedNode {
    /// How many brokers the store knew before this one. It never changes.
    pub index: u16,
    pub broker: BrokerName,
    pub node: u64,
}

impl ServedNode {
    pub(super) fn new(broker: &BrokerEntry, node: u64) -> Self {
        Self {
            index: broker.id,
            broker: broker.name().clone(),
            node,
        }
    }
}

/// Every node of every broker in the store.
pub(crate) fn served_nodes(reader: &Reader) -> Result<Vec<ServedNode>> {
    reader.access.read(|snapshot| {
        let mut served_nodes = Vec::new();
        for broker in &snapshot.catalog.brokers {
            let nodes = nodes(snapshot, broker)?.into_iter();
            served_nodes.extend(nodes.map(|node| ServedNode::new(broker, node)));
        }
        Ok(served_nodes)
    })
}

/// The master, and the slaves that have a runtime table to show.
pub(super) fn nodes(snapshot: &Snapshot, broker: &BrokerEntry) -> Result<BTreeSet<u64>> {
    let with_tables = snapshot.runtimes(broker.id)?.into_keys();
    Ok(with_tables.chain([MASTER]).collect())
}

/// Visits the topics that are configured, or were put to or read from, some more than once.
pub(super) fn topics(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    mut visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    let mut flow = ControlFlow::Continue(());
    snapshot.each_collected(
        broker.name(),
        CursorKind::ListedTopic,
        |topic, _: Listed| {
            flow = if flow.is_continue() {
                visit(topic)
            } else {
                flow
            };
            Ok(())
        },
    )?;
    suffixes(snapshot, broker, TOPIC_PUT_NUMS, "", &mut visit)?;
    GROUP_STATS.into_iter().try_for_each(|stat| {
        suffixes(snapshot, broker, stat, "", |key| {
            topic_and_group(key).map_or(ControlFlow::Continue(()), |(topic, _)| visit(topic))
        })
    })
}

/// Visits the groups that have read a topic or have offsets in it, some more than once.
pub(super) fn groups(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    topic: &str,
    mut visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    let prefix = format!("{topic}@");
    (GROUP_STATS.into_iter())
        .try_for_each(|stat| suffixes(snapshot, broker, stat, &prefix, &mut visit))
}

pub(super) fn has_topic(snapshot: &Snapshot, broker: &BrokerEntry, topic: &str) -> Result<bool> {
    if let Some(puts) = snapshot.catalog.family(broker.name(), TOPIC_PUT_NUMS)
        && snapshot.name(puts, topic)?.is_some()
    {
        return Ok(true);
    }
    let listed = snapshot.collected::<Listed>(broker.name(), CursorKind::ListedTopic, topic)?;
    let mut is_known = listed.is_some() || topic == SELF_TEST_TOPIC;
    groups(snapshot, broker, topic, |_| {
        is_known = true;
        ControlFlow::Break(())
    })?;
    Ok(is_known)
}

/// Whether a broker is in a topic's route. Tools find a group's brokers by the route of its retry
/// topic, which not every source reports, so that leads to each broker that knows the group.
pub(super) fn is_in_route(snapshot: &Snapshot, broker: &BrokerEntry, topic: &str) -> Result<bool> {
    let mut is_in_route = has_topic(snapshot, broker, topic)?;
    for stat in GROUP_STATS {
        if let Some(group) = topic.strip_prefix(RETRY_PREFIX).filter(|_| !is_in_route) {
            suffixes(snapshot, broker, stat, "", |key| {
                is_in_route = topic_and_group(key).is_some_and(|(_, of)| of == group);
                if is_in_route {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
        }
    }
    Ok(is_in_route)
}

/// The offset that stands for the end of a topic: the puts that the store has counted.
pub(super) fn end_offset(snapshot: &Snapshot, broker: &BrokerEntry, topic: &str) -> Result<i64> {
    let mut puts = 0_i64;
    if let Some(family) = snapshot.catalog.family(broker.name(), TOPIC_PUT_NUMS)
        && let Some(name) = snapshot.name(family, topic)?
    {
        let selection = Selection::range(family, Kind::Counter, name.n..=name.n);
        snapshot.totals(&selection, |_, point| {
            puts = puts.saturating_add_unsigned(point.sum)
        })?;
    }
    Ok(puts)
}

/// Visits what follows `prefix` in the keys of `stat` that start with it.
fn suffixes(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    stat: &str,
    prefix: &str,
    mut visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    let Some(family) = snapshot.catalog.family(broker.name(), stat) else {
        return Ok(());
    };
    snapshot.names(family, Bound::Included(prefix), |key, _| {
        key.strip_prefix(prefix)
            .map_or(ControlFlow::Break(()), &mut visit)
    })
}
