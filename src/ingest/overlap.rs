//! Finds which source counted a series in a minute, so that no other source counts it again.
//!
//! A log and the collector each give a series' whole count, while events give only some of its
//! calls. The first source to count a series in a minute keeps that series for that minute, and
//! other sources may still count other series. Events and the recorder add to each other, since
//! each reports calls of its own.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;

use crate::error::Result;
use crate::model::{BrokerName, Kind, MASTER, Ranges, Series, Source, stats};
use crate::query::{BrokerSpans, each_sum};
use crate::storage::{Level, Selection, Slot, Snapshot};
use crate::time::{HOUR, MINUTE};

/// For each of one broker's `candidates`, whether a log or the collector has counted it or will
/// count it. A candidate is a counter and a Unix second. `is_being_collected` says whether a
/// collector is running for the broker, in which case it will catch up on the time since its last
/// poll.
pub(crate) fn counted_elsewhere(
    snapshot: &Snapshot,
    broker: &BrokerName,
    is_being_collected: bool,
    candidates: &[(&Series, i64)],
) -> Result<Vec<bool>> {
    let mut counted = vec![false; candidates.len()];
    let times = || candidates.iter().map(|(_, at)| *at);
    let (Some(entry), Some(first), Some(last)) = (
        snapshot.catalog.broker(broker),
        times().min(),
        times().max(),
    ) else {
        return Ok(counted);
    };
    let spans = BrokerSpans::load(snapshot, entry.id, &(first..last + 1))?;
    for ((series, at), is_counted) in candidates.iter().zip(&mut counted) {
        let Some(stat) = stats::known(&series.family.stat) else {
            continue;
        };
        let extent = spans.extent(|source| stat.collected_by.contains(&source));
        if extent
            .is_some_and(|extent| extent.start <= *at && (*at < extent.end || is_being_collected))
        {
            *is_counted = match stat.shape.topic(&series.key) {
                Some(topic) => snapshot.is_topic_collected(broker, topic)?,
                None => true,
            };
        }
    }
    let logged = spans.spans(Source::is_log);
    let in_logs =
        Vec::from_iter((0..candidates.len()).filter(|index| logged.contains(candidates[*index].1)));
    if !in_logs.is_empty() {
        let names = in_logs.iter().map(|index| {
            let (series, at) = candidates[*index];
            (&*series.family.stat, &*series.key, at.div_euclid(MINUTE))
        });
        let names = Vec::from_iter(names);
        for node in log_nodes(snapshot, entry.id)? {
            let has_lines = snapshot.are_logged(broker, node, &names)?;
            for (index, has_line) in in_logs.iter().zip(has_lines) {
                counted[*index] |= has_line;
            }
        }
    }
    Ok(counted)
}

/// The nodes of a broker for which a log has been imported.
fn log_nodes(snapshot: &Snapshot, broker: u16) -> Result<BTreeSet<u64>> {
    let coverage_keys = snapshot.coverage_keys(broker)?.into_iter();
    Ok(coverage_keys
        .filter(|(key, _)| key.source.is_log())
        .map(|(key, _)| key.node)
        .collect())
}

/// The counters that events have fed on one broker, in each minute of one hour.
#[derive(Debug, Default)]
pub(crate) struct PostedHour {
    seconds: Range<i64>,
    /// By stat and key, a bit for each minute.
    minutes: HashMap<String, HashMap<String, u64>>,
}

impl PostedHour {
    /// Loads the hour that holds `unix`. Events always count for a broker's master, so the result
    /// is empty for any other `node`.
    pub fn load(snapshot: &Snapshot, broker: &BrokerName, node: u64, unix: i64) -> Result<Self> {
        let catalog = &snapshot.catalog;
        let seconds = catalog.calendar.day_at(unix).hour_at(unix);
        let mut posted = Self {
            seconds: seconds.clone(),
            ..Self::default()
        };
        let Some(entry) = catalog.broker(broker).filter(|_| node == MASTER) else {
            return Ok(posted);
        };
        // Where the minutes have expired, a series that has anything in the hour or the day is taken
        // to have it in every minute in which any event came.
        let slot = Slot::at(&catalog.calendar, seconds.start);
        let level = Level::ALL
            .into_iter()
            .find(|level| !catalog.dropped(*level).contains(slot));
        let level = level.unwrap_or(Level::Day);
        let slots = slot.floor(level)..slot.after(level.max(Level::Hour));
        let with_events = BrokerSpans::load(snapshot, entry.id, &seconds)?.spans(Source::is_events);
        let any_event = (0..HOUR / MINUTE).fold(0, |bits, minute| {
            let start = seconds.start + minute * MINUTE;
            bits | u64::from(with_events.overlaps(start..start + MINUTE)) << minute
        });

        for stat in catalog.stats.iter().filter(|it| it.kind == Kind::Counter) {
            let is_possible =
                level == Level::Minute || entry.facts.sent_since.contains_key(&stat.name);
            let Some(family) = catalog.family(broker, &stat.name).filter(|_| is_possible) else {
                continue;
            };
            let selection = Selection::all(family, Kind::Counter);
            let mut bits = HashMap::<u32, u64>::default();
            snapshot.scan(level, slots.clone(), &selection, |n, slot, _| {
                *bits.entry(n).or_default() |= match level {
                    Level::Minute => 1 << slot.minute(),
                    _ => any_event,
                };
            })?;
            if !bits.is_empty() {
                let keys = posted.minutes.entry(stat.name.clone()).or_default();
                snapshot.keys(&selection, |n, key| {
                    keys.extend(bits.get(&n).map(|bits| (key.to_owned(), *bits)))
                })?;
            }
        }
        for node in log_nodes(snapshot, entry.id)? {
            posted.leave_out_log(snapshot, broker, node)?;
        }
        Ok(posted)
    }

    /// Clears the minutes in which a series got its counts from a log, and so not from events.
    fn leave_out_log(&mut self, snapshot: &Snapshot, broker: &BrokerName, node: u64) -> Result<()> {
        if self.minutes.is_empty() {
            return Ok(());
        }
        let minutes = self.seconds.start / MINUTE..self.seconds.end / MINUTE;
        snapshot.each_logged(broker, node, &minutes, |stat, key, logged| {
            if let Some(bits) = self.minutes.get_mut(stat).and_then(|it| it.get_mut(key)) {
                *bits &= !logged;
            }
        })?;
        self.minutes
            .values_mut()
            .for_each(|keys| keys.retain(|_, bits| *bits != 0));
        self.minutes.retain(|_, keys| !keys.is_empty());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.minutes.is_empty()
    }

    pub fn includes(&self, unix: i64) -> bool {
        self.seconds.contains(&unix)
    }

    /// Whether events fed this series in the minute that holds `unix`.
    pub fn has(&self, stat: &str, key: &str, unix: i64) -> bool {
        let bits = self.minutes.get(stat).and_then(|keys| keys.get(key));
        bits.is_some_and(|bits| bits & self.bit(unix) != 0)
    }

    /// Whether events fed any key of `stat` in that minute.
    pub fn has_any(&self, stat: &str, unix: i64) -> bool {
        let mut keys = self.minutes.get(stat).into_iter().flat_map(HashMap::values);
        keys.any(|bits| bits & self.bit(unix) != 0)
    }

    fn bit(&self, unix: i64) -> u64 {
        1 << ((unix - self.seconds.start) / MINUTE).clamp(0, 59)
    }
}

/// What events counted on one broker during a gap between two polls, by stat, key and day. The
/// collector adds only the rest of what it finds.
#[derive(Debug, Default)]
pub(crate) struct PostedSums(HashMap<(&'static str, i64), HashMap<String, u64>>);

impl PostedSums {
    /// Loads the sums for the gap `seconds`, widened to whole minutes.
    pub fn load(snapshot: &Snapshot, broker: &BrokerName, seconds: Range<i64>) -> Result<Self> {
        let mut posted = Self::default();
        let Some(entry) = snapshot.catalog.broker(broker) else {
            return Ok(posted);
        };
        let spans = BrokerSpans::load(snapshot, entry.id, &seconds)?;
        let whole_minutes = |span: Range<i64>| {
            span.start / MINUTE * MINUTE..(span.end + MINUTE - 1) / MINUTE * MINUTE
        };
        let of = |is_chosen: &dyn Fn(Source) -> bool| {
            Ranges::from_iter(spans.spans(is_chosen).iter().map(whole_minutes))
        };

        let collected = stats::KNOWN.iter().filter(|stat| {
            stat.kind == Kind::Counter
                && stat.shape.has_topic()
                && !stat.collected_by.is_empty()
                && entry.facts.sent_since.contains_key(stat.name)
        });
        for stat in collected.map(|stat| stat.name) {
            let has_counted = |source: Source| !source.is_events() && source.supplies(stat);
            let minutes = of(&Source::is_events).without(&of(&has_counted));
            for span in minutes.within(whole_minutes(seconds.clone())) {
                let mut start = span.start;
                while start < span.end {
                    let day = snapshot.catalog.calendar.day_at(start);
                    let part = start..span.end.min(day.end).max(start + MINUTE);
                    let sums = posted.0.entry((stat, day.start)).or_default();
                    each_sum(snapshot, broker, stat, &part, |key, sum| {
                        let held = sums.entry(key.to_owned()).or_default();
                        *held = held.saturating_add(sum);
                    })?;
                    start = part.end;
                }
            }
        }
        Ok(posted)
    }

    /// Subtracts from `found`, the collector's count for a series, what events counted for it on
    /// that day. Each count from events is subtracted only once, however many calls are made.
    pub fn remainder(&mut self, stat: &'static str, key: &str, day_start: i64, found: u64) -> u64 {
        let sums = self.0.get_mut(&(stat, day_start));
        let Some(posted) = sums.and_then(|sums| sums.get_mut(key)) else {
            return found;
        };
        let shared = found.min(*posted);
        *posted -= shared;
        found - shared
    }

    /// What events counted for the keys of `stat` that are chosen, on that day.
    pub fn total(
        &self,
        stat: &'static str,
        day_start: i64,
        is_chosen: impl Fn(&str) -> bool,
    ) -> u64 {
        let sums = self.0.get(&(stat, day_start)).into_iter().flatten();
        sums.filter(|(key, _)| is_chosen(key))
            .fold(0, |total, (_, sum)| total.saturating_add(*sum))
    }
}
