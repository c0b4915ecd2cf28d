//! All that the collector ever asks. None of it changes a broker, or counts as a get there.

use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::model::NodeState;
use crate::rocketmq::wire::Frame;
use crate::rocketmq::wire::codes::{polling, request};

/// A topic, a group, or a key of the form `topic@group`.
pub(super) type Name = Arc<str>;

/// More than brokers put on a page by default, so that they choose its size.
const PAGE_ENTRIES: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Request {
    /// To a name server.
    Brokers,
    Runtime(Order),
    SystemTopics,
    Topics(Page),
    Groups(Page),
    GroupOffsets,
    PopGroups,
    Clients(Name),
    Queues(Name),
    MinOffset(QueueName),
    MaxOffset(QueueName),
    /// At a time of the broker's clock, in Unix milliseconds.
    OffsetAt(QueueName, i64),
    /// The sizes and tags of some messages, from the queue's index.
    Entries {
        queue: QueueName,
        first: u64,
        count: u64,
    },
    /// The minute window of a stat and a key.
    Window(&'static str, Name, Order),
}

/// Tells apart readings of the same thing, taken before and after the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Order {
    Before,
    After,
    /// After the requests for an estimate.
    Last,
    /// One of a series.
    Nth(u8),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Page {
    pub first: usize,
    /// The list's version as the page before gave it. Without it a broker starts again.
    pub version: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct QueueName {
    pub topic: Name,
    pub id: u32,
}

type Fields = Vec<(&'static str, String)>;

impl Request {
    pub fn frame(&self, opaque: i32) -> Frame {
        let (code, fields) = self.code_and_fields();
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value));
        Frame {
            code,
            opaque,
            fields: fields.collect(),
            ..Frame::default()
        }
    }

    fn code_and_fields(&self) -> (i32, Fields) {
        match self {
            Self::Brokers => (request::GET_BROKER_CLUSTER_INFO, vec![]),
            Self::Runtime(_) => (request::GET_BROKER_RUNTIME_INFO, vec![]),
            Self::SystemTopics => (polling::GET_SYSTEM_TOPIC_LIST_FROM_BROKER, vec![]),
            Self::Topics(page) => (
                polling::GET_ALL_TOPIC_CONFIG,
                page.fields("topicSeq", "maxTopicNum"),
            ),
            Self::Groups(page) => (
                polling::GET_ALL_SUBSCRIPTIONGROUP_CONFIG,
                page.fields("groupSeq", "maxGroupNum"),
            ),
            Self::GroupOffsets => (polling::GET_ALL_CONSUMER_OFFSET, vec![]),
            Self::PopGroups => (polling::GET_ALL_MESSAGE_REQUEST_MODE, vec![]),
            Self::Clients(group) => (
                request::GET_CONSUMER_CONNECTION_LIST,
                vec![("consumerGroup", group.to_string())],
            ),
            Self::Queues(topic) => (
                request::GET_TOPIC_STATS_INFO,
                vec![("topic", topic.to_string())],
            ),
            Self::MinOffset(queue) => (polling::GET_MIN_OFFSET, queue.fields([])),
            Self::MaxOffset(queue) => (polling::GET_MAX_OFFSET, queue.fields([])),
            Self::OffsetAt(queue, at_ms) => (
                polling::SEARCH_OFFSET_BY_TIMESTAMP,
                queue.fields([("timestamp", at_ms.to_string())]),
            ),
            Self::Entries {
                queue,
                first,
                count,
            } => (
                polling::QUERY_CONSUME_QUEUE,
                queue.fields([("index", first.to_string()), ("count", count.to_string())]),
            ),
            Self::Window(stat, key, _) => (
                request::VIEW_BROKER_STATS_DATA,
                vec![
                    ("statsName", (*stat).to_owned()),
                    ("statsKey", key.to_string()),
                ],
            ),
        }
    }
}

impl Page {
    /// Brokers that can page log an error if the first of these is missing. Others ignore them.
    fn fields(&self, first: &'static str, most: &'static str) -> Fields {
        let version = self
            .version
            .iter()
            .map(|it| ("dataVersion", it.to_string()));
        let bounds = [
            (first, self.first.to_string()),
            (most, PAGE_ENTRIES.to_string()),
        ];
        bounds.into_iter().chain(version).collect()
    }
}

impl QueueName {
    pub fn new(topic: &Name, id: u32) -> Self {
        let topic = topic.clone();
        Self { topic, id }
    }

    fn fields<const N: usize>(&self, more: [(&'static str, String); N]) -> Fields {
        let own = [
            ("topic", self.topic.to_string()),
            ("queueId", self.id.to_string()),
            // A static topic has logical queues too. Request 202 lists this broker's physical ones.
            ("lo", "false".to_owned()),
        ];
        own.into_iter().chain(more).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The account lacks a right, or is unknown.
    Denied,
    Unsupported,
    /// The address has passed to a broker of another name.
    WrongBroker,
    /// Anything that may go better next time.
    Trouble,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    pub reason: Arc<str>,
}

pub(super) type Answer<T> = Result<T, Failure>;

impl Failure {
    pub fn new(cause: Cause, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string().into();
        Self { cause, reason }
    }

    pub fn trouble(reason: impl fmt::Display) -> Self {
        Self::new(Cause::Trouble, reason)
    }

    /// Whether asking again is pointless.
    pub fn is_lasting(&self) -> bool {
        matches!(self.cause, Cause::Denied | Cause::Unsupported)
    }

    pub fn state(&self) -> NodeState {
        match self.is_lasting() {
            true => NodeState::Refused,
            false => NodeState::Unreachable,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::trouble(error)
    }
}

/// For a request that the collector can do without: `None` if it is refused or unsupported.
pub(super) fn optional<T>(answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(failure) if failure.is_lasting() => Ok(None),
        answer => answer.map(Some),
    }
}
