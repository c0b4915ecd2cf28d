//! The collector against a scripted cluster, on a manual clock and a simulated disk.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod clocks;
mod crashes;
mod deliveries;
mod forgetting;
mod format_1;
mod format_2;
mod gaps;
mod gets;
mod imports;
mod inventory;
mod lag;
mod likeness;
mod load;
mod names;
mod offsets;
mod puts;
mod releases;
mod rig;
mod runtime;
mod schedule;
mod simulation;
mod soak;
mod sources;
mod states;
mod stepper;
mod tls;
mod tools;

use std::time::Duration;

use super::{Collector, CollectorSettings};
use crate::Caveat;
use crate::model::stats::{GET, GROUP_LAG, PUT};
use crate::model::{HappeningKind, NodeState};
use crate::query::{Query, Step};
use crate::store::tests::{MONDAY, between, span, time};
use crate::testing::cluster::Version::{self, V4, V5};
use crate::testing::cluster::{BYTES, NameServer, Node, Send, code};
use crate::time::{DAY, HOUR, MINUTE};
use rig::Rig;
use stepper::Stepper;

/// When every test begins.
const NOON: i64 = MONDAY + 12 * HOUR;
/// Only turns a hang into a failure.
const AGES: Duration = Duration::from_secs(60);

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
