//! Clocks, zones, calendars, and times as text.
//!
//! An instant is an `i64` of Unix seconds, unless its name ends in `_ms`. Instants are clamped to
//! the years 1970 to 5000, so arithmetic on them cannot overflow. A [`Calendar`] divides time into
//! local days with no gap or overlap, whatever the zone's rules do.
//!
//! This layer imports only `error`. It reads the system's clocks, the `TZ` variable and the
//! system's zone database, and writes nothing. It is the only user of chrono and tz-rs, and neither
//! shows in a signature, so each can be replaced here.

mod calendar;
mod clock;
mod date;
mod duration;
mod offset;
#[cfg(test)]
mod tests;
mod timestamp;
mod unix;
mod when;
mod zone;
mod zone_rules;

pub(crate) use calendar::{Calendar, Day};
pub use clock::ManualClock;
pub(crate) use clock::{Clock, Instants};
pub use date::Date;
pub(crate) use duration::{format_duration, parse_duration};
pub(crate) use offset::parse as parse_offset;
pub use timestamp::Timestamp;
pub(crate) use timestamp::TimestampText;
pub(crate) use unix::{DAY, HOUR, MAX_UNIX, MIN_UNIX, MINUTE, length_ms, system_time, unix_ms};
pub use when::When;
pub(crate) use zone::Zone;
