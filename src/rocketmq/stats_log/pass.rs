//! One pass over the logs that tells new lines from known ones, a minute at a time.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::arrivals::{Arrivals, Deferred};
use super::file::{LogFile, Position};
use super::ledger::{Ledger, dated};
use super::line::{Figure, Line};
use super::survey::minute_of;
use super::writer::Writer;
use super::{Import, Summary};
use crate::error::{Error, Quoted, Result};
use crate::model::names::{is_key, is_name};
use crate::model::stats::{FLOWS, GET, PUT};
use crate::model::{Kind, Point};
use crate::storage::logged::{MinuteRecord, NumberSet, StampRecord, digest};
use crate::time::MINUTE;

/// The lines of one stamp, by series number.
type Lines = BTreeMap<u32, Value>;

#[derive(Clone, Copy)]
struct Value {
    kind: Kind,
    point: Point,
    /// The part of `point.sum` that events have counted, in a line that holds a broker's total.
    posted: u64,
    has_calls: bool,
    line: u64,
}

pub(super) struct Pass<'a> {
    import: &'a Import,
    ledger: Ledger<'a>,
    /// `None` in a rehearsal.
    writer: Option<Writer<'a>>,
    summary: Summary,
    /// The minute being read, and its lines so far by their Unix time.
    minute: i64,
    stamps: BTreeMap<i64, Lines>,
}

impl<'a> Pass<'a> {
    pub fn new(import: &'a Import, ledger: Ledger<'a>, writer: Option<Writer<'a>>) -> Self {
        Self {
            import,
            ledger,
            writer,
            summary: Summary::default(),
            minute: 0,
            stamps: BTreeMap::new(),
        }
    }

    pub fn run(mut self, logs: &[LogFile], advance: &dyn Fn(u64)) -> Result<Summary> {
        for log in logs {
            log.read(advance, |line, position| {
                let summary = &mut self.summary;
                match line {
                    Line::Figure(figure) => self.gather(log, &figure, position)?,
                    Line::Repeat(_) => summary.hour_and_day += 1,
                    Line::Client => summary.client += 1,
                    Line::Other => summary.other += 1,
                    Line::Unreadable => {
                        summary.unreadable += 1;
                        let place = || format!("{}, line {}", log.name, position.number);
                        summary.first_unreadable.get_or_insert_with(place);
                    }
                }
                Ok(())
            })?;
            self.end_minute(log)?;
        }
        if let Some(writer) = &mut self.writer {
            writer.commit(&mut self.ledger, &self.summary)?;
        } else {
            self.ledger.check_room()?;
        }
        Ok(self.summary)
    }

    fn gather(&mut self, log: &LogFile, figure: &Figure<'_>, position: Position) -> Result<()> {
        let minute = minute_of(position.at);
        if minute != self.minute {
            self.end_minute(log)?;
            self.minute = minute;
        }
        if self.ledger.is_recorded(minute) {
            self.summary.recorded += 1;
            self.summary.recorded_minutes.insert(minute..minute + 1);
            return Ok(());
        }
        let &Figure {
            kind,
            point,
            has_calls,
            ..
        } = figure;
        if self.ledger.stored_kind(figure.stat).unwrap_or(kind) != kind {
            self.summary.wrong_kind += 1;
            return Ok(());
        }
        self.summary.invalid_names += u64::from(!is_name(figure.stat) || !is_key(figure.key));
        let (stat, key) = self
            .import
            .survey
            .series_of(figure, self.import.broker().cluster());
        let number = self.ledger.number(stat, key)?;
        match self.stamps.entry(position.at).or_default().entry(number) {
            Entry::Occupied(first) if first.get().point == point => {
                self.summary.already_imported += 1;
            }
            // After a pause, a broker makes up for the minutes it missed within one second.
            Entry::Occupied(_) => self.summary.doubled += 1,
            Entry::Vacant(entry) => {
                let line = position.number;
                entry.insert(Value {
                    kind,
                    point,
                    posted: 0,
                    has_calls,
                    line,
                });
            }
        }
        Ok(())
    }

    fn end_minute(&mut self, log: &LogFile) -> Result<()> {
        if self.stamps.is_empty() {
            return Ok(());
        }
        let held = self.ledger.minute(self.minute)?;
        let has_left_out = self.leave_out_posted()?;
        let mut record = held.clone();
        for (stamp, lines) in std::mem::take(&mut self.stamps) {
            self.take_stamp(log, &mut record, stamp, &lines)?;
        }
        self.store_totals(&mut record)?;
        if record == held && !has_left_out {
            return Ok(());
        }
        // A rehearsal never commits, so it keeps only the records that it will look at again.
        if self.writer.is_some() || self.import.survey.revisited.contains(self.minute) {
            self.ledger.set_minute(self.minute, record);
        }
        match &mut self.writer {
            Some(writer) => writer.end_minute(&mut self.ledger, &self.summary),
            None => Ok(()),
        }
    }

    /// Takes out the lines of series that events have fed in this minute, and takes their messages
    /// off the broker's totals, so that the topics still add up. Returns whether there were any.
    fn leave_out_posted(&mut self) -> Result<bool> {
        let at = self.minute * MINUTE;
        if self.ledger.load_posted(self.minute)?.is_empty() {
            return Ok(false);
        }
        let (ledger, before) = (&self.ledger, self.summary.posted);
        let posted = ledger.posted();
        // For each flow: what its topic lines that are left out add to its two totals.
        let (mut left_out, mut has_topics) = ([[0_u64; 2]; 2], [false; 2]);
        for lines in self.stamps.values() {
            for (number, value) in lines {
                let (stat, key) = ledger.name(*number);
                let Some(flow) = FLOWS.iter().position(|flow| flow.nums == stat) else {
                    continue;
                };
                has_topics[flow] = true;
                if posted.has(stat, key, at) {
                    let [all, counted] = &mut left_out[flow];
                    *all = all.saturating_add(value.point.sum);
                    *counted = counted.saturating_add(if self.import.is_system(key) {
                        0
                    } else {
                        value.point.sum
                    });
                }
            }
        }
        for lines in self.stamps.values_mut() {
            lines.retain(|number, value| {
                let (stat, key) = ledger.name(*number);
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
                        // Without topics on both sides, the totals themselves are compared.
                        let nums = FLOWS[flow].nums;
                        match ledger.was_sent(nums) {
                            true => !has_topics[flow] && posted.has_any(nums, at),
                            false => ledger.was_sent(stat) && posted.has(stat, key, at),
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
        let mut known = taken.series.numbers(self.ledger.series_count())?;
        if let Some((line, what)) = self.difference(&taken, &known, stamp, lines)? {
            return Err(Error::conflict(format!(
                "{}, line {line}: {what} from what is already imported for {} with that stamp, so \
                 this is probably another broker's log; name that broker with --broker, or give a \
                 slave's log its own --broker-id",
                log.name,
                self.import.broker(),
            )));
        }
        let known_before = known.len();
        for (&number, value) in lines {
            if known[..known_before].binary_search(&number).is_ok() {
                self.summary.already_imported += 1;
                continue;
            }
            known.push(number);
            taken.digest = taken.digest.wrapping_add(digest(number, value.point));
            if [PUT.broker, GET.broker].contains(&self.ledger.name(number).0) {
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

    /// The line at which `lines` contradict those taken before, and the start of a sentence on it.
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
        // The history changes under the last pass, which must not refuse what was rehearsed.
        if differing.is_none() && self.writer.is_none() {
            let history = self.ledger.history(known, self.minute, stamp)?;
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
                let (stat, key) = self.ledger.name(number);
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
        value: &Value,
    ) -> Result<()> {
        let (kind, point) = (
            value.kind,
            Point::new(value.point.sum - value.posted, value.point.times),
        );
        let (stat, key) = self.ledger.name(number);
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
            if !is_total {
                writer.add((stat, key), kind, dated(kind, self.minute, stamp), point)?;
            }
        }
        Ok(())
    }

    /// Counts a line's messages as having reached their topics, if the broker would not log that.
    /// It is asked of known lines too, since a later import may be told the broker's version.
    fn add_arrivals(
        &mut self,
        record: &mut MinuteRecord,
        taken: &mut StampRecord,
        number: u32,
        point: Point,
    ) -> Result<()> {
        let (stat, key) = self.ledger.name(number);
        let Some((deferred, stat)) = Deferred::sent_in(stat, key) else {
            return Ok(());
        };
        let at = self.minute * MINUTE;
        let is_added = || taken.witnesses.iter().any(|(held, _)| *held == number);
        // Events name the real topics, so those of this minute may hold the same messages.
        if point.sum == 0 || is_added() || self.ledger.posted().has_any(PUT.nums, at) {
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
