//! The series that are in memory. Names are checked and limits applied here, on a miss only.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::{Mutex, MutexGuard};

use super::Deleted;
use super::stripes::ShortHash;
use crate::model::names::{self, INVALID, OVERFLOW};
use crate::model::stats::{self, KeyShape};
use crate::model::{BrokerName, Family, Kind, Series, limits};

/// Why a series was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    InvalidStat,
    InvalidKey,
    WrongKind,
    TooManyStats,
    TooManySeries,
}

#[derive(Debug)]
pub(crate) struct Registry {
    names: Mutex<Names>,
    hasher: RandomState,
    pub limit: usize,
    /// Seconds on the steady clock, as of the last sample.
    now: AtomicU32,
    closed: AtomicBool,
    /// Records counted under `__overflow__` or `__invalid__`.
    pub folded: AtomicU64,
    /// Records of the wrong kind, or made after the close.
    pub refused: AtomicU64,
}

#[derive(Debug, Default)]
struct Names {
    /// The stats that are in use or stored.
    kinds: HashMap<Box<str>, Kind>,
    index: HashMap<BrokerName, HashMap<Box<str>, usize>>,
    families: Vec<LiveFamily>,
    live: usize,
    live_per_queue: usize,
}

#[derive(Debug)]
struct LiveFamily {
    family: Arc<Family>,
    shape: KeyShape,
    series: HashTable<Live>,
}

#[derive(Debug)]
struct Live {
    series: Arc<Series>,
    hash: ShortHash,
    admitted_at: u32,
}

impl Names {
    fn position(&self, broker: &BrokerName, stat: &str) -> Option<usize> {
        self.index.get(broker)?.get(stat).copied()
    }

    fn kind(&self, stat: &str) -> Option<Kind> {
        self.kinds
            .get(stat)
            .copied()
            .or_else(|| stats::known(stat).map(|known| known.kind))
    }

    fn add_family(
        &mut self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
    ) -> Result<usize, Refusal> {
        if !names::is_name(stat) {
            return Err(Refusal::InvalidStat);
        }
        match self.kind(stat) {
            Some(held) if held != kind => return Err(Refusal::WrongKind),
            None if self.kinds.len() >= limits::STATS && !is_fold(stat) => {
                return Err(Refusal::TooManyStats);
            }
            _ => {}
        }
        self.kinds.insert(stat.into(), kind);
        let position = self.families.len();
        self.index
            .entry(broker.clone())
            .or_default()
            .insert(stat.into(), position);
        self.families.push(LiveFamily {
            family: Arc::new(Family {
                broker: broker.clone(),
                stat: stat.into(),
                kind,
            }),
            shape: stats::shape_of(stat),
            series: HashTable::new(),
        });
        Ok(position)
    }
}

fn is_fold(name: &str) -> bool {
    name == OVERFLOW || name == INVALID
}

impl Registry {
    pub fn new<'a>(limit: usize, stored_stats: impl IntoIterator<Item = (&'a str, Kind)>) -> Self {
        let kinds = stored_stats
            .into_iter()
            .map(|(stat, kind)| (stat.into(), kind))
            .collect();
        Self {
            names: Mutex::new(Names {
                kinds,
                ..Names::default()
            }),
            hasher: RandomState::default(),
            limit,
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
        let names = &mut *self.names.lock();
        let position = match names.position(broker, stat) {
            Some(position) => position,
            None => names.add_family(broker, stat, kind)?,
        };
        let LiveFamily {
            family,
            shape,
            series,
        } = &mut names.families[position];
        if family.kind != kind {
            return Err(Refusal::WrongKind);
        }
        let (hash, admitted_at) = (self.hash(key), self.now());
        if let Some(live) = series.find_mut(hash.widen(), |live| *live.series.key == *key) {
            live.admitted_at = admitted_at;
            return Ok(Arc::clone(&live.series));
        }
        if !names::is_key(key) {
            return Err(Refusal::InvalidKey);
        }
        // Queues multiply, and must not crowd the topics out.
        let is_full = names.live + room > self.limit
            || (shape.is_per_queue() && names.live_per_queue + room > self.limit / 2);
        if is_full && !is_exempt(broker, *shape, key) {
            return Err(Refusal::TooManySeries);
        }
        let new = Series::new(Arc::clone(family), key);
        let live = Live {
            series: Arc::clone(&new),
            hash,
            admitted_at,
        };
        series.insert_unique(hash.widen(), live, |live| live.hash.widen());
        names.live += 1;
        names.live_per_queue += usize::from(shape.is_per_queue());
        Ok(new)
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
        let names = self.names.lock();
        let family = &names.families[names.position(broker, stat)?];
        let live = family
            .series
            .find(self.hash(key).widen(), |live| *live.series.key == *key)?;
        Some(Arc::clone(&live.series))
    }

    /// The series of one stat that are in memory.
    pub fn family(&self, broker: &BrokerName, stat: &str) -> Vec<Arc<Series>> {
        let names = self.names.lock();
        let family = names
            .position(broker, stat)
            .map(|position| &names.families[position]);
        family
            .into_iter()
            .flat_map(|family| &family.series)
            .map(|live| Arc::clone(&live.series))
            .collect()
    }

    pub fn kind(&self, stat: &str) -> Option<Kind> {
        self.names.lock().kind(stat)
    }

    pub fn stat_count(&self) -> usize {
        self.names.lock().kinds.len()
    }

    pub fn live_count(&self) -> usize {
        self.names.lock().live
    }

    /// Forgets the series that nothing has asked for lately and that nothing else holds.
    pub fn evict_idle(&self) {
        let now = self.now();
        let mut names = self.names.lock();
        for position in 0..names.families.len() {
            let family = &mut names.families[position];
            let is_idle = |live: &mut Live| {
                has_idled(live.admitted_at, now) && Arc::strong_count(&live.series) == 1
            };
            let evicted = family.series.extract_if(is_idle).collect();
            release(&mut names, position, evicted);
        }
    }

    /// Forgets a broker's series that name `deleted`. Whoever holds one can still commit to it.
    pub(super) fn forget(&self, broker: &BrokerName, deleted: Deleted<'_>) {
        let mut names = self.names.lock();
        for position in 0..names.families.len() {
            let family = &mut names.families[position];
            let shape = family.shape;
            if family.family.broker == *broker && shape.has_topic() {
                let is_named = |live: &mut Live| deleted.is_in(shape, &live.series.key);
                let evicted = family.series.extract_if(is_named).collect();
                release(&mut names, position, evicted);
            }
        }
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

/// Gives back the room of series that were taken out of a family, and frees them outside the lock.
fn release(names: &mut MutexGuard<'_, Names>, position: usize, evicted: Vec<Live>) {
    let family = &mut names.families[position];
    if family.series.len() < family.series.num_buckets() / 8 {
        family.series.shrink_to_fit(|live| live.hash.widen());
    }
    if family.shape.is_per_queue() {
        names.live_per_queue -= evicted.len();
    }
    names.live -= evicted.len();
    MutexGuard::unlocked_fair(names, || drop(evicted));
}

/// The broker's own totals, and the keys that stand in for others, exist whatever the limit.
fn is_exempt(broker: &BrokerName, shape: KeyShape, key: &str) -> bool {
    is_fold(key) || (shape == KeyShape::Cluster && key == broker.cluster())
}

/// The stat and key that take the counts of a refused series.
pub(super) fn fold(refusal: Refusal, stat: &str, kind: Kind) -> Option<(&str, &'static str)> {
    match (refusal, kind) {
        (Refusal::InvalidKey, _) => Some((stat, INVALID)),
        (Refusal::TooManySeries, _) => Some((stat, OVERFLOW)),
        (Refusal::InvalidStat, Kind::Counter) => Some((INVALID, INVALID)),
        (Refusal::TooManyStats, Kind::Counter) => Some((OVERFLOW, OVERFLOW)),
        // The peak of unrelated gauges would mean nothing.
        _ => None,
    }
}

pub(super) fn has_idled(active_at: u32, now: u32) -> bool {
    u64::from(now.saturating_sub(active_at)) >= limits::IDLE_AFTER.as_secs()
}
