//! Goes through the logs a minute at a time, tells new lines from imported ones, and stores the
//! new. A dry run is the same pass without a writer.

mod forgotten;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use foldhash::HashSet;

use super::arrivals::{Arrivals, Deferred};
use super::file::{LinePosition, LogFile};
use super::import::Import;
use super::imported::{ImportedLines, dated};
use super::line::{Line, StatLine};
use super::summary::Summary;
use super::survey::minute_of;
use super::writer::ImportWriter;
use crate::editing::Advance;
use crate::error::{Error, Quoted, Result};
use crate::model::names::{is_key, is_name};
use crate::model::stats::{FLOWS, GET, PUT};
use crate::model::{Kind, Point};
use crate::storage::Access;
use crate::storage::logged::{MinuteRecord, StampRecord, digest};
use crate::storage::tables::number_set::NumberSet;
use crate::store::Engine;
use crate::time::MINUTE;

/// The lines of one stamp, by series number.
type Lines = BTreeMap<u32, LineValue>;

/// What one line says, and its number in the file.
#[derive(Clone, Copy)]
struct LineValue {
    kind: Kind,
    point: Point,
    /// In a line with a broker's total: the part of `point.sum` that events have already counted.
    posted: u64,
    has_calls: bool,
    line: u64,
}

struct ImportPass<'a> {
    import: &'a Import,
    imported: ImportedLines<'a>,
    /// `None` in a dry run.
    writer: Option<ImportWriter<'a>>,
    summary: Summary,
    /// The minute being read, and its lines so far by their Unix time.
    minute: i64,
    stamps: BTreeMap<i64, Lines>,
    /// The stamp and number of each forgotten line that has been stored again, in the minutes that
    /// the files have more than once.
    revived: HashSet<(i64, u32)>,
    /// Whether the minute's totals have come back from their own lines after a forget.
    has_restored_totals: bool,
}

impl Import {
    /// Finds what [`Self::store`] would do, and every reason to refuse, without writing.
    pub fn dry_run(&self, store: Option<&Access>, advance: Advance<'_>) -> Result<Summary> {
        ImportPass::new(self, store, None)?.run(advance)
    }

    /// Stores the new lines. Each commit holds whole lines together with the record that they were
    /// imported, so an import may be interrupted anywhere and run again.
    pub fn store(&self, engine: &Engine, advance: Advance<'_>) -> Result<Summary> {
        let writer = ImportWriter::new(engine, self)?;
        ImportPass::new(self, Some(&engine.access), Some(writer))?.run(advance)
    }
}

impl<'a> ImportPass<'a> {
    fn new(
        import: &'a Import,
        store: Option<&'a Access>,
        writer: Option<ImportWriter<'a>>,
    ) -> Result<Self> {
        let mut imported = ImportedLines::load(store, import.broker(), import.node)?;
        if import.is_being_collected {
            imported.leave_present_to_collector();
        }
        Ok(Self {
            import,
            imported,
            revived: HashSet::default(),
            has_restored_totals: false,
            writer,
            summary: Summary::default(),
            minute: 0,
            stamps: BTreeMap::new(),
        })
    }

    fn run(mut self, advance: Advance<'_>) -> Result<Summary> {
        for log in &self.import.logs.files {
            log.read(advance, |line, position| {
                let summary = &mut self.summary;
                match line {
                    Line::StatLine(stat_line) => self.gather(log, &stat_line, position)?,
                    Line::Repeat(_) => summary.hour_and_day += 1,
                    Line::Client => summary.client += 1,
                    Line::Other => summary.other += 1,
                    Line::Unreadable => {
                        summary.unreadable += 1;
                        let place = || format!("{}, line {}", log.input.name, position.number);
                        summary.first_unreadable.get_or_insert_with(place);
                    }
                }
                Ok(())
            })?;
            self.end_minute(log)?;
        }
        if let Some(writer) = &mut self.writer {
            writer.finish(&mut self.imported, &self.summary)?;
        } else {
            self.imported.check_limits()?;
        }
        Ok(self.summary)
    }

    /// Adds a line to the minute being read, unless it is to be skipped.
    fn gather(
        &mut self,
        log: &LogFile,
        stat_line: &StatLine<'_>,
        position: LinePosition,
    ) -> Result<()> {
        let minute = minute_of(position.at);
        if minute != self.minute {
            self.end_minute(log)?;
            self.minute = minute;
        }
        if self.imported.is_recorded(minute) {
            self.summary.recorded += 1;
            self.summary.recorded_minutes.insert(minute..minute + 1);
            return Ok(());
        }
        let (kind, point) = (stat_line.kind, stat_line.point);
        if self.imported.stored_kind(stat_line.stat).unwrap_or(kind) != kind {
            self.summary.wrong_kind += 1;
            return Ok(());
        }
        self.summary.invalid_names += u64::from(!is_name(stat_line.stat) || !is_key(stat_line.key));
        let cluster = self.import.broker().cluster();
        let (stat, key) = self.import.survey.series_of(stat_line, cluster);
        let number = self.imported.number(stat, key)?;
        match self.stamps.entry(position.at).or_default().entry(number) {
            Entry::Occupied(first) if first.get().point == point => {
                self.summary.already_imported += 1;
            }
            // After a pause, a broker logs a line for each minute that it missed, all with one
            // stamp. Only the first is taken.
            Entry::Occupied(_) => self.summary.doubled += 1,
            Entry::Vacant(entry) => {
                entry.insert(LineValue {
                    kind,
                    point,
                    posted: 0,
                    has_calls: stat_line.has_calls,
                    line: position.number,
                });
            }
        }
        Ok(())
    }

    /// Compares the minute's lines with those imported before, and stores the new ones.
    fn end_minute(&mut self, log: &LogFile) -> Result<()> {
        if self.stamps.is_empty() {
            return Ok(());
        }
        let held = self.imported.minute(self.minute)?;
        let is_from_export = held.stamps.is_empty() && self.imported.was_logged(self.minute);
        let has_left_out = !is_from_export && self.leave_out_posted()?;
        let (mut record, used) = (held.clone(), self.summary.used);
        self.has_restored_totals = self.restore_totals(&held)?;
        for (stamp, lines) in std::mem::take(&mut self.stamps) {
            match is_from_export {
                true => lines
                    .iter()
                    .try_for_each(|(number, value)| self.take_again(*number, stamp, value))?,
                false => self.take_stamp(log, &mut record, stamp, &lines)?,
            }
        }
        self.store_totals(&mut record)?;
        if record == held && !has_left_out && !self.has_restored_totals && used == self.summary.used
        {
            return Ok(());
        }
        // A dry run never commits, so to save memory it keeps only the records of minutes that come
        // again.
        if self.writer.is_some() || self.import.survey.revisited.contains(self.minute) {
            self.imported.set_minute(self.minute, record);
        }
        match &mut self.writer {
            Some(writer) => writer.end_minute(self.minute, &mut self.imported, &self.summary),
            None => Ok(()),
        }
    }

    /// Takes out the lines of series that events have fed in this minute, and takes their messages
    /// off the broker's totals, so that the topics still add up. Returns whether there were any.
    fn leave_out_posted(&mut self) -> Result<bool> {
        let at = self.minute * MINUTE;
        if self.imported.load_posted(self.minute)?.is_empty() {
            return Ok(false);
        }
        let (imported, before) = (&self.imported, self.summary.posted);
        let posted = imported.posted();
        // For puts and for gets: how many messages to take off the broker's two totals, with and
        // without system topics.
        let (mut left_out, mut has_topics) = ([[0_u64; 2]; 2], [false; 2]);
        for lines in self.stamps.values() {
            for (number, value) in lines {
                let (stat, key) = imported.name(*number);
                let Some(flow) = FLOWS.iter().position(|flow| flow.nums == stat) else {
                    continue;
                };
                has_topics[flow] = true;
                if posted.has(stat, key, at) {
                    let [all, counted] = &mut left_out[flow];
                    *all = all.saturating_add(value.point.sum);
                    if !self.import.is_system(key) {
                        *counted = counted.saturating_add(value.point.sum);
                    }
                }
            }
        }
        for lines in self.stamps.values_mut() {
            lines.retain(|number, value| {
                let (stat, key) = imported.name(*number);
                let total = (0..FLOWS.len()).find_map(|flow| {
                    let which = [FLOWS[flow].broker, FLOWS[flow].counted]
                        .iter()
                        .position(|total| *total == stat)?;
                    Some((flow, which))
                });
                let is_posted = match total {
                    None => posted.has(stat, key, at),
                    Some((flow, which)) => {
                        value.posted = left_out[flow][which].min(value.point.sum);
                        left_out[flow][which] -= value.posted;
                        // Topics can be compared only if both the log and the events have them.
                        // Otherwise the whole total is skipped when events cover it.
                        let nums = FLOWS[flow].nums;
                        match imported.was_sent(nums) {
                            true => !has_topics[flow] && posted.has_any(nums, at),
                            false => imported.was_sent(stat) && posted.has(stat, key, at),
                        }
                    }
                };
                self.summary.posted += u64::from(is_posted);
                if let Some(writer) = self.writer.as_mut().filter(|_| is_posted) {
                    writer.observe(self.minute, value.has_calls);
                }
                !is_posted
            });
        }
        self.stamps.retain(|_, lines| !lines.is_empty());
        Ok(self.summary.posted > before)
    }

    /// Stores the new lines of one stamp, and notes them in `record`. Fails if the other lines
    /// contradict what was imported with that stamp before.
    fn take_stamp(
        &mut self,
        log: &LogFile,
        record: &mut MinuteRecord,
        stamp: i64,
        lines: &Lines,
    ) -> Result<()> {
        let second = (stamp - self.minute * MINUTE) as u8;
        let position = record.stamps.iter().position(|held| held.second == second);
        let mut taken = position.map_or_else(StampRecord::default, |at| record.stamps.remove(at));
        let mut known = taken.series.numbers(self.imported.series_count())?;
        if let Some((line, what)) = self.difference(&taken, &known, stamp, lines)? {
            return Err(Error::conflict(format!(
                "{}, line {line}: {what} from what is already imported for {} with that stamp, so \
                 this is probably another broker's log; name that broker with --broker, or give a \
                 slave's log its own --broker-id",
                log.input.name,
                self.import.broker(),
            )));
        }
        let known_before = known.len();
        for (&number, value) in lines {
            if known[..known_before].binary_search(&number).is_ok() {
                self.take_again(number, stamp, value)?;
                continue;
            }
            known.push(number);
            taken.digest = taken.digest.wrapping_add(digest(number, value.point));
            if [PUT.broker, GET.broker].contains(&self.imported.name(number).0) {
                taken.witnesses.push((number, value.point.sum));
            }
            self.store_line(record, number, stamp, value)?;
        }
        for (&number, value) in lines {
            self.add_arrivals(record, &mut taken, number, value.point)?;
        }
        known.sort_unstable();
        (taken.second, taken.series) = (second, NumberSet::new(&known));
        let position = position.unwrap_or(record.stamps.len());
        record.stamps.insert(position, taken);
        Ok(())
    }

    /// Finds where `lines` contradict those imported before. Returns the line's number, and the
    /// start of a message about it.
    fn difference(
        &self,
        taken: &StampRecord,
        known: &[u32],
        stamp: i64,
        lines: &Lines,
    ) -> Result<Option<(u64, String)>> {
        let shared = || known.iter().filter_map(|n| Some((*n, lines.get(n)?)));
        let Some(first_line) = shared().map(|(_, value)| value.line).min() else {
            return Ok(None);
        };
        let is_whole = shared().count() == known.len();
        if is_whole && digest_of(shared().map(|(n, value)| (n, value.point))) == taken.digest {
            return Ok(None);
        }
        let mut differing = taken.witnesses.iter().find_map(|(number, sum)| {
            let value = lines.get(number).filter(|value| value.point.sum != *sum)?;
            Some((*number, value.line))
        });
        // Only a dry run compares with the history. The writing pass changes the history as it
        // goes, and must not refuse halfway what the dry run accepted.
        if differing.is_none() && self.writer.is_none() {
            let history = self.imported.history(known, self.minute, stamp)?;
            let stored = || known.iter().copied().zip(history.iter().copied());
            // The digest proves that the history is still exactly the lines that were taken.
            if digest_of(stored()) == taken.digest {
                differing = stored().find_map(|(number, point)| {
                    let value = lines.get(&number).filter(|value| value.point != point)?;
                    Some((number, value.line))
                });
            }
        }
        Ok(match differing {
            Some((number, line)) => {
                let (stat, key) = self.imported.name(number);
                Some((line, format!("{stat} of {} differs", Quoted(key))))
            }
            None => is_whole.then(|| (first_line, "this line or one after it differs".to_owned())),
        })
    }

    fn store_line(
        &mut self,
        record: &mut MinuteRecord,
        number: u32,
        stamp: i64,
        value: &LineValue,
    ) -> Result<()> {
        let (kind, peak) = (value.kind, self.edited_peak(number, stamp, value)?);
        if peak.is_some() && self.import.survey.revisited.contains(self.minute) {
            self.revived.insert((stamp, number));
        }
        let is_there = peak.flatten() >= Some(value.point.sum);
        let point = Point::new(value.point.sum - value.posted, value.point.times);
        let (stat, key) = self.imported.name(number);
        self.summary.used += 1;
        (self.summary.used_minutes).insert(self.minute..self.minute + 1);
        let mut is_total = false;
        for (flow, total) in FLOWS.iter().zip(&mut record.totals) {
            if stat == flow.counted {
                total.from_broker = total.from_broker.saturating_add(point.sum);
                (record.has_totals, is_total) = (true, true);
            } else if stat == flow.nums && !self.import.is_system(key) {
                total.from_topics = total.from_topics.saturating_add(point.sum);
            }
        }
        if let Some(writer) = &mut self.writer {
            if kind == Kind::Counter {
                writer.observe(self.minute, value.has_calls);
            }
            if !is_total && !is_there {
                writer.add((stat, key), kind, dated(kind, self.minute, stamp), point)?;
            }
        }
        Ok(())
    }

    /// If the line counts deferred messages whose arrival the broker does not log, counts them as
    /// having arrived. Lines that were imported before come here too, since the user may give the
    /// broker's version only in a later import.
    fn add_arrivals(
        &mut self,
        record: &mut MinuteRecord,
        taken: &mut StampRecord,
        number: u32,
        point: Point,
    ) -> Result<()> {
        let (stat, key) = self.imported.name(number);
        let Some((deferred, stat)) = Deferred::sent_in(stat, key) else {
            return Ok(());
        };
        let at = self.minute * MINUTE;
        let is_added = || taken.witnesses.iter().any(|(held, _)| *held == number);
        // Events name the real topics, so those of this minute may hold the same messages.
        if point.sum == 0 || is_added() || self.imported.posted().has_any(PUT.nums, at) {
            return Ok(());
        }
        let messages = if stat == PUT.nums { point.sum } else { 0 };
        let summary = &mut self.summary;
        let tally = match (self.import.arrivals(deferred, self.minute), deferred) {
            (Arrivals::Logged, _) => return Ok(()),
            (Arrivals::Unknown, _) => {
                summary.doubtful = summary.doubtful.saturating_add(messages);
                return Ok(());
            }
            (Arrivals::Missing, Deferred::Delayed) => &mut summary.delayed,
            (Arrivals::Missing, Deferred::Transactional) => &mut summary.transactional,
        };
        *tally = tally.saturating_add(messages);
        summary.used_minutes.insert(self.minute..self.minute + 1);
        taken.witnesses.push((number, point.sum));
        let [puts, _] = &mut record.totals;
        puts.from_topics = puts.from_topics.saturating_add(messages);
        puts.from_broker = puts.from_broker.saturating_add(messages);
        if let Some(writer) = &mut self.writer {
            writer.add((stat, deferred.topic()), Kind::Counter, at, point)?;
            let broker = (PUT.broker, self.import.broker().cluster());
            writer.add(broker, Kind::Counter, at, Point::new(messages, 0))?;
            writer.estimate(self.minute);
        }
        Ok(())
    }

    /// Adds to the daily totals what this minute still owes them. The broker's own totals are used
    /// if the log has them, and otherwise the sum of its topics.
    fn store_totals(&mut self, record: &mut MinuteRecord) -> Result<()> {
        let has_totals = record.has_totals || self.import.survey.with_totals.contains(self.minute);
        let totals = record.totals.iter_mut().zip(&mut self.summary.messages);
        for (flow, (total, messages)) in FLOWS.iter().zip(totals) {
            let due = total.take_due(has_totals);
            *messages = messages.saturating_add(due);
            if let Some(writer) = &mut self.writer {
                let series = (flow.counted, self.import.broker().cluster());
                let point = Point::new(due, 0);
                writer.add(series, Kind::Counter, self.minute * MINUTE, point)?;
            }
        }
        Ok(())
    }
}

fn digest_of(lines: impl Iterator<Item = (u32, Point)>) -> u32 {
    let digests = lines.map(|(number, point)| digest(number, point));
    digests.fold(0, u32::wrapping_add)
}
