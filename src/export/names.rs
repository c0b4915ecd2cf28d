//! The metric names and labels of stats and keys.
//!
//! Users' text goes only into label values, and a key can be put together again from its labels.
//! So no name is invalid, and no two series meet.

use crate::model::stats::{self, KeyShape};
use crate::model::{BrokerName, Kind, Point};

/// Every label that a series may have.
pub(super) const LABELS: [&str; 9] = [
    "broker", "cluster", "group", "key", "owner", "queue", "stat", "topic", "type",
];

/// Which figure of a point a metric shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Figure {
    Sum,
    /// A sum of milliseconds, as seconds.
    Seconds,
    Calls,
}

#[derive(Clone, Debug)]
pub(super) struct Metric {
    pub name: String,
    pub help: String,
    pub figure: Figure,
}

impl Metric {
    pub fn value(&self, point: Point) -> f64 {
        match self.figure {
            Figure::Sum => point.sum as f64,
            Figure::Seconds => point.sum as f64 / 1_000.0,
            Figure::Calls => point.times as f64,
        }
    }
}

/// A stat; the name of its sum and that of its calls, without prefix and `_total`; what it is.
type Row = (
    &'static str,
    &'static str,
    Option<&'static str>,
    &'static str,
);

/// A `…_SIZE` stat has the calls of its `…_NUMS`, and a broker's totals have none.
#[rustfmt::skip]
const NAMED: &[Row] = &[
    (stats::TOPIC_PUT_NUMS, "topic_put_messages", Some("topic_put_calls"), "Messages put into a topic"),
    (stats::TOPIC_PUT_SIZE, "topic_put_bytes", None, "Bytes put into a topic"),
    (stats::GROUP_GET_NUMS, "group_get_messages", Some("group_get_calls"), "Messages delivered to a group"),
    (stats::GROUP_GET_SIZE, "group_get_bytes", None, "Bytes delivered to a group"),
    (stats::BROKER_PUT_NUMS, "broker_put_messages", None, "Messages put into a broker"),
    (stats::BROKER_GET_NUMS, "broker_get_messages", None, "Messages delivered by a broker"),
    (stats::BROKER_PUT_COUNTED, "broker_put_counted_messages", None, "Messages put outside system topics"),
    (stats::BROKER_GET_COUNTED, "broker_get_counted_messages", None, "Messages delivered outside system topics"),
    (stats::BROKER_ACK_NUMS, "broker_ack_messages", None, "Messages acknowledged to a broker"),
    (stats::BROKER_CK_NUMS, "broker_checkpoints", None, "Pop checkpoints written by a broker"),
    (stats::BROKER_GET_FROM_DISK_NUMS, "broker_get_from_disk_messages", None, "Messages that a broker delivered from disk"),
    (stats::BROKER_GET_FROM_DISK_SIZE, "broker_get_from_disk_bytes", None, "Bytes that a broker delivered from disk"),
    ("PRODUCER_REGISTER_TIME", "producer_register_seconds", Some("producer_register_calls"), "Time spent registering producers"),
    ("CONSUMER_REGISTER_TIME", "consumer_register_seconds", Some("consumer_register_calls"), "Time spent registering consumers"),
    (stats::SNDBCK_PUT_NUMS, "group_send_back_messages", None, "Messages that a group sent back for a retry"),
    ("DLQ_PUT_NUMS", "group_dlq_put_messages", None, "Messages put into a group's dead-letter queue"),
    (stats::SNDBCK2DLQ_TIMES, "group_dead_letter_messages", None, "Messages sent back that became dead letters"),
    (stats::GROUP_ACK_NUMS, "group_ack_messages", Some("group_ack_calls"), "Messages acknowledged by a group"),
    (stats::GROUP_CK_NUMS, "group_checkpoints", None, "Pop checkpoints written for a group"),
    (stats::GROUP_GET_FROM_DISK_NUMS, "group_get_from_disk_messages", Some("group_get_from_disk_calls"), "Messages delivered to a group from disk"),
    (stats::GROUP_GET_FROM_DISK_SIZE, "group_get_from_disk_bytes", None, "Bytes delivered to a group from disk"),
    (stats::QUEUE_PUT_NUMS, "queue_put_messages", Some("queue_put_calls"), "Messages put into a queue"),
    (stats::QUEUE_PUT_SIZE, "queue_put_bytes", None, "Bytes put into a queue"),
    (stats::QUEUE_GET_NUMS, "queue_get_messages", Some("queue_get_calls"), "Messages delivered from a queue"),
    (stats::QUEUE_GET_SIZE, "queue_get_bytes", None, "Bytes delivered from a queue"),
    (stats::TOPIC_PUT_LATENCY, "topic_put_latency_seconds", Some("topic_put_latency_calls"), "Time spent on puts"),
    (stats::GROUP_GET_LATENCY, "group_get_latency_seconds", Some("group_get_latency_calls"), "Time spent on gets"),
    (stats::CHANNEL_ACTIVITY, "channel_events", None, "Events on clients' connections"),
    (stats::GROUP_GET_FALL_SIZE, "group_behind_bytes", None, "How far a group is behind in the commit log"),
    (stats::GROUP_GET_FALL_TIME, "group_behind_seconds", None, "The age of the messages that a group is getting"),
    (stats::GROUP_LAG, "group_lag_messages", None, "Messages that a group has yet to consume"),
    (stats::RUNTIME, "runtime_value", None, "A number from a broker's runtime table"),
];

/// These take many stats each, which the label `stat` tells apart.
const COMMERCIAL: Row = (
    "",
    "commercial",
    Some("commercial_calls"),
    "RocketMQ's billing counters",
);
const CUSTOM_COUNTER: Row = (
    "",
    "custom",
    Some("custom_calls"),
    "Counters of the host's own",
);
const CUSTOM_GAUGE: Row = ("", "custom_value", None, "Gauges of the host's own");

/// How the series of one stat are named.
#[derive(Debug)]
pub(super) struct Naming<'a> {
    pub metrics: Vec<Metric>,
    shape: KeyShape,
    stat_label: Option<&'a str>,
}

impl<'a> Naming<'a> {
    pub fn new(stat: &'a str, kind: Kind) -> Self {
        let known = stats::known(stat).filter(|known| known.kind == kind);
        let named = known.and_then(|_| NAMED.iter().find(|row| row.0 == stat));
        let (_, name, calls, help) = *named.unwrap_or(match (known, kind) {
            (Some(_), Kind::Counter) if stat.starts_with("COMMERCIAL_") => &COMMERCIAL,
            (_, Kind::Counter) => &CUSTOM_COUNTER,
            (_, Kind::Gauge) => &CUSTOM_GAUGE,
        });
        let suffix = if kind == Kind::Counter { "_total" } else { "" };
        let sum = Metric {
            name: format!("brokerstats_{name}{suffix}"),
            help: format!("{help}."),
            figure: if name.ends_with("_seconds") {
                Figure::Seconds
            } else {
                Figure::Sum
            },
        };
        let calls = calls.map(|calls| Metric {
            name: format!("brokerstats_{calls}_total"),
            help: format!("The calls that added to {}.", sum.name),
            figure: Figure::Calls,
        });
        Self {
            metrics: [sum].into_iter().chain(calls).collect(),
            shape: known.map_or(KeyShape::Other, |known| known.shape),
            stat_label: named.is_none().then_some(stat),
        }
    }

    /// A series' labels, in name order. A key that lacks its stat's shape stays whole, as `key`.
    pub fn labels(&self, broker: &'a BrokerName, key: &'a str) -> Vec<(&'a str, &'a str)> {
        let mut labels = vec![("broker", broker.name()), ("cluster", broker.cluster())];
        labels.extend(self.stat_label.map(|stat| ("stat", stat)));
        // To Prometheus an empty label is no label.
        let has_gap = key.split('@').any(str::is_empty);
        let parts: &[&str] = match (self.shape, key.split('@').count()) {
            (KeyShape::Cluster, _) if key == broker.cluster() => &[],
            _ if has_gap => &["key"],
            (KeyShape::Topic, 1) => &["topic"],
            (KeyShape::TopicGroup | KeyShape::QueueTopicGroup, 2) => &["topic", "group"],
            (KeyShape::TopicQueue, 2) => &["topic", "queue"],
            (KeyShape::TopicQueueGroup, 3) => &["topic", "queue", "group"],
            (KeyShape::QueueTopic, 2) => &["queue", "topic"],
            (KeyShape::QueueTopicGroup, 3) => &["queue", "topic", "group"],
            (KeyShape::OwnerTopicGroupType, 4) => &["owner", "topic", "group", "type"],
            _ => &["key"],
        };
        labels.extend(parts.iter().copied().zip(key.splitn(parts.len(), '@')));
        labels.sort_unstable();
        labels
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_series_get_the_same_name_and_labels() {
        let own = [
            ("a.b", Kind::Counter),
            ("a_b", Kind::Counter),
            ("topic_put_nums", Kind::Gauge),
        ];
        let keys = [
            "c",
            "a",
            "a@",
            "@a",
            "@",
            "a@b",
            "a@@b",
            "a@b@",
            "a@b@c",
            "a@b@c@d",
            "a@b@c@d@e",
        ];
        let broker = BrokerName::new("c", "b").unwrap();
        let mut seen = BTreeSet::new();
        for (stat, kind) in stats::KNOWN
            .iter()
            .map(|stat| (stat.name, stat.kind))
            .chain(own)
        {
            let naming = Naming::new(stat, kind);
            let is_custom = naming.metrics[0].name.contains("custom");
            assert_eq!(is_custom, stats::known(stat).is_none(), "{stat}");
            for (metric, key) in naming
                .metrics
                .iter()
                .flat_map(|metric| keys.map(|key| (metric, key)))
            {
                let labels = naming.labels(&broker, key);
                assert!(
                    labels
                        .iter()
                        .all(|(name, value)| LABELS.contains(name) && !value.is_empty())
                );
                assert!(seen.insert((metric.name.clone(), labels)), "{stat} {key}");
            }
        }
    }
}
