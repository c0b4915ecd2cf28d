//! What a store holds, and what it should hold, in one form that can be compared.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::error::Result;
use crate::model::names::EXPIRED;
use crate::model::stats::PUT;
use crate::model::{
    Batch, BrokerName, CoverageKey, CursorKey, Family, Kind, Point, Series, Source,
};
use crate::storage::{Level, Selection, Slot, Snapshot};
use crate::time::{DAY, HOUR, MINUTE};

pub(super) const BROKER: &str = "broker-a";
const CLUSTER: &str = "DefaultCluster";
const DEPTH: &str = "QUEUE_DEPTH";
const STATS: [(&str, Kind); 3] = [
    (PUT.nums, Kind::Counter),
    (PUT.counted, Kind::Counter),
    (DEPTH, Kind::Gauge),
];
const CURSOR_OWNER: &str = "test";
const CURSOR_NAMES: Range<u8> = 0..4;

/// For each level, the Unix seconds that have expired.
pub(super) type Expired = [Vec<Range<i64>>; 3];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bucket {
    From(Level, i64),
    Lifetime,
}

/// Every figure at every level. The expected side is built by plain addition, in UTC.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Contents {
    series: BTreeMap<(&'static str, String), BTreeMap<Bucket, Point>>,
    pub cursors: BTreeMap<u8, Vec<u8>>,
    pub expired: Expired,
}

fn broker() -> BrokerName {
    BrokerName::new(CLUSTER, BROKER).unwrap()
}

fn combine(held: &mut Point, more: Point, kind: Kind) {
    held.times += more.times;
    held.sum = match kind {
        Kind::Counter | Kind::Histogram => held.sum + more.sum,
        Kind::Gauge => held.sum.max(more.sum),
    };
}

impl Contents {
    pub fn read(snapshot: &Snapshot) -> Result<Self> {
        let (mut found, catalog) = (Self::default(), &snapshot.catalog);
        let start = |slot: Slot| slot.start(&catalog.calendar);
        for (stat, kind) in STATS {
            let Some(family) = catalog.family(&broker(), stat) else {
                continue;
            };
            let all = Selection::all(family, kind);
            let mut numbered = BTreeMap::<u32, BTreeMap<Bucket, Point>>::new();
            let mut add = |n, bucket, point| {
                let buckets = numbered.entry(n).or_default();
                combine(buckets.entry(bucket).or_default(), point, kind);
            };
            for level in Level::ALL {
                snapshot.scan(level, Slot::ALL, &all, |n, slot, point| {
                    add(n, Bucket::From(level, start(slot)), point);
                })?;
            }
            snapshot.totals(&all, |n, point| add(n, Bucket::Lifetime, point))?;
            snapshot.keys(&all, |n, key| {
                let buckets = numbered.remove(&n).unwrap_or_default();
                let twin = found.series.insert((stat, key.to_owned()), buckets);
                assert_eq!(twin, None, "{key} has two numbers");
            })?;
            assert!(numbered.is_empty(), "figures without a key: {numbered:?}");
        }
        for name in CURSOR_NAMES {
            let value = snapshot.cursor(CURSOR_OWNER, &[name])?;
            found.cursors.extend(value.map(|value| (name, value)));
        }
        found.expired = Level::ALL.map(|level| {
            let dropped = catalog.dropped(level).iter();
            dropped
                .map(|slots| start(slots.start)..start(slots.end))
                .collect()
        });
        Ok(found)
    }

    pub fn with(mut self, change: &Change) -> Self {
        for (stat, kind, key, at, point) in &change.records {
            let buckets = self.series.entry((stat, key.clone())).or_default();
            let levels = Level::ALL.into_iter().zip([MINUTE, HOUR, DAY]);
            let starts = levels.map(|(level, length)| Bucket::From(level, at - at % length));
            for bucket in starts.chain([Bucket::Lifetime]) {
                let held = buckets.entry(bucket).or_default();
                combine(held, *point, *kind);
            }
        }
        self.cursors.extend(change.cursors.clone());
        self
    }

    pub fn without(mut self, expired: &Expired) -> Self {
        for buckets in self.series.values_mut() {
            buckets.retain(|bucket, _| match bucket {
                Bucket::From(level, start) => {
                    !(expired[*level as usize].iter()).any(|gone| gone.contains(start))
                }
                Bucket::Lifetime => true,
            });
        }
        self.expired = expired.clone();
        self
    }

    /// As it is once the keys that have no history left have been reclaimed.
    pub fn reclaimed(mut self) -> Self {
        let is_idle =
            |_: &_, buckets: &mut BTreeMap<Bucket, Point>| buckets.keys().eq([&Bucket::Lifetime]);
        for ((stat, _), buckets) in Vec::from_iter(self.series.extract_if(.., is_idle)) {
            if stat != DEPTH {
                let heir = self.series.entry((stat, EXPIRED.to_owned())).or_default();
                let total = heir.entry(Bucket::Lifetime).or_default();
                combine(total, buckets[&Bucket::Lifetime], Kind::Counter);
            }
        }
        self
    }

    /// The lifetime total that the baselines are derived from.
    pub fn messages_put(&self) -> u64 {
        self.series[&(PUT.counted, CLUSTER.to_owned())][&Bucket::Lifetime].sum
    }

    #[track_caller]
    pub fn assert_is_one_of(&self, allowed: &[&Self]) {
        if !allowed.contains(&self) {
            let differences: Vec<_> = allowed.iter().map(|other| self.against(other)).collect();
            panic!("the store holds none of what it may: {differences:#?}");
        }
    }

    /// The first difference; the whole would fill pages.
    fn against(&self, expected: &Self) -> String {
        for name in self.series.keys().chain(expected.series.keys()) {
            let sides = [self, expected].map(|side| side.series.get(name));
            for bucket in sides.iter().flatten().flat_map(|buckets| buckets.keys()) {
                let [found, wanted] = sides.map(|side| side?.get(bucket));
                if found != wanted {
                    return format!("{name:?} {bucket:?} is {found:?}, not {wanted:?}");
                }
            }
        }
        let rest = |side: &Self| {
            let lengths: Vec<_> = side.cursors.values().map(Vec::len).collect();
            format!("cursors of {lengths:?} bytes, expired {:?}", side.expired)
        };
        format!("{}, not {}", rest(self), rest(expected))
    }
}

/// What one commit adds.
#[derive(Clone, Debug, Default)]
pub(super) struct Change {
    records: Vec<(&'static str, Kind, String, i64, Point)>,
    cursors: BTreeMap<u8, Vec<u8>>,
}

impl Change {
    /// The part of what `Broker::put` records that [`Contents`] looks at.
    pub fn put(mut self, topic: &str, at: i64, messages: u64) -> Self {
        for (stat, key, calls) in [(PUT.nums, topic, 1), (PUT.counted, CLUSTER, 0)] {
            let point = Point::new(messages, calls);
            self.records
                .push((stat, Kind::Counter, key.to_owned(), at, point));
        }
        self
    }

    pub fn gauge(mut self, key: &str, at: i64, value: u64) -> Self {
        self.records
            .push((DEPTH, Kind::Gauge, key.to_owned(), at, Point::new(value, 1)));
        self
    }

    pub fn cursor(mut self, name: u8, value: Vec<u8>) -> Self {
        assert!(CURSOR_NAMES.contains(&name));
        self.cursors.insert(name, value);
        self
    }

    pub fn batch(&self) -> Batch {
        let mut batch = Batch::default();
        for (stat, kind, key, at, point) in &self.records {
            let family = Family {
                broker: broker(),
                stat: (*stat).into(),
                kind: *kind,
            };
            let series = Series::new(Arc::new(family), key);
            batch.count(&series, at * 1_000, *point);
            // As a dated event would, so that its time counts towards retention.
            batch.cover(
                CoverageKey::observed(&broker(), Source::DatedEvents),
                *at..at + 1,
            );
        }
        for (name, value) in &self.cursors {
            let key = CursorKey {
                owner: CURSOR_OWNER,
                name: vec![*name],
            };
            batch.cursors.insert(key, Some(value.clone()));
        }
        batch
    }
}
