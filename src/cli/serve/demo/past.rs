//! Writes the demo's history.

use std::ops::Range;
use std::sync::Arc;

use super::traffic::{self, BROKERS, Moment};
use super::{PULL_MESSAGES, moment};
use crate::error::Result;
use crate::ingest::{Targets, Write, WriterKind};
use crate::model::stats::Call;
use crate::model::stats::GROUP_LAG;
use crate::model::{BrokerName, CoverageKey, Kind, Quality, Reading, Series, Source};
use crate::query::Query;
use crate::record::{Row, Tally};

use crate::store::{Engine, Store};
use crate::time::{HOUR, MINUTE};

/// Enough for a comparison with the same day last week.
const DAYS_BEFORE_TODAY: i64 = 8;

/// Simulates the time from where the store ends, or from some days ago, until now.
pub(super) fn fill(store: &Store, cluster: &str) -> Result<()> {
    let engine = &store.engine;
    let calendar = engine.catalog().calendar.clone();
    let today = calendar.day_at(engine.clock.now()).date;
    let midnight = |days_ago: i64| calendar.day(today.add_days(-days_ago)).start;
    let unobserved = midnight(3) + 14 * HOUR..midnight(3) + 16 * HOUR;
    let estimated = midnight(5) + 9 * HOUR..midnight(5) + 12 * HOUR;

    let stored = store.reader().brokers(&Query::new())?;
    let ends = stored
        .iter()
        .filter_map(|broker| Some(broker.last_seen?.unix_seconds()));
    let mut from = ends.fold(midnight(DAYS_BEFORE_TODAY), i64::max);

    // Each day is one commit. The clock is read afresh each time, so that the time spent filling is
    // filled too.
    let mut commit_day = || -> Result<bool> {
        let (day_end, now) = (calendar.day_at(from).end, engine.clock.now());
        let mut write = engine.write(WriterKind::Import);
        let mut brokers = Vec::new();
        for (index, name) in BROKERS.iter().enumerate() {
            brokers.push(Simulated::new(
                engine,
                &mut write,
                BrokerName::new(cluster, name)?,
                index,
            )?);
        }
        while from < day_end.min(now) {
            let seconds = from..(from - from % MINUTE + MINUTE).min(now);
            from = seconds.end;
            // Spreading counts over a stretch leaves it flat.
            let (quality, like) = match estimated.contains(&seconds.start) {
                true => (Quality::Estimated, estimated.start.midpoint(estimated.end)),
                false => (Quality::Observed, seconds.start),
            };
            for broker in brokers
                .iter()
                .filter(|_| !unobserved.contains(&seconds.start))
            {
                broker.simulate(&seconds, moment(&calendar, like), quality, &mut write);
            }
        }
        engine.commit(write, None).map(|_| day_end <= now)
    };
    // Sealing after each day frees that day's frames, so the next day reuses their room in the
    // file.
    while commit_day()? {
        engine.flush_and_seal()?;
    }
    engine.flush_and_seal()?;
    while commit_day()? {}
    Ok(())
}

struct Simulated {
    name: BrokerName,
    streams: Vec<StreamTargets>,
}

struct StreamTargets {
    stream: traffic::TopicTraffic,
    put: Targets,
    /// Each group's pulls and lag.
    groups: Vec<(Targets, Arc<Series>)>,
}

impl Simulated {
    fn new(engine: &Engine, write: &mut Write<'_>, name: BrokerName, index: usize) -> Result<Self> {
        let mut streams = Vec::new();
        for stream in traffic::streams(index) {
            let topic = stream.topic.name;
            let is_system = engine.is_system_topic(&name, topic);
            let put = write.targets(
                Source::Recorder,
                &name,
                Row::new(Call::Put, topic, ""),
                is_system,
            )?;
            let mut groups = Vec::new();
            for group in stream.topic.groups {
                let get = write.targets(
                    Source::Recorder,
                    &name,
                    Row::new(Call::Get, topic, group),
                    is_system,
                )?;
                let lag =
                    write.series(&name, GROUP_LAG, Kind::Gauge, &format!("{topic}@{group}"))?;
                groups.push((get, lag));
            }
            streams.push(StreamTargets {
                stream,
                put,
                groups,
            });
        }
        Ok(Self { name, streams })
    }

    /// Gives `seconds`, which lie within one minute, the traffic of the moment `like`.
    fn simulate(
        &self,
        seconds: &Range<i64>,
        like: Moment,
        quality: Quality,
        write: &mut Write<'_>,
    ) {
        let at_ms = seconds.start * 1_000;
        for StreamTargets {
            stream,
            put,
            groups,
        } in &self.streams
        {
            let messages = stream.put(like, seconds.end - seconds.start);
            let in_calls_of = |size| {
                Tally::new(
                    messages.div_ceil(size),
                    messages,
                    messages * stream.topic.message_bytes,
                )
            };
            write.count(put, at_ms, in_calls_of(stream.topic.batch));
            for (group, (get, lag)) in groups.iter().enumerate() {
                write.count(get, at_ms, in_calls_of(PULL_MESSAGES));
                if quality == Quality::Observed {
                    let value = stream.lag(group, like);
                    write.batch.read(lag, Reading { value, at_ms });
                }
            }
        }
        let key = CoverageKey {
            quality,
            ..CoverageKey::observed(&self.name, Source::Recorder)
        };
        write.batch.cover(key, seconds.clone());
    }
}
