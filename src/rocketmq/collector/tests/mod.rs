//! The collector against a scripted cluster, on a manual clock and a simulated disk.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod crashes;
mod gaps;
mod gets;
mod imports;
mod likeness;
mod load;
mod puts;
mod rig;
mod runtime;
mod schedule;
mod scripted;
mod states;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Collector, Settings};
use crate::model::NodeState;
use crate::model::stats::{GET, PUT};
use crate::query::{Query, Step};
use crate::time::{DAY, HOUR, MINUTE};
use rig::Rig;
use scripted::Version::{self, V4, V5};
use scripted::{NameServer, Node, code};

/// 2024-03-04T00:00:00Z: the start of the day on which every test begins.
const MONDAY: i64 = 1_709_510_400;
/// When every test begins.
const NOON: i64 = MONDAY + 12 * HOUR;
/// Only turns a hang into a failure.
const AGES: Duration = Duration::from_secs(60);

fn span(seconds: i64) -> Duration {
    Duration::from_secs(seconds.try_into().unwrap())
}

fn time(unix: i64) -> SystemTime {
    UNIX_EPOCH + span(unix)
}

fn between(from: i64, to: i64) -> Query {
    Query::new().from(time(from)).to(time(to))
}

/// Waits for another task or thread.
async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(AGES, wait).await;
    waited.unwrap_or_else(|_| panic!("never happened: {what}"));
}
