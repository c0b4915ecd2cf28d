//! The collector follows a real broker under real traffic, while each of the two is restarted.

use std::path::Path;

use crate::cluster::Cluster;
use crate::collector::{Collector, Totals};
use crate::release::{Access, Release, SECRET_KEY};

#[test]
fn the_totals_of_a_4_9_broker_survive_restarts() {
    totals_survive_restarts(Release::V4, Access::Open);
}

#[test]
fn the_totals_of_a_5_x_broker_with_acl_survive_restarts() {
    totals_survive_restarts(Release::V5, Access::Signed);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn the_totals_of_a_4_9_broker_with_acl_survive_restarts() {
    totals_survive_restarts(Release::V4, Access::Signed);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn the_totals_of_a_5_x_broker_survive_restarts() {
    totals_survive_restarts(Release::V5, Access::Open);
}

fn totals_survive_restarts(release: Release, access: Access) {
    let directory = tempfile::tempdir().unwrap();
    let db = directory.path().join("stats.redb");
    let mut cluster = Cluster::start(release, access);
    let admin = cluster.mqadmin();
    let name_server = cluster.name_server.clone();
    let secret = (access == Access::Signed).then_some(SECRET_KEY);
    let mut totals = Totals::default();

    // First sight finds earlier puts on the broker's disk. Earlier gets are only a base.
    cluster.traffic.create("orders");
    totals.put("orders", cluster.traffic.send("orders", 18));
    totals.put("orders", cluster.traffic.send_batches("orders", 2, 6));
    cluster.traffic.consume("orders", "billing", 30);
    let collector = Collector::start(&db, &name_server, secret);
    let broker = collector.await_state("ok");
    assert_eq!(broker["name"], "broker-a");
    assert_eq!(broker["address"], cluster.broker);
    assert_eq!(broker["role"], "master");
    assert_eq!(broker["version"], release.version());
    assert_eq!(broker["restarts"], 0);
    collector.assert_settles_at(&totals);

    // Ordinary polls, and a topic that is new to the collector.
    cluster.traffic.create("payments");
    totals.put("payments", cluster.traffic.send("payments", 7));
    totals.put("orders", cluster.traffic.send_batches("orders", 5, 10));
    cluster.traffic.consume("orders", "billing", 50);
    totals.get("orders@billing", 50);
    collector.assert_settles_at(&totals);
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 87 80"]);

    // A clean restart.
    totals.put("payments", cluster.traffic.send("payments", 3));
    cluster.stop_broker();
    collector.await_state("gone");
    cluster.start_broker();
    totals.put("orders", cluster.traffic.send_batches("orders", 4, 5));
    cluster.traffic.consume("orders", "billing", 20);
    totals.get("orders@billing", 20);
    collector.assert_settles_at(&totals);
    assert_eq!(collector.await_state("ok")["restarts"], 1);
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 20 20"]);

    // The collector is killed, and traffic goes on without it.
    totals.put("orders", cluster.traffic.send("orders", 9));
    drop(collector);
    totals.put("orders", cluster.traffic.send_batches("orders", 3, 8));
    totals.put("payments", cluster.traffic.send("payments", 11));
    cluster.traffic.consume("orders", "billing", 33);
    totals.get("orders@billing", 33);
    if access == Access::Signed {
        assert_a_wrong_secret_is_refused(&db, &name_server);
    }
    let collector = Collector::start(&db, &name_server, secret);
    collector.assert_settles_at(&totals);
    assert_eq!(collector.await_state("ok")["restarts"], 1);

    // The broker is killed straight after a send, most likely before the next poll.
    totals.put("orders", cluster.traffic.send_batches("orders", 2, 4));
    cluster.kill_broker();
    collector.await_state("gone");
    cluster.start_broker();
    collector.assert_settles_at(&totals);
    assert_eq!(collector.await_state("ok")["restarts"], 2);
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 0 0"]);
    let ours = collector.mqadmin(release).daily_totals();
    assert_eq!(ours, ["DefaultCluster broker-a 0 0 162 103"]);

    // Counting goes on. A new group's reads are gets, but its first offsets are only a base.
    totals.put("payments", cluster.traffic.send("payments", 5));
    cluster.traffic.consume("orders", "audit", 141);
    totals.gets += 141;
    collector.assert_settles_at(&totals);
}

fn assert_a_wrong_secret_is_refused(db: &Path, name_server: &str) {
    let collector = Collector::start(db, name_server, Some("another-secret"));
    let broker = collector.await_state("refused");
    let reason = broker["reason"].as_str().unwrap();
    assert!(reason.contains("signature"), "{reason}");
    assert!(!reason.contains("another-secret"), "{reason}");
}
