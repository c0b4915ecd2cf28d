//! Stores lines again whose counts have been forgotten.

use std::collections::BTreeMap;

use super::{ImportPass, LineValue};
use crate::error::Result;
use crate::model::{Kind, Point, totals_fed_by};
use crate::rocketmq::stats_log::arrivals::{Arrivals, Deferred};
use crate::rocketmq::stats_log::imported::dated;
use crate::storage::logged::MinuteRecord;
use crate::time::MINUTE;

impl ImportPass<'_> {
    /// Raises the broker's totals to what their lines say, after a forget of some keys. The keys' own
    /// lines would not do: a log can count a message in one minute for its topic, and in the next
    /// for the broker. Returns whether any total rose. With `has_all`, no line of this minute is new.
    pub(super) fn restore_totals(&mut self, held: &MinuteRecord, has_all: bool) -> Result<bool> {
        let (import, minute) = (self.import, self.minute);
        if !self.imported.can_measure_loss(minute) {
            return Ok(false);
        }
        let mut has_restored = false;
        let (start, cluster) = (minute * MINUTE, import.broker().cluster());
        let mut logged = BTreeMap::<u32, u64>::new();
        for (stamp, lines) in &self.stamps {
            let taken = (held.stamps.iter()).find(|it| it.second == (stamp - start) as u8);
            let known = taken.map(|it| it.series.numbers(self.imported.series_count()));
            let known = known.transpose()?.unwrap_or_default();
            for (number, value) in lines {
                let (stat, key) = self.imported.name(*number);
                if import.survey.has_total(stat, minute)
                    && key == cluster
                    && (has_all || known.binary_search(number).is_ok())
                    && !self.imported.is_forgotten(stat, key, minute)
                {
                    let sum = logged.entry(*number).or_default();
                    *sum = sum.saturating_add(value.point.sum);
                }
            }
        }
        let numbers = Vec::from_iter(logged.keys().copied());
        let stored = self.imported.history(&numbers, minute, start)?;
        for ((number, sum), stored) in logged.into_iter().zip(stored) {
            let lost = sum.saturating_sub(stored.sum);
            let is_repeat =
                import.survey.revisited.contains(minute) && !self.revived.insert((start, number));
            if lost == 0 || is_repeat {
                continue;
            }
            self.summary.used_minutes.insert(minute..minute + 1);
            has_restored = true;
            let series = self.imported.name(number);
            self.summary.add_messages(series.0, lost);
            if let Some(writer) = &mut self.writer {
                writer.add(series, Kind::Counter, start, Point::new(lost, 0))?;
            }
        }
        Ok(has_restored)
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
                    && (imported.is_forgotten(total, cluster, minute)
                        || imported.can_measure_loss(minute))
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
