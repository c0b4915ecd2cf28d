//! How long each level is kept, and what that lets go.

use std::ops::Range;

use crate::error::Result;
use crate::model::{Ranges, Source};
use crate::storage::keys::{Level, Slot};
use crate::storage::tables::{Retention, Snapshot, Table, Transaction, meta};
use crate::time::MINUTE;

/// How long the clock must have run steadily before it is believed against the record of expiry.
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

    /// The periods of `level` that `retention` lets go, oldest first. `run` is the writer's time
    /// that may not be stored yet, and it ends now.
    pub(in crate::storage) fn expired(
        &self,
        level: Level,
        retention: Retention,
        run: &Range<i64>,
    ) -> Result<Vec<Range<Slot>>> {
        match retention.seconds(level) {
            Some(limit) => self.older_than(level, limit, run),
            None => Ok(Vec::new()),
        }
    }

    /// The kept periods of `level` after which `age` seconds have been lived through, oldest first.
    /// So neither a wrong clock nor a long shutdown makes anything old.
    pub(in crate::storage) fn older_than(
        &self,
        level: Level,
        mut age: i64,
        run: &Range<i64>,
    ) -> Result<Vec<Range<Slot>>> {
        let (calendar, now) = (&self.catalog.calendar, run.end);
        let mut periods = self.periods(level, Slot::at(calendar, now - age).period(level).start)?;
        periods.retain(|period| !self.catalog.dropped(level).contains(period.start));
        let Some(oldest) = periods.first() else {
            return Ok(periods);
        };
        let since = oldest.start.start(calendar)..now;
        let (active, attested) = self.active_time(level, &since)?;
        let mut lived = self.uptime(&since)?;
        lived.insert(run.clone());
        // Time in which the store learnt nothing pushes nothing out.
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

    /// The periods that hold data or were covered. Second, those that imported logs and dated events
    /// show to have passed, by stamps from another clock than ours; of these the last counts only up
    /// to the last stamp.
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
    /// Takes the present periods into use again if they are marked as expired, which happens after
    /// the clock has been ahead for longer than a limit. What was counted in them under that clock
    /// stays in the coarser levels, so they are noted as falling short of those.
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

    /// Deletes the tiles of consecutive periods and remembers that they are gone. Frames stay: a
    /// seal still owes them to the coarser levels.
    pub fn drop_periods(&mut self, level: Level, periods: &[Range<Slot>]) -> Result<()> {
        let limit = self.catalog.settings.retention.seconds(level).unwrap_or(0);
        for period in periods {
            // Idle time between two periods goes with them, which keeps the set small. A gap
            // longer than the limit may be a clock's leap, over days that are yet to come.
            let calendar = &self.catalog.calendar;
            let dropped = self.catalog.dropped(level);
            let earlier = dropped.iter().rfind(|held| held.end <= period.start);
            let is_near = |end: &Slot| period.start.start(calendar) - end.start(calendar) < limit;
            let joined = earlier.map(|held| held.end).filter(is_near);
            let start = joined.unwrap_or(period.start);
            self.rows(Table::Tiles(level))?
                .remove_slots(&(start..period.end))?;
            if level == Level::Hour {
                self.drop_happenings(&(start.start(calendar)..period.end.start(calendar)))?;
            }
            self.catalog_mut().dropped[level as usize].insert(start..period.end);
        }
        self.put_meta(meta::DROPPED, &self.catalog.dropped)
    }
}
