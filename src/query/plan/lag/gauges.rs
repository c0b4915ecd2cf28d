//! Reads one broker's stats for a list of keys, as they stood at one time.

use std::ops::Range;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::model::stats::key_parts;
use crate::model::{Kind, Point, Source};
use crate::query::Caveat;
use crate::query::plan::coverage::Known;
use crate::query::plan::found::{FoundSeries, KeySearch};
use crate::query::plan::grid;
use crate::query::plan::scope::Scope;
use crate::query::plan::spans::{Supply, lands_by_minute, reporting_delay};
use crate::storage::{BrokerEntry, Level, Slot};
use crate::time::MINUTE;

/// A group is judged over this long if its source is not the collector, and such a source's reading
/// stays fresh for as long. Rates are over this long too.
pub(crate) const JUDGED_SECONDS: i64 = 5 * MINUTE;
/// Looking one key up costs about as much as scanning this many.
const KEYS_PER_LOOKUP: usize = 8;

/// The time that a question about lag asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LagTime {
    /// The last readings.
    Now,
    /// The highest readings of the minute that starts at this Unix second.
    Minute(i64),
}

impl LagTime {
    /// The time that the parameter `at` names.
    pub fn of(scope: &Scope<'_>) -> Result<Self> {
        let Some(at) = &scope.query.at else {
            return Ok(Self::Now);
        };
        let unix = at
            .start_ms(scope.calendar(), scope.now_ms)
            .div_euclid(1_000);
        let (minute, shown) = (unix - unix.rem_euclid(MINUTE), scope.timestamp(unix));
        if minute > scope.now() + MINUTE {
            return Err(Error::invalid(format!("at: {shown} is in the future")));
        }
        if scope
            .catalog()
            .dropped(Level::Minute)
            .contains(Slot::at(scope.calendar(), minute))
        {
            let message =
                format!("at: the minutes of {shown} have expired; `history lag` has its hours");
            return Err(Error::not_found(message));
        }
        Ok(if minute + MINUTE > scope.now() {
            Self::Now
        } else {
            Self::Minute(minute)
        })
    }

    /// Its last Unix second.
    pub fn second(self, scope: &Scope<'_>) -> i64 {
        match self {
            Self::Now => scope.now(),
            Self::Minute(start) => start + MINUTE - 1,
        }
    }
}

/// For how long a broker's reading stays fresh.
pub(crate) fn fresh_seconds(broker: &BrokerEntry) -> i64 {
    match broker.is_collected() {
        true => reporting_delay(Source::Gauges, &broker.facts),
        false => JUDGED_SECONDS,
    }
}

/// The last reading of each of a broker's gauges, where it is fresh.
pub(crate) fn fresh_readings(
    scope: &Scope<'_>,
    broker: &BrokerEntry,
    found: &FoundSeries<'_>,
) -> Result<impl Iterator<Item = Option<u64>>> {
    let readings = BrokerKeys::new(scope, broker, LagTime::Now, Vec::new()).fresh(found)?;
    Ok(readings.into_iter().map(|reading| Some(reading?.1)))
}

/// A counter's pace over the last minutes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    pub per_second: f64,
    /// `None` if it was observed.
    pub caveat: Option<Caveat>,
}

/// Some keys on one broker. Every method gives its results in the order of the keys.
pub(super) struct BrokerKeys<'k, 'a> {
    pub scope: &'k Scope<'a>,
    pub broker: &'k BrokerEntry,
    pub time: LagTime,
    pub keys: Vec<&'k str>,
    /// Each distinct key's first position.
    positions: HashMap<&'k str, usize>,
}

impl<'k, 'a> BrokerKeys<'k, 'a> {
    pub fn new(
        scope: &'k Scope<'a>,
        broker: &'k BrokerEntry,
        time: LagTime,
        keys: Vec<&'k str>,
    ) -> Self {
        let positions = keys
            .iter()
            .enumerate()
            .rev()
            .map(|(at, key)| (*key, at))
            .collect();
        Self {
            scope,
            broker,
            time,
            keys,
            positions,
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.positions.contains_key(key)
    }

    /// Other keys, on the same broker at the same time.
    pub fn with(&self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        Self::new(
            self.scope,
            self.broker,
            self.time,
            keys.into_iter().collect(),
        )
    }

    /// The topic of each `topic@group`.
    pub fn topics(&self) -> Self {
        self.with(
            self.keys
                .iter()
                .map(|key| key_parts(key).next().unwrap_or(key)),
        )
    }

    pub fn second(&self) -> i64 {
        self.time.second(self.scope)
    }

    /// The earliest Unix second at which a reading is still fresh.
    pub fn fresh_from(&self) -> i64 {
        self.second() - fresh_seconds(self.broker)
    }

    /// What `read` gives for each key's series of `stat`, or `None` where there is no such series.
    pub fn read<T: Clone>(
        &self,
        stat: &str,
        read: impl FnOnce(&FoundSeries<'_>) -> Result<Vec<T>>,
    ) -> Result<Vec<Option<T>>> {
        let family = self.scope.catalog().family(self.broker.name(), stat);
        let count = family.map_or(Ok(0), |family| self.scope.snapshot.series_count(family))?;
        let search = match self.keys.len() * KEYS_PER_LOOKUP <= count as usize {
            true => KeySearch::Among(&self.keys),
            false => KeySearch::Prefix(""),
        };
        let found = self
            .scope
            .find(self.broker, stat, search, |key| self.contains(key))?;
        let mut results = vec![None; self.keys.len()];
        for (key, result) in found.keys().zip(read(&found)?) {
            results[self.positions[key]] = Some(result);
        }
        if self.positions.len() < self.keys.len() {
            results = self
                .keys
                .iter()
                .map(|key| results[self.positions[key]].clone())
                .collect();
        }
        Ok(results)
    }

    /// Each key's fresh reading of a gauge.
    pub fn values(&self, stat: &str) -> Result<Vec<Option<u64>>> {
        let values = self.read(stat, |found| self.fresh(found))?;
        Ok(values.into_iter().map(|value| Some(value??.1)).collect())
    }

    /// The Unix second and the value of each series' fresh reading.
    pub fn fresh(&self, found: &FoundSeries<'_>) -> Result<Vec<Option<(i64, u64)>>> {
        if self.time != LagTime::Now {
            let peaks = self.peaks(found, self.fresh_from())?;
            return Ok(peaks
                .into_iter()
                .map(|minutes| minutes.last().copied())
                .collect());
        }
        let fresh_from = self.fresh_from();
        let current = found.readings()?.into_iter().map(|reading| {
            let reading = reading?.current()?;
            Some((reading.at_ms.div_euclid(1_000), reading.value))
                .filter(|(at, _)| *at >= fresh_from)
        });
        Ok(current.collect())
    }

    /// Each series' minutes with a reading from `from` on, in order: their starts and their peaks.
    pub fn peaks(&self, found: &FoundSeries<'_>, from: i64) -> Result<Vec<Vec<(i64, u64)>>> {
        let peaks =
            |own: Vec<(i64, Point)>| own.into_iter().map(|(start, it)| (start, it.sum)).collect();
        Ok(self
            .minutes(found, from, Kind::Gauge)?
            .into_iter()
            .map(peaks)
            .collect())
    }

    /// Each series' minutes with a record from `from` on, in order: their starts and their points.
    pub fn minutes(
        &self,
        found: &FoundSeries<'_>,
        from: i64,
        kind: Kind,
    ) -> Result<Vec<Vec<(i64, Point)>>> {
        let calendar = self.scope.calendar();
        let seconds = grid::widen(calendar, Level::Minute, &(from..self.second() + 1));
        let minutes = Vec::from_iter(grid::buckets(calendar, Level::Minute, seconds.clone()));
        let mut points = vec![Vec::<(i64, Point)>::new(); found.keys().count()];
        found.scan(
            Level::Minute,
            &grid::slots(calendar, &seconds),
            |_| true,
            |index, slot, point| {
                let Ok(minute) = minutes.binary_search_by_key(&slot, |minute| minute.slot) else {
                    return;
                };
                let (own, start) = (&mut points[index], minutes[minute].seconds.start);
                match own.binary_search_by_key(&start, |(start, _)| *start) {
                    Ok(at) => own[at].1.merge(point, kind),
                    Err(at) => own.insert(at, (start, point)),
                }
            },
        )?;
        Ok(points)
    }

    /// Each key's rate per second of a counter, over the last minutes that its source has reported.
    pub fn rates(&self, stat: &str) -> Result<Vec<Option<Rate>>> {
        let (scope, facts, at) = (self.scope, &self.broker.facts, self.second());
        let spans = scope.spans_of(self.broker, &(at - 3 * JUDGED_SECONDS..at + 1))?;
        let Supply {
            pending,
            in_service,
            ..
        } = spans.supply(facts, &[stat], scope.now());
        let known = Known::new(
            [(&spans, facts)],
            &[stat],
            Kind::Counter,
            &scope.snapshot.catalog,
            scope.now(),
        );
        let known_seconds = |seconds: &Range<i64>| {
            let coverage = known.over(seconds).coverage;
            coverage.observed_seconds + coverage.estimated_seconds
        };
        // The collector's counts land once a minute, so only whole minutes give a true rate. A source
        // that has not finished one yet gives what it has.
        let end = if pending.contains(&at) {
            pending.start
        } else {
            at + 1
        };
        let end = end - end.rem_euclid(MINUTE);
        let mut seconds = end - JUDGED_SECONDS..end;
        let is_by_minute = lands_by_minute(facts, stat);
        if let Some(first) = in_service.filter(|_| is_by_minute) {
            let first_whole = first.start + (-first.start).rem_euclid(MINUTE);
            seconds.start = first_whole.clamp(seconds.start, end);
        }
        let backfill_end = spans.backfilled_until(facts, stat);
        let live_from = backfill_end.map_or(seconds.start, |end| end + (-end).rem_euclid(MINUTE));
        if live_from > end {
            return Ok(vec![None; self.keys.len()]);
        }
        seconds.start = seconds.start.max(live_from);
        // Any other estimate stands in only until a whole minute has been observed after it.
        let mut starts = (seconds.start..end).step_by(MINUTE as usize);
        let observed_from =
            starts.find(|start| known.over(&(*start..end)).coverage.estimated_seconds == 0);
        if let Some(start) = observed_from.filter(|start| known_seconds(&(*start..end)) > 0) {
            seconds.start = start;
        }
        let mut length = known_seconds(&seconds);
        if let (0, so_far @ 1..) = (length, known_seconds(&(end..end + MINUTE))) {
            seconds = end..end + MINUTE;
            length = if is_by_minute {
                MINUTE.unsigned_abs()
            } else {
                so_far
            };
        }
        let certainty = known.over(&seconds);
        // Dated events bring counts and no coverage.
        let length = if length == 0 {
            JUDGED_SECONDS as f64
        } else {
            length as f64
        };
        let points = self.read(stat, |found| found.points(&seconds))?;
        let rate = |(key, point): (&&str, Option<Point>)| {
            if known.omits(key, &seconds) {
                return None;
            }
            let figure = certainty.figure(point.unwrap_or_default());
            Some(Rate {
                per_second: figure.known()? as f64 / length,
                // Unknown time is not in `length`, so it does not make the rate too low.
                caveat: figure.caveat.filter(|it| *it == Caveat::Estimated),
            })
        };
        Ok(self.keys.iter().zip(points).map(rate).collect())
    }
}
