//! Unix time: its units, and the range that every instant is clamped to.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) const MINUTE: i64 = 60;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// 1970-01-03T00:00Z: late enough that its day begins after the epoch in every zone.
pub(crate) const MIN_UNIX: i64 = 2 * DAY;
/// 5000-01-01T00:00Z: early enough that minutes fit a `u32` and years have four digits.
pub(crate) const MAX_UNIX: i64 = 95_617_584_000;

pub(super) fn clamp(unix: i64) -> i64 {
    unix.clamp(MIN_UNIX, MAX_UNIX)
}

pub(super) fn clamp_ms(ms: i64) -> i64 {
    ms.clamp(MIN_UNIX * 1000, MAX_UNIX * 1000)
}

/// Whole milliseconds, saturating.
pub(crate) fn length_ms(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

/// Milliseconds since the epoch, clamped.
pub(crate) fn unix_ms(time: SystemTime) -> i64 {
    clamp_ms(time.duration_since(UNIX_EPOCH).map_or(0, length_ms))
}

/// The inverse of [`unix_ms`], and clamped like it.
pub(crate) fn system_time(ms: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(clamp_ms(ms).unsigned_abs())
}
