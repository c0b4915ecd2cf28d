//! Stores lines again whose counts have been forgotten.

use std::collections::BTreeMap;

use super::{ImportPass, LineValue};
use crate::error::Result;
use crate::model::{Kind, Point, totals_fed_by};
use crate::rocketmq::stats_log::arrivals::{Arrivals, Deferred};
use crate::rocketmq::stats_log::imported::dated;
use crate::storage::logged::MinuteRecord;
use crate::time::MINUTE;

/// Stands for all of a minute's totals among the lines that have been stored again.
const TOTALS: u32 = u32::MAX;

impl ImportPass<'_> {
    /// After a forget of some keys, raises the broker's totals to what their own lines say, and returns
    /// whether it has. The keys' shares are second best: a log can count a message in one minute for
    /// its topic, and in the next for the broker.
    pub(super) fn restore_totals(&mut self, held: &MinuteRecord) -> Result<bool> {
        let (import, minute) = (self.import, self.minute);
        let start = minute * MINUTE;
        if !self.imported.has_lost_keys(minute)
            || (import.survey.revisited.contains(minute) && !self.revived.insert((start, TOTALS)))
        {
            return Ok(false);
        }
        let Some(logged) = self.logged_totals(held)? else {
            return Ok(false);
        };
        let numbers = Vec::from_iter(logged.keys().copied());
        let stored = self.imported.history(&numbers, minute, start)?;
        if !self.imported.is_still_kept(minute)? {
            return Ok(false);
        }
        for ((number, sum), stored) in logged.into_iter().zip(stored) {
            let (series, lost) = (self.imported.name(number), sum.saturating_sub(stored.sum));
            self.summary.add_messages(series.0, lost);
            if let Some(writer) = &mut self.writer {
                writer.add(series, Kind::Counter, start, Point::new(lost, 0))?;
            }
        }
        Ok(true)
    }

    /// The sums of the totals that have only been reduced, by their numbers. `None` unless the minute
    /// has all the lines that were imported before, so that every forgotten key comes back with them.
    fn logged_totals(&self, held: &MinuteRecord) -> Result<Option<BTreeMap<u32, u64>>> {
        let (import, minute, mut sums) = (self.import, self.minute, BTreeMap::<u32, u64>::new());
        for taken in &held.stamps {
            let lines = self
                .stamps
                .get(&(minute * MINUTE + i64::from(taken.second)));
            for number in taken.series.numbers(self.imported.series_count())? {
                let Some(value) = lines.and_then(|lines| lines.get(&number)) else {
                    return Ok(None);
                };
                let (stat, key) = self.imported.name(number);
                if import.survey.has_total(stat, minute)
                    && key == import.broker().cluster()
                    && !self.imported.is_forgotten(stat, key, minute)
                {
                    let sum = sums.entry(number).or_default();
                    *sum = sum.saturating_add(value.point.sum);
                }
            }
        }
        Ok(Some(sums).filter(|_| !held.stamps.is_empty()))
    }

    /// Meets a line that was imported before. It is stored again only if its series has been
    /// forgotten, and then with its share of each total that does not come back from a line of its own.
    pub(super) fn take_again(&mut self, number: u32, stamp: i64, value: &LineValue) -> Result<()> {
        let peak = self.edited_peak(number, stamp, value)?;
        let (import, minute, imported) = (self.import, self.minute, &self.imported);
        let (stat, key) = imported.name(number);
        let stand_in = Deferred::sent_in(stat, key)
            .filter(|(deferred, _)| matches!(import.arrivals(*deferred, minute), Arrivals::Missing))
            .map(|(deferred, stat)| (stat, deferred.topic(), true));
        let series = [(stat, key, false)].into_iter().chain(stand_in);
        let series = Vec::from_iter(series.filter(|(stat, key, _)| {
            peak.map_or_else(
                || imported.is_forgotten(stat, key, minute),
                |it| it.is_none(),
            )
        }));
        if series.is_empty()
            || (import.survey.revisited.contains(minute) && !self.revived.insert((stamp, number)))
        {
            self.summary.already_imported += 1;
            return Ok(());
        }
        self.summary.used += 1;
        self.summary.used_minutes.insert(minute..minute + 1);
        let cluster = import.broker().cluster();
        for (stat, key, is_stand_in) in series {
            let has_line = |total: &str| {
                !is_stand_in
                    && import.survey.has_total(total, minute)
                    && (imported.is_forgotten(total, cluster, minute) || self.has_restored_totals)
            };
            let totals = totals_fed_by(stat)
                .filter(|it| it.includes(stat, key, &import.profile) && !has_line(it.stat));
            let totals = totals.map(|total| (total.stat, cluster, Point::new(value.point.sum, 0)));
            for (stat, key, point) in totals.chain([(stat, key, value.point)]) {
                self.summary.add_messages(stat, point.sum);
                if let Some(writer) = &mut self.writer {
                    writer.add(
                        (stat, key),
                        value.kind,
                        dated(value.kind, minute, stamp),
                        point,
                    )?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn edited_peak(
        &mut self,
        number: u32,
        stamp: i64,
        value: &LineValue,
    ) -> Result<Option<Option<u64>>> {
        match value.kind {
            Kind::Gauge => self.imported.edited_peak(number, stamp),
            Kind::Counter | Kind::Histogram => Ok(None),
        }
    }
}
