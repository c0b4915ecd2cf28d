//! What the store has already, which an import must not add again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Merge;
use crate::editing::counts::{self, Period, Reach};
use crate::error::Result;
use crate::model::names::EXPIRED;
use crate::model::{BrokerName, CoverageKey, Omissions, Omitted, Point, Profile, Ranges};
use crate::storage::{Catalog, Level, Selection, Slot, Snapshot};
use crate::time::{Date, MAX_UNIX, MINUTE};

/// What the store had of a broker before the import.
#[derive(Default)]
pub(in crate::editing) struct Before {
    pub coverage: BTreeMap<CoverageKey, Ranges<i64>>,
    pub omissions: Omissions,
    /// The days with any counts. Nothing can overlap on the others.
    busy_days: BTreeSet<Date>,
    /// The stats in which some of the broker's keys have been reclaimed.
    with_expired_keys: BTreeSet<String>,
    /// The stand-ins that have the broker's totals if it was ever reclaimed.
    heirs: Vec<BrokerName>,
}

impl Before {
    /// `first` is the catalog from before the import, whose own stand-ins are no sign of overlap.
    pub fn load(snapshot: &Snapshot, first: &Catalog, profile: &Profile) -> Result<Self> {
        let heirs = first.heirs_of(&profile.broker).cloned().collect();
        let Some(entry) = snapshot.catalog.broker(&profile.broker) else {
            return Ok(Self {
                heirs,
                ..Self::default()
            });
        };
        let (mut days, mut with_expired_keys) = (BTreeSet::new(), BTreeSet::new());
        for (family, stat) in snapshot.catalog.families(entry.id) {
            if snapshot.series_count(family)? > 0 {
                with_expired_keys
                    .extend(snapshot.name(family, EXPIRED)?.map(|_| stat.name.clone()));
                let selection = Selection::all(family, stat.kind);
                snapshot.scan(Level::Day, Slot::ALL, &selection, |_, day, _| {
                    days.extend([day])
                })?;
            }
        }
        Ok(Self {
            coverage: snapshot.coverage(entry.name(), &Ranges::from_iter(Some(0..MAX_UNIX)))?,
            omissions: entry.facts.omissions.clone(),
            busy_days: days.into_iter().filter_map(Slot::date).collect(),
            with_expired_keys,
            heirs,
        })
    }

    pub fn covered(&self, is_chosen: impl Fn(&CoverageKey) -> bool) -> Ranges<i64> {
        let chosen = self.coverage.iter().filter(|(key, _)| is_chosen(key));
        chosen.flat_map(|(_, spans)| spans.iter()).collect()
    }
}

/// What the store has of one series around one period.
#[derive(Default)]
pub(super) struct Held {
    /// The time of the cells that have counts.
    pub busy: Ranges<i64>,
    /// The same cells' points, by their start and end.
    pub points: BTreeMap<(i64, i64), Point>,
    /// The time for which a log or the collector has given the series' whole count. They may put a
    /// message in another minute than the export does, so an idle minute there is no gap to fill.
    pub counted: Ranges<i64>,
}

impl Held {
    pub fn has_counted(&self, seconds: &Range<i64>) -> bool {
        self.counted.length_within(seconds.clone()) == seconds.end.abs_diff(seconds.start)
    }
}

impl Merge<'_> {
    pub(super) fn held(&self, period: Period, stat: &str, key: &str) -> Result<Held> {
        if self.is_undo {
            return Ok(Held::default());
        }
        let calendar = &self.catalog.calendar;
        let mut periods = vec![Period::Expired];
        if let Period::Day(day) = period {
            let dates = [
                calendar.day_at(day.start).date,
                day.date,
                calendar.day_at(day.end - 1).date,
            ];
            let dates = BTreeSet::from(dates).into_iter();
            let busy = dates.filter(|date| self.before.busy_days.contains(date));
            periods = busy.map(|date| Period::Day(calendar.day(date))).collect();
            // The store cannot tell what it has of a day that has expired in it.
            if self
                .catalog
                .dropped(Level::Day)
                .contains(Slot::of_date(day.date))
            {
                periods.push(Period::Expired);
            }
        }
        let mut held = Held::default();
        if periods.is_empty() {
            return Ok(held);
        }
        let expired_bounds = match period {
            Period::Day(day) => (day.start - MINUTE, day.end),
            Period::Expired => (self.expired.start, self.expired.end),
        };
        self.access.read(|snapshot| {
            if periods.contains(&Period::Expired) && self.may_be_reclaimed(snapshot, stat, key)? {
                held.points.insert(expired_bounds, Point::default());
            }
            let family = snapshot
                .catalog
                .family(&self.profile.broker, stat)
                .zip(snapshot.catalog.stat(stat));
            let name = family
                .map(|(family, _)| snapshot.name(family, key))
                .transpose()?;
            let Some(((family, stat), name)) = family.zip(name.flatten()) else {
                return Ok(());
            };
            let series = Selection::range(family, stat.kind, name.n..=name.n);
            for own in &periods {
                for (cell, point) in counts::read(snapshot, *own, &series, Reach::All)?
                    .remove(0)
                    .cells()
                {
                    let seconds = match *own {
                        Period::Day(day) => counts::seconds_of(day, cell),
                        Period::Expired => expired_bounds.0..expired_bounds.1,
                    };
                    held.points.insert((seconds.start, seconds.end), point);
                }
            }
            Ok(())
        })?;
        held.busy = held
            .points
            .keys()
            .map(|(start, end)| *start..*end)
            .collect();
        if !held.busy.is_empty() && period != Period::Expired {
            let is_whole = |it: &CoverageKey| {
                (it.source.is_log() || it.source.is_collector()) && it.source.supplies(stat)
            };
            let omitted = self
                .before
                .omissions
                .seconds(|it| it.lacks == Omitted::Counts && it.has(stat, key));
            held.counted = self.before.covered(is_whole).without(&omitted);
        }
        Ok(held)
    }

    /// Whether the series may have been removed before this import, with its lifetime total kept under
    /// another name.
    fn may_be_reclaimed(&self, snapshot: &Snapshot, stat: &str, key: &str) -> Result<bool> {
        if self.before.with_expired_keys.contains(stat) {
            return Ok(true);
        }
        for heir in self
            .before
            .heirs
            .iter()
            .filter_map(|it| snapshot.catalog.family(it, stat))
        {
            if snapshot.name(heir, key)?.is_some() || snapshot.name(heir, EXPIRED)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
