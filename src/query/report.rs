//! Every key with traffic, by day or month.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::coverage::Spans;
use super::grid::{self, Pieces};
use super::scope::Scope;
use super::{Figure, Query, Question, Reader, Step};
use crate::error::{Error, Result};
use crate::model::{Kind, Point};
use crate::storage::{Level, Slot};
use crate::time::Calendar;

/// The rows of a report, by period, cluster and key.
///
/// It reads one period at a time, each from one commit, and holds no snapshot in between. So it
/// has no limit on its size and can be consumed slowly. It ends after its first error.
#[derive(Debug)]
pub struct Report {
    reader: Reader,
    query: Query,
    stat: String,
    kind: Kind,
    step: Step,
    remaining: Range<i64>,
    rows: std::vec::IntoIter<ReportRow>,
}

/// What one key of one cluster got in one period.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ReportRow {
    /// A day (`2026-03-08`) or a month (`2026-03`).
    pub period: String,
    /// The cluster, whose brokers are added together.
    pub cluster: String,
    /// The key.
    pub key: String,
    /// What it got.
    #[serde(flatten)]
    pub figure: Figure,
}

impl Reader {
    /// Every key of `stat` with traffic from `from` to `to` (default: this month), by `step`: day
    /// (the default) or month. The query may also set `topics`.
    pub fn report(&self, stat: &str, query: &Query) -> Result<Report> {
        let step = query.step.unwrap_or(Step::Day);
        if !matches!(step, Step::Day | Step::Month) {
            return Err(Error::invalid(
                "step: a report goes by day or month; `history` has minutes and hours",
            ));
        }
        self.answer(Question::Report, query, |scope| {
            let calendar = scope.calendar();
            let month_at = |unix| period_at(calendar, Step::Month, unix);
            let asked = scope.range(month_at(scope.now()).end, |end| month_at(end - 1).start)?;
            let start = period_at(calendar, step, asked.start).start;
            let end = period_at(calendar, step, (asked.end - 1).min(scope.now())).end;
            Ok(Report {
                reader: self.clone(),
                query: query.clone(),
                stat: stat.to_owned(),
                kind: scope.target(stat, None)?.kind,
                step,
                remaining: grid::unexpired(scope.catalog(), Level::Day, start..end),
                rows: Vec::new().into_iter(),
            })
        })
    }
}

impl Report {
    /// The length of a period.
    pub fn step(&self) -> Step {
        self.step
    }

    /// The kind of the stat.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The rows of the next period that may have any, and where that period ends.
    fn next_period(&self, scope: &Scope<'_>) -> Result<(Vec<ReportRow>, i64)> {
        let calendar = scope.calendar();
        let busy = scope
            .snapshot
            .next_period(Level::Day, Slot::at(calendar, self.remaining.start))?;
        let start = busy.map(|month| month.start(calendar).max(self.remaining.start));
        let Some(start) = start.filter(|start| self.remaining.contains(start)) else {
            return Ok((Vec::new(), self.remaining.end));
        };
        let seconds = period_at(calendar, self.step, start);
        let target = scope.target(&self.stat, None)?;
        let pieces = Pieces::new(calendar, &seconds);
        let mut totals = BTreeMap::<(&str, String), Point>::new();
        for part in &target.parts {
            let points = scope.by_number(&part.selection, &pieces)?;
            scope.snapshot.keys(&part.selection, |n, key| {
                if let Some(point) = points
                    .get(n as usize)
                    .filter(|point| !point.is_idle() && part.includes(key))
                {
                    totals
                        .entry((part.broker.name().cluster(), key.to_owned()))
                        .or_default()
                        .add(*point);
                }
            })?;
        }
        let date = calendar.day_at(start).date;
        let period = match self.step {
            Step::Month => format!("{}-{:02}", date.year(), date.month()),
            _ => date.to_string(),
        };
        let spans = Spans::load(scope, &seconds)?;
        let figures = spans.figures(&target);
        let rows = totals.into_iter().map(|((cluster, key), point)| ReportRow {
            period: period.clone(),
            cluster: cluster.to_owned(),
            key,
            figure: figures.of(point, &seconds),
        });
        Ok((rows.collect(), seconds.end.max(start + 1)))
    }
}

impl Iterator for Report {
    type Item = Result<ReportRow>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(row) = self.rows.next() {
                return Some(Ok(row));
            }
            if self.remaining.is_empty() {
                return None;
            }
            match self.reader.answer(Question::Report, &self.query, |scope| {
                self.next_period(scope)
            }) {
                Ok((rows, end)) => (self.rows, self.remaining.start) = (rows.into_iter(), end),
                Err(error) => {
                    self.remaining.start = self.remaining.end;
                    return Some(Err(error));
                }
            }
        }
    }
}

fn period_at(calendar: &Calendar, step: Step, unix: i64) -> Range<i64> {
    let day = calendar.day_at(unix);
    match step {
        Step::Month => {
            calendar.day(day.date.first_of_month()).start
                ..calendar.day(day.date.first_of_next_month()).start
        }
        _ => day.start..day.end,
    }
}
