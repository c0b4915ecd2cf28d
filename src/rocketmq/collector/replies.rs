//! The parts of RocketMQ's replies that are used.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::client::{Answer, Cause, Failure};
use crate::error::Quoted;
use crate::rocketmq::wire::Frame;
use crate::rocketmq::wire::fastjson::{self, ObjectKey};

/// A parsed table takes many times its text in memory. A real one has a few kilobytes.
const RUNTIME_BYTES: usize = 512 << 10;

/// Committed offsets, by `topic@group` and queue.
pub(super) type GroupOffsets = BTreeMap<String, BTreeMap<u32, u64>>;
pub(super) type Queues = BTreeMap<u32, Queue>;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListedBroker {
    pub cluster: String,
    #[serde(default)]
    pub broker_addrs: BTreeMap<u64, String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Queue {
    pub min_offset: u64,
    pub max_offset: u64,
    #[serde(rename = "lastUpdateTimestamp")]
    pub updated_ms: i64,
    /// What request 29 said, by the time asked.
    #[serde(skip)]
    pub searched: BTreeMap<i64, u64>,
}

impl Queue {
    /// Whether request 29 may be asked. Where this is false, 4.9 would name the last message.
    pub fn has_message_since(&self, at_ms: i64) -> bool {
        self.max_offset > self.min_offset && self.updated_ms >= at_ms
    }

    /// The offset that the queue had reached at a time, unless the broker would not say.
    pub fn offset_at(&self, at_ms: i64) -> Option<u64> {
        match self.has_message_since(at_ms) {
            true => Some(self.max_offset.min(*self.searched.get(&at_ms)?)),
            false => Some(self.max_offset),
        }
    }
}

pub(super) fn brokers(reply: &Frame) -> Answer<BTreeMap<String, ListedBroker>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        broker_addr_table: BTreeMap<String, ListedBroker>,
    }
    Ok(fastjson::parse::<Body>(&reply.body)?.broker_addr_table)
}

/// A value that is neither text nor a number costs only its own key.
pub(super) fn runtime(reply: &Frame) -> Answer<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Body {
        table: BTreeMap<String, Box<RawValue>>,
    }
    if reply.body.len() > RUNTIME_BYTES {
        return Err(Failure::trouble(format_args!(
            "its runtime table is over the limit of {RUNTIME_BYTES} bytes"
        )));
    }
    let body: Body = fastjson::parse(String::from_utf8_lossy(&reply.body).as_bytes())?;
    let text = |raw: &str| {
        let number = || raw.parse::<f64>().ok().map(|_| raw.to_owned());
        serde_json::from_str(raw).ok().or_else(number)
    };
    let pairs = body.table.into_iter();
    Ok(pairs
        .filter_map(|(key, raw)| Some((key, text(raw.get())?)))
        .collect())
}

pub(super) fn topics(reply: &Frame) -> Answer<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        topic_config_table: BTreeMap<String, IgnoredAny>,
    }
    let body: Body = fastjson::parse(&reply.body)?;
    Ok(body.topic_config_table.into_keys().collect())
}

pub(super) fn system_topics(reply: &Frame) -> Answer<BTreeSet<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        topic_list: BTreeSet<String>,
    }
    Ok(fastjson::parse::<Body>(&reply.body)?.topic_list)
}

pub(super) fn group_offsets(reply: &Frame) -> Answer<GroupOffsets> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        offset_table: BTreeMap<String, BTreeMap<i64, i64>>,
    }
    // Negative numbers stand for "none".
    let real =
        |(queue, offset): (i64, i64)| Some((queue.try_into().ok()?, offset.try_into().ok()?));
    let groups = fastjson::parse::<Body>(&reply.body)?
        .offset_table
        .into_iter();
    Ok(groups
        .map(|(key, queues)| (key, queues.into_iter().filter_map(real).collect()))
        .collect())
}

/// The queues of a topic, which must be those of the broker named `broker`.
pub(super) fn queues(reply: &Frame, broker: &str) -> Answer<Queues> {
    #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "camelCase")]
    struct Name {
        broker_name: String,
        queue_id: u32,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Body {
        offset_table: BTreeMap<ObjectKey<Name>, Queue>,
    }
    let own = |(ObjectKey(name), queue): (ObjectKey<Name>, Queue)| {
        if name.broker_name == broker {
            return Ok((name.queue_id, queue));
        }
        let reason = format!(
            "another broker, {}, answers at its address",
            Quoted(&name.broker_name)
        );
        Err(Failure {
            cause: Cause::WrongBroker,
            reason,
        })
    };
    let body: Body = fastjson::parse(&reply.body)?;
    body.offset_table.into_iter().map(own).collect()
}

pub(super) fn offset(reply: &Frame) -> Answer<u64> {
    let offset = reply
        .fields
        .get("offset")
        .and_then(|text| text.parse().ok());
    offset.ok_or_else(|| Failure::trouble("the reply to request 29 holds no offset"))
}
