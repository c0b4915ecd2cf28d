//! The responder in a host that has its own network layer.

use std::time::Duration;

use brokerstats::remoting::Responder;
use brokerstats::{ManualClock, Query, Store};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Message, captured, exporter, frame};

const PATIENCE: Duration = Duration::from_secs(60);

/// A store that was restarted two hours after its traffic, and past midnight.
fn restarted() -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let clock = ManualClock::new(humantime::parse_rfc3339("2026-03-01T23:00:30Z").unwrap());
    let open = || {
        let builder = Store::builder(folder.path().join("stats.redb"));
        builder.zone("UTC").clock(&clock).open().unwrap()
    };
    let store = open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 7_000, 1);
    broker.put("orders", 200, 1);
    broker.get("orders", "billing", 5, 1);
    broker.get("orders-eu", "audit", 1, 1);
    broker.gauge("GROUP_LAG", "orders@billing", 3);
    store.flush(PATIENCE).unwrap();
    let other = store.broker("broker-b").unwrap();
    other.put("payments", 9, 1);
    other.get("orders", "shipping", 2, 1);
    store.close(PATIENCE).unwrap();
    clock.advance(Duration::from_secs(7_200));
    let store = open();
    (folder, store)
}

fn ask(responder: &Responder, case: &str) -> Message {
    let reply = responder.respond(&captured(&format!("{case}.req")));
    Message::of(&reply.unwrap().unwrap())
}

#[test]
fn windows_come_from_history_after_a_restart() {
    let (_folder, store) = restarted();
    let responder = Responder::new(store.reader());
    for encoding in ["json", "rocketmq"] {
        let case = format!("5.3.3/frames/315-topic-put-nums.{encoding}");
        let idle = json!({"sum": 0, "tps": 0.0, "avgpt": 0.0});
        let day = json!({"sum": 7_200, "tps": 1.0, "avgpt": 3_600.0});
        assert_eq!(
            ask(&responder, &case).body,
            json!({"statsMinute": idle, "statsHour": idle, "statsDay": day})
        );
    }
}

#[test]
fn refusals_are_those_of_a_real_broker() {
    let (_folder, store) = restarted();
    let responder = Responder::new(store.reader());
    for case in [
        "315-missing-key.json",
        "315-missing-key.rocketmq",
        "315-no-fields.json",
        "315-unknown-name.json",
        "9999-unsupported-broker.json",
        "9999-unsupported-broker.rocketmq",
    ] {
        let case = format!("4.9.8/frames/{case}");
        let real = Message::of(&captured(&format!("{case}.resp")));
        assert_eq!(ask(&responder, &case), real);
    }
    // A gauge has no windows, and another broker's key is not this one's.
    for (stat, key) in [
        ("GROUP_LAG", "orders@billing"),
        ("TOPIC_PUT_NUMS", "payments"),
    ] {
        let reply = responder.answer(315, [("statsName", stat), ("statsKey", key)]);
        assert_eq!(
            reply.remark,
            format!("The stats <{stat}> <{key}> not exist")
        );
    }
}

#[test]
fn the_exporters_keys_are_on_the_wire_and_nowhere_else() {
    let (_folder, store) = restarted();
    let responder = Responder::new(store.reader());
    let case = "5.3.3/frames/028-runtime-info.json";
    let body = ask(&responder, case).body;
    assert_eq!(exporter::faults(&body), [""; 0]);
    assert_eq!(
        body["table"]["getTransferredTps"],
        body["table"]["getTransferedTps"]
    );
    assert_eq!(body["table"]["msgPutTotalTodayMorning"], "7200");
    let stored = store.reader().runtime(&Query::new().broker("broker-a"));
    assert!(!stored.unwrap().table.contains_key("dispatchBehindBytes"));

    store.broker("broker-b").unwrap().put("payments", 1, 100);
    store.flush(PATIENCE).unwrap();
    let live = responder.broker("DefaultCluster", "broker-b").unwrap();
    let body = ask(&live, case).body;
    assert_eq!(exporter::faults(&body), [""; 0]);
    assert_eq!(body["table"]["msgPutTotalTodayNow"], "10");
    assert_ne!(body["table"]["bootTimestamp"], "0");
}

#[test]
fn a_host_that_gives_its_address_is_its_own_name_server() {
    let (_folder, store) = restarted();
    let responder = Responder::new(store.reader());
    let answer = |responder: &Responder, code, topic| {
        let reply = responder.answer(code, [("topic", topic)]);
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        (reply.code, body)
    };
    assert_eq!(answer(&responder, 106, "").0, 3);
    let groups = json!({"groupList": ["billing", "shipping"]});
    assert_eq!(answer(&responder, 300, "orders"), (0, groups));
    assert_eq!(answer(&responder, 300, "order").1, json!({"groupList": []}));

    let responder = responder.advertise("127.0.0.1:10911");
    let topics = json!({"topicList": ["orders", "orders-eu"]});
    assert_eq!(answer(&responder, 206, ""), (0, topics));
    let real = Message::of(&captured("4.9.8/frames/105-route.json.resp")).body;
    for topic in ["orders", "orders-eu"] {
        let route = answer(&responder, 105, topic).1;
        assert_eq!(route["brokerDatas"], real["brokerDatas"]);
    }
    for topic in ["payments", "order", ""] {
        assert_eq!(answer(&responder, 105, topic).0, 17);
    }
}

#[test]
fn only_requests_that_want_a_reply_get_one() {
    let (_folder, store) = restarted();
    let responder = Responder::new(store.reader());
    let respond = |flag| responder.respond(&frame(json!({"code": 28, "flag": flag})));
    let answered = [0, 1, 2].map(|flag| respond(flag).unwrap().is_some());
    assert_eq!(answered, [true, false, false]);
    let request = captured("4.9.8/frames/028-runtime-info.rocketmq.req");
    for cut in 0..request.len() {
        assert!(responder.respond(&request[..cut]).is_err());
    }
}

#[test]
fn with_keys_only_signed_requests_are_answered() {
    let (_folder, store) = restarted();
    let open = Responder::new(store.reader());
    assert!(open.clone().require_signature("test-reader", "").is_err());
    let responder = (open.require_signature("test-reader", "throwaway-secret")).unwrap();
    assert!(!format!("{responder:?}").contains("throwaway"));
    for version in ["4.9.8", "5.3.3"] {
        for (case, code) in [
            ("028-signed.json", 0),
            ("028-signed.rocketmq", 0),
            ("202-signed-with-body-and-token.json", 3),
            ("028-bad-signature.rocketmq", 16),
            ("028-unknown-key.json", 16),
            ("028-unsigned.json", 16),
        ] {
            let reply = ask(&responder, &format!("{version}/acl/{case}"));
            assert_eq!(
                (reply.code, reply.body.is_null()),
                (code, code != 0),
                "{case}"
            );
        }
    }
    assert_eq!(responder.answer(300, [("topic", "orders")]).code, 16);
}
