//! One broker's rows: recording into them, and draining them into a batch.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use parking_lot::RwLock;

use super::registry::{fold, has_idled};
use super::row::RowName;
use super::stripes::{Counted, ShortHash, Stripe, Stripes, Targets};
use super::{Refusal, Registry, Row, Shape, Tally};
use crate::model::names::{INVALID, OVERFLOW, is_key_part};
use crate::model::stats::{Flow, GET, PUT};
use crate::model::{Batch, BrokerName, Kind, Point, Reading, Series, SystemTopics};

#[derive(Debug)]
pub(crate) struct Recorder {
    pub broker: BrokerName,
    stripes: Stripes,
    hasher: RandomState,
    registry: Arc<Registry>,
    system_topics: RwLock<SystemTopics>,
}

/// A row's name with its hash worked out. It holds no series, so it outlives their eviction.
#[derive(Clone, Debug)]
pub(crate) struct Prehashed {
    shape: Shape,
    first: Arc<str>,
    second: Arc<str>,
    hash: ShortHash,
}

// The second names of the rows that take folded messages. System topics have their own, so that the
// daily totals stay exact. No valid group holds an `@`.
const SYSTEM_FOLD: &str = "@system";
const OTHER_FOLD: &str = "@other";

impl Recorder {
    pub fn new(system_topics: SystemTopics, registry: Arc<Registry>) -> Self {
        Self {
            broker: system_topics.broker.clone(),
            stripes: Stripes::new(),
            hasher: RandomState::default(),
            registry,
            system_topics: RwLock::new(system_topics),
        }
    }

    #[inline]
    pub fn record(&self, row: Row<'_>, tally: Tally) {
        self.record_hashed(self.hash(row), row, tally);
    }

    pub fn prehash(&self, row: Row<'_>) -> Prehashed {
        Prehashed {
            shape: row.shape,
            first: row.first.into(),
            second: row.second.into(),
            hash: self.hash(row),
        }
    }

    #[inline]
    pub fn record_prehashed(&self, row: &Prehashed, tally: Tally) {
        self.record_hashed(
            row.hash,
            Row::new(row.shape, &row.first, &row.second),
            tally,
        );
    }

    #[inline]
    fn hash(&self, row: Row<'_>) -> ShortHash {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(row.first.as_bytes());
        if !row.second.is_empty() {
            hasher.write(row.second.as_bytes());
        }
        ShortHash(hasher.finish() as u32)
    }

    #[inline]
    fn record_hashed(&self, hash: ShortHash, row: Row<'_>, tally: Tally) {
        let mut stripe = match row.shape {
            Shape::Gauge => self.stripes.lock_for(hash),
            _ => self.stripes.lock_any(),
        };
        match stripe.find(hash, row) {
            Some(counted) => counted.tally.merge(tally, row.shape),
            None => self.miss(&mut stripe, hash, row, tally),
        }
    }

    /// Adds the row. A refused name is never kept, so memory stays flat however many there are.
    #[cold]
    fn miss(&self, stripe: &mut Stripe, hash: ShortHash, row: Row<'_>, tally: Tally) {
        if self.registry.is_closed() {
            return self.registry.refuse();
        }
        let is_system = flow(row.shape).is_some() && self.is_system_topic(row.first);
        let counted = |row, hash, targets| Counted {
            name: RowName::new(row),
            hash,
            tally,
            targets,
            active_at: self.registry.now(),
            is_system,
        };
        let refusal = match self.targets(row) {
            Ok(targets) => return stripe.insert(counted(row, hash, targets)),
            Err(refusal) => refusal,
        };
        let Some((row, stand_in)) = stand_in(row, refusal, is_system) else {
            return self.registry.refuse();
        };
        let hash = self.hash(row);
        if let Some(held) = stripe.find(hash, row) {
            held.tally.merge(tally, row.shape);
        } else if let Ok(targets) = stand_in.map_or_else(
            || self.targets(row),
            |(flow, key)| self.flow_targets(flow, key),
        ) {
            stripe.insert(counted(row, hash, targets));
        } else {
            return self.registry.refuse();
        }
        self.registry.folded.fetch_add(1, Relaxed);
    }

    fn targets(&self, row: Row<'_>) -> Result<Targets, Refusal> {
        let single = |kind| {
            let amount = self
                .registry
                .admit(&self.broker, row.first, kind, row.second)?;
            Ok(Targets {
                amount,
                extra: None,
            })
        };
        match row.shape {
            Shape::Put if is_key_part(row.first) => self.flow_targets(&PUT, row.first),
            Shape::Get if is_key_part(row.first) && is_key_part(row.second) => {
                self.flow_targets(&GET, &[row.first, row.second].join("@"))
            }
            Shape::Put | Shape::Get => Err(Refusal::InvalidKey),
            Shape::Counter => single(Kind::Counter),
            Shape::Gauge => single(Kind::Gauge),
        }
    }

    fn flow_targets(&self, flow: &Flow, key: &str) -> Result<Targets, Refusal> {
        let admit = |stat, room| {
            self.registry
                .admit_with_room(&self.broker, stat, Kind::Counter, key, room)
        };
        Ok(Targets {
            amount: admit(flow.nums, 2)?,
            extra: Some(admit(flow.size, 1)?),
        })
    }

    pub fn is_system_topic(&self, topic: &str) -> bool {
        self.system_topics.read().contains(topic)
    }

    /// Returns whether any was new. Rows remember their class, so the caller must then drain them
    /// all away.
    pub fn add_system_topics(&self, topics: impl IntoIterator<Item = String>) -> bool {
        let extra = &mut self.system_topics.write().extra;
        let before = extra.len();
        extra.extend(topics);
        extra.len() > before
    }

    /// Moves everything recorded into `batch`, dated `at_ms`. Idle rows leave the tables, and with
    /// `evict_all` the others too.
    pub fn drain(&self, at_ms: i64, evict_all: bool, batch: &mut Batch) {
        let now = self.registry.now();
        // By direction: the messages of all topics, and of those that count.
        let mut totals = [[0_u64; 2]; 2];
        self.stripes.retain(|row| {
            let tally = std::mem::take(&mut row.tally);
            if !tally.is_idle() {
                row.active_at = now;
                feed(row, tally, at_ms, batch);
                if flow(row.name.shape).is_some() {
                    let [all, counted] = &mut totals[usize::from(row.name.shape == Shape::Get)];
                    *all = all.saturating_add(tally.amount);
                    *counted = counted.saturating_add(if row.is_system { 0 } else { tally.amount });
                }
            }
            !evict_all && !has_idled(row.active_at, now)
        });
        for (flow, [all, counted]) in [PUT, GET].iter().zip(totals) {
            for (stat, messages) in [(flow.broker, all), (flow.counted, counted)] {
                let admit = || {
                    self.registry
                        .admit(&self.broker, stat, Kind::Counter, self.broker.cluster())
                };
                if let Some(Ok(series)) = (messages > 0).then(admit) {
                    count(&series, Point::new(messages, 0), at_ms, batch);
                }
            }
        }
    }
}

fn flow(shape: Shape) -> Option<&'static Flow> {
    match shape {
        Shape::Put => Some(&PUT),
        Shape::Get => Some(&GET),
        Shape::Counter | Shape::Gauge => None,
    }
}

type FlowKey = (&'static Flow, &'static str);

/// The row that takes a refused row's records and, for messages, the key that it feeds.
fn stand_in(row: Row<'_>, refusal: Refusal, is_system: bool) -> Option<(Row<'_>, Option<FlowKey>)> {
    if let Some(flow) = flow(row.shape) {
        let key = if refusal == Refusal::InvalidKey {
            INVALID
        } else {
            OVERFLOW
        };
        let class = if is_system { SYSTEM_FOLD } else { OTHER_FOLD };
        return Some((Row::new(row.shape, key, class), Some((flow, key))));
    }
    let kind = if row.shape == Shape::Gauge {
        Kind::Gauge
    } else {
        Kind::Counter
    };
    let (stat, key) = fold(refusal, row.first, kind)?;
    Some((Row::new(row.shape, stat, key), None))
}

fn feed(row: &Counted, tally: Tally, at_ms: i64, batch: &mut Batch) {
    let Targets { amount, extra } = &row.targets;
    if row.name.shape == Shape::Gauge {
        let reading = Reading {
            value: tally.extra,
            at_ms,
        };
        amount.read(reading, at_ms);
        batch.count(amount, at_ms, tally.amount_point());
        batch.readings.push((Arc::clone(amount), reading));
        return;
    }
    count(amount, tally.amount_point(), at_ms, batch);
    if let Some(extra) = extra {
        count(extra, tally.extra_point(), at_ms, batch);
    }
}

fn count(series: &Arc<Series>, point: Point, at_ms: i64, batch: &mut Batch) {
    series.count(at_ms, point);
    batch.count(series, at_ms, point);
}
