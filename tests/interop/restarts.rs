//! Real brokers under real traffic, through a clean restart and a `kill -9`.

use crate::cluster::Cluster;
use crate::mqadmin::Mqadmin;
use crate::release::{Access, Release};

#[test]
fn a_4_9_broker_forgets_its_daily_totals() {
    a_broker_forgets_its_daily_totals(Release::V4, Access::Open);
}

#[test]
fn a_5_x_broker_with_acl_forgets_its_daily_totals() {
    a_broker_forgets_its_daily_totals(Release::V5, Access::Signed);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_4_9_broker_with_acl_forgets_its_daily_totals() {
    a_broker_forgets_its_daily_totals(Release::V4, Access::Signed);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_5_x_broker_forgets_its_daily_totals() {
    a_broker_forgets_its_daily_totals(Release::V5, Access::Open);
}

fn a_broker_forgets_its_daily_totals(release: Release, access: Access) {
    let mut cluster = Cluster::start(release, access);
    let admin = cluster.mqadmin();
    if access == Access::Signed {
        let unsigned = Mqadmin::new(release, &cluster.name_server, Access::Open);
        let refusal = unsigned.output(&["brokerStatus", "-b", &cluster.broker]);
        assert!(refusal.contains("MQBrokerException"), "{refusal}");
    }

    cluster.traffic.create("orders");
    cluster.traffic.create("payments");
    assert_eq!(cluster.traffic.send("orders", 30), 30);
    assert_eq!(cluster.traffic.send_batches("orders", 5, 10), 50);
    assert_eq!(cluster.traffic.send("payments", 7), 7);
    assert_eq!(cluster.traffic.consume("orders", "billing"), 80);
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 87 80"]);

    cluster.stop_broker();
    cluster.start_broker();
    assert_eq!(cluster.traffic.send_batches("orders", 4, 5), 20);
    assert_eq!(cluster.traffic.consume("orders", "billing"), 20);
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 20 20"]);

    cluster.kill_broker();
    cluster.start_broker();
    assert_eq!(admin.daily_totals(), ["DefaultCluster broker-a 0 0 0 0"]);
    // The messages themselves are all still there.
    assert_eq!(cluster.traffic.consume("orders", "audit"), 100);
}
