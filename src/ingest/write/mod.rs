//! One source's change to the store, from its first record to its commit.

mod commit;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;

pub(crate) use self::commit::{Committed, PendingWrite};
use crate::error::{Error, Result};
use crate::model::histogram::{self, PartSeries};
use crate::model::names::{self, INVALID};
use crate::model::stats::Share;
use crate::model::{
    Batch, BrokerName, CoarseEntry, Family, Kind, Origin, Point, Series, Source, limits,
};
use crate::record::{Pool, Refusal, Registry, Row, SeriesCount, Tally, fold};
use crate::storage::Catalog;

/// The kind of source that writes, which decides what happens at a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriterKind {
    /// The sender of events gets an answer and can correct them, so any fault refuses the whole
    /// write.
    Events,
    /// Nobody can correct a poll and send it again. Keys that are invalid or past a limit are
    /// folded, which keeps the daily totals exact.
    Poll,
    /// An import keeps no series in memory, so only the file's limits apply, and passing those
    /// refuses the write. Invalid keys and stat names are folded, except that a gauge with an invalid stat name
    /// refuses the write.
    Import,
}

impl WriterKind {
    /// The limit that the writer's new series count against, or `None` if they do not stay in
    /// memory.
    fn pool(self) -> Option<Pool> {
        match self {
            Self::Events => Some(Pool::Live),
            Self::Poll => Some(Pool::Collected),
            Self::Import => None,
        }
    }
}

/// A batch that is being filled, with the series, stats and brokers that it would add to the store.
pub(crate) struct Write<'a> {
    /// The caller adds coverage, cursors and whatever else is not a count directly to this.
    pub batch: Batch,
    writer: WriterKind,
    registry: &'a Registry,
    catalog: Arc<Catalog>,
    /// The series that are not in memory. They enter it only once they are in the file.
    new_series: HashMap<BrokerName, HashMap<Box<str>, NewSeries>>,
    hasher: RandomState,
    new_brokers: HashSet<BrokerName>,
    new_stats: Vec<(Box<str>, Kind)>,
    new_count: SeriesCount,
    folded: u64,
    has_overflowed: bool,
}

/// One family's series that are not in memory yet.
struct NewSeries {
    family: Arc<Family>,
    series: HashTable<Arc<Series>>,
}

/// The series that one row feeds.
pub(crate) struct Targets {
    series: Vec<(Arc<Series>, Share)>,
    is_system: bool,
}

impl Targets {
    /// The row's own series comes first, and the broker's totals last.
    pub fn series(&self) -> impl Iterator<Item = &Arc<Series>> {
        self.series.iter().map(|(series, _)| series)
    }

    fn points(&self, tally: Tally) -> impl Iterator<Item = (&Arc<Series>, Point)> {
        (self.series.iter())
            .map(move |(series, share)| (series, tally.point(*share, self.is_system)))
    }
}

impl<'a> Write<'a> {
    pub fn new(writer: WriterKind, registry: &'a Registry, catalog: Arc<Catalog>) -> Self {
        let mut batch = Batch::default();
        if writer == WriterKind::Import {
            batch.origin = Origin::Imported;
        }
        Self {
            batch,
            writer,
            registry,
            catalog,
            new_series: HashMap::default(),
            hasher: RandomState::default(),
            new_brokers: HashSet::default(),
            new_stats: Vec::new(),
            new_count: SeriesCount::default(),
            folded: 0,
            has_overflowed: false,
        }
    }

    /// Finds the series that `row` feeds, of the stats that `source` supplies.
    pub fn targets(
        &mut self,
        source: Source,
        broker: &BrokerName,
        row: Row<'_>,
        is_system: bool,
    ) -> Result<Targets> {
        let mut series = Vec::with_capacity(4);
        row.each_series(broker.cluster(), |stat, key, share| {
            if source.supplies(stat) || source.counts_calls(stat) {
                self.folded += u64::from(key.is_none());
                let key = key.unwrap_or(INVALID);
                series.push((self.series(broker, stat, row.call.kind(), key)?, share));
            }
            Ok::<_, Error>(())
        })?;
        Ok(Targets { series, is_system })
    }

    /// Counts `tally` in the minute that holds `at_ms`.
    pub fn count(&mut self, targets: &Targets, at_ms: i64, tally: Tally) {
        (targets.points(tally)).for_each(|(series, point)| self.batch.count(series, at_ms, point));
    }

    /// Counts `point` in one of the series that complete a histogram's key.
    pub fn count_part(
        &mut self,
        histogram: &Series,
        series: PartSeries,
        at_ms: i64,
        point: Point,
    ) -> Result<()> {
        let (Family { broker, stat, .. }, part) = (&*histogram.family, series.part());
        let series = self.series(
            broker,
            &part.stat(stat),
            part.kind(),
            &series.key(&histogram.key),
        )?;
        self.batch.count(&series, at_ms, point);
        Ok(())
    }

    /// Spreads `tally` evenly over the minutes that `ms` touches, which lie within one day.
    pub fn spread(&mut self, targets: &Targets, ms: &Range<i64>, tally: Tally) {
        (targets.points(tally)).for_each(|(series, point)| self.batch.spread(series, ms, point));
    }

    /// As [`Self::spread`], but for a long stretch. The tally is spread over hours, or with
    /// `is_daily` is added to the day alone.
    pub fn spread_coarsely(
        &mut self,
        targets: &Targets,
        seconds: &Range<i64>,
        is_daily: bool,
        tally: Tally,
    ) {
        let points = targets.points(tally).filter(|(_, point)| !point.is_idle());
        let origin = self.batch.origin;
        self.batch
            .coarse_entries
            .extend(points.map(|(series, point)| CoarseEntry {
                series: Arc::clone(series),
                seconds: seconds.clone(),
                is_daily,
                seen_at: seconds.start,
                origin,
                point,
            }));
    }

    /// Checks that the store has this broker, or room for it.
    pub fn admit_broker(&mut self, broker: &BrokerName) -> Result<()> {
        if !self.new_series.contains_key(broker) {
            if self.catalog.broker(broker).is_none() {
                self.new_brokers.insert(broker.clone());
            }
            if self.catalog.brokers.len() + self.new_brokers.len() > limits::BROKERS {
                return Err(limits::too_many_brokers().at("broker"));
            }
            self.new_series.insert(broker.clone(), HashMap::default());
        }
        Ok(())
    }

    /// The series of that name. If the name is refused and this kind of writer folds, returns the
    /// stand-in series.
    pub fn series(
        &mut self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
        key: &str,
    ) -> Result<Arc<Series>> {
        self.admit_broker(broker)?;
        let refusal = match self.find_or_add(broker, stat, kind, key) {
            Ok(series) => return Ok(series),
            Err(refusal) => refusal,
        };
        let may_fold = match refusal {
            Refusal::InvalidKey | Refusal::InvalidStat | Refusal::TooManySeries => {
                self.writer != WriterKind::Events
            }
            Refusal::WrongKind | Refusal::Total | Refusal::TooManyStats => false,
        };
        let stand_in = fold(refusal, stat, kind)
            .filter(|_| may_fold)
            .ok_or(refusal);
        self.folded += 1;
        self.has_overflowed |= refusal == Refusal::TooManySeries;
        stand_in
            .and_then(|(stat, key)| self.find_or_add(broker, stat, kind, key))
            .map_err(|refusal| self.explain(refusal, stat, kind))
    }

    fn find_or_add(
        &mut self,
        broker: &BrokerName,
        stat: &str,
        kind: Kind,
        key: &str,
    ) -> Result<Arc<Series>, Refusal> {
        let of_kind = |series: &Arc<Series>| match series.family.kind == kind {
            true => Ok(Arc::clone(series)),
            false => Err(Refusal::WrongKind),
        };
        if let Some(series) = self.registry.touch(broker, stat, key) {
            return of_kind(&series);
        }
        let stats = self.new_series.get(broker);
        if !stats.is_some_and(|stats| stats.contains_key(stat)) {
            self.admit_stat(stat, kind)?;
        }
        let stats = self.new_series.entry(broker.clone()).or_default();
        let new = match stats.get_mut(stat) {
            Some(new) => new,
            None => stats.entry(stat.into()).or_insert(NewSeries {
                family: Family::new(broker, stat, kind),
                series: HashTable::new(),
            }),
        };
        let hash = self.hasher.hash_one(key);
        if let Some(series) = new.series.find(hash, |series| *series.key == *key) {
            return of_kind(series);
        }
        if !names::is_key(histogram::owner(stat, key).1) {
            return Err(Refusal::InvalidKey);
        }
        let series = of_kind(&Series::new(Arc::clone(&new.family), key))?;
        if let Some(pool) = self.writer.pool() {
            let mut new_count = self.new_count;
            new_count.add_new(&new.family, key, 1);
            if new_count != self.new_count && !self.registry.fits(new_count, pool) {
                return Err(Refusal::TooManySeries);
            }
            self.new_count = new_count;
        }
        let rehash = |series: &Arc<Series>| self.hasher.hash_one(&*series.key);
        new.series.insert_unique(hash, Arc::clone(&series), rehash);
        Ok(series)
    }

    fn kind_of(&self, stat: &str) -> Option<Kind> {
        let own = self.new_stats.iter().find(|(name, _)| **name == *stat);
        own.map(|(_, kind)| *kind)
            .or_else(|| self.registry.kind(stat))
    }

    fn admit_stat(&mut self, stat: &str, kind: Kind) -> Result<(), Refusal> {
        match self.kind_of(stat) {
            Some(held) if held == kind => Ok(()),
            Some(_) => Err(Refusal::WrongKind),
            None if !names::is_name(stat) => Err(Refusal::InvalidStat),
            None if self.registry.stat_count() + self.new_stats.len() >= limits::STATS => {
                Err(Refusal::TooManyStats)
            }
            None => {
                self.new_stats.push((stat.into(), kind));
                Ok(())
            }
        }
    }

    /// Turns a refusal into a message for the sender of events.
    fn explain(&self, refusal: Refusal, stat: &str, kind: Kind) -> Error {
        match (refusal, kind) {
            (Refusal::WrongKind, _) => {
                let held = self.kind_of(stat).unwrap_or(kind);
                let op = match held {
                    Kind::Counter => "add",
                    Kind::Gauge => "gauge",
                    Kind::Histogram => "observe",
                };
                Error::invalid(format!("stat: {stat} is a {held}; use the op `{op}`"))
            }
            (Refusal::TooManySeries, Kind::Histogram) => Error::invalid(
                "a new key would pass the limit on histograms in memory; use fewer keys or raise --max-series",
            ),
            (Refusal::TooManyStats, _) => limits::too_many_stats().at("stat"),
            (Refusal::TooManySeries, _) => Error::invalid(format!(
                "a new series would pass the limit of {} live series (half of it for per-queue stats); use fewer keys or raise --max-series",
                self.registry.limit
            )),
            (Refusal::InvalidStat | Refusal::InvalidKey | Refusal::Total, _) => {
                Error::invalid("a stat's name or a key is not valid")
            }
        }
    }
}
