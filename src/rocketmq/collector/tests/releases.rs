//! What some releases and settings of RocketMQ do differently.

use super::rig::BOOT_MS;
use super::*;
use crate::model::stats::GROUP_ACK_NUMS;

#[tokio::test]
async fn a_static_topic_is_counted_like_any_other() {
    let mut rig = Rig::new(V5);
    rig.master.messages().set_queues("static", 1);
    rig.master
        .messages()
        .topics
        .get_mut("static")
        .unwrap()
        .is_static = true;
    ["static", "orders"]
        .into_iter()
        .for_each(|topic| rig.send_at(topic, 0, 20, NOON - HOUR));
    rig.round().await;
    assert_eq!(
        (rig.puts(), rig.node("broker-a", 0).state),
        (40, NodeState::Ok)
    );
}

#[tokio::test]
async fn pops_that_the_broker_does_not_count_are_estimated_once() {
    for (acks_at_once, is_new) in [(true, true), (false, false)] {
        let mut rig = Rig::new(V5);
        rig.master
            .messages()
            .popping
            .insert(("orders".to_owned(), "billing".to_owned()));
        if !is_new {
            rig.commit("billing", 0, 0);
        }
        rig.run(20).await;
        rig.put("orders", 0, 20, (BYTES, 0));
        rig.commit("billing", 0, 20);
        if !acks_at_once {
            rig.settle().await;
            assert_eq!(rig.totals(), (20, 20));
        }
        (rig.master.process().windows).add(GROUP_ACK_NUMS, "orders@billing", rig.now() * 1_000, 20);
        rig.run(3 * MINUTE).await;
        let figure = rig.figure(GET.size, "orders@billing", NOON, rig.now());
        assert_eq!(
            (figure.0, figure.2, rig.totals()),
            (Some(5_000), Some(Caveat::Estimated), (20, 20))
        );
    }
}

#[tokio::test]
async fn light_queues_broadcast_offsets_and_system_topics_get_no_series() {
    let mut rig = Rig::watching(V5).await;
    for topic in [
        "%LMQ%$orders$user-1",
        "RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC",
        "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
    ] {
        rig.master.messages().set_queues(topic, 1);
        rig.put(topic, 0, 5, (BYTES, 0));
        rig.master.messages().commit(topic, "lite", 0, 1);
    }
    rig.commit("everyone@broadcast", 0, 0);
    rig.master.messages().groups.clear();
    rig.deliver("orders@lite", 5);
    rig.deliver("orders@everyone", 3);
    rig.deliver("RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC@lite", 5);
    rig.settle().await;
    let keys = |stat| Vec::from_iter(rig.series(stat).into_keys());
    assert_eq!(keys(GET.nums), ["orders@everyone", "orders@lite"]);
    assert_eq!(
        [keys(PUT.nums), keys(PUT.size), keys(GROUP_LAG)].concat(),
        [""; 0]
    );
}

#[tokio::test]
async fn topics_and_groups_are_read_to_their_last_page() {
    let mut rig = Rig::new(V5);
    rig.master.process().page = 3;
    for n in 0..10 {
        let topic = format!("topic-{n}");
        rig.master.messages().set_queues(&topic, 1);
        rig.send_at(&topic, 0, 1, NOON - HOUR);
        rig.master
            .messages()
            .commit(&topic, &format!("group-{n}"), 0, 0);
    }
    rig.round().await;
    assert_eq!((rig.puts(), rig.series(GROUP_LAG).len()), (10, 10));
}

#[tokio::test]
async fn a_search_in_the_wrong_index_file_leaves_the_days_partial() {
    let mut rig = Rig::new(V4);
    rig.master.messages().entries_per_file = Some(10);
    rig.send_at("orders", 0, 50, MONDAY - 12 * HOUR);
    rig.send_at("orders", 0, 5, MONDAY + HOUR);
    rig.settle().await;
    let days = [MONDAY - DAY, MONDAY].map(|start| rig.day(start));
    assert_eq!(
        (days.each_ref().map(|day| day.put_caveat), rig.puts()),
        ([Some(Caveat::Partial); 2], 55)
    );
}

#[tokio::test]
async fn what_a_4_4_broker_leaves_out_of_a_first_window_is_estimated() {
    let mut rig = Rig::new(V4);
    rig.master.process().runtime.extend([
        ("brokerVersionDesc", Some("V4_4_0")),
        ("putMessageAverageSize", Some("300.5")),
    ]);
    // Its replies to request 321 list nothing.
    rig.master.process().denied = Some(code::ENTRIES);
    rig.commit("billing", 0, 0);
    rig.run(30).await;
    rig.send("orders", 0, 40);
    rig.master.process().gets = 40;
    rig.commit("billing", 0, 40);
    rig.settle().await;
    rig.put("orders", 0, 7, (250, 0));
    rig.deliver("orders@billing", 7);
    rig.commit("billing", 0, 47);
    rig.settle().await;
    let figure = |stat| rig.figure(stat, "orders@billing", NOON, rig.now());
    assert_eq!(
        (figure(GET.nums).0, figure(GET.nums).2),
        (Some(47), Some(Caveat::Estimated))
    );
    assert_eq!(figure(GET.size).0, Some(40 * 300 + 7 * 250));
    assert_eq!(rig.sum(PUT.size, "orders"), 7 * 250);
}

#[tokio::test]
async fn a_slave_that_acts_as_master_is_collected() {
    let mut rig = Rig::new(V5);
    let slave = rig.master.replica(BOOT_MS + 1);
    rig.names.list(
        "broker-a",
        &[(0, rig.master.address()), (1, slave.address())],
    );
    rig.commit("billing", 0, 0);
    rig.run(30).await;
    rig.master.line().is_down = true;
    rig.names.list("broker-a", &[(1, slave.address())]);
    slave.process().runtime.insert("brokerActive", Some("true"));
    rig.run(30).await;
    rig.send("orders", 0, 50);
    rig.deliver_from(&slave, "orders@billing", 20);
    rig.commit("billing", 0, 20);
    rig.settle().await;
    assert_eq!(
        (rig.totals(), rig.sum(GET.nums, "orders@billing")),
        ((50, 20), 20)
    );
    // The slave's own windows have none of these puts.
    assert_eq!(rig.sum(PUT.size, "orders"), 50 * u64::from(BYTES));
    assert_eq!(
        (
            rig.gauge(GROUP_LAG, "orders@billing"),
            rig.node("broker-a", 0).state
        ),
        (Some(30), NodeState::Gone)
    );
}
