//! The keys that carried the most, or changed the most.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;
use serde::Serialize;

use super::coverage::Spans;
use super::grid::{self, Pieces};
use super::scope::{Scope, Target};
use super::{Coverage, Figure, Query, Question, Reader, Sort};
use crate::error::{Error, Result};
use crate::model::{Kind, Point};
use crate::storage::Level;
use crate::time::Timestamp;

const DEFAULT_LIMIT: usize = 10;

/// The leading keys of a stat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Top {
    /// The stat.
    pub stat: String,
    /// The start of the range used: a whole minute, or hour or day where those have expired.
    pub from: Timestamp,
    /// The end of the range used.
    pub to: Timestamp,
    /// The range's length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Keys with traffic, in the order asked for, and ties by key.
    pub keys: Vec<TopKey>,
    /// These two name the columns, even where there are no keys.
    #[serde(skip)]
    pub(crate) kind: Kind,
    #[serde(skip)]
    pub(crate) is_compared: bool,
}

/// One key of a [`Top`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TopKey {
    /// The key.
    pub key: String,
    /// What it got in the range.
    #[serde(flatten)]
    pub figure: Figure,
    /// With `compare`, its value over the same range, cut at now, that many days earlier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    point: Point,
    before: Point,
}

impl Reader {
    /// The `limit` (default: 10) largest keys of `stat` from `from` to `to` (default: today).
    ///
    /// The query may also set `compare`, `sort` and `topics`.
    pub fn top(&self, stat: &str, query: &Query) -> Result<Top> {
        let sort = query.sort.unwrap_or_default();
        if sort != Sort::Sum && query.compare.is_none() {
            return Err(Error::invalid(
                "sort: `rise` and `fall` need `compare`, such as 1d",
            ));
        }
        self.answer(Question::Top, query, |scope| {
            let calendar = scope.calendar();
            let target = scope.target(stat, None)?;
            let asked = scope.range(calendar.day_at(scope.now()).end, |end| {
                calendar.day_at(end - 1).start
            })?;
            let seconds = grid::answerable(scope.catalog(), &asked);
            let earlier = query
                .compare
                .map(|days| earlier(scope, &seconds, days))
                .transpose()?;
            let mut ranked = standings(scope, &target, &seconds, &earlier.unwrap_or_default())?;
            if sort == Sort::Sum {
                ranked.retain(|(_, standing)| !standing.point.is_idle());
            }
            keep_leaders(&mut ranked, sort, query.limit.unwrap_or(DEFAULT_LIMIT));

            let spans = Spans::load(scope, &seconds)?;
            let figures = spans.figures(&target);
            let keys = ranked.into_iter().map(|(key, standing)| TopKey {
                key,
                figure: figures.of(standing.point, &seconds),
                before: query.compare.map(|_| standing.before.sum),
            });
            Ok(Top {
                stat: stat.to_owned(),
                from: scope.timestamp(seconds.start),
                to: scope.timestamp(seconds.end),
                coverage: spans.coverage(&seconds),
                keys: keys.collect(),
                kind: target.kind,
                is_compared: query.compare.is_some(),
            })
        })
    }
}

/// The part of `seconds` that has begun, `days` calendar days earlier.
fn earlier(scope: &Scope<'_>, seconds: &Range<i64>, days: u32) -> Result<Range<i64>> {
    let calendar = scope.calendar();
    let end = seconds.end.min(
        grid::bucket_at(calendar, Level::Minute, scope.now())
            .seconds
            .end,
    );
    let [start, end] = [seconds.start, end].map(|unix| calendar.shift_days(unix, -i64::from(days)));
    if start >= end {
        return Ok(0..0);
    }
    if grid::unexpired(scope.catalog(), Level::Day, start..end).start != start {
        return Err(Error::not_found(format!(
            "compare: the history {days}d earlier has expired; compare with a later time"
        )));
    }
    Ok(grid::answerable(scope.catalog(), &(start..end)))
}

/// Every key with traffic in either range, brokers added.
fn standings(
    scope: &Scope<'_>,
    target: &Target<'_>,
    seconds: &Range<i64>,
    earlier: &Range<i64>,
) -> Result<Vec<(String, Standing)>> {
    let [pieces, earlier] = [seconds, earlier].map(|range| Pieces::new(scope.calendar(), range));
    let mut standings = HashMap::<String, Standing>::default();
    for part in &target.parts {
        let (points, before) = (
            scope.by_number(part, &pieces)?,
            scope.by_number(part, &earlier)?,
        );
        scope.snapshot.keys(&part.selection, |n, key| {
            let [point, before] =
                [&points, &before].map(|all| all.get(n as usize).copied().unwrap_or_default());
            if !(point.is_idle() && before.is_idle()) && part.includes(key) {
                let standing = standings.entry(key.to_owned()).or_default();
                standing.point.add(point);
                standing.before.add(before);
            }
        })?;
    }
    Ok(standings.into_iter().collect())
}

fn keep_leaders(ranked: &mut Vec<(String, Standing)>, sort: Sort, limit: usize) {
    let score = |standing: &Standing| {
        let (now, before) = (
            i128::from(standing.point.sum),
            i128::from(standing.before.sum),
        );
        Reverse(match sort {
            Sort::Sum => now,
            Sort::Rise => now - before,
            Sort::Fall => before - now,
        })
    };
    let order = |a: &(String, Standing), b: &(String, Standing)| {
        (score(&a.1), &a.0).cmp(&(score(&b.1), &b.0))
    };
    if ranked.len() > limit {
        ranked.select_nth_unstable_by(limit, order);
        ranked.truncate(limit);
    }
    ranked.sort_unstable_by(order);
}
