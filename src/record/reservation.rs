//! Room in the registry that is held while a write is being committed, so that a write which is
//! refused or fails leaves no trace.

use super::refusal::is_fold;
use super::{Pool, Refusal, Registry};
use crate::model::stats::KeyShape;
use crate::model::{BrokerName, Kind};

/// How many new series something needs room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NewSeriesCount {
    pub(super) series: usize,
    pub(super) per_queue: usize,
}

impl NewSeriesCount {
    /// Adds `count` series with this key. The broker's own totals, and the keys that stand in for
    /// others, exist whatever the limit.
    pub fn add(&mut self, broker: &BrokerName, shape: KeyShape, key: &str, count: usize) {
        if !(is_fold(key) || (shape == KeyShape::Cluster && key == broker.cluster())) {
            self.series += count;
            self.per_queue += if shape.is_per_queue() { count } else { 0 };
        }
    }
}

/// Dropping it gives the room back.
#[derive(Debug)]
pub(crate) struct Reservation<'a> {
    registry: &'a Registry,
    live: NewSeriesCount,
    stats: Vec<(Box<str>, Kind)>,
}

impl Registry {
    /// Holds room for `live` series and for `stats`, or for none of them.
    pub fn reserve(
        &self,
        live: NewSeriesCount,
        stats: &[(Box<str>, Kind)],
    ) -> Result<Reservation<'_>, Refusal> {
        // Declared before the lock is taken, so that it is dropped after the lock on a refusal.
        let mut reservation = Reservation {
            registry: self,
            live: NewSeriesCount::default(),
            stats: Vec::new(),
        };
        let mut families = self.families.lock();
        for (stat, kind) in stats {
            families.check_stat(stat, *kind)?;
            families.reserved_stats.push((stat.clone(), *kind));
            reservation.stats.push((stat.clone(), *kind));
        }
        if !self.has_room(&families, live, Pool::Live) {
            return Err(Refusal::TooManySeries);
        }
        families.live += live.series;
        families.live_per_queue += live.per_queue;
        reservation.live = live;
        drop(families);
        Ok(reservation)
    }
}

impl Reservation<'_> {
    /// Fixes the kinds of the stats for good, since they are, or may be, in the file.
    pub fn keep_stats(&self) {
        self.registry
            .families
            .lock()
            .kinds
            .extend(self.stats.iter().cloned());
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let families = &mut *self.registry.families.lock();
        families.live -= self.live.series;
        families.live_per_queue -= self.live.per_queue;
        for stat in &self.stats {
            if let Some(place) = families.reserved_stats.iter().position(|held| held == stat) {
                families.reserved_stats.swap_remove(place);
            }
        }
    }
}
