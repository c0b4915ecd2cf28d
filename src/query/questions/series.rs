//! `series`: a page of a stat's keys, with their lifetime totals.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};

use foldhash::HashMap;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

#[cfg(feature = "http")]
use super::rendering::*;
use crate::error::Result;
use crate::model::stats::Combining;
use crate::model::{Kind, Point, Reading};
use crate::query::parameters::UNDER;
use crate::query::parameters::{
    AFTER, CONTAINS, GROUP, LIMIT, MATCH, PREFIX, STAT, TEAM, TOPIC, TOPICS,
};
use crate::query::plan::grid::{self, RangePieces};
use crate::query::plan::peaks::Addend;
use crate::query::plan::scope::{BrokerSeries, Scope};
use crate::query::plan::sums::combine_points;
use crate::query::{Figure, Query, Question, Reader};
use crate::storage::{Level, NameRecord, Selection};
use crate::time::{DAY, MAX_UNIX, MIN_UNIX, Timestamp};

const DEFAULT_LIMIT: usize = 100;

pub(super) static QUESTION: Question = Question {
    name: "series",
    command_help: "List the keys of a stat, with their lifetime totals",
    route_summary: "A page of a stat's keys, with their lifetime totals",
    takes: &[
        STAT,
        PREFIX,
        CONTAINS,
        LIMIT
            .help("The most keys on a page.")
            .default(&DEFAULT_LIMIT),
        AFTER,
        MATCH,
        TOPIC,
        GROUP,
        UNDER,
        TEAM,
        TOPICS,
    ],
    #[cfg(feature = "http")]
    handler: Handler::new::<SeriesPage>(|reader, request| {
        Ok(Box::new(
            reader.series(&request.argument(STAT), &request.query)?,
        ))
    }),
};

/// Some keys of a stat, in byte order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SeriesPage {
    /// The stat, as it is stored.
    pub stat: String,
    /// The keys.
    pub series: Vec<SeriesInfo>,
    /// The `after` that gives the next page, if there is one.
    pub next: Option<String>,
    /// The stat's kind.
    pub kind: Kind,
}

/// One key of a stat.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct SeriesInfo {
    /// The key.
    pub key: String,
    /// Its lifetime total.
    #[serde(flatten)]
    pub figure: Figure,
    /// The minute of its earliest record.
    pub first_seen: Timestamp,
    /// A gauge's last reading, added over brokers. Of lag in seconds, it is the largest.
    pub last: Option<u64>,
    /// When that was taken.
    pub last_at: Option<Timestamp>,
}

impl Serialize for SeriesInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_gauge = self.figure.kind == Kind::Gauge;
        let mut fields = serializer.serialize_struct(
            "SeriesInfo",
            4 + 2 * usize::from(is_gauge) + usize::from(self.figure.caveat.is_some()),
        )?;
        fields.serialize_field("key", &self.key)?;
        self.figure.serialize_fields(&mut fields)?;
        fields.serialize_field("first_seen", &self.first_seen)?;
        if is_gauge {
            fields.serialize_field("last", &self.last)?;
            fields.serialize_field("last_at", &self.last_at)?;
        }
        fields.end()
    }
}

/// What one key got in its whole life, with brokers added together.
#[derive(Clone, Copy)]
struct Lifetime {
    total: Point,
    /// The largest value among the series that were added.
    largest: u64,
    first_seen: i64,
    last: Option<Reading>,
}

impl Lifetime {
    fn add(&mut self, other: Self, combining: Combining) {
        combine_points(combining, &mut self.total, other.total);
        self.largest = self.largest.max(other.largest);
        self.first_seen = self.first_seen.min(other.first_seen);
        self.last = self
            .last
            .into_iter()
            .chain(other.last)
            .reduce(|a, b| match combining {
                Combining::Largest => std::cmp::max_by_key(a, b, |it| (it.value, it.at_ms)),
                Combining::Sum | Combining::Never => Reading {
                    value: a.value.saturating_add(b.value),
                    at_ms: a.at_ms.max(b.at_ms),
                },
            });
    }
}

impl Reader {
    /// Up to `limit` (default: 100) keys of `stat`. The query may also set `prefix`, `contains`,
    /// `after`, `matching`, `topic`, `group`, `team` and `topics`.
    pub fn series(&self, stat: &str, query: &Query) -> Result<SeriesPage> {
        self.answer(&QUESTION, query, |scope| {
            let target = scope.target(stat, None)?;
            let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
            let mut page = BTreeMap::<String, Lifetime>::new();
            for part in &target.parts {
                // Reading one key more than the page holds tells whether there is another page.
                for (key, lifetime) in lifetimes(scope, part, first_names(scope, part, limit + 1)?)?
                {
                    page.entry(key)
                        .and_modify(|held| held.add(lifetime, target.combining))
                        .or_insert(lifetime);
                }
                while page.len() > limit + 1 {
                    page.pop_last();
                }
            }
            let has_more = page.len() > limit;
            if target.kind == Kind::Gauge
                && target.combining == Combining::Sum
                && target.parts.len() > 1
            {
                correct_peaks(scope, &target.parts, &mut page)?;
            }
            let known = scope.known(&target, &(0..MAX_UNIX))?;
            let describe = |(key, lifetime): (String, Lifetime)| SeriesInfo {
                key,
                figure: known
                    .since(lifetime.first_seen)
                    .lifetime_figure(lifetime.total),
                first_seen: scope.timestamp(lifetime.first_seen),
                last: lifetime.last.map(|reading| reading.value),
                last_at: lifetime
                    .last
                    .map(|reading| scope.timestamp(reading.at_ms.div_euclid(1_000))),
            };
            let series: Vec<_> = page.into_iter().take(limit).map(describe).collect();
            let next = series
                .last()
                .filter(|_| has_more)
                .map(|last| last.key.clone());
            Ok(SeriesPage {
                stat: target.stat.to_owned(),
                series,
                next,
                kind: target.kind,
            })
        })
    }
}

/// Adding the brokers' peaks gives only an upper bound. This replaces each such sum in a page with
/// the true peak, as far back as days are kept.
fn correct_peaks(
    scope: &Scope<'_>,
    parts: &[BrokerSeries<'_>],
    page: &mut BTreeMap<String, Lifetime>,
) -> Result<()> {
    let mut addends = Vec::new();
    for ((key, lifetime), row) in page.iter().zip(0..) {
        for part in parts
            .iter()
            .filter(|part| lifetime.largest < lifetime.total.sum && part.includes(key))
        {
            let family = part.selection.family;
            addends.extend(scope.snapshot.name(family, key)?.map(|name| Addend {
                family,
                n: name.n,
                row,
            }));
        }
    }
    let ever = grid::widen(scope.calendar(), Level::Day, &(MIN_UNIX..MAX_UNIX - DAY));
    let peaks = scope.joint_peaks(&mut addends, &RangePieces::new(scope.calendar(), &ever))?;
    for (lifetime, row) in page.values_mut().zip(0..) {
        lifetime.total.sum = lifetime.largest.max(peaks.get(&row).copied().unwrap_or(0));
    }
    Ok(())
}

/// One broker's first `count` keys that pass the query's filters.
fn first_names(
    scope: &Scope<'_>,
    part: &BrokerSeries<'_>,
    count: usize,
) -> Result<Vec<(String, NameRecord)>> {
    let prefix = scope.query.prefix.as_deref().unwrap_or("");
    let after = scope
        .query
        .after
        .as_deref()
        .filter(|after| *after >= prefix);
    let wanted = scope.query.contains.as_deref().map(str::to_lowercase);
    let matches = |key: &str| {
        wanted
            .as_ref()
            .is_none_or(|text| key.to_lowercase().contains(text))
    };
    let mut names = Vec::new();
    scope.snapshot.names(
        part.selection.family,
        after.map_or(Bound::Included(prefix), Bound::Excluded),
        |key, name| {
            if !key.starts_with(prefix) || names.len() == count {
                return ControlFlow::Break(());
            }
            names.extend((part.includes(key) && matches(key)).then(|| (key.to_owned(), name)));
            ControlFlow::Continue(())
        },
    )?;
    Ok(names)
}

fn lifetimes(
    scope: &Scope<'_>,
    part: &BrokerSeries<'_>,
    names: Vec<(String, NameRecord)>,
) -> Result<Vec<(String, Lifetime)>> {
    let numbers = || names.iter().map(|(_, name)| name.n);
    let Some((first, last)) = numbers().min().zip(numbers().max()) else {
        return Ok(Vec::new());
    };
    let selection = Selection {
        numbers: first..=last,
        ..part.selection.clone()
    };
    let mut found: HashMap<u32, (Point, Option<Reading>)> =
        numbers().map(|n| (n, Default::default())).collect();
    scope.snapshot.totals(&selection, |n, point| {
        found
            .entry(n)
            .and_modify(|(total, _)| total.merge(point, selection.kind));
    })?;
    scope.snapshot.readings(&selection, |n, reading| {
        found
            .entry(n)
            .and_modify(|(_, last)| *last = reading.current());
    })?;
    let lifetime = |(key, name): (String, NameRecord)| {
        let (total, last) = found.get(&name.n).copied().unwrap_or_default();
        let first_seen = name.first_seen();
        (
            key,
            Lifetime {
                total,
                largest: total.sum,
                first_seen,
                last,
            },
        )
    };
    Ok(names.into_iter().map(lifetime).collect())
}

#[cfg(all(test, feature = "http"))]
schema::describe!(SeriesInfo [Figure, Timestamp] => schema::flattened::<Figure>(schema::object()
    .field("key", schema::text())
    .field("first_seen", schema::named::<Timestamp>())
    .property("last", schema::count_or_null("Only of a gauge: its last reading, added over brokers."))
    .property("last_at", schema::named_or_null::<Timestamp>()))
    .description(Some("One key of a stat, with its lifetime total.")));

#[cfg(feature = "http")]
impl Render for SeriesPage {
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        csv.header(match self.kind {
            Kind::Counter | Kind::Histogram => "key,sum,times,first_seen",
            Kind::Gauge => "key,peak,times,first_seen,last,last_at",
        })?;
        csv.records(&self.series)
    }

    fn table(&mut self, _: &str, output: &mut Output) -> Result<()> {
        let Some(kind) = self.series.first().map(|series| series.figure.kind) else {
            return output.line("No keys match.");
        };
        let mut columns = vec![
            Left("KEY"),
            Right(value_heading(kind)),
            Right("TIMES"),
            Left("FIRST SEEN"),
        ];
        if kind == Kind::Gauge {
            columns.extend([Right("LAST"), Left("LAST AT")]);
        }
        let mut table = TextTable::new(columns);
        let mut marks = Marks::default();
        for series in &self.series {
            let [value, times] = stat_cells(&mut marks, &self.stat, series.figure);
            let mut cells = vec![series.key.clone(), value, times];
            match kind {
                Kind::Counter | Kind::Histogram => cells.push(text::minute(series.first_seen)),
                // A gauge has two more columns, which leave no room for the time of day.
                Kind::Gauge => cells.extend([
                    series.first_seen.date().to_string(),
                    series
                        .last
                        .map_or_else(|| "?".into(), value_writer(&self.stat)),
                    or_never(series.last_at),
                ]),
            }
            table.row(cells);
        }
        table.write(output)?;
        marks.explain(output)
    }

    fn next_page(&self) -> Option<&str> {
        self.next.as_deref()
    }
}
