//! The lines of one broker in an export.

use super::{Export, Output, happening_line};
use std::collections::{BTreeMap, BTreeSet};

use crate::editing::counts::{self, Counts, Period, Reach};
use crate::editing::lines::{
    BrokerLine, CountsLine, CursorLine, EXPIRED_DAYS, Line, Run, SeriesLine, Spans,
};
use crate::editing::totals;
use crate::editing::watcher::abandoned;
use crate::error::Result;
use crate::model::histogram::Part;
use crate::model::{FedTotal, Kind, Ranges, parts_of_total, totals_fed_by};
use crate::query::pages::pages;
use crate::storage::{
    self, BrokerEntry, FamilyId, Level, StatEntry, TotalShare, broker_prefix, collected, goes_with,
};
use crate::time::MINUTE;

const PAGE_SERIES: u32 = 256;

pub(super) struct BrokerExport<'a> {
    pub export: &'a Export<'a>,
    pub entry: &'a BrokerEntry,
    pub seconds: &'a Ranges<i64>,
    /// The numbers of the series that have had any counts.
    pub written: BTreeMap<FamilyId, BTreeSet<u32>>,
    pub shares: BTreeMap<&'static str, TotalShare>,
}

impl BrokerExport<'_> {
    pub fn write(&mut self, periods: &[Period], output: &mut Output<'_>) -> Result<()> {
        let Export {
            snapshot,
            selected,
            watcher,
            ..
        } = *self.export;
        let (name, facts) = (self.entry.name(), &self.entry.facts);
        let sent = facts
            .sent_since
            .iter()
            .filter(|(stat, _)| selected.choice.has_stat(stat));
        output.put(&Line::Broker(BrokerLine {
            cluster: name.cluster().to_owned(),
            name: name.name().to_owned(),
            system_topics: self.entry.profile.system_topics.clone(),
            generic: self.entry.profile.is_generic,
            sent_since: sent.map(|(stat, since)| (stat.clone(), *since)).collect(),
            poll_seconds: facts.poll_seconds,
            failing_at: facts.failing_at,
        }))?;
        let mut families = Vec::new();
        for (family, stat) in snapshot.catalog.families(self.entry.id) {
            if selected.choice.has_stat(&stat.name) && snapshot.series_count(family)? > 0 {
                families.push((family, stat));
            }
        }
        // An import needs a total before the keys that add up to it, and a histogram after its parts.
        families.sort_by_key(|(_, stat)| {
            (
                parts_of_total(&stat.name).is_none(),
                Part::of(&stat.name).is_none(),
                &stat.name,
            )
        });
        for period in periods {
            self.write_period(*period, &families, output)?;
            watcher.advance(1).map_err(abandoned)?;
        }
        for (family, stat) in families {
            self.write_series(family, stat, output)?;
        }
        self.write_the_rest(output)
    }

    fn write_period(
        &mut self,
        period: Period,
        families: &[(FamilyId, &StatEntry)],
        output: &mut Output<'_>,
    ) -> Result<()> {
        let (snapshot, cluster) = (self.export.snapshot, self.entry.name().cluster());
        let day = match period {
            Period::Day(day) => snapshot.catalog.calendar.timestamp(day.start).to_string(),
            Period::Expired => EXPIRED_DAYS.to_owned(),
        };
        let mut written_totals = BTreeSet::new();
        for (family, stat) in families {
            let (mut numbers, mut totals) = (Vec::new(), Vec::new());
            for total in totals_fed_by(&stat.name).filter(|it| !written_totals.contains(it.stat)) {
                totals.push(self.total_of_keys(period, &day, (*family, stat), total)?);
            }
            self.each_series(period, *family, stat, |n, key, counts| {
                let mut line = CountsLine::new(&day, (&stat.name, stat.kind), key, &counts);
                if key == cluster && parts_of_total(&stat.name).is_some() {
                    written_totals.insert(&*stat.name);
                    line.peaks = self.peaks(period, *family, n, |_| true)?;
                }
                numbers.push(n);
                totals
                    .drain(..)
                    .chain([line])
                    .try_for_each(|line| output.put(&Line::Counts(line)))
            })?;
            if !numbers.is_empty() {
                self.written.entry(*family).or_default().extend(numbers);
            }
        }
        Ok(())
    }

    /// The line of a total that is not exported itself. It has what the total holds of the chosen
    /// keys, and may be empty.
    fn total_of_keys(
        &mut self,
        period: Period,
        day: &str,
        (keys, stat): (FamilyId, &StatEntry),
        total: FedTotal,
    ) -> Result<CountsLine> {
        let (snapshot, broker) = (self.export.snapshot, self.entry.name());
        let line = |share: &Counts| {
            CountsLine::new(day, (total.stat, Kind::Counter), broker.cluster(), share)
        };
        let family = snapshot.catalog.family(broker, total.stat);
        let family = family.filter(|_| self.export.selected.choice.matching.is_some());
        let name = family
            .map(|family| snapshot.name(family, broker.cluster()))
            .transpose()?;
        let Some((family, name)) = family.zip(name.flatten()) else {
            return Ok(line(&Counts::default()));
        };
        let series = storage::Selection::range(family, Kind::Counter, name.n..=name.n);
        let (mut left, mut share) = (self.read(period, &series)?.remove(0), Counts::default());
        self.each_series(period, keys, stat, |_, key, counts| {
            if total.includes(&stat.name, key, &self.entry.profile) {
                for (cell, point) in counts.cells() {
                    totals::take(&mut left, cell, point.sum, |cell, taken| {
                        share.at(cell).add(taken)
                    });
                }
            }
            Ok(())
        })?;
        if !share.is_idle() {
            self.written.entry(family).or_default().insert(name.n);
        }
        let held = self.shares.entry(total.stat).or_default();
        for (cell, point) in share.cells() {
            match period {
                Period::Day(day) => {
                    held.amounts
                        .push((cell.0, counts::slot_of(day, cell), point.sum))
                }
                Period::Expired => held.expired = point.sum,
            }
        }
        // A `forget` drops the peaks of the hours that it changes, so it saves those.
        let is_changed =
            |hour| self.export.reach == Reach::Sealed && !share.get((Level::Hour, hour)).is_idle();
        let peaks = self.peaks(period, family, name.n, is_changed)?;
        Ok(CountsLine {
            peaks,
            ..line(&share)
        })
    }

    fn peaks(
        &self,
        period: Period,
        family: FamilyId,
        n: u32,
        has_hour: impl Fn(usize) -> bool,
    ) -> Result<Option<Run>> {
        let Period::Day(day) = period else {
            return Ok(None);
        };
        let series = storage::Selection::range(family, Kind::Counter, n..=n);
        let mut peaks = counts::read_peaks(self.export.snapshot, day, &series)?;
        peaks.clip(day, self.seconds);
        let Counts([mut minutes, ..]) = peaks;
        let unwanted = minutes
            .chunks_mut(60)
            .zip(0..)
            .filter(|(_, hour)| !has_hour(*hour));
        unwanted.for_each(|(minutes, _)| minutes.fill(Default::default()));
        Ok(Run::of(&minutes))
    }

    fn read(&self, period: Period, series: &storage::Selection) -> Result<Vec<Counts>> {
        let mut all = counts::read(self.export.snapshot, period, series, self.export.reach)?;
        if let Period::Day(day) = period
            && self.seconds.length_within(day.start..day.end) < day.end.abs_diff(day.start)
        {
            all.iter_mut()
                .for_each(|counts| counts.clip(day, self.seconds));
        }
        Ok(all)
    }

    /// Visits the number, key and counts of each chosen series that has any in the period.
    fn each_series(
        &self,
        period: Period,
        family: FamilyId,
        stat: &StatEntry,
        mut visit: impl FnMut(u32, &str, Counts) -> Result<()>,
    ) -> Result<()> {
        let Export {
            snapshot, selected, ..
        } = *self.export;
        for page in pages(snapshot, family, stat.kind, 0, PAGE_SERIES)? {
            let mut chosen = Vec::new();
            snapshot.keys(&page, |n, key| {
                chosen.extend(
                    selected
                        .choice
                        .has(&stat.name, key)
                        .then(|| (n, key.to_owned())),
                );
            })?;
            if chosen.is_empty() {
                continue;
            }
            let page = storage::Selection::among(family, stat.kind, chosen.iter().map(|(n, _)| *n));
            let mut all = self.read(period, &page)?;
            for (n, key) in chosen {
                let counts = std::mem::take(&mut all[page.index_of(n)]);
                if !counts.is_idle() {
                    visit(n, &key, counts)?;
                }
            }
        }
        Ok(())
    }

    fn write_series(
        &self,
        family: FamilyId,
        stat: &StatEntry,
        output: &mut Output<'_>,
    ) -> Result<()> {
        let snapshot = self.export.snapshot;
        let Some((written, seconds)) = self.written.get(&family).zip(self.seconds.extent()) else {
            return Ok(());
        };
        for page in pages(snapshot, family, stat.kind, 0, PAGE_SERIES)? {
            let (mut keys, mut readings) = (Vec::new(), BTreeMap::new());
            snapshot.keys(&page, |n, key| {
                keys.extend(written.contains(&n).then(|| (n, key.to_owned())))
            })?;
            snapshot.readings(&page, |n, it| {
                readings.extend(
                    self.seconds
                        .contains(it.at_ms / 1_000)
                        .then_some((n, (it.at_ms, it.value))),
                );
            })?;
            for (n, key) in keys {
                let first_seen = snapshot
                    .name(family, &key)?
                    .map_or(0, |name| name.first_seen());
                output.put(&Line::Series(SeriesLine {
                    stat: stat.name.clone(),
                    key,
                    first_seen: first_seen.clamp(seconds.start, seconds.end - MINUTE),
                    last: readings.remove(&n),
                }))?;
            }
        }
        Ok(())
    }

    fn write_the_rest(&self, output: &mut Output<'_>) -> Result<()> {
        let Export {
            snapshot,
            selected,
            selection,
            ..
        } = *self.export;
        for (key, spans) in snapshot.coverage(self.entry.name(), self.seconds)? {
            let (node, source, quality) = (key.node, key.source, key.quality);
            output.put(&Line::Coverage {
                node,
                source,
                quality,
                spans: Spans(spans),
            })?;
        }
        for it in self.entry.facts.omissions.iter().cloned() {
            let spans = Spans(it.seconds.shared_with(self.seconds));
            if !spans.0.is_empty() {
                output.put(&Line::Omission {
                    lacks: it.lacks,
                    of: it.of,
                    except: it.except,
                    logs: it.logs,
                    spans,
                })?;
            }
        }
        let mut outcome = Ok(());
        for seconds in self.seconds.iter().filter(|_| selected.has_happenings) {
            snapshot.happenings(&seconds, |id, it| {
                if outcome.is_ok() && id == self.entry.id && goes_with(&selected.choice, &it) {
                    outcome = output.put(&happening_line(it, None));
                }
            })?;
        }
        if selected.reaches_present(selection) {
            for (id, state) in snapshot.nodes(self.entry.id)? {
                output.put(&Line::Node { id, state })?;
            }
            for (id, table) in snapshot.runtimes(self.entry.id)? {
                output.put(&Line::Runtime { id, table })?;
            }
            let prefix = broker_prefix(self.entry.name());
            snapshot.cursors(collected::OWNER, &prefix, |name, value| {
                let name = name.strip_prefix(&*prefix).unwrap_or(name);
                output.put(&Line::Cursor(CursorLine::new(name, value)))
            })?;
        }
        outcome
    }
}
