//! Answers the requests about a consumer group, from its fresh readings. A figure that is not known
//! is never sent as 0: the group is then said to be offline, which tools accept quietly.

use serde_json::json;

use super::discovery::listed_name;
use super::queries::{group_rows, query_for};
use super::replies::Reply;
use super::{Responder, inventory};
use crate::error::Result;
use crate::model::LagNote;
use crate::model::stats::redelivery_group;
use crate::query::{GroupLag, Query};
use crate::rocketmq::wire::codes::reply;

/// More clients than any group has, so that a wild gauge cannot make a huge reply.
const MOST_CLIENTS: u64 = 10_000;

impl Responder {
    /// The store keeps only the number of clients, so each connection has a made-up id and no address.
    /// Tools ask any one broker, so this answers for all.
    pub(super) fn clients(&self, group: &str) -> Result<Reply> {
        let rows = group_rows(&self.reader, Query::new().group(group))?;
        let is_receiving = |row: &GroupLag| row.get_rate.is_some_and(|rate| rate > 0.0);
        let ids = match rows.iter().filter_map(|row| row.clients).max() {
            Some(count @ 1..) => {
                Vec::from_iter((1..=count.min(MOST_CLIENTS)).map(|n| format!("client-{n}")))
            }
            // A tool would call the group offline, which the deliveries disprove.
            None if rows.iter().any(is_receiving) => vec!["at-least-one".to_owned()],
            _ => return Ok(not_online(group)),
        };
        let connection = |id| json!({"clientAddr": "unknown", "clientId": id, "language": "OTHER", "version": 0});
        let is_broadcasting = rows
            .iter()
            .any(|row| row.lag_note == Some(LagNote::Broadcasting));
        Ok(Reply::success(&json!({
            "connectionSet": Vec::from_iter(ids.into_iter().map(connection)),
            "messageModel": if is_broadcasting { "BROADCASTING" } else { "CLUSTERING" },
            "subscriptionTable": {},
        })))
    }

    /// Describes each topic as one queue, as `topic_stats` does, with the group its lag behind the end.
    pub(super) fn consume_stats(&self, group: &str, topic: Option<&str>) -> Result<Reply> {
        let Some(broker) = self.broker_name()? else {
            return Ok(not_online(group));
        };
        let query = query_for(&broker).group(group);
        let own = group_rows(&self.reader, topic.into_iter().fold(query, Query::topic))?;
        let offsets = self.reader.access.read(|snapshot| {
            let (Some(broker), mut offsets) = (snapshot.catalog.broker(&broker), Vec::new()) else {
                return Ok(Vec::new());
            };
            for (topic, lag) in own.iter().filter_map(|row| Some((&row.topic, row.lag?))) {
                // A backlog can be older than the store's first count.
                let lag = i64::try_from(lag).unwrap_or(i64::MAX);
                let end = inventory::end_offset(snapshot, broker, topic)?.max(lag);
                let queue = json!({"brokerName": listed_name(snapshot, broker), "queueId": 0, "topic": topic});
                let offset = json!({"brokerOffset": end, "consumerOffset": end - lag, "lastTimestamp": 0, "pullOffset": end - lag});
                offsets.push(format!("{queue}:{offset}"));
            }
            Ok(offsets)
        })?;
        // Tools add up the answers of all brokers in a route, and give up if one fails.
        let is_known_elsewhere = || {
            Ok(group_rows(&self.reader, Query::new().group(group))?
                .iter()
                .any(|row| row.lag.is_some()))
        };
        let is_known: Result<bool> = if offsets.is_empty() {
            is_known_elsewhere()
        } else {
            Ok(true)
        };
        let is_unread =
            |row: &GroupLag| row.lag.is_none() && redelivery_group(&row.topic).is_none();
        if !is_known? || own.iter().any(is_unread) {
            return Ok(not_online(group));
        }
        let rate = json!(
            own.iter()
                .filter_map(|row| row.get_rate)
                .fold(0.0, |sum, rate| sum + rate)
        );
        let body = format!(
            r#"{{"consumeTps":{rate},"offsetTable":{{{}}}}}"#,
            offsets.join(",")
        );
        Ok(Reply::of_json(body.into_bytes()))
    }
}

fn not_online(group: &str) -> Reply {
    let remark = format!(
        "the consumer group[{group}] not online, or brokerstats has no fresh reading of it"
    );
    Reply::failure(reply::CONSUMER_NOT_ONLINE, remark)
}
