//! Which topics count towards the daily totals.

use std::collections::BTreeSet;

use super::BrokerName;

const BUILT_IN: [&str; 12] = [
    "TBW102",
    "SCHEDULE_TOPIC_XXXX",
    "BenchmarkTest",
    "SELF_TEST_TOPIC",
    "OFFSET_MOVED_EVENT",
    "RMQ_SYS_TRANS_HALF_TOPIC",
    "RMQ_SYS_TRANS_OP_HALF_TOPIC",
    "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
    "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
    "TRANS_CHECK_MAX_TIME_TOPIC",
    "RMQ_SYS_TRACE_TOPIC",
    "CHECKPOINT_TOPIC",
];

/// RocketMQ's system-topic rule for one broker.
#[derive(Clone, Debug)]
pub(crate) struct SystemTopics {
    pub broker: BrokerName,
    pub extra: BTreeSet<String>,
}

impl SystemTopics {
    pub fn new(broker: BrokerName) -> Self {
        let extra = BTreeSet::new();
        Self { broker, extra }
    }

    pub fn contains(&self, topic: &str) -> bool {
        topic.starts_with("rmq_sys_")
            || BUILT_IN.contains(&topic)
            || topic == self.broker.name()
            || topic.strip_suffix("_REPLY_TOPIC").unwrap_or(topic) == self.broker.cluster()
            || self.extra.contains(topic)
    }
}

/// Which topics a query about a topic or group stat includes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topics {
    /// Every topic.
    #[default]
    All,
    /// No system topics, so that the keys add up to the daily totals.
    Counted,
    /// Neither system topics nor `%RETRY%` and `%DLQ%` topics.
    Business,
}

impl Topics {
    pub(crate) fn includes(self, topic: &str, system: &SystemTopics) -> bool {
        let redelivery = topic.starts_with("%RETRY%") || topic.starts_with("%DLQ%");
        match self {
            Self::All => true,
            Self::Counted => !system.contains(topic),
            Self::Business => !system.contains(topic) && !redelivery,
        }
    }
}
