//! Lengths of time as text.

use std::time::Duration;

use crate::error::{Error, Quoted, Result};

// humantime 2.4 panics on a sum just past `u64::MAX` seconds. Text within these two limits cannot
// add up to that.
const MAX_LENGTH: usize = 64;
const MAX_DIGITS: usize = 11;

/// Reads `14d`, `90m`, `1h 30m` and the like.
pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    let text = text.trim();
    let refuse = |problem| {
        Error::invalid(format!(
            "{} {problem}: give a number and a unit, such as 500ms, 30s, 90m, 6h or 14d",
            Quoted(text)
        ))
    };
    let is_huge = |number: &str| number.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS;
    if text.len() > MAX_LENGTH || text.split(char::is_alphabetic).any(is_huge) {
        return Err(refuse("is too long for a duration"));
    }
    humantime::parse_duration(text).map_err(|cause| refuse("is not a duration").caused_by(cause))
}

/// Writes a duration in the largest unit that divides it. Months and years are never used, since
/// their lengths vary.
pub(crate) fn format_duration(duration: Duration) -> String {
    const SECOND: u128 = 1_000_000_000;
    const UNITS: [(u128, &str); 6] = [
        (86_400 * SECOND, "d"),
        (3_600 * SECOND, "h"),
        (60 * SECOND, "m"),
        (SECOND, "s"),
        (1_000_000, "ms"),
        (1_000, "us"),
    ];
    let nanos = duration.as_nanos();
    if nanos == 0 {
        return "0s".to_owned();
    }
    let (size, unit) = UNITS
        .into_iter()
        .find(|(size, _)| nanos.is_multiple_of(*size))
        .unwrap_or((1, "ns"));
    format!("{}{unit}", nanos / size)
}
