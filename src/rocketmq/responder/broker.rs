//! The answers that a broker gives of itself.

use serde_json::json;

use super::discovery::listed_name;
use super::{Reply, Responder, inventory, neutral};
use crate::error::Result;
use crate::model::stats::{GET, PUT};
use crate::model::{Kind, runtime};
use crate::query::{Query, Window};
use crate::rocketmq::wire::codes::reply;
use crate::storage::{BrokerEntry, Selection, Snapshot};

impl Responder {
    pub(super) fn runtime_info(&self) -> Result<Reply> {
        let broker = match &self.broker {
            Some(broker) => Some(broker.clone()),
            None => (self.reader.access)
                .read(|snapshot| Ok(self.entry(snapshot).map(|entry| entry.name().clone())))?,
        };
        let query = broker.map_or_else(Query::new, |broker| {
            Query::new().cluster(broker.cluster()).broker(broker.name())
        });
        let mut table = self.reader.runtime(&query.broker_id(self.node))?.table;
        // The tools parse decimals with a point, whatever the broker's locale.
        for (key, text) in &mut table {
            *text = runtime::without_locale(key, text).into_owned();
        }
        neutral::complete(&mut table);
        Ok(Reply::success(&json!({ "table": table })))
    }

    pub(super) fn stats_data(&self, stat: Option<&str>, key: Option<&str>) -> Result<Reply> {
        if let Some((stat, key)) = stat.zip(key)
            && let Some((stat, query)) = self.find_counter_or_substitute(stat, key)?
        {
            let windows = self.reader.windows(stat, key, &query)?;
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

    /// One queue, whose offset is the number of messages that the store has counted for the topic.
    /// Like a real offset it rises by one for each, which is what tools take rates from.
    pub(super) fn topic_stats(&self, topic: &str) -> Result<Reply> {
        self.reader.access.read(|snapshot| {
            let broker = match self.entry(snapshot) {
                Some(broker) if inventory::has_topic(snapshot, broker, topic)? => broker,
                _ => {
                    let remark = format!("topic[{topic}] not exist");
                    return Ok(Reply::failure(reply::TOPIC_NOT_EXIST, remark));
                }
            };
            let mut puts = 0_u64;
            if let Some(family) = snapshot.catalog.family(broker.name(), PUT.nums)
                && let Some(name) = snapshot.name(family, topic)?
            {
                let mut selection = Selection::all(family, Kind::Counter);
                selection.numbers = name.n..=name.n;
                snapshot.totals(&selection, |_, point| puts = puts.saturating_add(point.sum))?;
            }
            let offset = i64::try_from(puts).unwrap_or(i64::MAX);
            let name = listed_name(snapshot, broker);
            let queue = json!({ "brokerName": name, "queueId": 0, "topic": topic });
            let offsets =
                json!({ "lastUpdateTimestamp": 0, "maxOffset": offset, "minOffset": offset });
            // The key is an object, which JSON does not allow but RocketMQ's clients require.
            let body = format!(r#"{{"offsetTable":{{{queue}:{offsets}}}}}"#);
            Ok(Reply::of_json(body.into_bytes()))
        })
    }

    /// A collected broker has its gets only without system topics. Those are nearly all of them,
    /// and without this the tools would show no rate for it.
    fn find_counter_or_substitute<'a>(
        &self,
        stat: &'a str,
        key: &str,
    ) -> Result<Option<(&'a str, Query)>> {
        let substitute = (stat == GET.broker).then_some(GET.counted);
        for stat in [stat].into_iter().chain(substitute) {
            if let Some(query) = self.find_counter(stat, key)? {
                return Ok(Some((stat, query)));
            }
        }
        Ok(None)
    }

    /// The query for this broker, if it has that counter. Tools ask for missing keys all the time,
    /// and the reader would search for near names to suggest.
    fn find_counter(&self, stat: &str, key: &str) -> Result<Option<Query>> {
        self.reader.access.read(|snapshot| {
            let catalog = &snapshot.catalog;
            let broker = self.entry(snapshot).map(BrokerEntry::name);
            let family = broker.and_then(|broker| catalog.family(broker, stat));
            let kind = catalog.stat(stat).map(|stat| stat.kind);
            let (Some(broker), Some(family), Some(Kind::Counter)) = (broker, family, kind) else {
                return Ok(None);
            };
            let query = || Query::new().cluster(broker.cluster()).broker(broker.name());
            Ok(snapshot.name(family, key)?.map(|_| query()))
        })
    }

    fn entry<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a BrokerEntry> {
        match &self.broker {
            Some(broker) => snapshot.catalog.broker(broker),
            None => snapshot.catalog.brokers.first(),
        }
    }
}
