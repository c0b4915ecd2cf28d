//! The real program under `kill -9` and under hard use.

mod client;
mod connections;
mod gauges;
mod kills;
mod limits;
mod receipts;
mod replies;
mod series;

use std::time::Duration;

/// Only turns a hang into a failure.
const AGES: Duration = Duration::from_secs(180);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
