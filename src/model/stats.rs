//! RocketMQ's stat names, with the kind and the key shape of each.

use super::Kind;

pub const TOPIC_PUT_NUMS: &str = "TOPIC_PUT_NUMS";
pub const TOPIC_PUT_SIZE: &str = "TOPIC_PUT_SIZE";
pub const GROUP_GET_NUMS: &str = "GROUP_GET_NUMS";
pub const GROUP_GET_SIZE: &str = "GROUP_GET_SIZE";
pub const BROKER_PUT_NUMS: &str = "BROKER_PUT_NUMS";
pub const BROKER_GET_NUMS: &str = "BROKER_GET_NUMS";
pub const BROKER_PUT_COUNTED: &str = "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC";
pub const BROKER_GET_COUNTED: &str = "BROKER_GET_NUMS_WITHOUT_SYSTEM_TOPIC";
pub const BROKER_ACK_NUMS: &str = "BROKER_ACK_NUMS";
pub const BROKER_CK_NUMS: &str = "BROKER_CK_NUMS";
pub const BROKER_GET_FROM_DISK_NUMS: &str = "BROKER_GET_FROM_DISK_NUMS";
pub const BROKER_GET_FROM_DISK_SIZE: &str = "BROKER_GET_FROM_DISK_SIZE";
pub const SNDBCK_PUT_NUMS: &str = "SNDBCK_PUT_NUMS";
pub const SNDBCK2DLQ_TIMES: &str = "SNDBCK2DLQ_TIMES";
pub const GROUP_ACK_NUMS: &str = "GROUP_ACK_NUMS";
pub const GROUP_CK_NUMS: &str = "GROUP_CK_NUMS";
pub const GROUP_GET_FROM_DISK_NUMS: &str = "GROUP_GET_FROM_DISK_NUMS";
pub const GROUP_GET_FROM_DISK_SIZE: &str = "GROUP_GET_FROM_DISK_SIZE";
pub const QUEUE_PUT_NUMS: &str = "QUEUE_PUT_NUMS";
pub const QUEUE_PUT_SIZE: &str = "QUEUE_PUT_SIZE";
pub const QUEUE_GET_NUMS: &str = "QUEUE_GET_NUMS";
pub const QUEUE_GET_SIZE: &str = "QUEUE_GET_SIZE";
pub const TOPIC_PUT_LATENCY: &str = "TOPIC_PUT_LATENCY";
pub const GROUP_GET_LATENCY: &str = "GROUP_GET_LATENCY";
pub const GROUP_GET_FALL_SIZE: &str = "GROUP_GET_FALL_SIZE";
pub const GROUP_GET_FALL_TIME: &str = "GROUP_GET_FALL_TIME";
pub const CHANNEL_ACTIVITY: &str = "CHANNEL_ACTIVITY";
pub const GROUP_LAG: &str = "GROUP_LAG";
pub const RUNTIME: &str = "RUNTIME";

/// The four stats that messages feed on their way in, or on their way out.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Flow {
    pub nums: &'static str,
    pub size: &'static str,
    /// Keyed by the cluster's name, and counts no calls.
    pub broker: &'static str,
    /// The same without system topics: the source of the daily totals.
    pub counted: &'static str,
}

impl Flow {
    pub fn feeds(&self, stat: &str) -> bool {
        [self.nums, self.size, self.broker, self.counted].contains(&stat)
    }
}

pub const PUT: Flow = Flow {
    nums: TOPIC_PUT_NUMS,
    size: TOPIC_PUT_SIZE,
    broker: BROKER_PUT_NUMS,
    counted: BROKER_PUT_COUNTED,
};

pub const GET: Flow = Flow {
    nums: GROUP_GET_NUMS,
    size: GROUP_GET_SIZE,
    broker: BROKER_GET_NUMS,
    counted: BROKER_GET_COUNTED,
};

pub const FLOWS: [Flow; 2] = [PUT, GET];

/// All that puts and gets feed.
pub const TRAFFIC: [&str; 8] = [
    PUT.nums,
    PUT.size,
    PUT.broker,
    PUT.counted,
    GET.nums,
    GET.size,
    GET.broker,
    GET.counted,
];

/// What the `@`-separated parts of a stat's keys are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyShape {
    Cluster,
    Topic,
    TopicGroup,
    TopicQueue,
    TopicQueueGroup,
    QueueTopic,
    /// Brokers with `enableDetailStat=false` leave the queue out.
    QueueTopicGroup,
    OwnerTopicGroupType,
    Other,
}

impl KeyShape {
    pub fn has_topic(self) -> bool {
        !matches!(self, Self::Cluster | Self::Other)
    }

    pub fn is_per_queue(self) -> bool {
        use KeyShape::*;
        matches!(
            self,
            TopicQueue | TopicQueueGroup | QueueTopic | QueueTopicGroup
        )
    }

    pub fn topic(self, key: &str) -> Option<&str> {
        match self {
            Self::Cluster | Self::Other => None,
            Self::Topic => Some(key),
            Self::TopicGroup | Self::TopicQueue | Self::TopicQueueGroup => key.split('@').next(),
            Self::QueueTopic | Self::OwnerTopicGroupType => key.split('@').nth(1),
            Self::QueueTopicGroup => key.rsplit('@').nth(1),
        }
    }

    pub fn group(self, key: &str) -> Option<&str> {
        match self {
            Self::Cluster | Self::Topic | Self::TopicQueue | Self::QueueTopic | Self::Other => None,
            Self::TopicGroup | Self::TopicQueueGroup | Self::QueueTopicGroup => {
                key.rsplit_once('@').map(|(_, group)| group)
            }
            Self::OwnerTopicGroupType => key.split('@').nth(2),
        }
    }
}

/// A stat whose kind is fixed before its first use.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct KnownStat {
    pub name: &'static str,
    pub kind: Kind,
    pub shape: KeyShape,
}

const fn counter(name: &'static str, shape: KeyShape) -> KnownStat {
    let kind = Kind::Counter;
    KnownStat { name, kind, shape }
}

const fn gauge(name: &'static str, shape: KeyShape) -> KnownStat {
    let kind = Kind::Gauge;
    KnownStat { name, kind, shape }
}

pub const KNOWN: &[KnownStat] = {
    use KeyShape::*;
    &[
        counter(TOPIC_PUT_NUMS, Topic),
        counter(TOPIC_PUT_SIZE, Topic),
        counter(GROUP_GET_NUMS, TopicGroup),
        counter(GROUP_GET_SIZE, TopicGroup),
        counter(BROKER_PUT_NUMS, Cluster),
        counter(BROKER_GET_NUMS, Cluster),
        counter(BROKER_PUT_COUNTED, Cluster),
        counter(BROKER_GET_COUNTED, Cluster),
        counter(BROKER_ACK_NUMS, Cluster),
        counter(BROKER_CK_NUMS, Cluster),
        counter(BROKER_GET_FROM_DISK_NUMS, Cluster),
        counter(BROKER_GET_FROM_DISK_SIZE, Cluster),
        counter("PRODUCER_REGISTER_TIME", Cluster),
        counter("CONSUMER_REGISTER_TIME", Cluster),
        counter(SNDBCK_PUT_NUMS, TopicGroup),
        counter("DLQ_PUT_NUMS", TopicGroup),
        counter(GROUP_ACK_NUMS, TopicGroup),
        counter(GROUP_CK_NUMS, TopicGroup),
        counter(GROUP_GET_FROM_DISK_NUMS, TopicGroup),
        counter(GROUP_GET_FROM_DISK_SIZE, TopicGroup),
        counter(QUEUE_PUT_NUMS, TopicQueue),
        counter(QUEUE_PUT_SIZE, TopicQueue),
        counter(QUEUE_GET_NUMS, TopicQueueGroup),
        counter(QUEUE_GET_SIZE, TopicQueueGroup),
        counter(TOPIC_PUT_LATENCY, QueueTopic),
        counter(GROUP_GET_LATENCY, QueueTopicGroup),
        counter(SNDBCK2DLQ_TIMES, OwnerTopicGroupType),
        counter("COMMERCIAL_SEND_TIMES", OwnerTopicGroupType),
        counter("COMMERCIAL_SNDBCK_TIMES", OwnerTopicGroupType),
        counter("COMMERCIAL_RCV_TIMES", OwnerTopicGroupType),
        counter("COMMERCIAL_RCV_EPOLLS", OwnerTopicGroupType),
        counter("COMMERCIAL_SEND_SIZE", OwnerTopicGroupType),
        counter("COMMERCIAL_RCV_SIZE", OwnerTopicGroupType),
        counter("COMMERCIAL_PERM_FAILURES", OwnerTopicGroupType),
        counter(CHANNEL_ACTIVITY, Other),
        gauge(GROUP_GET_FALL_SIZE, QueueTopicGroup),
        gauge(GROUP_GET_FALL_TIME, QueueTopicGroup),
        gauge(GROUP_LAG, TopicGroup),
        gauge(RUNTIME, Other),
    ]
};

pub fn known(name: &str) -> Option<&'static KnownStat> {
    KNOWN.iter().find(|stat| stat.name == name)
}

pub fn shape_of(name: &str) -> KeyShape {
    known(name).map_or(KeyShape::Other, |stat| stat.shape)
}

/// Whether a sum over a stat's keys or brokers means anything.
pub fn adds_up(name: &str) -> bool {
    name != RUNTIME
}
