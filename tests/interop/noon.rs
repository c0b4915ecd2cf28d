//! A zone in which the tests start between 12:00 and 13:00, so that no run crosses midnight.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

/// An offset such as `-03:00`.
pub static ZONE: LazyLock<String> = LazyLock::new(|| {
    let hour = unix_seconds() / 3600 % 24;
    format!("{:+03}:00", 12 - hour.cast_signed())
});

pub fn unix_seconds() -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    now.unwrap().as_secs()
}
