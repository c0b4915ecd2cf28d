//! Removes the names, stats and brokers whose days have all expired, so that churn cannot fill the
//! store's limits or its disk budget.
//!
//! No total changes by this. A key goes only when no broker has history of it, and its lifetime total
//! then moves to the key `__expired__`. A broker's lifetime totals move to a stand-in, key by key.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::model::histogram::Part;
use crate::model::names::{EXPIRED, RETIRED};
use crate::model::stats::{self, KeyShape};
use crate::model::{BrokerName, Kind, Point, Ranges};
use crate::storage::codec::tile;
use crate::storage::failure::ignore_damage;
use crate::storage::keys::{FamilyId, Level, Place, Selection, Slot};
use crate::storage::tables::{
    BrokerEntry, CONTINUE, NameRecord, Snapshot, StatEntry, Table, Transaction, through,
};

/// How many series one transaction looks at or removes, so that no flush waits long for it.
const SERIES_AT_ONCE: usize = 20_000;

/// How far a search of the whole store has come.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ReclaimPosition {
    /// The index, among the catalog's brokers and stand-ins, of the next one to look at.
    Brokers(usize),
    /// The first series of the stats that has yet to be looked at.
    Series { stat: u16, broker: u16, n: u32 },
}

impl Default for ReclaimPosition {
    fn default() -> Self {
        Self::Brokers(0)
    }
}

impl ReclaimPosition {
    /// Where the search goes on when damage has stopped a removal. It stays on a retired broker
    /// until that has gone, so it must now step past it. Among the series it has moved on already.
    pub fn after_damage(self) -> Self {
        match self {
            Self::Brokers(passed) => Self::Brokers(passed + 1),
            Self::Series { .. } => self,
        }
    }
}

/// What one transaction removes.
#[derive(Debug, Default)]
pub(crate) struct Reclaim {
    series: BTreeMap<FamilyId, BTreeMap<u32, String>>,
    /// The stand-in that takes the series over. Without one they go to their family's `__expired__`.
    heir: Option<BrokerName>,
    /// A broker that has no other series than these.
    broker: Option<BrokerName>,
    /// A stat that nothing has any history of, and whose totals therefore go with it.
    stat: Option<u16>,
}

impl Reclaim {
    pub fn is_empty(&self) -> bool {
        self.series.is_empty() && self.broker.is_none() && self.stat.is_none()
    }
}

impl Snapshot {
    /// Looks a little further. Returns what can go, and where to go on once that is gone. A broker
    /// or a stat with a damaged row is passed over, since that row may be history.
    pub(in crate::storage) fn next_reclaim(
        &self,
        position: ReclaimPosition,
    ) -> Result<(Reclaim, Option<ReclaimPosition>)> {
        let (stat, from) = match position {
            ReclaimPosition::Brokers(passed) => return self.next_retired_broker(passed),
            ReclaimPosition::Series { stat, broker, n } => (stat, (broker, n)),
        };
        let next = self.catalog.stats.iter().find(|it| it.id >= stat);
        Ok(match next {
            Some(next) if next.id == stat => ignore_damage(self.reclaim_keys(next, from))?
                .unwrap_or_else(|| (Reclaim::default(), stat.checked_add(1).map(series_of))),
            _ => (Reclaim::default(), next.map(|it| series_of(it.id))),
        })
    }

    fn next_retired_broker(&self, passed: usize) -> Result<(Reclaim, Option<ReclaimPosition>)> {
        for (index, entry) in self.catalog.entries().enumerate().skip(passed) {
            if ignore_damage(self.is_retired(entry))? == Some(true)
                && let Some(reclaim) = ignore_damage(self.reclaim_broker(entry))?
            {
                return Ok((reclaim, Some(ReclaimPosition::Brokers(index))));
            }
        }
        Ok((Reclaim::default(), Some(series_of(0))))
    }

    /// Whether a broker's every sign of life lies in days that have expired.
    fn is_retired(&self, entry: &BrokerEntry) -> Result<bool> {
        let catalog = &self.catalog;
        if entry.name().is_stand_in() {
            let cluster = entry.name().cluster();
            return Ok(cluster != RETIRED
                && !catalog
                    .brokers
                    .iter()
                    .any(|it| it.name().cluster() == cluster));
        }
        let expired = catalog.seconds_of(catalog.dropped(Level::Day));
        let covered = self
            .coverage_keys(entry.id)?
            .into_iter()
            .map(|(_, extent)| extent.end - 1);
        let last_sign = covered.chain(entry.facts.failing_at).max();
        if last_sign.is_some_and(|at| !expired.contains(at)) {
            return Ok(false);
        }
        // A broker that has neither coverage nor series has only just been named.
        let mut has_lived = last_sign.is_some();
        for (family, _) in catalog.families(entry.id) {
            let series = self.with_history(family)?;
            if series.contains(&true) {
                return Ok(false);
            }
            has_lived |= !series.is_empty();
        }
        Ok(has_lived)
    }

    fn reclaim_broker(&self, entry: &BrokerEntry) -> Result<Reclaim> {
        let cluster = entry.name().cluster();
        let mut others = self.catalog.brokers.iter().filter(|it| it.id != entry.id);
        let is_cluster_left = others.any(|it| it.name().cluster() == cluster);
        let mut reclaim = Reclaim {
            heir: Some(BrokerName::new(
                if is_cluster_left { cluster } else { RETIRED },
                RETIRED,
            )?),
            ..Reclaim::default()
        };
        let mut room = SERIES_AT_ONCE;
        for (family, stat) in self.catalog.families(entry.id) {
            self.keys(&Selection::all(family, stat.kind), |n, key| {
                if room > 0 {
                    reclaim
                        .series
                        .entry(family)
                        .or_default()
                        .insert(n, key.to_owned());
                    room -= 1;
                }
            })?;
        }
        reclaim.broker = (room > 0).then(|| entry.name().clone());
        Ok(reclaim)
    }

    fn reclaim_keys(
        &self,
        stat: &StatEntry,
        from: (u16, u32),
    ) -> Result<(Reclaim, Option<ReclaimPosition>)> {
        let mut families = BTreeMap::new();
        for entry in self.catalog.entries() {
            let family = FamilyId {
                broker: entry.id,
                stat: stat.id,
            };
            families.insert(family, self.with_history(family)?);
        }
        let is_unused =
            stats::known(&stat.name).is_none() && !families.values().any(|it| it.contains(&true));
        // A broker's own totals are few, and stay for as long as the broker does.
        let is_total = stats::shape_of(&stat.name) == KeyShape::Cluster;
        let is_searched = |family: &FamilyId| {
            !is_total || (self.catalog.stand_ins.iter()).any(|it| it.id == family.broker)
        };
        let (mut idle, mut next) = (Vec::new(), None);
        for (family, has_history) in families.iter().filter(|(it, _)| is_searched(it)) {
            if !has_history.contains(&false) || family.broker < from.0 || next.is_some() {
                continue;
            }
            let first = if family.broker == from.0 { from.1 } else { 0 };
            self.keys(
                &Selection::range(*family, stat.kind, first..=u32::MAX),
                |n, key| {
                    if idle.len() == SERIES_AT_ONCE {
                        next.get_or_insert(ReclaimPosition::Series {
                            stat: stat.id,
                            broker: family.broker,
                            n,
                        });
                    } else if has_history.get(n as usize) == Some(&false)
                        && (is_unused || key != EXPIRED)
                    {
                        idle.push(key.to_owned());
                    }
                },
            )?;
        }
        let mut reclaim = Reclaim {
            stat: is_unused.then_some(stat.id),
            ..Reclaim::default()
        };
        for key in idle {
            let mut holders = Vec::new();
            for (family, has_history) in families.iter().filter(|(_, it)| !it.is_empty()) {
                let name = self.name(*family, &key)?;
                // A part of a histogram stays for as long as the histogram has its key.
                let owner = self.catalog.histogram_of(*family, &key);
                let owner = owner
                    .map(|(histogram, key)| self.name(histogram, key))
                    .transpose()?;
                let stays = |name: NameRecord| {
                    !is_searched(family)
                        || owner.flatten().is_some()
                        || has_history.get(name.n as usize) != Some(&false)
                };
                holders.extend(name.map(|name| (*family, name.n, stays(name))));
            }
            if !holders.iter().any(|(.., stays)| *stays) {
                for (family, n, _) in holders {
                    reclaim
                        .series
                        .entry(family)
                        .or_default()
                        .insert(n, key.clone());
                }
            }
        }
        Ok((reclaim, next.or(stat.id.checked_add(1).map(series_of))))
    }

    /// For each number of a family, whether any frame or tile has a point of it. Chunks are not
    /// decoded, so this takes a fraction of the time of a scan.
    fn with_history(&self, family: FamilyId) -> Result<Vec<bool>> {
        let mut found = vec![false; self.series_count(family)? as usize];
        if found.is_empty() {
            return Ok(found);
        }
        let mut note = |n: u32| {
            found
                .get_mut(n as usize)
                .into_iter()
                .for_each(|it| *it = true)
        };
        let selection = Selection::all(family, Kind::Counter);
        for level in Level::ALL {
            self.scan_frames(level, &Slot::ALL, &selection, |n, _, _| note(n))?;
            // A day that is kept has every series of its hours and minutes.
            let searched = match level {
                Level::Day => Ranges::from_iter([Slot::ALL]),
                _ => self.catalog.dropped(Level::Day).clone(),
            };
            let rows = self.rows(Table::Tiles(level))?;
            for slots in searched.iter() {
                let mut next = slots.start;
                while let Some(period) = rows.seek(Place::before(next))?.map(|it| it.slot.max(next))
                    && period < slots.end
                {
                    let [first, last] =
                        [0, u32::MAX].map(|n| Place::new(period, family.series(n)).to_bytes());
                    rows.scan(through(&first, &last), |key, payload| {
                        for chunk in tile::chunks(payload) {
                            note(chunk.map_err(|_| rows.damaged(key))?.0);
                        }
                        CONTINUE
                    })?;
                    next = period.period(level).end;
                }
            }
        }
        Ok(found)
    }
}

fn series_of(stat: u16) -> ReclaimPosition {
    ReclaimPosition::Series {
        stat,
        broker: 0,
        n: 0,
    }
}

impl Transaction {
    pub fn reclaim(&mut self, before: &Snapshot, reclaim: Reclaim) -> Result<()> {
        for (family, series) in reclaim.series {
            let series = Vec::from_iter(series);
            if reclaim.stat.is_none() {
                self.move_totals(before, family, &series, reclaim.heir.as_ref())?;
            }
            self.remove_series(family, &series)?;
        }
        reclaim
            .broker
            .iter()
            .try_for_each(|it| self.remove_broker(it))?;
        reclaim
            .stat
            .into_iter()
            .try_for_each(|it| self.remove_stat_if_unused(it))
    }

    fn move_totals(
        &mut self,
        before: &Snapshot,
        family: FamilyId,
        series: &[(u32, String)],
        heir: Option<&BrokerName>,
    ) -> Result<()> {
        let kind = before.catalog.kind(family)?;
        // The peak of unrelated gauges would mean nothing, and no question reads the lifetime totals of a
        // histogram's parts.
        let is_part =
            (before.catalog.stat_by_id(family.stat)).is_some_and(|it| Part::of(&it.name).is_some());
        if is_part || (kind == Kind::Gauge && heir.is_none()) {
            return Ok(());
        }
        let selection = Selection::among(family, kind, series.iter().map(|(n, _)| *n));
        let mut totals = vec![Point::default(); selection.count()];
        before.totals(&selection, |n, point| {
            totals[selection.index_of(n)].merge(point, kind)
        })?;
        let broker = heir.map_or(Ok(family.broker), |heir| self.broker_id(heir))?;
        let (to, mut moved) = (FamilyId { broker, ..family }, BTreeMap::<u32, Point>::new());
        for (n, key) in series {
            let first_minute = before
                .name(family, key)?
                .map_or(0, |name| name.first_minute);
            let id = self.series_id(to, heir.map_or(EXPIRED, |_| key), first_minute)?;
            moved
                .entry(id.n())
                .or_default()
                .add(totals[selection.index_of(*n)]);
        }
        self.update_blocks(Table::Totals, to, &Vec::from_iter(moved), |held, point| {
            held.merge(point, kind)
        })
    }
}
