//! Adds an export's counts to one broker, wherever the store does not have them yet.
//!
//! A key's counts and its part of the broker's totals are committed together, and each decision is
//! made from what the store holds. So an import can be stopped anywhere and run again.

mod held;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

pub(super) use self::held::Before;
use self::held::Held;
use super::counts::{self, Cell, Counts, Period};
use super::reading::SeriesCounts;
use super::totals;
use crate::error::Result;
use crate::ingest::Write;
use crate::model::histogram;
use crate::model::stats::FLOWS;
use crate::model::{
    CoarseEntry, Kind, Omission, Omitted, Origin, Point, Profile, Ranges, Series, SeriesChoice,
    parts_of_total, totals_fed_by,
};
use crate::query::bucket_at;
use crate::storage::{Access, Catalog, Level, Selection, Slot};
use crate::time::MINUTE;

/// What an import has added to a broker, and what it has left out.
#[derive(Debug, Default)]
pub(super) struct Added {
    pub points: u64,
    pub skipped: u64,
    pub seconds: Option<Range<i64>>,
    /// What the daily totals gained: puts, then gets.
    pub messages: [u64; 2],
}

impl Added {
    pub fn extend(&mut self, seconds: Range<i64>) {
        let held = self.seconds.take().unwrap_or(seconds.clone());
        self.seconds = Some(held.start.min(seconds.start)..held.end.max(seconds.end));
    }
}

/// A broker's total, while the keys of one period are read.
struct Total {
    /// What no key has accounted for yet.
    left: Counts,
    /// The part of the keys that the store has already.
    skipped: Counts,
    held: Held,
}

pub(super) struct Merge<'a> {
    pub access: &'a Access,
    /// The store's, from before the first count was added.
    pub catalog: Arc<Catalog>,
    pub choice: &'a SeriesChoice,
    /// From the first to the last of the export's days that had expired.
    pub expired: Range<i64>,
    pub profile: Profile,
    pub before: Before,
    /// Whether the export has just what a `forget` took from this broker, so that none of it overlaps.
    pub is_undo: bool,
    pub added: Added,
    pub state: PeriodState,
}

#[derive(Default)]
pub(super) struct PeriodState {
    period: Option<Period>,
    totals: BTreeMap<String, Total>,
}

impl Merge<'_> {
    pub fn add(&mut self, line: SeriesCounts, write: &mut Write<'_>) -> Result<()> {
        let SeriesCounts {
            period,
            stat,
            key,
            kind,
            counts,
            peaks,
        } = line;
        if self.state.period != Some(period) {
            self.end_period(write)?;
            self.state.period = Some(period);
        }
        let (broker, mut held) = (self.profile.broker.clone(), self.held(period, &stat, &key)?);
        // A histogram's parts come before it, and are left out wherever it will be.
        let (named_stat, named_key) = histogram::owner(&stat, &key);
        if named_stat != stat {
            let named = self.held(period, named_stat, named_key)?;
            held.busy.extend(named.busy.iter());
            held.counted = named.counted;
        }
        if key == broker.cluster() && parts_of_total(&stat).is_some() {
            self.add_peaks(period, &stat, &peaks, write)?;
            let total = Total {
                left: counts,
                skipped: Counts::default(),
                held,
            };
            self.state.totals.insert(stat, total);
            return Ok(());
        }
        let mut new = Counts::default();
        let totals = Vec::from_iter(
            totals_fed_by(&stat).filter(|it| it.includes(&stat, &key, &self.profile)),
        );
        let mut shares = vec![Counts::default(); totals.len()];
        for (cell, point) in counts.cells() {
            let seconds = self.place(period, cell);
            let is_held = held.busy.overlaps(seconds.clone()) || held.has_counted(&seconds);
            match is_held {
                true => self.added.skipped += 1,
                false => *new.at(cell) = point,
            }
            for (total, share) in totals.iter().zip(&mut shares) {
                match self.state.totals.get_mut(total.stat) {
                    Some(Total { left, skipped, .. }) => {
                        let part = if is_held { skipped } else { share };
                        totals::take(left, cell, point.sum, |cell, taken| {
                            part.at(cell).add(taken)
                        });
                    }
                    None if is_held => {}
                    None => share.at(cell).add(Point::new(point.sum, 0)),
                }
            }
        }
        self.added.points += new.cells().count() as u64;
        self.put(period, (&stat, kind, &key), &new, write)?;
        (totals.iter().zip(&shares)).try_for_each(|(total, share)| {
            self.put(
                period,
                (total.stat, Kind::Counter, broker.cluster()),
                share,
                write,
            )
        })
    }

    pub fn is_in_period(&self) -> bool {
        self.state.period.is_some()
    }

    /// Adds what the period's totals hold besides their keys. That is new only where the store's own
    /// total is just what the skipped keys account for.
    pub fn end_period(&mut self, write: &mut Write<'_>) -> Result<()> {
        let PeriodState {
            period: Some(period),
            totals,
        } = std::mem::take(&mut self.state)
        else {
            return Ok(());
        };
        let broker = self.profile.broker.clone();
        for (
            stat,
            Total {
                left,
                skipped,
                held,
            },
        ) in totals
        {
            let mut new = Counts::default();
            for (cell, point) in left.cells() {
                let seconds = self.place(period, cell);
                let is_new = !held.has_counted(&seconds)
                    && match held.points.get(&(seconds.start, seconds.end)) {
                        Some(own) => *own == skipped.get(cell),
                        None => !held.busy.overlaps(seconds),
                    };
                match is_new {
                    true => *new.at(cell) = point,
                    false => self.added.skipped += 1,
                }
            }
            self.added.points += new.cells().count() as u64;
            self.put(
                period,
                (&stat, Kind::Counter, broker.cluster()),
                &new,
                write,
            )?;
        }
        Ok(())
    }

    /// The time that a cell gets in the store, whose zone may differ. An hour goes to the hour that
    /// has most of it, and a day to the day of the same date.
    fn place(&self, period: Period, cell: Cell) -> Range<i64> {
        let Period::Day(day) = period else {
            return self.expired.clone();
        };
        let (calendar, seconds) = (&self.catalog.calendar, counts::seconds_of(day, cell));
        match cell.0 {
            Level::Minute => seconds,
            Level::Hour => {
                bucket_at(
                    calendar,
                    Level::Hour,
                    seconds.start.midpoint(seconds.end - 1),
                )
                .seconds
            }
            Level::Day => calendar.day(day.date).start..calendar.day(day.date).end,
        }
    }

    fn put(
        &mut self,
        period: Period,
        (stat, kind, key): (&str, Kind, &str),
        counts: &Counts,
        write: &mut Write<'_>,
    ) -> Result<()> {
        if counts.is_idle() {
            return Ok(());
        }
        let series = write.series(&self.profile.broker, stat, kind, key)?;
        let flow = FLOWS.iter().position(|flow| flow.counted == stat);
        for (cell, point) in counts.cells() {
            let (series, seconds) = (Arc::clone(&series), self.place(period, cell));
            self.added.extend(seconds.clone());
            if let Some(messages) = flow.map(|flow| &mut self.added.messages[flow]) {
                *messages = messages.saturating_add(point.sum);
            }
            match cell.0 {
                _ if period == Period::Expired => {
                    let first_minute = (seconds.end / MINUTE) as u32;
                    write.batch.remains.get_or_insert_default().lifetimes.push((
                        series,
                        first_minute,
                        point,
                    ));
                }
                Level::Minute => write.batch.count(&series, seconds.start * 1_000, point),
                level => {
                    if let Period::Day(day) = period {
                        self.mark_if_moved([counts::seconds_of(day, cell), seconds.clone()], write);
                    }
                    self.put_coarse(series, level, seconds, point, write);
                }
            }
        }
        Ok(())
    }

    /// An hour or a day that begins at another time in the store's zone is only an estimate there, and
    /// so is the one that lacks its counts.
    fn mark_if_moved(&self, places: [Range<i64>; 2], write: &mut Write<'_>) {
        if places[0] != places[1] {
            let omission = Omission::new(
                Omitted::Precision,
                self.choice.clone(),
                Ranges::from_iter(places),
            );
            let facts = write.batch.facts.entry(self.profile.broker.clone());
            facts.or_default().omissions.add(omission);
        }
    }

    fn put_coarse(
        &self,
        series: Arc<Series>,
        level: Level,
        seconds: Range<i64>,
        point: Point,
        write: &mut Write<'_>,
    ) {
        let is_daily = level == Level::Day;
        let (lacks, finer) = if is_daily {
            (Omitted::Hours, Level::Hour)
        } else {
            (Omitted::Minutes, Level::Minute)
        };
        // Where the store keeps the finer level, that would read as zero.
        let slot = Slot::at(&self.catalog.calendar, seconds.start);
        if !(self.catalog.dropped(finer).contains(slot)
            || self.catalog.incomplete(finer).contains(slot))
        {
            let omission = Omission::new(
                lacks,
                self.choice.clone(),
                Ranges::from_iter([seconds.clone()]),
            );
            write
                .batch
                .facts
                .entry(self.profile.broker.clone())
                .or_default()
                .omissions
                .add(omission);
        }
        // The series' own line gives its first minute, which can only move that back.
        let (seen_at, origin) = (seconds.end - 1, Origin::Imported);
        write.batch.coarse_entries.push(CoarseEntry {
            series,
            seconds,
            is_daily,
            seen_at,
            origin,
            point,
        });
    }

    /// Adds the expired minutes of a total, in the hours for which the store has no minute of it.
    fn add_peaks(
        &self,
        period: Period,
        stat: &str,
        peaks: &[Point],
        write: &mut Write<'_>,
    ) -> Result<()> {
        let (Period::Day(day), false) = (period, peaks.is_empty()) else {
            return Ok(());
        };
        let (broker, calendar) = (&self.profile.broker, &self.catalog.calendar);
        let mut hours = BTreeSet::new();
        self.access.read(|snapshot| {
            if let Some(family) = snapshot.catalog.family(broker, stat) {
                let slots = Slot::at(calendar, day.start).floor(Level::Hour)
                    ..Slot::at(calendar, day.end).ceil(Level::Hour);
                let all = Selection::all(family, Kind::Counter);
                snapshot.scan_peak_minutes(slots, &all, |_, slot, _| {
                    hours.extend([slot.floor(Level::Hour)])
                })?;
            }
            Ok(())
        })?;
        let series = write.series(broker, stat, Kind::Counter, broker.cluster())?;
        for (point, unix) in peaks.iter().zip((day.start..).step_by(MINUTE as usize)) {
            let hour = Slot::at(calendar, unix).floor(Level::Hour);
            if !point.is_idle() && !hours.contains(&hour) {
                let remains = write.batch.remains.get_or_insert_default();
                remains
                    .peak_minutes
                    .push((Arc::clone(&series), unix, *point));
            }
        }
        Ok(())
    }
}
