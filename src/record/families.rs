//! The registry's tables: each broker's stats, and each stat's live series.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::MutexGuard;

use super::refusal::is_fold;
use super::shards::{Hashed, Shards, ShortHash};
use super::{Pool, Refusal};
use crate::model::stats::{self, KeyShape};
use crate::model::{BrokerName, Family, Kind, Series, limits, names};

#[derive(Debug, Default)]
pub(super) struct Families {
    /// The stats that are in use or stored.
    pub kinds: HashMap<Box<str>, Kind>,
    index: HashMap<BrokerName, HashMap<Box<str>, usize>>,
    pub all: Vec<LiveFamily>,
    /// The series that count against the live limit, or have room reserved for them.
    pub live: usize,
    pub live_per_queue: usize,
    /// The collector's series, which do not.
    pub collected: usize,
    /// The new stats of writes that are being committed. One may be listed more than once.
    pub reserved_stats: Vec<(Box<str>, Kind)>,
}

#[derive(Debug)]
pub(super) struct LiveFamily {
    pub family: Arc<Family>,
    pub shape: KeyShape,
    series: Shards<Live>,
}

#[derive(Debug)]
pub(super) struct Live {
    pub series: Arc<Series>,
    hash: ShortHash,
    pub admitted_at: u32,
    pool: Pool,
}

impl Hashed for Live {
    fn hash(&self) -> ShortHash {
        self.hash
    }
}

impl LiveFamily {
    pub fn find(&mut self, hash: ShortHash, key: &str) -> Option<&mut Live> {
        self.series.find(hash, |live| *live.series.key == *key)
    }
}

impl Families {
    pub fn new(kinds: HashMap<Box<str>, Kind>) -> Self {
        Self {
            kinds,
            ..Self::default()
        }
    }

    pub fn position(&self, broker: &BrokerName, stat: &str) -> Option<usize> {
        self.index.get(broker)?.get(stat).copied()
    }

    pub fn kind(&self, stat: &str) -> Option<Kind> {
        self.kinds
            .get(stat)
            .copied()
            .or_else(|| stats::known(stat).map(|known| known.kind))
            .or_else(|| {
                self.reserved_stats
                    .iter()
                    .find(|(name, _)| **name == *stat)
                    .map(|(_, kind)| *kind)
            })
    }

    /// Whether `stat` can take records of `kind`: it has that kind, or it is new and there is room.
    pub fn check_stat(&self, stat: &str, kind: Kind) -> Result<(), Refusal> {
        match self.kind(stat) {
            _ if !names::is_name(stat) => Err(Refusal::InvalidStat),
            Some(held) if held != kind => Err(Refusal::WrongKind),
            None if self.kinds.len() + self.reserved_stats.len() >= limits::STATS
                && !is_fold(stat) =>
            {
                Err(Refusal::TooManyStats)
            }
            _ => Ok(()),
        }
    }

    pub fn add_family(
        &mut self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
    ) -> Result<usize, Refusal> {
        self.check_stat(stat, kind)?;
        self.kinds.insert(stat.into(), kind);
        let position = self.all.len();
        self.index
            .entry(broker.clone())
            .or_default()
            .insert(stat.into(), position);
        self.all.push(LiveFamily {
            family: Arc::new(Family {
                broker: broker.clone(),
                stat: stat.into(),
                kind,
            }),
            shape: stats::shape_of(stat),
            series: Shards::default(),
        });
        Ok(position)
    }

    pub fn add_series(
        &mut self,
        position: usize,
        series: Arc<Series>,
        hash: ShortHash,
        now: u32,
        pool: Pool,
    ) {
        let family = &mut self.all[position];
        family.series.insert(Live {
            series,
            hash,
            admitted_at: now,
            pool,
        });
        match pool {
            Pool::Collected => self.collected += 1,
            Pool::Live => {
                self.live += 1;
                self.live_per_queue += usize::from(family.shape.is_per_queue());
            }
        }
    }
}

/// Keeps the series of a family for which `keep` says so. Between two shards the lock is free, so
/// that a record of a new name need not wait for the end.
pub(super) fn retain(
    families: &mut MutexGuard<'_, Families>,
    position: usize,
    mut keep: impl FnMut(&mut Live) -> bool,
) {
    for place in 0.. {
        let family = &mut families.all[position];
        let Some(evicted) = family.series.retain_in(place, &mut keep) else {
            return;
        };
        let live = evicted.iter().filter(|it| it.pool == Pool::Live).count();
        if family.shape.is_per_queue() {
            families.live_per_queue -= live;
        }
        families.live -= live;
        families.collected -= evicted.len() - live;
        MutexGuard::unlocked_fair(families, || drop(evicted));
    }
}
