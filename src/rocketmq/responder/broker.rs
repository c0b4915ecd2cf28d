//! The two answers that a broker gives of itself.

use serde_json::json;

use super::{Reply, Responder, neutral};
use crate::error::Result;
use crate::model::Kind;
use crate::query::{Query, Window};
use crate::rocketmq::wire::codes::reply;
use crate::storage::{BrokerEntry, Snapshot};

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
        neutral::complete(&mut table);
        Ok(Reply::success(&json!({ "table": table })))
    }

    pub(super) fn stats_data(&self, stat: Option<&str>, key: Option<&str>) -> Result<Reply> {
        if let Some((stat, key)) = stat.zip(key)
            && let Some(query) = self.find_counter(stat, key)?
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
