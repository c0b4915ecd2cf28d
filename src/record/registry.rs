//! The series that are in memory. Names are checked and limits applied here, on a miss only.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::fast::RandomState;
use parking_lot::Mutex;

use super::families::{Families, retain};
use super::refusal::fold;
use super::shards::ShortHash;
use super::{Deleted, NewSeriesCount, Refusal};

use crate::model::{BrokerName, Family, Kind, Series, limits, names};

/// Which limit a series in memory counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pool {
    /// `max_series`, for the recorder and events, whose keys anyone can make up.
    Live,
    /// The far larger limit of the collector, whose keys exist on a broker.
    Collected,
}

#[derive(Debug)]
pub(crate) struct Registry {
    pub(super) families: Mutex<Families>,
    hasher: RandomState,
    pub limit: usize,
    /// The collector's limit, unless `limit` is higher. Tests lower it.
    pub least_collected: AtomicUsize,
    /// Seconds on the steady clock, as of the last sample.
    now: AtomicU32,
    closed: AtomicBool,
    /// Records counted under `__overflow__` or `__invalid__`.
    pub folded: AtomicU64,
    /// Records of the wrong kind, or made after the close.
    pub refused: AtomicU64,
}

impl Registry {
    pub fn new<'a>(limit: usize, stored_stats: impl IntoIterator<Item = (&'a str, Kind)>) -> Self {
        let kinds = stored_stats
            .into_iter()
            .map(|(stat, kind)| (stat.into(), kind))
            .collect();
        Self {
            families: Mutex::new(Families::new(kinds)),
            hasher: RandomState::default(),
            limit,
            least_collected: AtomicUsize::new(limits::COLLECTED_SERIES),
            now: AtomicU32::new(0),
            closed: AtomicBool::new(false),
            folded: AtomicU64::new(0),
            refused: AtomicU64::new(0),
        }
    }

    /// The series of that name, which is added if it is new and there is room.
    pub fn admit(
        &self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
        key: &str,
    ) -> Result<Arc<Series>, Refusal> {
        self.admit_with_room(broker, stat, kind, key, 1)
    }

    /// As [`Self::admit`], but a new series needs room for `room` of them, so that the series of
    /// one row are all admitted or all folded.
    pub(super) fn admit_with_room(
        &self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
        key: &str,
        room: usize,
    ) -> Result<Arc<Series>, Refusal> {
        let families = &mut *self.families.lock();
        let position = match families.position(broker, stat) {
            Some(position) => position,
            None => families.add_family(broker, stat, kind)?,
        };
        let family = &mut families.all[position];
        if family.family.kind != kind {
            return Err(Refusal::WrongKind);
        }
        let (shape, hash, admitted_at) = (family.shape, self.hash(key), self.now());
        if let Some(live) = family.find(hash, key) {
            live.admitted_at = admitted_at;
            return Ok(Arc::clone(&live.series));
        }
        if !names::is_key(key) {
            return Err(Refusal::InvalidKey);
        }
        let mut demand = NewSeriesCount::default();
        demand.add(broker, shape, key, room);
        if !self.has_room(families, demand, Pool::Live) {
            return Err(Refusal::TooManySeries);
        }
        let series = Series::new(Arc::clone(&families.all[position].family), key);
        families.add_series(position, Arc::clone(&series), hash, admitted_at, Pool::Live);
        Ok(series)
    }

    pub(super) fn has_room(&self, families: &Families, demand: NewSeriesCount, pool: Pool) -> bool {
        let fits = |held: usize, more: usize, limit: usize| more == 0 || held + more <= limit;
        match pool {
            // Queues multiply, and must not crowd the topics out.
            Pool::Live => {
                fits(families.live, demand.series, self.limit)
                    && fits(families.live_per_queue, demand.per_queue, self.limit / 2)
            }
            Pool::Collected => fits(families.collected, demand.series, self.collected_limit()),
        }
    }

    pub fn collected_limit(&self) -> usize {
        self.limit.max(self.least_collected.load(Relaxed))
    }

    /// Whether there is room for `demand` at this moment.
    pub fn fits(&self, demand: NewSeriesCount, pool: Pool) -> bool {
        self.has_room(&self.families.lock(), demand, pool)
    }

    /// Takes in a series that a commit has stored, and returns the one of that name that is now in
    /// memory. That is another if a concurrent write brought the same name.
    pub fn adopt(&self, series: &Arc<Series>, pool: Pool) -> Arc<Series> {
        let families = &mut *self.families.lock();
        let Family { broker, stat, kind } = &*series.family;
        let position = families.position(broker, stat);
        if let Some(position) = position.or_else(|| families.add_family(broker, stat, *kind).ok()) {
            let hash = self.hash(&series.key);
            if let Some(live) = families.all[position].find(hash, &series.key) {
                return Arc::clone(&live.series);
            }
            families.add_series(position, Arc::clone(series), hash, self.now(), pool);
        }
        Arc::clone(series)
    }

    /// As [`Self::admit`], but a bad name or one past a limit gives the series that stands in for
    /// it. `None`, counted as refused, if the kind is wrong.
    pub fn admit_or_fold(
        &self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
        key: &str,
    ) -> Option<Arc<Series>> {
        let admitted = self.admit(broker, stat, kind, key).or_else(|refusal| {
            let (stat, key) = fold(refusal, stat, kind).ok_or(refusal)?;
            self.folded.fetch_add(1, Relaxed);
            self.admit(broker, stat, kind, key)
        });
        admitted.inspect_err(|_| self.refuse()).ok()
    }

    pub fn find(&self, broker: &BrokerName, stat: &str, key: &str) -> Option<Arc<Series>> {
        let mut families = self.families.lock();
        let position = families.position(broker, stat)?;
        let live = families.all[position].find(self.hash(key), key)?;
        Some(Arc::clone(&live.series))
    }

    /// As [`Self::find`], for a write, which keeps the series from being evicted as idle.
    pub fn touch(&self, broker: &BrokerName, stat: &str, key: &str) -> Option<Arc<Series>> {
        let mut families = self.families.lock();
        let position = families.position(broker, stat)?;
        let live = families.all[position].find(self.hash(key), key)?;
        live.admitted_at = self.now();
        Some(Arc::clone(&live.series))
    }

    /// The series of one stat that are in memory. One may come twice while others are added.
    pub fn family(&self, broker: &BrokerName, stat: &str) -> Vec<Arc<Series>> {
        let (mut families, mut all) = (self.families.lock(), Vec::new());
        if let Some(position) = families.position(broker, stat) {
            retain(&mut families, position, |live| {
                all.push(Arc::clone(&live.series));
                true
            });
        }
        all
    }

    pub fn kind(&self, stat: &str) -> Option<Kind> {
        self.families.lock().kind(stat)
    }

    pub fn stat_count(&self) -> usize {
        self.families.lock().kinds.len()
    }

    pub fn live_count(&self) -> usize {
        let families = self.families.lock();
        families.live + families.collected
    }

    /// Forgets the series that nothing has asked for lately and that nothing else holds.
    pub fn evict_idle(&self) {
        let now = self.now();
        let mut families = self.families.lock();
        for position in 0..families.all.len() {
            retain(&mut families, position, |live| {
                !has_idled(live.admitted_at, now) || Arc::strong_count(&live.series) > 1
            });
        }
    }

    /// Forgets a broker's series that name `deleted`. Whoever holds one can still commit to it.
    /// Returns the gauges among them.
    pub(super) fn forget(&self, broker: &BrokerName, deleted: Deleted<'_>) -> Vec<Arc<Series>> {
        let mut gauges = Vec::new();
        let mut families = self.families.lock();
        for position in 0..families.all.len() {
            let family = &mut families.all[position];
            let shape = family.shape;
            if family.family.broker == *broker && shape.has_topic() {
                retain(&mut families, position, |live| {
                    let is_deleted = deleted.is_in(shape, &live.series.key);
                    if is_deleted && live.series.family.kind == Kind::Gauge {
                        gauges.push(Arc::clone(&live.series));
                    }
                    !is_deleted
                });
            }
        }
        gauges
    }

    pub fn set_now(&self, steady_seconds: u32) {
        self.now.store(steady_seconds, Relaxed);
    }

    pub(super) fn now(&self) -> u32 {
        self.now.load(Relaxed)
    }

    /// From now on a miss is refused. The stripes' locks order this before any later record.
    pub fn close(&self) {
        self.closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub(super) fn refuse(&self) {
        self.refused.fetch_add(1, Relaxed);
    }

    fn hash(&self, key: &str) -> ShortHash {
        ShortHash(self.hasher.hash_one(key) as u32)
    }
}

pub(super) fn has_idled(active_at: u32, now: u32) -> bool {
    u64::from(now.saturating_sub(active_at)) >= limits::IDLE_AFTER.as_secs()
}
