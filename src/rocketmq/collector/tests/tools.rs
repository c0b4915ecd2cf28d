//! What RocketMQ's tools are told of a broker, while it is in sight and once it is not.

use serde_json::{Value, json};

use super::rig::BOOT_MS;
use super::sources::post_put;
use super::*;
use crate::model::stats::GROUP_CLIENTS;
use crate::rocketmq::responder::{Caller, Responder, ServedNode};
use crate::rocketmq::wire::Frame;
use crate::rocketmq::wire::codes::request;

const KEY: &str = "orders@billing";
/// Each counter of [`busy_second`], with its key and its rate.
const RATES: [(&str, &str, f64); 5] = [
    (PUT.nums, "orders", 2.0),
    (PUT.size, "orders", 2.0 * BYTES as f64),
    (GET.nums, KEY, 2.0),
    (GET.size, KEY, 2.0 * BYTES as f64),
    (GET.broker, "DefaultCluster", 2.0),
];

const MQADMIN: Tool = Tool(Caller::Other);
const EXPORTER: Tool = Tool(Caller::Exporter);

struct Tool(Caller);

impl Tool {
    fn body(&self, rig: &Rig, code: i32, fields: &[(&str, &str)]) -> Vec<u8> {
        let fields = fields.iter().map(|(a, b)| (a.to_string(), b.to_string()));
        let request = Frame {
            code,
            fields: fields.collect(),
            ..Frame::default()
        };
        let address = |served: &ServedNode| Some(format!("127.0.0.1:{}", 10_911 + served.node));
        let reply = Responder::new(rig.reader()).respond_among(&request, Some(&address), self.0);
        Frame::decode(&reply.unwrap().unwrap()).unwrap().body
    }

    /// The body of the reply, or null for a failure.
    fn ask(&self, rig: &Rig, code: i32, fields: &[(&str, &str)]) -> Value {
        serde_json::from_slice(&self.body(rig, code, fields)).unwrap_or_default()
    }

    fn topics(&self, rig: &Rig) -> Value {
        self.ask(rig, request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER, &[])["topicList"].take()
    }

    fn has_offset(&self, rig: &Rig, topic: &str) -> bool {
        let body = self.body(rig, request::GET_TOPIC_STATS_INFO, &[("topic", topic)]);
        let body = String::from_utf8(body).unwrap();
        assert!(body.contains("offsetTable"), "{body}");
        body.contains("maxOffset")
    }

    fn windows(&self, rig: &Rig, stat: &str, key: &str) -> Value {
        let fields = [("statsName", stat), ("statsKey", key)];
        self.ask(rig, request::VIEW_BROKER_STATS_DATA, &fields)
    }

    fn rate(&self, rig: &Rig, stat: &str, key: &str) -> Option<f64> {
        self.windows(rig, stat, key)["statsMinute"]["tps"].as_f64()
    }

    fn groups(&self, rig: &Rig) -> Value {
        let topic = [("topic", "orders")];
        self.ask(rig, request::QUERY_TOPIC_CONSUME_BY_WHO, &topic)["groupList"].take()
    }

    fn clients(&self, rig: &Rig, group: &str) -> usize {
        let group = [("consumerGroup", group)];
        let reply = self.ask(rig, request::GET_CONSUMER_CONNECTION_LIST, &group);
        reply["connectionSet"].as_array().map_or(0, Vec::len)
    }

    fn has_table(&self, rig: &Rig) -> bool {
        self.ask(rig, request::GET_BROKER_RUNTIME_INFO, &[])["table"] != json!({})
    }

    fn nodes(&self, rig: &Rig) -> usize {
        let clusters = self.ask(rig, request::GET_BROKER_CLUSTER_INFO, &[]);
        let addresses = &clusters["brokerAddrTable"]["broker-a"]["brokerAddrs"];
        addresses.as_object().unwrap().len()
    }
}

/// A broker whose windows do not tick on the clock's minutes, and three clients of `billing`.
fn busy_rig(interval: i64, keys_per_sweep: usize) -> Rig {
    let rig = Rig::with(V5, |settings| {
        (settings.interval, settings.limits.keys_per_sweep) = (span(interval), keys_per_sweep);
    });
    rig.master.restart(BOOT_MS + 4_000);
    rig.commit("billing", 0, 0);
    rig.master
        .messages()
        .subscribe("orders", "billing", &[])
        .count = 3;
    rig
}

/// Two messages are put, and delivered to `billing`.
fn busy_second(rig: &Rig) {
    rig.put("orders", 0, 2, (BYTES, 0));
    rig.deliver(KEY, 2);
    let end = rig.master.messages().queue("orders", 0).shown().end;
    rig.commit("billing", 0, end);
}

async fn run_busily(rig: &mut Rig, seconds: i64, mut check: impl FnMut(&Rig)) {
    let end = rig.now() + seconds;
    while rig.now() < end {
        let start = rig.now();
        busy_second(rig);
        rig.run(1).await;
        // A sweep takes more than a second.
        (start + 1..rig.now()).for_each(|_| busy_second(rig));
        check(rig);
    }
}

/// Messages that are sent at the very moment of a poll can fall on either side of it.
fn is_near(given: f64, rate: f64) -> bool {
    (given / rate - 1.0).abs() < 0.02
}

/// Checks each rate that `tool` gets against [`busy_second`], and counts them.
fn count_true_rates(tool: &Tool, rig: &Rig) -> usize {
    let at = rig.now() - NOON;
    let check = |(stat, key, rate): (&str, &str, f64)| {
        let given = tool.rate(rig, stat, key)?;
        assert!(is_near(given, rate), "{stat} at {at}: {given}");
        Some(())
    };
    RATES.into_iter().filter_map(check).count()
}

fn assert_has_every_rate(tool: &Tool, rig: &Rig) {
    let at = rig.now() - NOON;
    assert_eq!(count_true_rates(tool, rig), RATES.len(), "at {at}");
}

/// A figure may be missing, but one that is there is that of [`busy_second`].
fn assert_has_nothing_false(rig: &Rig) {
    let at = rig.now() - NOON;
    count_true_rates(&EXPORTER, rig);
    for group in EXPORTER.groups(rig).as_array().unwrap() {
        let clients = EXPORTER.clients(rig, group.as_str().unwrap());
        assert_eq!(clients, 3, "{group} at {at}");
    }
}

#[tokio::test]
async fn steady_traffic_has_the_same_rate_at_every_second() {
    for (interval, keys_per_sweep) in [(15, 1_500), (1, 1_500), (MINUTE, 0), (2 * MINUTE, 1_500)] {
        let mut rig = busy_rig(interval, keys_per_sweep);
        run_busily(&mut rig, 4 * MINUTE + 1, |_| {}).await;
        run_busily(&mut rig, 2 * MINUTE, |rig| {
            assert_has_every_rate(&MQADMIN, rig);
            assert_has_every_rate(&EXPORTER, rig);
        })
        .await;
    }
}

#[tokio::test]
async fn the_exporter_gets_no_false_figure_before_during_or_after_the_collectors_absence() {
    let mut rig = busy_rig(15, 1_500);
    for _ in 0..2 * MINUTE {
        busy_second(&rig);
        rig.clock.advance(span(1));
    }
    let check = assert_has_nothing_false;
    run_busily(&mut rig, 4 * MINUTE + 7, check).await;
    assert_has_every_rate(&EXPORTER, &rig);
    assert!(EXPORTER.has_table(&rig));

    rig.kill();
    for _ in 0..7 * MINUTE {
        busy_second(&rig);
        rig.clock.advance(span(1));
        check(&rig);
    }
    for (stat, key, _) in RATES {
        assert_eq!(EXPORTER.rate(&rig, stat, key), None, "{stat}");
    }
    assert_eq!(EXPORTER.groups(&rig), json!([]));
    assert!(!EXPORTER.has_table(&rig));
    // `mqadmin` is also used to look back, so it still gets all that the store has.
    assert_ne!(
        MQADMIN.windows(&rig, GET.nums, KEY)["statsHour"]["sum"]
            .as_u64()
            .unwrap(),
        0
    );
    assert_eq!(MQADMIN.groups(&rig), json!(["billing"]));
    assert!(MQADMIN.has_table(&rig));

    run_busily(&mut rig, 4 * MINUTE, check).await;
    assert_has_every_rate(&EXPORTER, &rig);
    assert_eq!(EXPORTER.groups(&rig), json!(["billing"]));
    assert!(EXPORTER.has_table(&rig));
}

/// The exporter would subtract the offsets of two tables that were read at different moments.
#[tokio::test]
async fn the_exporter_is_told_of_no_slave() {
    let mut rig = Rig::new(V5);
    let slave = rig.master.replica(BOOT_MS);
    let nodes = [(0, rig.master.address()), (1, slave.address())];
    rig.names.list("broker-a", &nodes);
    rig.run(MINUTE).await;
    assert_eq!((EXPORTER.nodes(&rig), MQADMIN.nodes(&rig)), (1, 2));
}

/// An offset that stands still would read as a rate of 0.
#[tokio::test]
async fn the_exporter_gets_no_offset_of_a_broker_that_is_out_of_sight_and_no_topic_without_one() {
    let mut rig = busy_rig(15, 1_500);
    run_busily(&mut rig, MINUTE, |_| {}).await;
    assert_eq!(EXPORTER.topics(&rig), json!(["orders"]));
    assert!(EXPORTER.has_offset(&rig, "orders"));

    rig.master.line().is_down = true;
    rig.run(2 * MINUTE).await;
    assert_eq!(EXPORTER.topics(&rig), json!(["SELF_TEST_TOPIC"]));
    assert!(EXPORTER.has_offset(&rig, "SELF_TEST_TOPIC"));

    rig.store.broker("broker-b").unwrap().put("orders", 1, 0);
    rig.store.flush(AGES).unwrap();
    assert_eq!(EXPORTER.topics(&rig), json!(["orders"]));
    assert!(!EXPORTER.has_offset(&rig, "orders"));
    assert_eq!(MQADMIN.topics(&rig), json!(["orders"]));
    assert!(MQADMIN.has_offset(&rig, "orders"));

    rig.master.line().is_down = false;
    rig.run(MINUTE).await;
    assert!(EXPORTER.has_offset(&rig, "orders"));
}

/// The table that is worked out from events would have a rate of 0, and would never grow old.
#[tokio::test]
async fn events_do_not_replace_a_collected_brokers_runtime_table() {
    for is_first in [true, false] {
        let mut rig = busy_rig(15, 1_500);
        if !is_first {
            run_busily(&mut rig, MINUTE, |_| {}).await;
        }
        post_put(&rig, "other", 1, rig.now());
        run_busily(&mut rig, 2 * MINUTE, |_| {}).await;
        post_put(&rig, "other", 1, rig.now());
        let table = rig.reader().runtime(&Query::new()).unwrap().table;
        assert_eq!(table["bootTimestamp"], (BOOT_MS + 4_000).to_string());

        rig.master.line().is_down = true;
        rig.run(2 * MINUTE).await;
        post_put(&rig, "other", 1, rig.now());
        rig.store.flush(AGES).unwrap();
        assert!(!EXPORTER.has_table(&rig));
    }
}

#[tokio::test]
async fn the_exporter_gets_no_table_or_topic_of_a_sender_that_has_fallen_silent() {
    let rig = Rig::new(V5);
    for minute in 0..10 {
        let is_in_sight = !(3..8).contains(&minute);
        if is_in_sight {
            post_put(&rig, "orders", 1, rig.now());
        }
        rig.clock.advance(span(MINUTE));
        rig.store.flush(AGES).unwrap();
        assert_eq!(EXPORTER.has_table(&rig), is_in_sight, "{minute}");
        let is_listed = EXPORTER.topics(&rig) == json!(["orders"]);
        assert_eq!(is_listed, is_in_sight, "{minute}");
    }
}

#[tokio::test]
async fn a_broadcasting_groups_clients_are_unknown_once_its_broker_is_out_of_sight() {
    let mut rig = Rig::new(V5);
    rig.master
        .messages()
        .subscribe("orders", "cache", &[])
        .is_broadcasting = true;
    for _ in 0..3 {
        rig.deliver("orders@cache", 1);
        rig.run(MINUTE).await;
    }
    let clients = |rig: &Rig| rig.reader().groups(&Query::new()).unwrap().groups[0].clients;
    assert_eq!(clients(&rig), Some(1));
    rig.clock.advance(span(2 * MINUTE));
    assert_eq!(clients(&rig), None);
    assert_eq!(EXPORTER.groups(&rig), json!([]));
}

/// A host's minute comes from memory, so it is current before it is committed.
#[tokio::test]
async fn the_exporter_gets_a_hosts_rates_at_every_second() {
    let rig = Rig::new(V5);
    let host = rig.store.broker("broker-a").unwrap();
    for second in 0..3 * MINUTE {
        host.put("orders", 2, 2 * u64::from(BYTES));
        host.get("orders", "billing", 2, 2 * u64::from(BYTES));
        host.gauge(GROUP_CLIENTS, KEY, 3);
        rig.clock.advance(span(1));
        if second == MINUTE {
            // The responder knows a key only once the committer's thread has stored its name.
            rig.store.flush(AGES).unwrap();
        } else if second > MINUTE {
            assert_has_every_rate(&EXPORTER, &rig);
            assert_eq!(EXPORTER.groups(&rig), json!(["billing"]));
            assert!(EXPORTER.has_table(&rig));
        }
    }
}

/// The exporter would show 0 or 1 clients for such a group, however many it has.
#[tokio::test]
async fn a_group_whose_clients_are_unknown_is_kept_from_the_exporter() {
    let rig = Rig::new(V5);
    let host = rig.store.broker("broker-a").unwrap();
    for group in ["quiet", "level", "behind", "online", "offline"] {
        host.get("orders", group, 1, 0);
    }
    for _ in 0..7 {
        host.get("orders", "busy", 1, 0);
        host.gauge(GROUP_LAG, "orders@level", 0);
        host.gauge(GROUP_LAG, "orders@behind", 1);
        host.gauge(GROUP_CLIENTS, "orders@online", 2);
        host.gauge(GROUP_CLIENTS, "orders@offline", 0);
        rig.store.flush(AGES).unwrap();
        rig.clock.advance(span(MINUTE));
    }
    let shown = json!(["offline", "online"]);
    assert_eq!(EXPORTER.groups(&rig), shown);
    for (group, clients) in [("offline", 0), ("online", 2)] {
        assert_eq!(EXPORTER.clients(&rig, group), clients, "{group}");
    }
    assert_eq!(MQADMIN.groups(&rig).as_array().unwrap().len(), 6);
}

/// Its first commit tells that it has taken over, and so does a collector that is overdue.
#[tokio::test]
async fn a_host_that_takes_over_from_the_collector_has_a_rolling_minute_at_once() {
    for (pause, is_committed) in [(0, true), (5 * MINUTE, false)] {
        let mut rig = busy_rig(15, 1_500);
        run_busily(&mut rig, 2 * MINUTE, |_| {}).await;
        rig.kill();
        rig.clock.advance(span(pause));
        rig.store.broker("broker-a").unwrap().put("orders", 70, 0);
        rig.clock.advance(span(10));
        if is_committed {
            rig.store.flush(AGES).unwrap();
        }
        let windows = MQADMIN.windows(&rig, PUT.nums, "orders");
        assert_eq!(windows["statsMinute"]["sum"], 70, "after {pause} s");
    }
}
