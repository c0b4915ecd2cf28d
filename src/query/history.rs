//! One stat over time.

use std::ops::Range;

use serde::{Serialize, Serializer};

use super::coverage::Known;
use super::grid::{self, Bucket};
use super::scope::Scope;
use super::{Caveat, Coverage, Figure, Query, Question, Reader, Step};
use crate::error::{Error, Result};
use crate::model::limits::ANSWER_POINTS;
use crate::model::{Kind, Point, stats};
use crate::storage::Level;
use crate::time::{DAY, HOUR, Timestamp};

/// The most points that a step chosen by default gives: about a chart's width.
const DEFAULT_POINTS: usize = 1_500;

/// A stat over a range of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct History {
    /// The stat.
    pub stat: String,
    /// Its kind.
    pub kind: Kind,
    /// The length of a point.
    pub step: Step,
    /// The start of the range used: a whole step, and past anything that has expired.
    pub from: Timestamp,
    /// The end of the range used.
    pub to: Timestamp,
    /// The range's length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The caveat on `total`; `None` if that is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
    /// The points together.
    #[serde(serialize_with = "without_caveat")]
    pub total: Figure,
    /// Every bucket of the range that has begun, idle ones included.
    pub points: Vec<HistoryPoint>,
}

/// In JSON a range's caveat stands beside its coverage, as it does in the other answers.
fn without_caveat<S: Serializer>(total: &Figure, serializer: S) -> Result<S::Ok, S::Error> {
    Figure {
        caveat: None,
        ..*total
    }
    .serialize(serializer)
}

/// One bucket of a [`History`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct HistoryPoint {
    /// Its first instant.
    pub start: Timestamp,
    /// Its length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// What was recorded in it.
    #[serde(flatten)]
    pub figure: Figure,
}

impl Reader {
    /// The history of `stat`, for one `key` or for all added, from `from` to `to` (default: the
    /// last 24 hours).
    ///
    /// The default `step` is the finest that is kept whole and gives at most 1,500 points. The
    /// query may also set `topics`.
    pub fn history(&self, stat: &str, query: &Query) -> Result<History> {
        self.answer(Question::History, query, |scope| {
            let target = scope.target(stat, query.key.as_deref())?;
            if !stats::adds_up(stat) && query.key.is_none() {
                return Err(Error::invalid(
                    "runtime values do not add up; name one `key`",
                ));
            }
            let asked = scope.range(scope.now() + 1, |end| end - DAY)?;
            let (step, level) = choose_step(scope, &asked)?;
            let seconds = grid::unexpired(
                scope.catalog(),
                level,
                grid::widen(scope.calendar(), level, &asked),
            );
            let buckets = listed_buckets(scope, level, &seconds)?;
            let mut recorded = scope.by_bucket(&target.parts, level, &buckets)?;
            if target.kind == Kind::Gauge {
                scope.correct_peaks(&target.parts, level, &buckets, &mut recorded)?;
            }
            let known = scope.known(&target, &seconds)?.read_by(level);
            let whole = known.over(&seconds);
            let mut total = Point::default();
            recorded
                .iter()
                .for_each(|point| total.merge(*point, target.kind));
            let points = describe(scope, &known, &buckets, &recorded);
            Ok(History {
                stat: stat.to_owned(),
                kind: target.kind,
                step,
                from: scope.timestamp(seconds.start),
                to: scope.timestamp(seconds.end),
                coverage: whole.coverage,
                caveat: whole.figure(total).caveat,
                total: whole.figure(total),
                points,
            })
        })
    }
}

/// Works out coverage and the zone's offset once for each run of buckets that share them, since
/// that costs more than reading a point.
fn describe(
    scope: &Scope<'_>,
    known: &Known,
    buckets: &[Bucket],
    recorded: &[Point],
) -> Vec<HistoryPoint> {
    let mut points = Vec::with_capacity(buckets.len());
    while let Some((first, later)) = buckets[points.len()..].split_first() {
        let seconds = &first.seconds;
        let start = scope.timestamp(seconds.start);
        // No zone changes its offset twice in an hour.
        let until = known.alike_until(seconds.start).min(seconds.start + HOUR);
        let mut run = &later[..later.partition_point(|bucket| bucket.seconds.end <= until)];
        let differs = |last: &Bucket| {
            !start.has_offset_of(scope.timestamp(last.seconds.start))
                || last.seconds.end - last.seconds.start != seconds.end - seconds.start
        };
        if run.last().is_some_and(differs) {
            run = &[];
        }
        let certainty = known.over(seconds);
        let run = std::iter::once(first)
            .chain(run)
            .zip(&recorded[points.len()..]);
        points.extend(run.map(|(bucket, point)| HistoryPoint {
            start: start.moved_to(bucket.seconds.start),
            coverage: certainty.coverage,
            figure: certainty.figure(*point),
        }));
    }
    points
}

fn choose_step(scope: &Scope<'_>, asked: &Range<i64>) -> Result<(Step, Level)> {
    const STEPS: [(Step, Level); 3] = [
        (Step::Minute, Level::Minute),
        (Step::Hour, Level::Hour),
        (Step::Day, Level::Day),
    ];
    if let Some(named) = scope.query.step {
        let found = STEPS.into_iter().find(|(step, _)| *step == named);
        return found.ok_or_else(|| {
            Error::invalid("step: history goes by minute, hour or day; `report` has months")
        });
    }
    let suits = |(_, level): &(Step, Level)| {
        let seconds = grid::widen(scope.calendar(), *level, asked);
        grid::unexpired(scope.catalog(), *level, seconds.clone()) == seconds
            && (*level == Level::Day
                || !(scope.catalog().incomplete(*level))
                    .overlaps(grid::slots(scope.calendar(), &seconds)))
            && begun(scope, *level, &seconds).nth(DEFAULT_POINTS).is_none()
    };
    Ok(STEPS
        .into_iter()
        .find(suits)
        .unwrap_or((Step::Day, Level::Day)))
}

fn begun<'a>(
    scope: &Scope<'a>,
    level: Level,
    seconds: &Range<i64>,
) -> impl Iterator<Item = Bucket> + use<'a> {
    grid::buckets(
        scope.calendar(),
        level,
        seconds.start..seconds.end.min(scope.now() + 1),
    )
}

/// The buckets of `seconds` that have begun, unless they are too many for one answer.
pub(super) fn listed_buckets(
    scope: &Scope<'_>,
    level: Level,
    seconds: &Range<i64>,
) -> Result<Vec<Bucket>> {
    let mut buckets = Vec::with_capacity(if level == Level::Minute {
        DEFAULT_POINTS
    } else {
        0
    });
    buckets.extend(begun(scope, level, seconds).take(ANSWER_POINTS + 1));
    if buckets.len() > ANSWER_POINTS {
        return Err(Error::invalid(format!(
            "that range holds more than {ANSWER_POINTS} {}, the limit of one answer; shorten it or use a longer step",
            level.plural()
        )));
    }
    Ok(buckets)
}
