//! Decides which periods have expired, and deletes them.
//!
//! The wall clock alone is not trusted with deleting. A period expires only when its limit's worth
//! of time has been *lived through* since it ended. That is time in which the writer ran, by the
//! monotonic clock, and which holds data or was covered. Time that the stamps of imported logs and
//! dated events attest counts too. So neither a wrong clock nor a long shutdown deletes anything.
//!
//! Whatever is deleted is recorded as dropped in the same transaction, so it reads as unknown and
//! never as zero.

use std::ops::Range;

use crate::error::Result;
use crate::model::{Ranges, Source};
use crate::storage::keys::{Level, Slot};
use crate::storage::tables::{Retention, Snapshot, Table, Transaction, meta};
use crate::time::MINUTE;

/// How long the clock must run without a jump in an expired period before that period is kept
/// again.
const STEADY_BEFORE_REOPENING: i64 = 10 * MINUTE;

impl Snapshot {
    /// The periods of `level` that hold data, oldest first, up to `before`.
    pub(in crate::storage) fn periods(
        &self,
        level: Level,
        before: Slot,
    ) -> Result<Vec<Range<Slot>>> {
        let mut periods = Vec::new();
        let mut next = Slot::ALL.start;
        while let Some(start) = self.next_period(level, next)?
            && start < before
        {
            next = start.period(level).end;
            periods.push(start..next);
            if next >= before {
                break;
            }
        }
        Ok(periods)
    }

    /// The periods of `level` that have expired under `retention`, oldest first. `run` is the
    /// writer's current run, which ends now and may not be stored yet.
    pub(in crate::storage) fn expired(
        &self,
        level: Level,
        retention: Retention,
        run: &Range<i64>,
    ) -> Result<Vec<Range<Slot>>> {
        let Some(limit) = retention.seconds(level) else {
            return Ok(Vec::new());
        };
        // A day's age is counted by the month, so it can expire before its hours and minutes do. They
        // then follow it, which leaves an expired day in lifetime totals alone.
        let mut periods = self.kept_before(level, run.end - limit)?;
        let old = self.older_than(level, limit, run)?;
        let expired_days = self.catalog.dropped(Level::Day);
        periods.retain(|it| {
            Some(it.start) <= old.last().map(|it| it.start) || expired_days.contains(it.start)
        });
        Ok(periods)
    }

    /// The periods of `level` that hold data, have not been dropped, and were over at `unix`.
    fn kept_before(&self, level: Level, unix: i64) -> Result<Vec<Range<Slot>>> {
        let before = Slot::at(&self.catalog.calendar, unix).period(level).start;
        let mut periods = self.periods(level, before)?;
        periods.retain(|period| !self.catalog.dropped(level).contains(period.start));
        Ok(periods)
    }

    /// The kept periods of `level` after which `age` seconds have been lived through, oldest first.
    pub(in crate::storage) fn older_than(
        &self,
        level: Level,
        mut age: i64,
        run: &Range<i64>,
    ) -> Result<Vec<Range<Slot>>> {
        let (calendar, now) = (&self.catalog.calendar, run.end);
        let mut periods = self.kept_before(level, now - age)?;
        let Some(oldest) = periods.first() else {
            return Ok(periods);
        };
        let since = oldest.start.start(calendar)..now;
        let (active, attested) = self.active_time(level, &since)?;
        let mut lived = self.uptime(&since)?;
        lived.insert(run.clone());
        // Uptime counts only where the store has data or coverage, so an idle store loses nothing.
        let mut lived = Ranges::from_iter(active.iter().flat_map(|period| lived.within(period)));
        lived.extend(attested.iter());

        let mut cutoff = i64::MIN;
        for stretch in Vec::from_iter(lived.within(since)).into_iter().rev() {
            if stretch.end - stretch.start >= age {
                cutoff = stretch.end - age;
                break;
            }
            age -= stretch.end - stretch.start;
        }
        periods.retain(|period| period.end.start(calendar) <= cutoff);
        Ok(periods)
    }

    /// Returns two sets of time around `seconds`. The first is the periods that hold data or were
    /// covered. The second is the periods that imported logs and dated events show to have passed,
    /// by stamps from another clock than ours; it ends at the last such stamp.
    fn active_time(
        &self,
        level: Level,
        seconds: &Range<i64>,
    ) -> Result<(Ranges<i64>, Ranges<i64>)> {
        let calendar = &self.catalog.calendar;
        let period_at = |unix| Slot::at(calendar, unix).period(level);
        let in_seconds =
            |slots: Range<Slot>| slots.start.start(calendar)..slots.end.start(calendar);
        let with_data = self.periods(level, period_at(seconds.end).end)?;
        let mut active = Vec::from_iter(with_data.into_iter().map(in_seconds));
        let (mut attested, mut last_stamp) = (Vec::new(), 0);
        for broker in &self.catalog.brokers {
            for (coverage_key, _) in self.coverage_keys(broker.id)? {
                for span in self.spans(coverage_key, seconds)? {
                    let periods =
                        in_seconds(period_at(span.start).start..period_at(span.end - 1).end);
                    if coverage_key.source.is_log() || coverage_key.source == Source::DatedEvents {
                        attested.push(periods.clone());
                        last_stamp = last_stamp.max(span.end);
                    }
                    active.push(periods);
                }
            }
        }
        let attested = attested
            .into_iter()
            .map(|periods| periods.start..periods.end.min(last_stamp));
        Ok((Ranges::from_iter(active), attested.collect()))
    }
}

impl Transaction {
    /// Keeps the present periods again if they are marked as expired, which happens when the clock
    /// has been ahead by more than a limit and is then put right. What was counted in them before
    /// is only in the coarser levels, so they are marked as incomplete.
    pub fn reopen_present(&mut self, run: &Range<i64>) -> Result<()> {
        let is_believed = run.end - run.start >= STEADY_BEFORE_REOPENING;
        if !is_believed || self.catalog.dropped.iter().all(Ranges::is_empty) {
            return Ok(());
        }
        let now = Slot::at(&self.catalog.calendar, run.end);
        for level in Level::ALL {
            if self.catalog.dropped(level).contains(now) {
                let catalog = self.catalog_mut();
                let period = Ranges::from_iter([now.period(level)]);
                catalog.dropped[level as usize] = catalog.dropped(level).without(&period);
                catalog.note_incomplete(level, now.period(level));
                self.put_meta(meta::DROPPED, &self.catalog.dropped)?;
                self.put_meta(meta::INCOMPLETE, &self.catalog.incomplete)?;
            }
        }
        Ok(())
    }

    /// Marks Unix seconds of each level as expired, and others as incomplete. The caller must know
    /// that the levels hold nothing in the time that it marks as expired.
    pub fn mark_lacking(
        &mut self,
        expired: &[Ranges<i64>; 3],
        incomplete: &[Ranges<i64>; 3],
    ) -> Result<()> {
        if expired.iter().chain(incomplete).all(Ranges::is_empty) {
            return Ok(());
        }
        let catalog = self.catalog_mut();
        for level in 0..Level::ALL.len() {
            let [expired, incomplete] =
                [expired, incomplete].map(|it| catalog.slots_of(&it[level]));
            catalog.dropped[level].extend(expired.iter());
            catalog.incomplete[level].extend(incomplete.iter());
        }
        self.put_meta(meta::DROPPED, &self.catalog.dropped)?;
        self.put_meta(meta::INCOMPLETE, &self.catalog.incomplete)
    }

    /// Deletes the tiles of consecutive periods, and records them as dropped. Their frames stay,
    /// because a seal has yet to add those to the coarser levels.
    pub fn drop_periods(&mut self, level: Level, periods: &[Range<Slot>]) -> Result<()> {
        let limit = self.catalog.settings.retention.seconds(level).unwrap_or(0);
        for period in periods {
            // The idle time since the last dropped period is dropped too, which keeps the record
            // small. A gap longer than the limit is left alone: the clock may have leapt over days
            // that are yet to come.
            let calendar = &self.catalog.calendar;
            let dropped = self.catalog.dropped(level);
            let earlier = dropped.iter().rfind(|held| held.end <= period.start);
            let is_near = |end: &Slot| period.start.start(calendar) - end.start(calendar) < limit;
            let joined = earlier.map(|held| held.end).filter(is_near);
            let start = joined.unwrap_or(period.start);
            if level == Level::Minute {
                self.copy_peak_tiles(&(start..period.end))?;
            }
            self.rows(Table::Tiles(level))?
                .remove_slots(&(start..period.end))?;
            if level == Level::Hour {
                self.rows(Table::PeakTiles)?
                    .remove_slots(&(start..period.end))?;
                self.drop_happenings(&(start.start(calendar)..period.end.start(calendar)))?;
            }
            self.catalog_mut().dropped[level as usize].insert(start..period.end);
        }
        self.put_meta(meta::DROPPED, &self.catalog.dropped)
    }
}
