//! An instant as answers show it.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::{DAY, Date, MINUTE, system_time, unix};

/// An instant in whole seconds, with the UTC offset to show it in.
///
/// It prints and serializes as RFC 3339, such as `2026-03-08T09:30:00+08:00`. Timestamps compare
/// by instant, whatever their offsets.
#[derive(Clone, Copy)]
pub struct Timestamp {
    unix: i64,
    /// RFC 3339 has no seconds in an offset, though Liberia's had until 1972.
    offset_minutes: i32,
}

impl Timestamp {
    pub(super) fn new(unix: i64, offset_seconds: i32) -> Self {
        Self {
            unix: unix::clamp(unix),
            offset_minutes: offset_seconds.div_euclid(60),
        }
    }

    /// Seconds since 1970-01-01T00:00:00Z.
    pub fn unix_seconds(self) -> i64 {
        self.unix
    }

    pub(crate) fn has_offset_of(self, other: Self) -> bool {
        self.offset_minutes == other.offset_minutes
    }

    /// Another instant that is known to have the same offset.
    pub(crate) fn moved_to(self, unix: i64) -> Self {
        Self {
            unix: unix::clamp(unix),
            ..self
        }
    }

    /// The local date.
    pub fn date(self) -> Date {
        Date::in_utc_at(self.local_seconds())
    }

    /// The local hour, minute and second.
    pub(crate) fn time_of_day(self) -> (u32, u32, u32) {
        let second = self.second_of_day();
        (second / 3600, second / 60 % 60, second % 60)
    }

    pub(super) fn second_of_day(self) -> u32 {
        self.local_seconds().rem_euclid(DAY) as u32
    }

    fn local_seconds(self) -> i64 {
        self.unix + i64::from(self.offset_minutes) * MINUTE
    }

    /// Fills in a template on the stack, since one answer can hold thousands of timestamps.
    fn with_text<T>(self, consume: impl FnOnce(&str) -> T) -> T {
        consume(str::from_utf8(&self.to_ascii()).unwrap_or_default())
    }

    pub(crate) fn to_ascii(self) -> [u8; 25] {
        let date = self.date();
        let year = date.year().unsigned_abs();
        let (hour, minute, second) = self.time_of_day();
        let offset = self.offset_minutes.unsigned_abs();
        let mut text = *b"0000-00-00T00:00:00+00:00";
        for (position, pair) in [
            (0, year / 100),
            (2, year),
            (5, date.month()),
            (8, date.day()),
            (11, hour),
            (14, minute),
            (17, second),
            (20, offset / 60),
            (23, offset % 60),
        ] {
            text[position] += (pair / 10 % 10) as u8;
            text[position + 1] += (pair % 10) as u8;
        }
        if self.offset_minutes < 0 {
            text[19] = b'-';
        }
        text
    }
}

impl From<Timestamp> for SystemTime {
    fn from(timestamp: Timestamp) -> Self {
        system_time(timestamp.unix * 1000)
    }
}

impl PartialEq for Timestamp {
    fn eq(&self, other: &Self) -> bool {
        self.unix == other.unix
    }
}

impl Eq for Timestamp {}

impl PartialOrd for Timestamp {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Timestamp {
    fn cmp(&self, other: &Self) -> Ordering {
        self.unix.cmp(&other.unix)
    }
}

impl Hash for Timestamp {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.unix.hash(state);
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| f.pad(text))
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }
}
