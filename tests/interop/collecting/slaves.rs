//! A real master with a real slave.

use super::*;

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_4_9_slave_adds_its_deliveries_and_no_puts() {
    a_slave_adds_its_deliveries_and_no_puts(Release::V4);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_5_x_slave_adds_its_deliveries_and_no_puts() {
    a_slave_adds_its_deliveries_and_no_puts(Release::V5);
}

fn a_slave_adds_its_deliveries_and_no_puts(release: Release) {
    let mut cluster = Cluster::start(Setup {
        settings: "slaveReadEnable=true\n",
        ..Setup::of(release)
    });
    cluster.traffic.create("orders");
    let slave = cluster.start_slave();
    cluster.traffic.await_topic_on(&slave, "orders");
    let collector = Collector::start(cluster.collector());
    collector.await_node(1);

    // One group reads from both nodes in turn, and another only from the slave.
    let traffic = &mut cluster.traffic;
    traffic.send("orders", 30, SMALL);
    traffic.pull("orders", "billing", 30);
    traffic.send("orders", 10, LARGE);
    traffic.pull_from(1, "orders", "billing", 10);
    traffic.pull_from(1, "orders", "audit", 40);
    assert_eq!(traffic.served_by(&cluster.master.address), 30);
    assert_eq!(traffic.served_by(&slave), 50);
    collector.assert_settles_at(&traffic.totals(), Accuracy::Exact);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_slave_that_acts_as_master_is_collected_while_no_master_is_listed() {
    let mut cluster = Cluster::start(Setup {
        settings: "slaveReadEnable=true\nsupportActingMaster=true\nenableSlaveActingMaster=true\n",
        ..Setup::of(Release::V5)
    });
    cluster.traffic.create("orders");
    let slave = cluster.start_slave();
    cluster.traffic.await_topic_on(&slave, "orders");
    let traffic = &mut cluster.traffic;
    traffic.send("orders", 30, SMALL);
    traffic.send("orders", 10, LARGE);
    traffic.turn_to(&slave);
    traffic.await_stored("orders", 40);
    cluster.stop_master();

    // The collector has never seen the master, so only the slave's queues can give the puts.
    let collector = Collector::spawn(cluster.collector());
    collector.await_node(1);
    let traffic = &mut cluster.traffic;
    traffic.pull("orders", "billing", 40);
    assert_eq!(traffic.served_by(&slave), 40);
    let mut expected = traffic.totals();
    expected.forget_calls("orders");
    collector.assert_settles_at(&expected, Accuracy::Exact);
}
