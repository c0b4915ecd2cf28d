//! `top`: the keys that carried the most, or changed the most.

mod comparison;

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::comparison::{RangeShift, comparable};
use super::history::STAT_OR_PUTS;
#[cfg(feature = "http")]
use super::rendering::*;
use crate::error::{Error, Result};
use crate::model::Kind;
use crate::model::limits;
use crate::query::figure::present;
use crate::query::parameters::PERCENTILE;
use crate::query::parameters::UNDER;
use crate::query::parameters::{COMPARE, FROM, GROUP, LIMIT, MATCH, SORT, TEAM, TO, TOPIC, TOPICS};
use crate::query::plan::distributions::{HistogramSeries, KEYS_AT_ONCE};
use crate::query::plan::grid::{self, RangePieces};
use crate::query::plan::ranking::Ranking;
use crate::query::plan::scope::{Scope, SelectedStat};
use crate::query::{Caveat, Coverage, Figure, Query, Question, Reader, Sort};
use crate::time::Timestamp;

const DEFAULT_LIMIT: usize = 10;

pub(super) static QUESTION: Question = Question {
    name: "top",
    command_help: "Rank the keys of a stat",
    route_summary: "The largest keys, or those that rose or fell most",
    takes: &[
        STAT_OR_PUTS,
        FROM,
        TO,
        LIMIT.default(&DEFAULT_LIMIT),
        COMPARE,
        SORT.choices(&["sum", "rise", "fall", "p99"])
            .default(&"sum")
            .help("The order. `rise` and `fall` need `compare`, and `p99` a histogram."),
        MATCH,
        TOPIC,
        GROUP,
        UNDER,
        TEAM,
        TOPICS,
        PERCENTILE,
    ],
    #[cfg(feature = "http")]
    handler: Handler::new::<Top>(|reader, request| {
        Ok(Box::new(
            reader.top(&request.argument(STAT_OR_PUTS), &request.query)?,
        ))
    }),
};

/// The leading keys of a stat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Top {
    /// The stat, as it is stored.
    pub stat: String,
    /// The start of the range used: a whole minute, or hour or day where those have expired.
    pub from: Timestamp,
    /// The end of the range used.
    pub to: Timestamp,
    /// The range's length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The caveat on the figures of this range; `None` if they are exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
    /// Keys with traffic, in the order asked for, and ties by key.
    pub keys: Vec<TopKey>,
    /// With `compare`, the range that each key's `before` is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<Compared>,
    /// The stat's kind.
    pub kind: Kind,
}

/// Gives each key the caveat of the range back.
impl<'de> Deserialize<'de> for Top {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(remote = "Top")]
        struct TopFields {
            stat: String,
            from: Timestamp,
            to: Timestamp,
            #[serde(flatten)]
            coverage: Coverage,
            caveat: Option<Caveat>,
            keys: Vec<TopKey>,
            compared: Option<Compared>,
            kind: Kind,
        }
        let mut top = TopFields::deserialize(deserializer)?;
        for key in top.keys.iter_mut().filter(|it| !it.has_own_caveat) {
            key.figure.caveat = top.caveat;
        }
        Ok(top)
    }
}

/// The earlier range of a [`Top`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Compared {
    /// Its start: a whole minute, or hour or day where those have expired.
    pub from: Timestamp,
    /// Its end, widened likewise.
    pub to: Timestamp,
    /// Its length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The caveat on each key's `before`; `None` if those are exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

/// One key of a [`Top`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopKey {
    /// The key.
    pub key: String,
    /// What it got in the range.
    pub figure: Figure,
    /// With `compare`, its value over the earlier range. It is `None`, and null in JSON, where
    /// nothing is known of that time.
    pub before: Option<u64>,
    is_compared: bool,
    /// Whether some of its history in the range was forgotten.
    has_own_caveat: bool,
}

#[derive(Serialize, Deserialize)]
struct TopKeyFields<Key> {
    key: Key,
    #[serde(flatten)]
    figure: Figure,
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    before: Option<Option<u64>>,
}

impl<'de> Deserialize<'de> for TopKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let TopKeyFields {
            key,
            figure,
            before,
        } = TopKeyFields::deserialize(deserializer)?;
        Ok(Self {
            key,
            figure,
            before: before.flatten(),
            is_compared: before.is_some(),
            has_own_caveat: figure.caveat.is_some(),
        })
    }
}

impl Serialize for TopKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let before = self.is_compared.then_some(self.before);
        // The keys share one range, and its caveat stands beside its coverage.
        let figure = Figure {
            caveat: self.figure.caveat.filter(|_| self.has_own_caveat),
            ..self.figure
        };
        TopKeyFields {
            key: &self.key,
            figure,
            before,
        }
        .serialize(serializer)
    }
}

impl Reader {
    /// The `limit` (default: 10) largest keys of `stat` from `from` to `to` (default: today).
    ///
    /// The query may also set `compare`, `sort`, `matching`, `topic`, `under`, `group`, `team`, `topics`
    /// and `percentile`.
    pub fn top(&self, stat: &str, query: &Query) -> Result<Top> {
        let sort = query.sort.unwrap_or_default();
        if !matches!(sort, Sort::Sum | Sort::Rise | Sort::Fall | Sort::P99) {
            return Err(Error::invalid(
                "sort: top goes by sum, rise, fall or p99; `topics` has the other orders",
            ));
        }
        if matches!(sort, Sort::Rise | Sort::Fall) && query.compare.is_none() {
            return Err(Error::invalid(
                "sort: `rise` and `fall` need `compare`, such as 1d",
            ));
        }
        self.answer(&QUESTION, query, |scope| {
            let calendar = scope.calendar();
            let target = scope.target(stat, None)?;
            let asked = scope.range(calendar.day_at(scope.now()).end, |end| {
                calendar.day_at(end - 1).start
            })?;
            let mut seconds = grid::answerable(scope.catalog(), &asked);
            let mut earlier = seconds.start..seconds.start;
            if let Some(comparison) = query.compare {
                (seconds, earlier) =
                    comparable(scope, seconds, RangeShift::new(scope, comparison, &asked))?;
            }
            let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
            if query.percentile.is_some() {
                target.require_histogram(PERCENTILE.name)?;
            }
            let ranking = match sort {
                // No sum tells which key has the highest percentile, so every key is read.
                Sort::P99 => {
                    target.require_histogram(SORT.name)?;
                    Ranking {
                        sort: Sort::Sum,
                        limit: limits::LISTED_KEYS + 1,
                    }
                }
                _ => Ranking { sort, limit },
            };
            let ranked = ranking.leaders(scope, &target, [&seconds, &earlier])?;
            if ranked.len() > limits::LISTED_KEYS {
                return Err(limits::too_many_listed_keys());
            }
            let known = scope.known(&target, &(earlier.start.min(seconds.start)..seconds.end))?;
            let certainty = known.over(&seconds);
            let compared = query
                .compare
                .map(|_| compared(scope, &target, &earlier))
                .transpose()?;

            let has_records = ranked.iter().any(|(_, points)| !points.point.is_idle());
            let is_basis = compared
                .is_some_and(|it| !matches!(it.caveat, Some(Caveat::Unknown | Caveat::Pending)));
            let keys = ranked.into_iter().map(|(key, points)| {
                // A gauge without a reading has no value, however well the time is covered.
                let has_before = is_basis
                    && (target.kind != Kind::Gauge || points.before.times > 0)
                    && !known.omits(&key, &earlier);
                TopKey {
                    figure: known
                        .of_key_over(&key, &seconds, certainty)
                        .figure(points.point),
                    has_own_caveat: known.omits(&key, &seconds),
                    key,
                    before: has_before.then_some(points.before.sum),
                    is_compared: compared.is_some(),
                }
            });
            let mut keys = Vec::from_iter(keys);
            if target.kind == Kind::Histogram {
                add_percentiles(scope, &target, &seconds, &mut keys)?;
            }
            if sort == Sort::P99 {
                keys.sort_by_cached_key(|it| {
                    (
                        Reverse(it.figure.percentiles.map(|it| it.p99)),
                        it.key.clone(),
                    )
                });
                keys.truncate(limit);
            }
            Ok(Top {
                stat: target.stat.to_owned(),
                from: scope.timestamp(seconds.start),
                to: scope.timestamp(seconds.end),
                coverage: certainty.coverage,
                caveat: certainty.caveat(has_records),
                keys,
                kind: target.kind,
                compared,
            })
        })
    }
}

fn add_percentiles(
    scope: &Scope<'_>,
    target: &SelectedStat<'_>,
    seconds: &Range<i64>,
    keys: &mut [TopKey],
) -> Result<()> {
    let (pieces, stat) = (RangePieces::new(scope.calendar(), seconds), target.stat);
    for run in keys.chunks_mut(KEYS_AT_ONCE) {
        let names = Vec::from_iter(run.iter().map(|it| &*it.key));
        let series = HistogramSeries::of_keys(
            scope,
            &target.brokers(),
            (stat, &names),
            scope.filter_of(stat),
        )?;
        for (key, values) in run.iter_mut().zip(series.over(&pieces)?) {
            let before = key.figure.caveat;
            key.figure.set_distribution(&values, scope.query.percentile);
            key.has_own_caveat |= key.figure.caveat != before;
        }
    }
    Ok(())
}

/// Describes the earlier range of a comparison.
fn compared(
    scope: &Scope<'_>,
    target: &SelectedStat<'_>,
    seconds: &Range<i64>,
) -> Result<Compared> {
    let certainty = scope.known(target, seconds)?.over(seconds);
    // Dated events bring no coverage, and are a basis for a comparison all the same.
    let mut has_records = false;
    if certainty.caveat(false) == Some(Caveat::Unknown) {
        let pieces = RangePieces::new(scope.calendar(), seconds);
        for part in &target.parts {
            pieces.scan(scope.snapshot, &part.selection, |_, _| has_records = true)?;
        }
    }
    Ok(Compared {
        from: scope.timestamp(seconds.start),
        to: scope.timestamp(seconds.end),
        coverage: certainty.coverage,
        caveat: match seconds.is_empty() {
            true => Some(Caveat::Unknown),
            false => certainty.caveat(has_records),
        },
    })
}

#[cfg(all(test, feature = "http"))]
schema::describe!(TopKey [Figure] => schema::flattened::<Figure>(schema::object()
    .field("key", schema::text())
    .property("before", schema::count_or_null("With `compare`: its earlier value, if known."))));

#[cfg(feature = "http")]
impl Render for Top {
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        let before = self.compared.map_or("", |_| ",before");
        let percentiles = PercentileColumns::of(self.kind, self.keys.iter().map(|it| &it.figure));
        csv.header(&format!(
            "key,{},times{}{before}",
            self.kind.value_name(),
            percentiles.header()
        ))?;
        csv.records(&self.keys)
    }

    fn table(&mut self, _: &str, output: &mut Output) -> Result<()> {
        let (stat, write) = (&self.stat, value_writer(&self.stat));
        let mut marks = Marks::default();
        let (from, to) = (text::minute(self.from), text::minute(self.to));
        let coverage = shares(self.coverage);
        output.line(format_args!("{stat} from {from} to {to}: {coverage}"))?;
        if let Some(compared) = self.compared.filter(|compared| compared.from < compared.to) {
            let (from, to) = (text::minute(compared.from), text::minute(compared.to));
            output.line(format_args!(
                "before: from {from} to {to}: {}",
                shares(compared.coverage)
            ))?;
        }
        output.line("")?;
        let Some(first) = self.keys.first() else {
            return output.line(no_keys(stat, self.caveat, self.coverage));
        };
        let mut columns = vec![
            Left("KEY"),
            Right(value_heading(first.figure.kind)),
            Left(""),
            Right("TIMES"),
        ];
        let percentiles = PercentileColumns::of(self.kind, self.keys.iter().map(|it| &it.figure));
        columns.extend(percentiles.headings());
        if self.compared.is_some() {
            columns.extend([Right("BEFORE"), Right("CHANGE")]);
        }
        let mut table = TextTable::new(columns);
        let largest = self
            .keys
            .iter()
            .filter_map(|key| key.figure.value)
            .max()
            .unwrap_or(0);
        for key in &self.keys {
            let [value, times] = stat_cells(&mut marks, stat, key.figure);
            let mut cells = vec![
                key.key.clone(),
                value,
                bar(key.figure.value.unwrap_or(0), largest),
                times,
            ];
            cells.extend(percentiles.table_cells(stat, key.figure));
            if let Some(compared) = self.compared {
                let both = key.before.zip(key.figure.known());
                cells.extend([
                    marks.written(key.before, compared.caveat, write),
                    both.map_or_else(
                        || "?".into(),
                        |(before, value)| change(before, value, write),
                    ),
                ]);
            }
            table.row(cells);
        }
        table.fit_bars(2);
        table.write(output)?;
        marks.explain(output)
    }

    fn is_unknown(&self) -> bool {
        self.caveat == Some(Caveat::Unknown)
    }
}

/// The difference between two figures, with its sign.
#[cfg(feature = "http")]
fn change(before: u64, now: u64, write: fn(u64) -> String) -> String {
    let sign = match now.cmp(&before) {
        std::cmp::Ordering::Less => "-",
        std::cmp::Ordering::Equal => "",
        std::cmp::Ordering::Greater => "+",
    };
    format!("{sign}{}", write(now.abs_diff(before)))
}
