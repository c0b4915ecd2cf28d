//! Which earlier range `top` compares a range with.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::query::Comparison;
use crate::query::plan::grid;
use crate::query::plan::scope::Scope;
use crate::storage::Level;
use crate::time::{Calendar, DAY, MIN_UNIX};

/// How far back a range is moved to be compared.
#[derive(Clone, Copy)]
pub(super) enum RangeShift {
    /// Calendar days, which keep the times of day when the clocks change.
    Days(i64),
    Seconds(i64),
    OwnLength,
}

impl RangeShift {
    pub fn new(scope: &Scope<'_>, comparison: Comparison, asked: &Range<i64>) -> Self {
        let calendar = scope.calendar();
        let minutes = grid::widen(calendar, Level::Minute, asked);
        let length = minutes.end - minutes.start;
        match comparison {
            Comparison::Days(days) => Self::Days(days.into()),
            Comparison::Earlier(by) => Self::Seconds(by.as_secs().cast_signed()),
            // A range that is under way moves back by its whole length. So today so far is compared
            // with the same hours of yesterday, and not with last night.
            Comparison::Previous if grid::widen(calendar, Level::Day, asked) == *asked => {
                Self::Days((length + DAY / 2) / DAY)
            }
            Comparison::Previous if scope.query.to.is_some() && asked.end > scope.now() + 1 => {
                Self::Seconds(length)
            }
            Comparison::Previous => Self::OwnLength,
        }
    }

    fn apply(self, calendar: &Calendar, seconds: &Range<i64>) -> Range<i64> {
        let moved = |unix: i64| match self {
            Self::Days(days) => calendar.shift_days(unix, -days),
            Self::Seconds(by) => unix - by,
            Self::OwnLength => unix - (seconds.end - seconds.start).max(0),
        };
        moved(seconds.start).max(MIN_UNIX)..moved(seconds.end).max(MIN_UNIX)
    }
}

/// The range nearest to `asked` that can be answered exactly both now and `shift` earlier, and that
/// earlier range. Where the minutes of either have expired, both are whole hours, and likewise days.
/// If no such range has ended yet, the earlier one is empty.
pub(super) fn comparable(
    scope: &Scope<'_>,
    asked: Range<i64>,
    shift: RangeShift,
) -> Result<(Range<i64>, Range<i64>)> {
    let (catalog, calendar) = (scope.catalog(), scope.calendar());
    let is_exact = |seconds: &Range<i64>| grid::answerable(catalog, seconds) == *seconds;
    let this_minute = grid::bucket_at(calendar, Level::Minute, scope.now()).seconds;
    let until = |end: i64| asked.start..asked.end.min(end);
    // A comparison within a day may be of a few minutes. The minute that is under way would then
    // look like a fall, so both ranges leave it out.
    let (begun, used) = match shift {
        RangeShift::Days(_) => (until(this_minute.end), asked.clone()),
        _ => (until(this_minute.start), until(this_minute.start)),
    };
    let Range { start, end } = shift.apply(calendar, &begun);
    if start >= end {
        return Ok((asked, start..start));
    }
    if grid::unexpired(catalog, Level::Day, start..end).start != start {
        let start = scope.timestamp(start);
        return Err(Error::not_found(format!(
            "compare: the history from {start} has expired; compare with a later time"
        )));
    }
    if is_exact(&(start..end)) {
        return Ok((used, start..end));
    }
    for level in [Level::Hour, Level::Day] {
        let mut whole = grid::widen(calendar, level, &begun);
        // An hour that is under way would be compared with one that is over.
        whole.end = whole
            .end
            .min(grid::bucket_at(calendar, level, scope.now()).seconds.start);
        let earlier = shift.apply(calendar, &whole);
        if !earlier.is_empty() && is_exact(&whole) && is_exact(&earlier) {
            return Ok((whole, earlier));
        }
    }
    Ok((asked, start..start))
}
