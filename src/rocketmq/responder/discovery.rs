//! The answers through which tools find brokers, topics and groups.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::inventory::{self, ServedNode};
use super::list::NameSet;
use super::replies::Reply;
use super::{Caller, current};
use crate::error::Result;
use crate::model::MASTER;
use crate::query::Reader;
use crate::rocketmq::wire::codes::reply;
use crate::storage::{BrokerEntry, Snapshot};

/// Gives the `HOST:PORT` at which a node's requests are answered. A node without one is not listed.
pub(crate) type Addresses<'a> = &'a dyn Fn(&ServedNode) -> Option<String>;

/// The store, seen as a name server.
pub(super) struct NameServerView<'a> {
    pub reader: &'a Reader,
    pub addresses: Addresses<'a>,
}

impl NameServerView<'_> {
    pub fn clusters(&self, caller: Caller) -> Result<Reply> {
        self.reader.access.read(|snapshot| {
            let mut brokers = BTreeMap::new();
            let mut clusters = BTreeMap::<_, BTreeSet<_>>::new();
            for broker in self.listed(snapshot) {
                let name = listed_name(snapshot, broker);
                let nodes = if caller.is_exporter() {
                    // The exporter only subtracts a slave's offset from its master's. Their stored
                    // tables are of different moments, so the result would be false.
                    BTreeSet::from([MASTER])
                } else {
                    inventory::nodes(snapshot, broker)?
                };
                let data = self.broker_data(broker, &name, nodes);
                let cluster = clusters.entry(broker.name().cluster()).or_default();
                cluster.insert(name.clone());
                brokers.insert(name, data);
            }
            let body = json!({ "brokerAddrTable": brokers, "clusterAddrTable": clusters });
            Ok(Reply::success(&body))
        })
    }

    pub fn topics(&self, caller: Caller) -> Result<Reply> {
        self.reader.access.read(|snapshot| {
            let mut topics = NameSet::default();
            for broker in self.listed(snapshot) {
                let is_withheld = caller.is_exporter()
                    && current::is_out_of_sight(self.reader, snapshot, broker)?;
                if !is_withheld {
                    inventory::topics(snapshot, broker, |topic| topics.add(topic))?;
                }
            }
            if topics.is_empty() && self.listed(snapshot).next().is_some() {
                let _ = topics.add(inventory::SELF_TEST_TOPIC);
            }
            topics.reply("topicList")
        })
    }

    /// A topic's route. It lists only masters, with no queues or rights, so that no client sends
    /// messages here.
    pub fn route(&self, topic: &str) -> Result<Reply> {
        self.reader.access.read(|snapshot| {
            let (mut brokers, mut queues) = (Vec::new(), Vec::new());
            for broker in self.listed(snapshot) {
                if inventory::is_in_route(snapshot, broker, topic)? {
                    let name = listed_name(snapshot, broker);
                    brokers.push(self.broker_data(broker, &name, [MASTER]));
                    queues.push(json!({
                        "brokerName": name,
                        "perm": 0,
                        "readQueueNums": 0,
                        "topicSysFlag": 0,
                        "writeQueueNums": 0,
                    }));
                }
            }
            if brokers.is_empty() {
                let remark = format!("No topic route info in name server for the topic: {topic}");
                return Ok(Reply::failure(reply::TOPIC_NOT_EXIST, remark));
            }
            Ok(Reply::success(&json!({
                "brokerDatas": brokers,
                "filterServerTable": {},
                "queueDatas": queues,
            })))
        })
    }

    fn listed<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a BrokerEntry> {
        let brokers = snapshot.catalog.brokers.iter();
        brokers.filter(|broker| (self.addresses)(&ServedNode::new(broker, MASTER)).is_some())
    }

    fn broker_data(
        &self,
        broker: &BrokerEntry,
        name: &str,
        nodes: impl IntoIterator<Item = u64>,
    ) -> Value {
        let address = |node| Some((node, (self.addresses)(&ServedNode::new(broker, node))?));
        let addresses: BTreeMap<_, _> = nodes.into_iter().filter_map(address).collect();
        json!({ "brokerAddrs": addresses, "brokerName": name, "cluster": broker.name().cluster() })
    }
}

/// The groups that read a topic on any broker. Tools ask only the first broker in the topic's
/// route, so that broker must answer for all.
pub(super) fn groups(reader: &Reader, topic: &str) -> Result<Reply> {
    reader.access.read(|snapshot| {
        let mut groups = NameSet::default();
        for broker in &snapshot.catalog.brokers {
            inventory::groups(snapshot, broker, topic, |group| groups.add(group))?;
        }
        groups.reply("groupList")
    })
}

/// The name under which tools see a broker. A name server's broker names must be unique, but two
/// clusters in a store may use the same name. The later broker is then `name@cluster`.
pub(super) fn listed_name(snapshot: &Snapshot, broker: &BrokerEntry) -> String {
    let name = broker.name();
    let mut earlier = snapshot.catalog.brokers.iter().take(broker.id.into());
    if earlier.any(|other| other.name().name() == name.name()) {
        format!("{}@{}", name.name(), name.cluster())
    } else {
        name.name().to_owned()
    }
}
