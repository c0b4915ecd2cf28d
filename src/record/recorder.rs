//! One broker's rows: finding them, and adding those that are new.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use parking_lot::RwLock;

use super::registry::fold;
use super::row::RowName;
use super::shape::Feed;
use super::stripes::{Counted, ShortHash, Stripe, Stripes, Targets};
use super::{Refusal, Registry, Row, Shape, Tally};
use crate::model::names::{INVALID, OVERFLOW};
use crate::model::{BrokerName, SystemTopics};

#[derive(Debug)]
pub(crate) struct Recorder {
    pub broker: BrokerName,
    pub(super) stripes: Stripes,
    hasher: RandomState,
    pub(super) registry: Arc<Registry>,
    system_topics: RwLock<SystemTopics>,
}

/// A row's two names with its hash worked out. It holds no series, so it outlives their eviction.
#[derive(Clone, Debug)]
pub(crate) struct Prehashed {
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

    // Inlined all the way down, so that the tests of a constant shape cost nothing.
    #[inline(always)]
    pub fn record(&self, row: Row<'_>, tally: Tally) {
        self.record_hashed(self.hash(row), row, tally);
    }

    pub fn prehash(&self, row: Row<'_>) -> Prehashed {
        Prehashed {
            first: row.first.into(),
            second: row.second.into(),
            hash: self.hash(row),
        }
    }

    #[inline(always)]
    pub fn record_prehashed(&self, shape: Shape, row: &Prehashed, tally: Tally) {
        self.record_hashed(row.hash, Row::new(shape, &row.first, &row.second), tally);
    }

    #[inline(always)]
    fn hash(&self, row: Row<'_>) -> ShortHash {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(row.first.as_bytes());
        if !row.second.is_empty() {
            hasher.write(row.second.as_bytes());
        }
        // The other rows of a topic and group must not lie in the way of its puts and gets.
        if !row.shape.is_traffic() {
            hasher.write_u8(row.shape as u8);
            hasher.write_i32(row.queue);
        }
        ShortHash(hasher.finish() as u32)
    }

    #[inline(always)]
    fn record_hashed(&self, hash: ShortHash, row: Row<'_>, tally: Tally) {
        let mut stripe = if row.shape.is_gauge() {
            self.stripes.lock_for(hash)
        } else {
            self.stripes.lock_any()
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
        let is_system = row.shape.is_traffic() && self.is_system_topic(row.first);
        let counted = |row, hash, targets| Counted {
            name: RowName::new(row),
            hash,
            tally,
            targets,
            active_at: self.registry.now(),
            is_system,
            is_deleted: false,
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
            |(feed, key)| self.feed_targets(row.shape, &feed, key),
        ) {
            stripe.insert(counted(row, hash, targets));
        } else {
            return self.registry.refuse();
        }
        self.registry.folded.fetch_add(1, Relaxed);
    }

    fn targets(&self, row: Row<'_>) -> Result<Targets, Refusal> {
        if let Some(feed) = row.shape.feed() {
            let key = feed.key(row).ok_or(Refusal::InvalidKey)?;
            return self.feed_targets(row.shape, &feed, &key);
        }
        let amount = self
            .registry
            .admit(&self.broker, row.first, row.shape.kind(), row.second)?;
        Ok(Targets {
            amount,
            extra: None,
        })
    }

    fn feed_targets(&self, shape: Shape, feed: &Feed, key: &str) -> Result<Targets, Refusal> {
        let admit = |stat, room| {
            self.registry
                .admit_with_room(&self.broker, stat, shape.kind(), key, room)
        };
        Ok(Targets {
            amount: admit(feed.amount, 1 + usize::from(feed.extra.is_some()))?,
            extra: feed.extra.map(|stat| admit(stat, 1)).transpose()?,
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
}

type FeedKey = (Feed, &'static str);

/// The row that takes a refused row's records and, for a typed row, the key that it feeds.
fn stand_in(row: Row<'_>, refusal: Refusal, is_system: bool) -> Option<(Row<'_>, Option<FeedKey>)> {
    if let Some(feed) = row.shape.feed() {
        let key = if refusal == Refusal::InvalidKey {
            INVALID
        } else {
            OVERFLOW
        };
        let class = if is_system { SYSTEM_FOLD } else { OTHER_FOLD };
        return Some((Row::new(row.shape, key, class), Some((feed, key))));
    }
    let (stat, key) = fold(refusal, row.first, row.shape.kind())?;
    Some((Row::new(row.shape, stat, key), None))
}
