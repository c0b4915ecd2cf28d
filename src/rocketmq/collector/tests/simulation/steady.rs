//! A broker that is slow to start restarts under steady traffic, while the collector is away.

use super::super::super::decide::{Subject, TaskLimits};
use super::cluster::ModelNode;
use super::*;
use crate::testing::cluster::Windows;

const PUT_EVERY_MS: i64 = 250;
/// How far from a true tick the collector may place it, once it has searched.
const TICK_ERROR_MS: i64 = 3_500;

/// Its first tick comes up to `most_ms` before its boot time.
fn reboot(random: &mut Random, cluster: &mut Cluster, most_ms: i64) {
    let boot_ms = cluster.broker_ms();
    cluster.nodes[0] = ModelNode {
        windows: Windows::new(boot_ms - below_ms(random, most_ms)),
        ..ModelNode::boot(random, "first", boot_ms)
    };
}

/// Sends and delivers one message at a time, with the collector running or not.
fn flow(cluster: &mut Cluster, driver: &mut Driver, length_ms: i64) {
    for _ in 0..length_ms / PUT_EVERY_MS {
        driver.run_until(cluster, cluster.now_ms + PUT_EVERY_MS);
        let send = Send {
            count: 1,
            at_ms: cluster.broker_ms(),
            bytes_each: 100,
            tag: 0,
        };
        cluster.store("orders", 0, send);
        cluster.deliver(0, 0, u64::MAX);
        cluster.commit(0);
    }
}

/// The traffic, in milliseconds, by which the bytes of puts and the deliveries are too high.
fn errors_ms(seed: u64) -> [i64; 2] {
    let mut random = Random::new(seed);
    let mut cluster = Cluster::new(&mut random, NOON * 1_000);
    cluster.version = V5;
    // Cursors are moved only if it is clear which window they stand for.
    reboot(&mut random, &mut cluster, 5_500);
    cluster.now_ms += 1_000;
    let mut driver = Driver::new(&mut random, &cluster);
    driver.limits = TaskLimits::default();
    // Traffic begins after the first windows, so that the search has cursors to move.
    driver.run_until(&mut cluster, NOON * 1_000 + 90_000);
    flow(&mut cluster, &mut driver, 180_000);

    driver.kill();
    reboot(&mut random, &mut cluster, 10_000);
    flow(&mut cluster, &mut driver, 90_000);
    driver.start(&cluster);
    flow(&mut cluster, &mut driver, 180_000);
    let end_ms = cluster.now_ms + SETTLE_MS;
    driver.run_until(&mut cluster, end_ms);

    let subjects = [
        Subject::Puts("orders".into()),
        Subject::Gets("orders@plain".into()),
    ];
    subjects.map(|subject| {
        let counts = driver.counts.iter().filter(|it| it.subject == subject);
        let facts = cluster.truth.iter().filter(|it| it.subject == subject);
        let counted: u64 = counts.map(|it| it.tally.extra).sum();
        let truth: u64 = facts.map(|it| it.bytes).sum();
        (counted as i64 - truth as i64) / 100 * PUT_EVERY_MS
    })
}

#[test]
fn a_gap_across_a_restart_starts_and_ends_where_the_windows_really_do() {
    let errors = seeds().take(40).map(|seed| (seed, errors_ms(seed)));
    let is_wrong = |(_, errors): &(u64, [i64; 2])| errors.iter().any(|ms| ms.abs() > TICK_ERROR_MS);
    assert_eq!(Vec::from_iter(errors.filter(is_wrong)), []);
}
