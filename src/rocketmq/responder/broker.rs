//! Answers the requests that are about one broker: its runtime table, its counters and its topics.

use serde_json::json;

use super::discovery::listed_name;
use super::queries::query_for;
use super::replies::Reply;
use super::{Caller, Responder, current, inventory, neutral};
use crate::error::Result;
use crate::model::stats::GET;
use crate::model::{BrokerName, Kind, runtime};
use crate::query::{Query, Window};
use crate::rocketmq::wire::codes::reply;
use crate::storage::{BrokerEntry, Snapshot};

impl Responder {
    pub(super) fn runtime_info(&self, caller: Caller) -> Result<Reply> {
        let is_out_of_sight = |snapshot: &Snapshot| match self.entry(snapshot) {
            Some(broker) => current::is_out_of_sight(&self.reader, snapshot, broker),
            None => Ok(false),
        };
        // The exporter skips an empty table quietly, and logs an error for a failure.
        if caller.is_exporter() && self.reader.access.read(is_out_of_sight)? {
            return Ok(Reply::success(&json!({ "table": {} })));
        }
        let broker = self.broker_name()?;
        let query = broker.map_or_else(Query::new, |broker| query_for(&broker));
        let mut table = self.reader.runtime(&query.broker_id(self.node))?.table;
        // The tools parse decimals with a point, whatever the broker's locale.
        for (key, text) in &mut table {
            *text = runtime::without_locale(key, text).into_owned();
        }
        neutral::complete(&mut table);
        Ok(Reply::success(&json!({ "table": table })))
    }

    pub(super) fn stats_data(
        &self,
        stat: Option<&str>,
        key: Option<&str>,
        caller: Caller,
    ) -> Result<Reply> {
        if let Some((stat, key)) = stat.zip(key)
            && let Some((stat, query)) = self.find_counter(stat, key)?
            && let (windows, is_pace_known) = self.reader.windows_and_pace(stat, key, &query)?
            && (is_pace_known || !caller.is_exporter())
        {
            let item = |window: Option<Window>| {
                json!({
                    "sum": window.map_or(0, |window| i64::try_from(window.sum).unwrap_or(i64::MAX)),
                    "tps": window.map_or(0.0, |window| window.tps),
                    "avgpt": window.and_then(|window| window.avgpt).unwrap_or(0.0),
                })
            };
            return Ok(Reply::success(&json!({
                "statsMinute": item(windows.minute),
                "statsHour": item(windows.hour),
                "statsDay": item(windows.day),
            })));
        }
        let [stat, key] = [stat, key].map(|text| text.unwrap_or("null"));
        let remark = format!("The stats <{stat}> <{key}> not exist");
        Ok(Reply::failure(reply::SYSTEM_ERROR, remark))
    }

    /// Describes a topic as one queue, whose offset is the number of puts that the store has
    /// counted. Like a real offset it rises by one for each message, so tools can take rates from
    /// it.
    pub(super) fn topic_stats(&self, topic: &str, caller: Caller) -> Result<Reply> {
        self.reader.access.read(|snapshot| {
            let has_offset = |broker| -> Result<bool> {
                let is_withheld = caller.is_exporter()
                    && current::withholds_offset(&self.reader, snapshot, broker, topic)?;
                Ok(!is_withheld && inventory::has_topic(snapshot, broker, topic)?)
            };
            let broker = match self.entry(snapshot) {
                Some(broker) if has_offset(broker)? => broker,
                // Tools add up the answers of all brokers in a route, and give up if one fails.
                Some(broker) if inventory::is_in_route(snapshot, broker, topic)? => {
                    return Ok(Reply::success(&json!({ "offsetTable": {} })));
                }
                _ => {
                    let remark = format!("topic[{topic}] not exist");
                    return Ok(Reply::failure(reply::TOPIC_NOT_EXIST, remark));
                }
            };
            let offset = inventory::end_offset(snapshot, broker, topic)?;
            let name = listed_name(snapshot, broker);
            let queue = json!({ "brokerName": name, "queueId": 0, "topic": topic });
            let offsets =
                json!({ "lastUpdateTimestamp": 0, "maxOffset": offset, "minOffset": offset });
            // The key is an object, which JSON does not allow but RocketMQ's clients require.
            let body = format!(r#"{{"offsetTable":{{{queue}:{offsets}}}}}"#);
            Ok(Reply::of_json(body.into_bytes()))
        })
    }

    /// The stat and the query that answer for a counter of this broker, if the store has it. Tools ask
    /// for missing keys all the time, so this check spares the reader its search for similar names.
    fn find_counter<'a>(&self, stat: &'a str, key: &str) -> Result<Option<(&'a str, Query)>> {
        // A collected broker has a total of gets only without system topics. That is nearly all of its
        // gets, and without this substitute the tools would show no rate for the broker.
        let substitute = (stat == GET.broker).then_some(GET.counted);
        self.reader.access.read(|snapshot| {
            let Some(broker) = self.entry(snapshot).map(BrokerEntry::name) else {
                return Ok(None);
            };
            for stat in [stat].into_iter().chain(substitute) {
                let kind = snapshot.catalog.stat(stat).map(|stat| stat.kind);
                if let Some(family) = snapshot.catalog.family(broker, stat)
                    && kind == Some(Kind::Counter)
                    && snapshot.name(family, key)?.is_some()
                {
                    return Ok(Some((stat, query_for(broker))));
                }
            }
            Ok(None)
        })
    }

    /// The broker that this responder answers for, if the store has any.
    pub(super) fn broker_name(&self) -> Result<Option<BrokerName>> {
        match &self.broker {
            Some(broker) => Ok(Some(broker.clone())),
            None => (self.reader.access)
                .read(|snapshot| Ok(snapshot.catalog.brokers.first().map(|it| it.name().clone()))),
        }
    }

    /// The store's entry for the broker that this responder answers for.
    fn entry<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a BrokerEntry> {
        match &self.broker {
            Some(broker) => snapshot.catalog.broker(broker),
            None => snapshot.catalog.brokers.first(),
        }
    }
}
