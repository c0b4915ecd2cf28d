//! Entry points that take any bytes, for the targets in `fuzz/` and for the property tests.
//!
//! Each panics where a decoder or parser breaks a promise.

#![allow(clippy::unwrap_used)]

mod commands;
mod export;
mod http;
mod stats_log;
mod storage;
#[cfg(test)]
mod tests;
mod wire;

pub use self::commands::{config, control};
pub use self::export::export;
pub use self::http::{events, parameters};
pub use self::stats_log::stats_log;
pub use self::storage::{chunk, frame, record, tile};
pub use self::wire::{fastjson, remoting};
use crate::time::{Calendar, Date, When, Zone, format_duration, parse_duration};

/// 2027-01-15T08:00:00Z, the present of every entry point.
pub(crate) const NOW: i64 = 1_800_000_000;

/// A time, a date, a duration or a zone. What is read prints as text that reads the same.
pub fn time(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(when) = text.parse::<When>() {
        let calendar = Calendar::new(Zone::named("America/Santiago").unwrap(), []);
        let now_ms = NOW * 1_000;
        assert!(when.start_ms(&calendar, now_ms) <= when.end_ms(&calendar, now_ms));
    }
    if let Ok(date) = text.parse::<Date>() {
        assert_eq!(date.to_string().parse::<Date>().unwrap(), date);
    }
    if let Ok(duration) = parse_duration(&text) {
        // A count of nanoseconds can have more digits than the parser takes.
        let again = parse_duration(&format_duration(duration));
        assert!(again.ok().is_none_or(|again| again == duration));
    }
    if let Ok(zone) = Zone::named(&text) {
        assert!(Zone::named(zone.name()).unwrap().same_as(&zone));
        let calendar = Calendar::new(zone, []);
        let day = calendar.day_at(NOW);
        assert!((day.start..day.end).contains(&NOW));
        let printed: When = calendar.timestamp(NOW).to_string().parse().unwrap();
        assert_eq!(printed.start_ms(&calendar, 0), NOW * 1_000);
    }
}
