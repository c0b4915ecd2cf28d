//! The keys that carried the most, or changed the most.

use std::ops::Range;

use serde::Serialize;

use super::coverage::Spans;
use super::grid;
use super::ranking::Ranking;
use super::scope::Scope;
use super::{Coverage, Figure, Query, Question, Reader, Sort};
use crate::error::{Error, Result};
use crate::model::Kind;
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
    /// With `compare`, the range that each key's `before` is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<Compared>,
    /// Names a column, even where there are no keys.
    #[serde(skip)]
    pub(crate) kind: Kind,
}

/// The earlier range of a [`Top`]. Where it was not observed, a `before` of 0 means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Compared {
    /// Its start: a whole minute, or hour or day where those have expired.
    pub from: Timestamp,
    /// Its end, widened likewise.
    pub to: Timestamp,
    /// Its length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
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
            let ranking = Ranking {
                sort,
                limit: query.limit.unwrap_or(DEFAULT_LIMIT),
            };
            let ranked = ranking.leaders(
                scope,
                &target,
                [&seconds, &earlier.clone().unwrap_or_default()],
            )?;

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
                compared: earlier
                    .map(|seconds| compared(scope, &seconds))
                    .transpose()?,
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
        return Ok(start..start);
    }
    if grid::unexpired(scope.catalog(), Level::Day, start..end).start != start {
        return Err(Error::not_found(format!(
            "compare: the history {days}d earlier has expired; compare with a later time"
        )));
    }
    Ok(grid::answerable(scope.catalog(), &(start..end)))
}

fn compared(scope: &Scope<'_>, seconds: &Range<i64>) -> Result<Compared> {
    Ok(Compared {
        from: scope.timestamp(seconds.start),
        to: scope.timestamp(seconds.end),
        coverage: Spans::load(scope, seconds)?.coverage(seconds),
    })
}
