//! Under steady traffic, the broker is restarted and the collector is killed.

use std::thread;
use std::time::Duration;

use super::*;
use crate::totals::{DAILY_GETS, DAILY_PUTS};

/// Traffic goes on for this long between two events.
const STRETCH: Duration = Duration::from_secs(25);
/// Longer than a broker's minute window, so that some deliveries are in none that can be read.
const COLLECTOR_OUTAGE: Duration = Duration::from_secs(120);

#[test]
#[ignore = "slow: run with --include-ignored"]
fn the_totals_of_a_4_9_broker_survive_restarts() {
    totals_survive_restarts(Release::V4, Access::Open);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn the_totals_of_a_5_x_broker_with_acl_survive_restarts() {
    totals_survive_restarts(Release::V5, Access::Signed);
}

fn totals_survive_restarts(release: Release, access: Access) {
    let mut cluster = Cluster::start(Setup {
        access,
        ..Setup::of(release)
    });
    let collector = Collector::start(cluster.collector());
    let traffic = &mut cluster.traffic;
    traffic.create("orders");
    traffic.create("payments");
    traffic.subscribe("orders", "billing", "*", Push::Clustering);
    traffic.subscribe("orders", "wrapping", "gift", Push::Clustering);
    traffic.start_steady("orders");
    thread::sleep(STRETCH);

    cluster.stop_master();
    collector.await_state("gone");
    cluster.start_master();
    assert_eq!(collector.await_state("ok")["restarts"], 1);
    thread::sleep(STRETCH);

    drop(collector);
    thread::sleep(COLLECTOR_OUTAGE);
    let collector = Collector::start(cluster.collector());
    thread::sleep(STRETCH);

    let traffic = &mut cluster.traffic;
    traffic.stop_steady("orders");
    traffic.await_caught_up("orders", "billing");
    collector.await_totals(&traffic.totals(), Accuracy::AcrossGaps);
    assert_eq!(collector.await_state("ok")["restarts"], 1);

    // The broker is killed straight after a send, most likely before the next poll.
    traffic.send_batches("payments", 2, 4, SMALL, "plain");
    cluster.kill_master();
    collector.await_state("gone");
    cluster.start_master();
    assert_eq!(collector.await_state("ok")["restarts"], 2);
    collector.assert_settles_at(&cluster.traffic.totals(), Accuracy::AcrossGaps);

    // The broker has forgotten the day, and the store has not.
    let theirs = cluster.mqadmin().daily_totals();
    assert_eq!(theirs, ["DefaultCluster broker-a 0 0 0 0"]);
    let totals = collector.totals();
    let [puts, gets] = [DAILY_PUTS, DAILY_GETS].map(|name| totals.sum(name, ""));
    let ours = collector.mqadmin(release).daily_totals();
    assert_eq!(ours, [format!("DefaultCluster broker-a 0 0 {puts} {gets}")]);
}
