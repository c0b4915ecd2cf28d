//! Checks a request's kinds and limits without changing anything.

use foldhash::{HashMap, HashSet};

use super::subject::{Feed, Subject};
use crate::error::{Error, Result};
use crate::model::{BrokerName, Kind, SystemTopics, limits, stats};
use crate::record::Registry;
use crate::store::Engine;
use crate::store::engine::too_many_brokers;

/// Room that the subjects checked so far would take.
#[derive(Default)]
pub(super) struct Claims {
    brokers: HashSet<BrokerName>,
    stats: HashMap<String, Kind>,
    series: HashSet<(BrokerName, String, String)>,
}

impl Claims {
    pub fn add(
        &mut self,
        engine: &Engine,
        broker: &BrokerName,
        subject: &Subject<'_>,
    ) -> Result<()> {
        let (recorder, broker_count) = {
            let recorders = engine.recorders.read();
            (recorders.get(broker).cloned(), recorders.len())
        };
        if recorder.is_none()
            && self.brokers.insert(broker.clone())
            && broker_count + self.brokers.len() > limits::BROKERS
        {
            return Err(too_many_brokers().at("broker"));
        }
        let is_system = |topic: &str| match &recorder {
            Some(recorder) => recorder.is_system_topic(topic),
            None => SystemTopics::new(broker.clone()).contains(topic),
        };
        subject.each_feed(broker.cluster(), is_system, |feed| {
            self.add_stat(&engine.registry, &feed)?;
            self.add_series(&engine.registry, broker, &feed)
        })
    }

    fn add_stat(&mut self, registry: &Registry, &Feed { stat, kind, .. }: &Feed<'_>) -> Result<()> {
        let held = match registry.kind(stat) {
            Some(held) => held,
            None => *self.stats.entry(stat.to_owned()).or_insert(kind),
        };
        if held != kind {
            let right = if held == Kind::Gauge { "gauge" } else { "add" };
            return Err(Error::invalid(format!(
                "stat: {stat} is a {held}; use the op `{right}`"
            )));
        }
        if self.stats.contains_key(stat) && registry.stat_count() + self.stats.len() > limits::STATS
        {
            return Err(Error::invalid(format!(
                "stat: the store is at its limit of {} stats",
                limits::STATS
            )));
        }
        Ok(())
    }

    fn add_series(
        &mut self,
        registry: &Registry,
        broker: &BrokerName,
        &Feed { stat, key, .. }: &Feed<'_>,
    ) -> Result<()> {
        let is_own_total =
            key == broker.cluster() && stats::shape_of(stat) == stats::KeyShape::Cluster;
        if !is_own_total
            && registry.find(broker, stat, key).is_none()
            && (self.series).insert((broker.clone(), stat.to_owned(), key.to_owned()))
            && registry.live_count() + self.series.len() > registry.limit
        {
            return Err(too_many_series(registry));
        }
        Ok(())
    }
}

pub(super) fn too_many_series(registry: &Registry) -> Error {
    Error::invalid(format!(
        "a new series would pass the limit of {} live series (half of it for per-queue stats); use fewer keys or raise --max-series",
        registry.limit
    ))
}
