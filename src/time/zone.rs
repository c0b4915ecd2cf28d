//! A time zone: instants to wall time and back.

use std::sync::Arc;
use std::{env, fmt};

use tz::{DateTime, TimeZone, UtcDateTime};

use super::{Date, Timestamp, offset, unix, zone_rules};
use crate::error::{Error, Quoted, Result};

/// The largest offset that Java, and so a broker, accepts. Real zones stay within 14 hours.
const MAX_FIXED_OFFSET: i32 = 18 * 3600;

/// A time zone: a name and its rules. Clones share the rules.
#[derive(Clone)]
pub(crate) struct Zone {
    name: Arc<str>,
    rules: Arc<TimeZone>,
}

impl Zone {
    /// Takes an IANA name in any case, or a fixed offset such as `+08:00` or `UTC+8` (both east).
    pub(crate) fn named(name: &str) -> Result<Self> {
        let trimmed = name.trim();
        offset::parse(trimmed)
            .and_then(Self::fixed)
            .or_else(|| Self::iana(trimmed))
            .or_else(|| Self::daylight_rule(trimmed))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "unknown time zone {}: give an IANA name such as Asia/Shanghai, \
                     an offset such as +08:00, or UTC",
                    Quoted(name)
                ))
            })
    }

    /// The zone that `TZ` names, or else the system's.
    pub(crate) fn host() -> Option<Self> {
        env::var("TZ")
            .ok()
            .and_then(|value| Self::from_tz_variable(&value))
            .or_else(|| Self::named(&iana_time_zone::get_timezone().ok()?).ok())
    }

    /// Reads `TZ` as the C library does, so that days agree with `date`: `UTC+8` is west here.
    pub(super) fn from_tz_variable(value: &str) -> Option<Self> {
        let value = value.strip_prefix(':').unwrap_or(value);
        if value.is_empty() {
            return Some(Self::utc());
        }
        let name = value.rsplit("zoneinfo/").next().unwrap_or(value);
        Self::iana(name.strip_prefix("posix/").unwrap_or(name))
            .or_else(|| Self::fixed(constant_offset(&zone_rules::from_posix(value)?)?))
            .or_else(|| Self::named(value).ok())
    }

    pub(crate) fn utc() -> Self {
        Self::new("UTC", TimeZone::utc())
    }

    fn new(name: &str, rules: TimeZone) -> Self {
        let (name, rules) = (name.into(), rules.into());
        Self { name, rules }
    }

    fn fixed(seconds: i32) -> Option<Self> {
        if seconds == 0 {
            return Some(Self::utc());
        }
        let rules = TimeZone::fixed(seconds).ok()?;
        (seconds.abs() <= MAX_FIXED_OFFSET && seconds % 60 == 0)
            .then(|| Self::new(&offset::format(seconds), rules))
    }

    fn iana(name: &str) -> Option<Self> {
        // `GMT` and `GMT+0` are in the database, but `named` reads them as offsets.
        if offset::parse(name) == Some(0) {
            return Some(Self::utc());
        }
        zone_rules::by_name(name).map(|(name, rules)| Self::new(&name, rules))
    }

    /// A zone from a POSIX rule with daylight saving, as a host may set in `TZ`. The rule is also
    /// the zone's name.
    fn daylight_rule(rule: &str) -> Option<Self> {
        if !rule.contains(',') || !rule.bytes().all(|byte| byte.is_ascii_graphic()) {
            return None;
        }
        zone_rules::from_posix(rule).map(|rules| Self::new(rule, rules))
    }

    /// The canonical name, from which [`Zone::named`] makes the same zone.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_utc(&self) -> bool {
        constant_offset(&self.rules) == Some(0)
    }

    /// Whether the two are one zone, perhaps under different names.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
            ours.is_some() && ours == theirs
        }
        self.name == other.name
            || self.rules == other.rules
            || agree(constant_offset(&self.rules), constant_offset(&other.rules))
            // Some systems leave out old aliases, whose rules then come from another tz release.
            || agree(tzdb::tz_by_name(self.name()), tzdb::tz_by_name(other.name()))
    }

    /// Seconds east of UTC.
    pub(crate) fn offset_at(&self, unix: i64) -> i32 {
        // Every way to make a zone gives rules for the whole clamped range.
        let local_time = self.rules.find_local_time_type(unix::clamp(unix));
        local_time.map_or(0, |local_time| local_time.ut_offset())
    }

    /// The earlier of [`Zone::instants`].
    pub(crate) fn instant(&self, date: Date, second_of_day: u32) -> i64 {
        self.instants(date, second_of_day).0
    }

    /// The first and the last instant at which clocks show this wall time. They differ when clocks
    /// go back. For a time that was skipped, both are the first instant after the gap.
    pub(crate) fn instants(&self, date: Date, second_of_day: u32) -> (i64, i64) {
        let wall = date.utc_midnight() + i64::from(second_of_day);
        self.find(wall).unwrap_or_else(|| {
            let instant = wall - i64::from(self.offset_at(wall));
            (instant, instant)
        })
    }

    fn find(&self, wall: i64) -> Option<(i64, i64)> {
        let wall = UtcDateTime::from_timespec(wall, 0).ok()?;
        let found = DateTime::find(
            wall.year(),
            wall.month(),
            wall.month_day(),
            wall.hour(),
            wall.minute(),
            wall.second(),
            0,
            TimeZone::as_ref(&self.rules),
        )
        .ok()?;
        Some((found.earliest()?.unix_time(), found.latest()?.unix_time()))
    }

    /// The clamped instant, to be shown in this zone.
    pub(crate) fn timestamp(&self, unix: i64) -> Timestamp {
        Timestamp::new(unix, self.offset_at(unix))
    }
}

/// The offset of a zone that has only ever had one.
fn constant_offset(rules: &TimeZone) -> Option<i32> {
    let (first, rest) = rules.as_ref().local_time_types().split_first()?;
    let offset = first.ut_offset();
    rest.iter()
        .all(|other| other.ut_offset() == offset)
        .then_some(offset)
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.name).finish()
    }
}
