//! Local days and their hours.
//!
//! Zone rules change between tz releases, but data that was filed under a day must stay in it. So
//! a day's bounds are stored when it is first used, and the zone only decides the other days.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;

use super::{DAY, Date, HOUR, MINUTE, Timestamp, Zone, unix};

/// No zone's midnight lies this far from midnight in UTC.
const MAX_SHIFT: i64 = 2 * DAY;

/// A local day: the instants from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Day {
    pub date: Date,
    pub start: i64,
    pub end: i64,
}

impl Day {
    /// The hour of this day that holds `unix`, or the nearest one.
    ///
    /// Hours are 60-minute steps from the start, the last one clipped, so they nest in any day.
    pub(crate) fn hour_at(&self, unix: i64) -> Range<i64> {
        let inside = unix.min(self.end.saturating_sub(1)).max(self.start);
        let start = inside - inside.saturating_sub(self.start) % HOUR;
        start..start.saturating_add(HOUR).min(self.end)
    }
}

/// Divides time into days with no gap or overlap, at whole minutes.
#[derive(Clone, Debug)]
pub(crate) struct Calendar {
    zone: Zone,
    stored: BTreeMap<Date, Day>,
}

impl Calendar {
    pub(crate) fn new(zone: Zone, stored: impl IntoIterator<Item = Day>) -> Self {
        let mut calendar = Self {
            zone,
            stored: BTreeMap::new(),
        };
        for day in stored {
            calendar.store(day);
        }
        calendar
    }

    pub(crate) fn zone(&self) -> &Zone {
        &self.zone
    }

    pub(crate) fn is_stored(&self, date: Date) -> bool {
        self.stored.contains_key(&date)
    }

    /// Fixes a day's bounds for good: storing its date again changes nothing.
    ///
    /// A day that this calendar gave out is kept as it is. Any other day is first fitted between
    /// its stored neighbours.
    pub(crate) fn store(&mut self, day: Day) {
        if !self.is_stored(day.date) {
            self.stored.insert(day.date, self.fit(day));
        }
    }

    /// The bounds of `date`. The start equals the end if the zone skipped that date.
    pub(crate) fn day(&self, date: Date) -> Day {
        self.stored.get(&date).copied().unwrap_or_else(|| {
            let start = self.zone.instant(date, 0);
            let end = self.zone.instant(date, DAY as u32);
            self.fit(Day { date, start, end })
        })
    }

    /// Moves the bounds of an unstored day so that it meets an adjacent stored day, and overlaps
    /// no other.
    fn fit(&self, Day { date, start, end }: Day) -> Day {
        let before = self.stored.range(..date).next_back().map(|(_, day)| day);
        let mut later = self.stored.range((Excluded(date), Unbounded));
        let after = later.next().map(|(_, day)| day);
        let earliest = before.map_or(0, |day| day.end);
        let latest = after.map_or(i64::MAX, |day| day.start);
        let place = |bound: i64, utc_midnight: i64| {
            let bound = bound.clamp(utc_midnight - MAX_SHIFT, utc_midnight + MAX_SHIFT);
            let whole_minute = bound + (-bound).rem_euclid(MINUTE);
            whole_minute.max(earliest).min(latest)
        };
        let start = match before {
            Some(day) if date.days_since(day.date) == 1 => day.end,
            _ => place(start, date.utc_midnight()),
        };
        let end = match after {
            Some(day) if day.date.days_since(date) == 1 => day.start,
            _ => place(end, date.utc_midnight() + DAY).max(start),
        };
        Day { date, start, end }
    }

    /// The day that holds the clamped instant.
    pub(crate) fn day_at(&self, unix: i64) -> Day {
        let unix = unix::clamp(unix);
        let mut day = self.day(self.zone.timestamp(unix).date());
        // Bounds lie within `MAX_SHIFT` of UTC's midnights, so these take a few steps at most.
        while unix < day.start {
            day = self.day(day.date.add_days(-1));
        }
        while unix >= day.end {
            day = self.day(day.date.add_days(1));
        }
        day
    }

    pub(crate) fn timestamp(&self, unix: i64) -> Timestamp {
        self.zone.timestamp(unix)
    }

    /// The same wall time so many days away, kept within that day's bounds.
    ///
    /// A day's start maps to a day's start, even where one of them is not at 00:00.
    pub(crate) fn shift_days(&self, unix: i64, days: i64) -> i64 {
        let unix = unix::clamp(unix);
        if days == 0 {
            // In a repeated hour, the wall time alone would lead to the first pass.
            return unix;
        }
        let from = self.day_at(unix);
        let to = self.day(from.date.add_days(days));
        if unix == from.start {
            return unix::clamp(to.start);
        }
        let wall = self.timestamp(unix);
        let date = wall.date().add_days(days);
        let shifted = self.zone.instant(date, wall.second_of_day());
        unix::clamp(shifted.max(to.start).min(to.end))
    }
}
