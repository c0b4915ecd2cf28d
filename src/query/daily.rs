//! Messages in and out, day by day.

use serde::Serialize;

use super::coverage::Spans;
use super::history::listed_buckets;
use super::{Coverage, Query, Question, Reader, grid};
use crate::error::Result;
use crate::model::stats::{GET, PUT};
use crate::storage::Level;
use crate::time::{Date, Timestamp};

/// The daily totals of a range of days.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Daily {
    /// The store's zone.
    pub zone: String,
    /// Every day of the range that has begun and has not expired, oldest first.
    pub days: Vec<DayTotals>,
}

/// One local calendar day, system topics excluded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct DayTotals {
    /// The day.
    pub date: Date,
    /// Its first instant.
    pub start: Timestamp,
    /// Its length, and how much of it is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Messages received; `None` if the day's sources cannot tell.
    pub put: Option<u64>,
    /// Messages delivered; `None` if the day's sources cannot tell.
    pub get: Option<u64>,
}

impl Reader {
    /// The daily totals from `from` to `to` (default: the last 7 days).
    ///
    /// A day is as long as the store's zone says:
    ///
    /// ```
    /// use brokerstats::{Date, Query, Store};
    ///
    /// let store = Store::builder_in_memory().zone("Europe/Berlin").open()?;
    /// let clocks_go_back: Date = "2024-10-27".parse()?;
    /// let daily = store.reader().daily(&Query::new().from(clocks_go_back).to(clocks_go_back))?;
    /// assert_eq!(daily.days[0].coverage.seconds, 25 * 3600);
    /// # Ok::<(), brokerstats::Error>(())
    /// ```
    pub fn daily(&self, query: &Query) -> Result<Daily> {
        self.answer(Question::Daily, query, |scope| {
            let calendar = scope.calendar();
            let week_before = |end: i64| {
                calendar
                    .day(calendar.day_at(end - 1).date.add_days(-6))
                    .start
            };
            let asked = scope.range(calendar.day_at(scope.now()).end, week_before)?;
            let seconds = grid::unexpired(
                scope.catalog(),
                Level::Day,
                grid::widen(calendar, Level::Day, &asked),
            );
            let buckets = listed_buckets(scope, Level::Day, &seconds)?;
            let spans = Spans::load(scope, &seconds)?;
            let totals = |stat| -> Result<Vec<Option<u64>>> {
                let target = scope.target(stat, None)?;
                let figures = spans.figures(&target);
                let points = scope.by_bucket(&target.parts, Level::Day, &buckets)?;
                Ok(points
                    .iter()
                    .zip(&buckets)
                    .map(|(point, day)| figures.of(*point, &day.seconds).value)
                    .collect())
            };
            let totals = totals(PUT.counted)?.into_iter().zip(totals(GET.counted)?);
            let days = buckets
                .iter()
                .zip(totals)
                .map(|(day, (put, get))| DayTotals {
                    date: calendar.day_at(day.seconds.start).date,
                    start: scope.timestamp(day.seconds.start),
                    coverage: spans.coverage(&day.seconds),
                    put,
                    get,
                });
            Ok(Daily {
                zone: scope.catalog().settings.zone.clone(),
                days: days.collect(),
            })
        })
    }
}
