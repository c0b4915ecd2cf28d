//! One broker's rows: finding them, and adding those that are new.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use parking_lot::{Mutex, RwLock};

use super::fingerprint::{Fingerprint, RowName};
use super::pins::Pins;
use super::refusal::fold;
use super::shape::Feed;
use super::stripes::{Counted, Stripe, Stripes, Targets};
use super::{Refusal, Registry, Row, Shape, Tally};
use crate::model::names::{INVALID, OVERFLOW};
use crate::model::{BrokerName, SystemTopics};

#[derive(Debug)]
pub(crate) struct Recorder {
    pub broker: BrokerName,
    pub(super) stripes: Stripes,
    /// Locked before any stripe.
    pub(super) pins: Mutex<Pins>,
    hasher: RandomState,
    pub(super) registry: Arc<Registry>,
    system_topics: RwLock<SystemTopics>,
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
            pins: Mutex::default(),
            hasher: RandomState::default(),
            registry,
            system_topics: RwLock::new(system_topics),
        }
    }

    // Inlined all the way down, so that the tests of a constant shape cost nothing.
    #[inline(always)]
    pub fn record(&self, row: Row<'_>, tally: Tally) {
        let name = Fingerprint::of(row);
        let hash = name.hash(&self.hasher);
        let mut stripe = if row.shape.is_gauge() {
            self.stripes.lock_for(hash)
        } else {
            self.stripes.lock_any()
        };
        match stripe.find(hash, &name) {
            Some(counted) => counted.tally.merge(tally, row.shape),
            None => self.miss(&mut stripe, row, tally),
        }
    }

    #[cold]
    fn miss(&self, stripe: &mut Stripe, row: Row<'_>, tally: Tally) {
        if self.registry.is_closed() {
            return self.registry.refuse();
        }
        self.add_to(stripe, row, tally);
    }

    /// Counts under the row, or under its stand-in. A refused name is never kept, so memory stays
    /// flat however many there are.
    pub(super) fn add_to(&self, stripe: &mut Stripe, row: Row<'_>, tally: Tally) {
        let is_system = || row.shape.is_traffic() && self.is_system_topic(row.first);
        let mut count = |row: Row<'_>, targets: &dyn Fn() -> Result<Targets, Refusal>| {
            let name = Fingerprint::of(row);
            let hash = name.hash(&self.hasher);
            match stripe.find(hash, &name) {
                Some(counted) => counted.tally.merge(tally, row.shape),
                None => stripe.rows.insert(Counted {
                    targets: targets()?,
                    name: RowName::new(&name),
                    shape: row.shape,
                    hash,
                    tally,
                    active_at: self.registry.now(),
                    is_system: is_system(),
                    is_deleted: false,
                }),
            }
            Ok(())
        };
        let Err(refusal) = count(row, &|| self.targets(row)) else {
            return;
        };
        let folded = stand_in(row, refusal, is_system())
            .ok_or(refusal)
            .and_then(|(row, typed)| {
                count(row, &|| match &typed {
                    Some((feed, key)) => self.feed_targets(row.shape, feed, key),
                    None => self.targets(row),
                })
            });
        // A handle passes on many records at once.
        let records = if row.shape.is_traffic() {
            tally.calls
        } else {
            1
        };
        let counter = if folded.is_ok() {
            &self.registry.folded
        } else {
            &self.registry.refused
        };
        counter.fetch_add(records, Relaxed);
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

    pub fn system_topics(&self) -> SystemTopics {
        self.system_topics.read().clone()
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
