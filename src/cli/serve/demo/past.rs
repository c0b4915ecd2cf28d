//! Writes the demo's history.

use std::ops::Range;
use std::sync::Arc;

use super::traffic::{self, BROKERS, Moment, Stream};
use super::{PULL_MESSAGES, moment};
use crate::error::{Error, Result};
use crate::model::stats::{Flow, GET, GROUP_LAG, PUT};
use crate::model::{Batch, BrokerName, Kind, Lane, Origin, Point, Quality, Reading, Series};
use crate::query::Query;
use crate::storage::{Submission, Verdict};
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

    let brokers = BROKERS
        .iter()
        .enumerate()
        .map(|(index, name)| Simulated::new(engine, BrokerName::new(cluster, name)?, index));
    let brokers = brokers.collect::<Result<Vec<_>>>()?;
    let stored = store.reader().brokers(&Query::new())?;
    let ends = stored
        .iter()
        .filter_map(|broker| Some(broker.last_seen?.unix_seconds()));
    let mut from = ends.fold(midnight(DAYS_BEFORE_TODAY), i64::max);

    // A day a commit. The clock is read afresh, so that the time that this takes is filled too.
    let mut commit_day = || -> Result<bool> {
        let (day_end, now) = (calendar.day_at(from).end, engine.clock.now());
        let mut batch = Batch::default();
        batch.origin = Origin::Imported;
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
                broker.simulate(&seconds, moment(&calendar, like), quality, &mut batch);
            }
        }
        match engine.submit(Submission {
            batch,
            ..Submission::default()
        })? {
            Verdict::Refused(error) => Err(error),
            _ => Ok(day_end <= now),
        }
    };
    // Sealing as it goes lets each day reuse the room that the one before took unsealed.
    while commit_day()? {
        engine.settle()?;
    }
    engine.settle()?;
    while commit_day()? {}
    Ok(())
}

/// The series that one direction of one stream feeds.
struct Feed {
    nums: Arc<Series>,
    size: Arc<Series>,
}

struct Simulated {
    name: BrokerName,
    streams: Vec<StreamSeries>,
    /// With system topics and without, for puts and then for gets.
    totals: [Arc<Series>; 4],
}

struct StreamSeries {
    stream: Stream,
    is_system: bool,
    put: Feed,
    /// Each group's pulls and lag.
    groups: Vec<(Feed, Arc<Series>)>,
}

impl Simulated {
    fn new(engine: &Engine, name: BrokerName, index: usize) -> Result<Self> {
        let recorder = engine.recorder(&name)?;
        let series = |stat: &str, kind, key: &str| {
            let series = engine.registry.admit_or_fold(&name, stat, kind, key);
            series.ok_or_else(|| {
                Error::conflict(format!("the store has no room for {stat}; use a new file"))
            })
        };
        let feed = |flow: Flow, key: &str| -> Result<Feed> {
            Ok(Feed {
                nums: series(flow.nums, Kind::Counter, key)?,
                size: series(flow.size, Kind::Counter, key)?,
            })
        };
        let mut streams = Vec::new();
        for stream in traffic::streams(index) {
            let topic = stream.topic.name;
            let groups = stream.topic.groups.iter().map(|group| {
                let key = format!("{topic}@{group}");
                Ok((feed(GET, &key)?, series(GROUP_LAG, Kind::Gauge, &key)?))
            });
            streams.push(StreamSeries {
                stream,
                is_system: recorder.is_system_topic(topic),
                put: feed(PUT, topic)?,
                groups: groups.collect::<Result<_>>()?,
            });
        }
        let total = |stat| series(stat, Kind::Counter, name.cluster());
        let totals = [
            total(PUT.broker)?,
            total(PUT.counted)?,
            total(GET.broker)?,
            total(GET.counted)?,
        ];
        Ok(Self {
            name,
            streams,
            totals,
        })
    }

    /// Gives `seconds`, which lie within one minute, the traffic of the moment `like`.
    fn simulate(&self, seconds: &Range<i64>, like: Moment, quality: Quality, batch: &mut Batch) {
        let at_ms = seconds.start * 1_000;
        let [mut put, mut put_counted, mut got, mut got_counted] = [0; 4];
        for series in &self.streams {
            let (stream, topic) = (series.stream, series.stream.topic);
            let messages = stream.put(like, seconds.end - seconds.start);
            let count = |batch: &mut Batch, feed: &Feed, messages_a_call| {
                let calls = messages.div_ceil(messages_a_call);
                batch.count(&feed.nums, at_ms, Point::new(messages, calls));
                batch.count(
                    &feed.size,
                    at_ms,
                    Point::new(messages * topic.message_bytes, calls),
                );
            };
            count(batch, &series.put, topic.batch);
            for (group, (get, lag)) in series.groups.iter().enumerate() {
                count(batch, get, PULL_MESSAGES);
                if quality == Quality::Observed {
                    batch.read(
                        lag,
                        Reading {
                            value: stream.lag(group, like),
                            at_ms,
                        },
                    );
                }
            }
            let pulled = messages * series.groups.len() as u64;
            put += messages;
            got += pulled;
            if !series.is_system {
                put_counted += messages;
                got_counted += pulled;
            }
        }
        for (series, sum) in self.totals.iter().zip([put, put_counted, got, got_counted]) {
            batch.count(series, at_ms, Point::new(sum, 0));
        }
        batch.cover(
            Lane {
                quality,
                ..Lane::live(self.name.clone())
            },
            seconds.clone(),
        );
    }
}
