//! Finds a store's nodes, and the topics and groups that its keys name. A question about one topic
//! seeks in the index of names and does not scan, because tools ask it once for every topic.

use std::collections::BTreeSet;
use std::ops::{Bound, ControlFlow};

use crate::error::Result;
use crate::model::stats::{GROUP_GET_NUMS, TOPIC_PUT_NUMS};
use crate::model::{BrokerName, MASTER};
use crate::query::Reader;
use crate::storage::{BrokerEntry, Snapshot};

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

/// Visits the topics that were put to or read from, some more than once.
pub(super) fn topics(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    mut visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    suffixes(snapshot, broker, TOPIC_PUT_NUMS, "", &mut visit)?;
    suffixes(snapshot, broker, GROUP_GET_NUMS, "", |key| {
        key.split_once('@')
            .map_or(ControlFlow::Continue(()), |(topic, _)| visit(topic))
    })
}

pub(super) fn groups(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    topic: &str,
    visit: impl FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    let prefix = format!("{topic}@");
    suffixes(snapshot, broker, GROUP_GET_NUMS, &prefix, visit)
}

pub(super) fn has_topic(snapshot: &Snapshot, broker: &BrokerEntry, topic: &str) -> Result<bool> {
    if let Some(puts) = snapshot.catalog.family(broker.name(), TOPIC_PUT_NUMS)
        && snapshot.name(puts, topic)?.is_some()
    {
        return Ok(true);
    }
    let mut is_read = false;
    groups(snapshot, broker, topic, |_| {
        is_read = true;
        ControlFlow::Break(())
    })?;
    Ok(is_read)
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
