//! Days and hours worked out by hand, in zones that are awkward around one moment.

use std::ops::Range;

use super::super::{DAY, HOUR, MINUTE, Step, time};

/// A zone whose offset changes once within the months that a run lasts.
#[derive(Clone, Copy, Debug)]
pub struct Zone {
    pub name: &'static str,
    pub change: i64,
    before: i64,
    after: i64,
}

const fn zone(name: &'static str, change: i64, minutes_before: i64, minutes_after: i64) -> Zone {
    Zone {
        name,
        change,
        before: minutes_before * MINUTE,
        after: minutes_after * MINUTE,
    }
}

pub const ZONES: [Zone; 5] = [
    // A day of 25 hours, 2024-10-27.
    zone("Europe/Berlin", 1_729_990_800, 120, 60),
    // No midnight, 2024-09-08.
    zone("America/Santiago", 1_725_768_000, -240, -180),
    // A day of 24.5 hours, 2024-04-07.
    zone("Australia/Lord_Howe", 1_712_415_600, 660, 630),
    // Midnight twice, 2024-11-03.
    zone("America/Havana", 1_730_610_000, -240, -300),
    // Hours that are not UTC's, at the end of a leap month, 2024-02-29.
    zone("Asia/Kathmandu", 1_709_164_800, 345, 345),
];

impl Zone {
    fn wall(self, unix: i64) -> i64 {
        unix + if unix < self.change {
            self.before
        } else {
            self.after
        }
    }

    /// The first instant at which the wall clock has reached `wall`.
    fn instant(self, wall: i64) -> i64 {
        match wall - self.before {
            early if early < self.change => early,
            _ => (wall - self.after).max(self.change),
        }
    }

    pub fn date(self, unix: i64) -> String {
        humantime::format_rfc3339(time(self.wall(unix))).to_string()[..10].to_owned()
    }

    /// The same wall time `days` earlier; `None` if the change makes that a matter of taste.
    pub fn days_before(self, unix: i64, days: i64) -> Option<i64> {
        let earlier = self.instant(self.wall(unix) - days * DAY);
        let is_clear = |unix: i64| (unix - self.change).abs() > HOUR;
        (is_clear(unix) && is_clear(earlier)).then_some(earlier)
    }

    pub fn bucket(self, step: Step, unix: i64) -> Range<i64> {
        let midnight = self.wall(unix) / DAY * DAY;
        let day = self.instant(midnight)..self.instant(midnight + DAY);
        let length = match step {
            Step::Minute => MINUTE,
            Step::Hour => HOUR,
            Step::Day | Step::Month => return day,
        };
        let start = unix - (unix - day.start) % length;
        start..day.end.min(start + length)
    }

    pub fn widen(self, step: Step, range: &Range<i64>) -> Range<i64> {
        self.bucket(step, range.start).start..self.bucket(step, range.end - 1).end
    }
}
