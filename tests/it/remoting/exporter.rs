//! What rocketmq-exporter demands: of a runtime table, and of the replies to its other requests.

use std::time::{Duration, SystemTime};

use brokerstats::remoting::Responder;
use brokerstats::{Broker, ManualClock, Reader, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Message, captured};
use crate::program;

const INTEGERS: &str = "bootTimestamp brokerVersion commitLogMinOffset commitLogMaxOffset \
    dispatchBehindBytes dispatchMaxBuffer earliestMessageTimeStamp getMessageEntireTimeMax \
    putMessageEntireTimeMax pageCacheLockTimeMills putMessageSizeTotal putMessageTimesTotal \
    remainTransientStoreBufferNumbs startAcceptSendRequestTimeStamp";
const DECIMALS: &str = "commitLogDiskRatio consumeQueueDiskRatio putMessageAverageSize";
const RATES: &str = "putTps getFoundTps getMissTps getTotalTps getTransferedTps";
const BUCKETS: &str = "<=0ms 0~10ms 10~50ms 50~100ms 100~200ms 200~500ms 500ms~1s 1~2s 2~3s 3~4s \
    4~5s 5~10s 10s~";

fn is_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok()
}

fn is_decimal(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
}

fn is_rate(text: &str) -> bool {
    text.split(' ').count() == 3 && text.split_whitespace().all(is_decimal)
}

fn is_size(text: &str) -> bool {
    let (number, unit) = text.split_once(' ').unwrap_or((text, "B"));
    is_decimal(number) && ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].contains(&unit)
}

fn is_capacity(text: &str) -> bool {
    let sizes = || {
        let inner = text.strip_prefix("Total : ")?.strip_suffix('.')?;
        inner.split_once(", Free : ")
    };
    sizes().is_some_and(|(total, free)| is_size(total) && is_size(free))
}

fn is_distribution(text: &str) -> bool {
    let labels = text.split_whitespace().map(|bucket| {
        let (label, count) = bucket.strip_prefix('[')?.split_once("]:")?;
        is_integer(count).then_some(label)
    });
    text == "null" || labels.eq(BUCKETS.split(' ').map(Some))
}

/// Those of the 40 mandatory keys that the body of a reply lacks, or has in the wrong format.
pub fn faults(body: &Value) -> Vec<String> {
    let mut integers = INTEGERS.to_owned();
    for moment in ["YesterdayMorning", "TodayMorning", "TodayNow"] {
        integers += &format!(" msgPutTotal{moment} msgGetTotal{moment}");
    }
    for pool in ["send", "pull", "query"] {
        for figure in ["Size", "Capacity", "HeadWaitTimeMills"] {
            integers += &format!(" {pool}ThreadPoolQueue{figure}");
        }
    }
    let rules = [
        (integers.as_str(), is_integer as fn(&str) -> bool),
        (DECIMALS, is_decimal),
        (RATES, is_rate),
        ("commitLogDirCapacity", is_capacity),
        ("remainHowManyDataToFlush", is_size),
        ("putMessageDistributeTime", is_distribution),
    ];
    let mut faults = Vec::new();
    for (keys, is_good) in rules {
        let is_faulty = |key: &&str| !body["table"][key].as_str().is_some_and(is_good);
        faults.extend(keys.split(' ').filter(is_faulty).map(str::to_owned));
    }
    faults
}

#[test]
fn the_rules_cover_forty_keys_and_pass_a_real_broker() {
    assert_eq!(faults(&Value::Null).len(), 40);
    for moment in ["frames", "fresh-boot"] {
        let reply = captured(&format!("4.9.8/{moment}/028-runtime-info.json.resp"));
        assert_eq!(faults(&Message::of(&reply).body), [""; 0]);
    }
}

/// A responder that is its own name server, just after `record` has had half a minute of traffic.
fn serving(record: impl FnOnce(&Broker)) -> (TempDir, Store, Responder) {
    let folder = tempfile::tempdir().unwrap();
    let clock = ManualClock::new(humantime::parse_rfc3339("2026-03-01T12:00:00Z").unwrap());
    let builder = Store::builder(folder.path().join("stats.redb"));
    let store = builder.zone("UTC").clock(&clock).open().unwrap();
    record(&store.broker("broker-a").unwrap());
    store.flush(Duration::from_secs(60)).unwrap();
    clock.advance(Duration::from_secs(30));
    store.flush(Duration::from_secs(60)).unwrap();
    let responder = Responder::new(store.reader()).advertise("127.0.0.1:10911");
    (folder, store, responder)
}

fn body(responder: &Responder, code: i32, fields: &[(&str, &str)]) -> Value {
    let reply = responder.answer(code, fields.iter().copied());
    assert_eq!(reply.code, 0, "{reply:?}");
    serde_json::from_slice(&reply.body).unwrap()
}

/// The exporter makes the version a label, and answers every scrape with 500 if one is null.
#[test]
fn a_broker_that_named_no_version_has_one_on_the_wire() {
    let (_folder, _store, responder) = serving(|broker| broker.put("orders", 1, 1));
    let table = &body(&responder, 28, &[])["table"];
    assert_eq!(table["brokerVersionDesc"], "unknown");
}

#[test]
fn decimals_have_a_point_whatever_the_brokers_locale() {
    let (_folder, _store, responder) = serving(|broker| {
        broker.set_runtime([
            ("putLatency99", "3,25"),
            ("remainHowManyDataToFlush", "1,5 KiB"),
            (
                "commitLogDirCapacity",
                "Total : 252,0 GiB, Free : 78,1 GiB.",
            ),
            ("scheduleMessageOffset_1", "3,25"),
        ]);
    });
    let body = body(&responder, 28, &[]);
    assert_eq!(faults(&body), [""; 0]);
    assert_eq!(body["table"]["putLatency99"], "3.25");
    assert_eq!(body["table"]["scheduleMessageOffset_1"], "3,25");
}

/// The exporter logs an error for each listed topic that has no queue.
#[test]
fn each_listed_topic_has_one_queue_whose_offset_is_its_puts() {
    let (_folder, _store, responder) = serving(|broker| {
        broker.put("orders", 70, 1);
        broker.put("orders-eu", 5, 1);
        broker.get("only-read", "billing", 3, 1);
    });
    for (topic, puts) in [("orders", 70), ("orders-eu", 5), ("only-read", 0)] {
        let queue = format!(r#"{{"brokerName":"broker-a","queueId":0,"topic":"{topic}"}}"#);
        let offsets = json!({"lastUpdateTimestamp": 0, "maxOffset": puts, "minOffset": puts});
        let reply = responder.answer(202, [("topic", topic)]);
        assert_eq!(
            String::from_utf8(reply.body).unwrap(),
            format!(r#"{{"offsetTable":{{{queue}:{offsets}}}}}"#)
        );
    }
    assert_eq!(responder.answer(202, [("topic", "absent")]).code, 17);
}

/// The exporter asks every broker in a route, and logs an error if one does not know the topic.
#[test]
fn a_broker_that_a_retry_topic_only_leads_to_has_no_queue_of_it() {
    let (_folder, _store, responder) =
        serving(|broker| broker.gauge("GROUP_LAG", "orders@billing", 40));
    let topic = [("topic", "%RETRY%billing")];
    let route = body(&responder, 105, &topic);
    assert_eq!(route["brokerDatas"][0]["brokerName"], "broker-a");
    assert_eq!(body(&responder, 202, &topic), json!({"offsetTable": {}}));
    assert_eq!(responder.answer(202, [("topic", "%RETRY%other")]).code, 17);
}

/// With any other answers the exporter logs an error.
#[test]
fn unknown_clients_and_lags_are_declined_quietly_but_only_by_a_name_server() {
    let (_folder, store, responder) = serving(|broker| broker.put("orders", 3, 1));
    let group = [("consumerGroup", "billing"), ("topic", "orders")];
    assert_eq!(body(&responder, 328, &[]), json!({"data": {}}));
    for code in [203, 208] {
        assert_eq!(responder.answer(code, group).code, 206);
    }
    // A host that is found through a real name server answers these itself.
    for code in [202, 203, 208, 328] {
        assert_eq!(Responder::new(store.reader()).answer(code, group).code, 3);
    }
}

/// The exporter would show `rocketmq_group_count 0`.
#[test]
fn a_group_that_is_getting_messages_has_a_client_unless_a_reading_says_otherwise() {
    let (_folder, _store, responder) = serving(|broker| {
        broker.get("orders", "billing", 3, 1);
        broker.get("orders", "stopped", 3, 1);
        broker.gauge("GROUP_CLIENTS", "orders@stopped", 0);
    });
    let route = body(&responder, 105, &[("topic", "%RETRY%billing")]);
    assert_eq!(route["brokerDatas"][0]["brokerName"], "broker-a");
    let clients = &body(&responder, 203, &[("consumerGroup", "billing")])["connectionSet"];
    assert_eq!(clients[0]["clientId"], "at-least-one");
    assert_eq!(clients[1], Value::Null);
    let stopped = [("consumerGroup", "stopped")];
    assert_eq!(responder.answer(203, stopped).code, 206);
}

/// The exporter logs an error for an empty list.
#[test]
fn a_broker_without_topics_lists_a_system_topic_with_a_queue() {
    let (_folder, _store, responder) = serving(|_| {});
    let listed = body(&responder, 206, &[]);
    assert_eq!(listed["topicList"], json!(["SELF_TEST_TOPIC"]));
    let topic = [("topic", "SELF_TEST_TOPIC")];
    let route = body(&responder, 105, &topic);
    assert_eq!(route["brokerDatas"][0]["brokerName"], "broker-a");
    let queues = String::from_utf8(responder.answer(202, topic).body).unwrap();
    assert!(queues.contains(r#""maxOffset":0"#), "{queues}");
}

#[test]
fn a_broker_whose_gets_are_known_only_without_system_topics_has_a_get_rate() {
    let folder = tempfile::tempdir().unwrap();
    let [db, log] = ["stats.redb", "stats.log"].map(|name| folder.path().join(name));
    let time = humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(20 * 60));
    let minute = time.to_string()[..16].replace('T', " ");
    let line = format!(
        "{minute}:00 INFO - [BROKER_GET_NUMS_WITHOUT_SYSTEM_TOPIC] [DefaultCluster] \
         Stats In One Minute, SUM: 600 TPS: 10.00 AVGPT: 0.00\n"
    );
    std::fs::write(&log, line).unwrap();
    program::import_in_utc(&db, &log);
    let responder = Responder::new(Reader::open(&db).unwrap());
    let asked = [
        ("statsName", "BROKER_GET_NUMS"),
        ("statsKey", "DefaultCluster"),
    ];
    assert_eq!(body(&responder, 315, &asked)["statsHour"]["sum"], 600);
}

#[test]
fn a_groups_clients_and_lag_are_those_of_its_fresh_readings() {
    let (_folder, _store, responder) = serving(|broker| {
        broker.put("orders", 100, 1);
        broker.gauge("GROUP_LAG", "orders@billing", 40);
        broker.gauge("GROUP_CLIENTS", "orders@billing", 3);
    });
    assert_eq!(
        body(&responder, 300, &[("topic", "orders")])["groupList"],
        json!(["billing"])
    );
    let route = body(&responder, 105, &[("topic", "%RETRY%billing")]);
    assert_eq!(route["brokerDatas"][0]["brokerName"], "broker-a");
    let group = [("consumerGroup", "billing")];
    assert_eq!(
        body(&responder, 203, &group)["connectionSet"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let offsets = String::from_utf8(responder.answer(208, group).body).unwrap();
    assert!(
        offsets.contains(r#""topic":"orders"}:{"brokerOffset":100,"consumerOffset":60,"#),
        "{offsets}"
    );
    assert_eq!(
        responder.answer(208, [("consumerGroup", "other")]).code,
        206
    );
}
