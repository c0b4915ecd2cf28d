//! `windows`: RocketMQ's rolling minute, hour and day, aligned to the local day.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[cfg(feature = "http")]
use super::rendering::*;
use crate::error::{Error, Result};
use crate::model::{Kind, Point};
use crate::query::parameters::{AT, KEY, STAT, Usage};
use crate::query::plan::coverage::Known;
use crate::query::plan::grid::RangePieces;
use crate::query::plan::scope::{BrokerSeries, Scope, SelectedStat};
use crate::query::plan::spans::{extent_of, lands_by_minute};
use crate::query::{Caveat, Figure, Query, Question, Reader};
use crate::time::{Calendar, HOUR, MINUTE, Timestamp};

pub(super) static QUESTION: Question = Question {
    name: "windows",
    command_help: "Show a counter's rolling minute, hour and day",
    route_summary: "RocketMQ's rolling minute, hour and day of a counter",
    takes: &[
        STAT,
        KEY.usage(Usage::Required {
            listed_by: "series",
        })
        .help("A key, as `series` lists them.")
        .examples(&["orders"]),
        AT,
    ],
    #[cfg(feature = "http")]
    handler: Handler::new::<Windows>(|reader, request| {
        let (stat, key) = (&request.argument(STAT), &request.argument(KEY));
        Ok(Box::new(reader.windows(stat, key, &request.query)?))
    }),
};

/// The three windows of one series. One whose data has expired is `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Windows {
    /// The stat, as it is stored.
    pub stat: String,
    /// The key.
    pub key: String,
    /// The last six 10-second periods. From another process, in the past, or for a collected broker,
    /// the last whole minute.
    pub minute: Option<Window>,
    /// The last six 10-minute periods.
    pub hour: Option<Window>,
    /// The last 24 hours.
    pub day: Option<Window>,
    /// The lifetime total.
    pub total: Figure,
}

/// A rolling window. It ends with the last whole period, and starts no earlier than the period of
/// the series' first record.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Window {
    /// Its first instant.
    pub start: Timestamp,
    /// The instant after its last.
    pub end: Timestamp,
    /// What was counted in it.
    pub sum: u64,
    /// In how many calls; `None` where the source does not count calls.
    pub times: Option<u64>,
    /// `sum` a second; 0 for an empty window.
    pub tps: f64,
    /// `sum` a call; 0 without calls, and `None` if `times` is.
    pub avgpt: Option<f64>,
    /// `None` if `sum` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

impl Window {
    /// The arithmetic is RocketMQ's, step for step, so that the doubles are equal.
    pub(crate) fn new(
        calendar: &Calendar,
        seconds: &Range<i64>,
        sum: u64,
        times: Option<u64>,
    ) -> Self {
        let ratio = |dividend: f64, divisor: u64| {
            if divisor == 0 {
                0.0
            } else {
                dividend / divisor as f64
            }
        };
        Self {
            start: calendar.timestamp(seconds.start),
            end: calendar.timestamp(seconds.end),
            sum,
            times,
            tps: ratio(
                sum as f64 * 1_000.0,
                seconds.end.abs_diff(seconds.start) * 1_000,
            ),
            avgpt: times.map(|times| ratio(sum as f64, times)),
            caveat: None,
        }
    }
}

impl Reader {
    /// The windows of a counter's `key` at the moment `at` (default: now). While a broker is being
    /// collected, its present windows end where the collector's reports do.
    pub fn windows(&self, stat: &str, key: &str, query: &Query) -> Result<Windows> {
        Ok(self.windows_and_pace(stat, key, query)?.0)
    }

    /// The windows, and whether their minute tells the counter's pace.
    pub(crate) fn windows_and_pace(
        &self,
        stat: &str,
        key: &str,
        query: &Query,
    ) -> Result<(Windows, bool)> {
        self.answer(&QUESTION, query, |scope| {
            let target = scope.target(stat, Some(key))?;
            if target.kind == Kind::Gauge {
                return Err(Error::invalid(format!(
                    "{} is a gauge and has no windows; use `history` or `series`",
                    target.stat
                )));
            }
            let calendar = scope.calendar();
            let at_ms = query
                .at
                .as_ref()
                .map_or(scope.now_ms, |at| at.start_ms(calendar, scope.now_ms));
            let at = at_ms.min(scope.now_ms).div_euclid(1_000);
            let names = target.parts.iter().filter_map(|part| part.name);
            let first = names.map(|name| name.first_seen()).min().unwrap_or(at);
            let lifetime = first..scope.now() + 1;
            let known = scope.known(&target, &(first.min(at) - HOUR..lifetime.end))?;
            // The collector's counts land up to a minute's worth at a time, so a window that rolled on
            // between two of its reports would hold too few of them, or too many.
            let is_now = at_ms >= scope.now_ms;
            let is_collected = is_now && is_being_collected(scope, &target)?;
            let at = if is_collected {
                known.reported_until(at)
            } else {
                at
            };
            let window = |(seconds, point): (Range<i64>, Point)| {
                // A window of no length has no sources to tell whether calls are counted, so the
                // series' whole life is asked instead.
                let sources = if seconds.is_empty() {
                    &lifetime
                } else {
                    &seconds
                };
                let figure = known.over(sources).figure(point);
                Window {
                    caveat: figure.caveat.filter(|_| !seconds.is_empty()),
                    ..Window::new(calendar, &seconds, point.sum, figure.times)
                }
            };
            let stored = |period, count| {
                stored_window(
                    scope,
                    &target,
                    on_the_clock(calendar, period, count, first, at),
                )
            };
            let live = (is_now && !is_collected)
                .then(|| self.live_minute(scope, &target, key))
                .flatten();
            let minute = live.map_or_else(|| stored(MINUTE, 1), |live| Ok(Some(live)))?;
            let is_pace_known = match &minute {
                Some((seconds, _)) => tells_pace(scope, &target, &known, seconds)?,
                None => false,
            };
            let mut total = Point::default();
            for part in &target.parts {
                scope
                    .snapshot
                    .totals(&part.selection, |_, point| total.add(point))?;
            }
            let windows = Windows {
                stat: target.stat.to_owned(),
                key: key.to_owned(),
                minute: minute.map(window),
                hour: stored(10 * MINUTE, 6)?.map(window),
                day: stored(HOUR, 24)?.map(window),
                total: known.since(lifetime.start).lifetime_figure(total),
            };
            Ok((windows, is_pace_known))
        })
    }

    /// The rolling minute from the memory of a writer in this process, if there is such a writer.
    fn live_minute(
        &self,
        scope: &Scope<'_>,
        target: &SelectedStat<'_>,
        key: &str,
    ) -> Option<(Range<i64>, Point)> {
        let live = self.live.as_ref()?;
        let minute = |part: &BrokerSeries<'_>| {
            live.minute(part.broker.name(), target.stat, key, scope.now_ms)
        };
        let windows: Vec<_> = target.parts.iter().map(minute).collect::<Option<_>>()?;
        let mut point = Point::default();
        windows.iter().for_each(|window| point.add(window.point));
        Some((
            extent_of(windows.into_iter().map(|window| window.seconds))?,
            point,
        ))
    }
}

fn is_being_collected(scope: &Scope<'_>, target: &SelectedStat<'_>) -> Result<bool> {
    let now = scope.now();
    for broker in target.brokers().into_iter().filter(|it| it.is_collected()) {
        let spans = scope.spans_of(broker, &(now..now + 1))?;
        if spans.is_being_collected(&broker.facts, target.stat, now) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the counts of `seconds` are all there, and are of that time.
fn tells_pace(
    scope: &Scope<'_>,
    target: &SelectedStat<'_>,
    known: &Known,
    seconds: &Range<i64>,
) -> Result<bool> {
    let coverage = known.over(seconds).coverage;
    let (observed, estimated) = (coverage.observed_seconds, coverage.estimated_seconds);
    if seconds.is_empty() || coverage.unknown_seconds > 0 {
        return Ok(false);
    }
    for part in target.parts.iter().filter(|_| estimated > 0) {
        let facts = &part.broker.facts;
        // At the edge of a gap, the counts of the observed seconds can land in the next minute.
        let is_at_edge = observed > 0 && lands_by_minute(facts, target.stat);
        let backfilled_until = scope
            .spans_of(part.broker, seconds)?
            .backfilled_until(facts, target.stat);
        if is_at_edge || backfilled_until > Some(seconds.start) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The last `count` whole periods before `at`, counted from the start of the local day.
fn on_the_clock(
    calendar: &Calendar,
    period: i64,
    count: i64,
    first_record: i64,
    at: i64,
) -> Range<i64> {
    let last_multiple = |unix: i64| unix - (unix - calendar.day_at(unix).start).rem_euclid(period);
    let end = last_multiple(at);
    last_multiple(first_record).clamp(end - count * period, end)..end
}

/// What `target` got in `seconds`, or `None` if any of that time has expired.
fn stored_window(
    scope: &Scope<'_>,
    target: &SelectedStat<'_>,
    seconds: Range<i64>,
) -> Result<Option<(Range<i64>, Point)>> {
    let pieces = RangePieces::new(scope.calendar(), &seconds);
    if pieces.have_expired(scope.catalog()) {
        return Ok(None);
    }
    let mut total = Point::default();
    for part in &target.parts {
        pieces.scan(scope.snapshot, &part.selection, |_, point| total.add(point))?;
    }
    Ok(Some((seconds, total)))
}

#[cfg(feature = "http")]
impl Render for Windows {
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        use serde_json::json;
        csv.header("window,start,end,sum,times,tps,avgpt")?;
        let rows = [
            json!(self.minute),
            json!(self.hour),
            json!(self.day),
            json!(self.total),
        ];
        let names = ["minute", "hour", "day", "total"];
        csv.records(rows.into_iter().zip(names).map(|(mut row, name)| {
            row["window"] = name.into();
            row
        }))
    }

    fn table(&mut self, _: &str, output: &mut Output) -> Result<()> {
        let mut marks = Marks::default();
        output.line(format_args!("{} {}\n", self.stat, text::escaped(&self.key)))?;
        let mut table = TextTable::new([
            Left("WINDOW"),
            Left("START"),
            Left("END"),
            Right("SUM"),
            Right("TIMES"),
            Right("TPS"),
            Right("AVGPT"),
        ]);
        for (name, window) in [
            ("minute", self.minute),
            ("hour", self.hour),
            ("day", self.day),
        ] {
            let Some(window) = window else {
                table.row([name, "expired"]);
                continue;
            };
            table.row([
                name.into(),
                text::minute(window.start),
                text::minute(window.end),
                marks.written(Some(window.sum), window.caveat, value_writer(&self.stat)),
                marks.number(window.times, window.caveat),
                text::decimal(window.tps),
                window.avgpt.map_or_else(|| "?".into(), text::decimal),
            ]);
        }
        let [value, times] = stat_cells(&mut marks, &self.stat, self.total);
        table.row(["total", "", "", &value, &times]);
        table.write(output)?;
        marks.explain(output)
    }
}
