//! Lengths of time as text.

use std::time::Duration;

use crate::error::{Error, Quoted, Result};

/// Reads `14d`, `90m`, `1h 30m` and the like.
pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    humantime::parse_duration(text.trim()).map_err(|cause| {
        let problem = match cause {
            humantime::DurationError::NumberOverflow => "is too long or too fine a duration",
            _ => "is not a duration",
        };
        Error::invalid(format!(
            "{} {problem}: give a number and a unit, such as 500ms, 30s, 90m, 6h or 14d",
            Quoted(text)
        ))
    })
}

/// Writes a duration in the largest unit that divides it. Months and years vary, so never those.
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
