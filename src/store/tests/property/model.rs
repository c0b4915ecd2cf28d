//! What a store should hold: plain maps, with none of the store's code.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::{MINUTE, Operation};

pub const BROKERS: [&str; 3] = ["broker-a", "broker-b", "broker-c"];
pub const COUNTED: [&str; 2] = [
    "BROKER_PUT_NUMS_WITHOUT_SYSTEM_TOPIC",
    "BROKER_GET_NUMS_WITHOUT_SYSTEM_TOPIC",
];
pub const SYSTEM_TOPIC: &str = "rmq_sys_trace";
pub const GAUGE: &str = "DEPTH";
pub const EVER: Range<i64> = 0..i64::MAX;

/// A sum or a peak, and the calls or readings.
pub type Pair = (u64, u64);

pub fn add(a: Pair, b: Pair) -> Pair {
    (a.0 + b.0, a.1 + b.1)
}

/// Joins two stretches of time.
pub fn join(stat: &str, a: Pair, b: Pair) -> Pair {
    if stat == GAUGE {
        (a.0.max(b.0), a.1 + b.1)
    } else {
        add(a, b)
    }
}

#[derive(Default)]
pub struct Series {
    pub minutes: BTreeMap<i64, Pair>,
    /// When, and what.
    pub last: Option<(i64, u64)>,
    /// The time and sum of each record that was fresh when it came, since the store was opened.
    pub fresh: Vec<(i64, u64)>,
}

impl Series {
    pub fn within(&self, stat: &str, range: &Range<i64>) -> Pair {
        let minutes = self.minutes.range(range.clone());
        minutes.fold((0, 0), |total, (_, pair)| join(stat, total, *pair))
    }
}

#[derive(Default)]
pub struct Model {
    /// By stat, then by key and broker.
    pub stats: BTreeMap<String, BTreeMap<(String, &'static str), Series>>,
    /// Every known broker's observed time: ascending spans that do not touch.
    pub observed: BTreeMap<&'static str, Vec<Range<i64>>>,
}

impl Model {
    pub fn record(&mut self, broker: &'static str, at: i64, now: i64, operation: &Operation<'_>) {
        self.observed.entry(broker).or_default();
        let mut give = |stat: &str, key: &str, pair: Pair| {
            let keys = self.stats.entry(stat.to_owned()).or_default();
            let series = keys.entry((key.to_owned(), broker)).or_default();
            let held = series.minutes.entry(at - at % MINUTE).or_default();
            *held = join(stat, *held, pair);
            series.fresh.extend((now - at < 70).then_some((at, pair.0)));
            if stat == GAUGE && series.last.is_none_or(|(held, _)| held <= at || held > now) {
                series.last = Some((at, pair.0));
            }
        };
        let (prefix, way, topic, key, messages, bytes) = match operation {
            Operation::Add {
                stat,
                key,
                sum,
                times,
            } => return give(stat, key, (*sum, *times)),
            Operation::Gauge { stat, key, value } => return give(stat, key, (*value, 1)),
            Operation::Put {
                topic,
                messages,
                bytes,
            } => ("TOPIC", "PUT", topic, topic.to_string(), *messages, *bytes),
            Operation::Get {
                topic,
                group,
                messages,
                bytes,
            } => (
                "GROUP",
                "GET",
                topic,
                format!("{topic}@{group}"),
                *messages,
                *bytes,
            ),
        };
        give(&format!("{prefix}_{way}_NUMS"), &key, (messages, 1));
        give(&format!("{prefix}_{way}_SIZE"), &key, (bytes, 1));
        give(
            &format!("BROKER_{way}_NUMS"),
            "DefaultCluster",
            (messages, 0),
        );
        if topic != SYSTEM_TOPIC {
            give(
                COUNTED[usize::from(way == "GET")],
                "DefaultCluster",
                (messages, 0),
            );
        }
    }

    pub fn observe(&mut self, broker: &'static str, seconds: Range<i64>) {
        let spans = self.observed.entry(broker).or_default();
        spans.push(seconds);
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|later, kept| {
            let touches = later.start <= kept.end;
            if touches {
                kept.end = kept.end.max(later.end);
            }
            touches
        });
    }

    /// The least among the brokers that were in service then.
    pub fn observed_seconds(&self, only: Option<&str>, range: &Range<i64>) -> u64 {
        let chosen = self
            .observed
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| only == **name));
        let lengths = chosen.filter_map(|(_, spans)| {
            let overlap = |span: &Range<i64>| span.end.min(range.end) - span.start.max(range.start);
            let length: i64 = spans.iter().map(|span| overlap(span).max(0)).sum();
            (overlap(&(spans.first()?.start..spans.last()?.end)) > 0).then_some(length)
        });
        lengths.min().unwrap_or(0).unsigned_abs()
    }
}
