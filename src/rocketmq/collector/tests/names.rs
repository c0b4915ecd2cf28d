//! Brokers whose names and addresses are unusual.

use super::rig::BOOT_MS;
use super::*;
use crate::rocketmq::collector::address::resolvable;

/// Lists one more broker, and collects `count` puts from it.
async fn collect(rig: &mut Rig, name: &str, count: u64) -> Node {
    let node = Node::start(name, V5, BOOT_MS);
    node.messages().set_queues("orders", 1);
    rig.names.list(name, &[(0, node.address())]);
    rig.poll().await;
    (node.messages()).send("orders", 0, count, (rig.now() + 1) * 1_000);
    rig.poll().await;
    node
}

fn puts_of(rig: &Rig, broker: &str) -> u64 {
    let baselines = rig.reader().baselines(&Query::new().broker(broker));
    baselines.unwrap().put.now
}

#[tokio::test]
async fn a_broker_is_collected_under_the_name_that_it_has() {
    let mut rig = Rig::watching(V5).await;
    let brokers = [("broker-a ", 7), ("代理-甲", 20), ("<b>/a@b é", 300)];
    let mut nodes = Vec::new();
    for (name, count) in brokers {
        nodes.push(collect(&mut rig, name, count).await);
    }
    rig.kill();
    rig.poll().await;
    for (name, count) in brokers.into_iter().chain([("broker-a", 0)]) {
        assert_eq!(puts_of(&rig, name), count, "{name}");
    }
    assert_eq!(rig.puts(), 327);
}

#[tokio::test]
async fn the_spaces_around_a_name_can_be_left_out_of_a_question() {
    let mut rig = Rig::watching(V5).await;
    let _node = collect(&mut rig, "broker-b ", 9).await;
    assert_eq!(puts_of(&rig, "broker-b"), 9);
}

#[tokio::test]
async fn a_cluster_may_have_any_such_name_too() {
    let mut rig = Rig::with(V5, |settings| settings.alias = Some("华东 1".to_owned()));
    rig.round().await;
    rig.send("orders", 0, 12);
    rig.poll().await;
    let baselines = rig.reader().baselines(&Query::new().cluster("华东 1"));
    assert_eq!(baselines.unwrap().put.now, 12);
    assert_eq!(rig.sum(PUT.counted, "华东 1"), 12);
}

#[tokio::test]
async fn a_broker_is_reached_at_an_address_that_names_its_own_interface() {
    // This is 127.0.0.1 written as IPv6, because not every host that runs the tests has ::1.
    for host in ["0:0:0:0:0:ffff:7f00:1%bond7", "[::ffff:7f00:1%bond7]"] {
        let mut rig = Rig::new(V5);
        let address = rig.master.address().replace("127.0.0.1", host);
        rig.names.list("broker-a", &[(0, address)]);
        rig.round().await;
        rig.send("orders", 0, 5);
        rig.poll().await;
        assert_eq!(rig.puts(), 5, "{host}");
    }
}

#[test]
fn only_a_link_local_address_keeps_its_interface() {
    for (listed, expected) in [
        ("fe80:0:0:0:1:2:3:4%eth0:1", "fe80:0:0:0:1:2:3:4%eth0:1"),
        ("[fe80::4%eth0]:1", "fe80::4%eth0:1"),
        ("[fe80::4%2]:1", "fe80::4%2:1"),
        ("2001:db8:0:0:0:0:0:4%eth0:1", "[2001:db8::4]:1"),
        ("[2001:db8::4%eth0]:1", "[2001:db8::4]:1"),
        ("0:0:0:0:0:0:0:1:10911", "[::1]:10911"),
        ("192.0.2.4 :10911", "192.0.2.4:10911"),
        ("broker.example:10911", "broker.example:10911"),
        ("[::1]:port", "[::1]:port"),
        ("", ""),
    ] {
        assert_eq!(resolvable(listed), expected);
    }
}
