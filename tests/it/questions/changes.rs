//! `timeline`, notes and `explain`.

use std::path::PathBuf;
use std::time::Duration;

use brokerstats::{Caveat, ErrorKind, Query, Store, Topics};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::site::{HOUR, MINUTE, PATIENCE, TwoBrokers, when};
use crate::program::{self, Server};

/// One field of each row of a list.
fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

fn serve() -> (TempDir, PathBuf, Server) {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("stats.redb");
    let server = Server::start(&db, &["--zone", "UTC"]);
    (folder, db, server)
}

#[test]
fn a_note_is_dated_and_neither_creates_a_broker_nor_covers_time() {
    let (_folder, db, server) = serve();
    let brokers = server.json("/api/v1/brokers");
    let notes = r#"{"op":"note","text":"=deployed\u001b[2J"}
        {"op":"note","text":"earlier","ts":"-2h"}
        {"op":"note","text":"long ago","ts":"-25h"}"#;
    assert_eq!(server.post(notes).0, 200);
    assert_eq!(server.json("/api/v1/brokers"), brokers);

    let timeline = server.json("/api/v1/timeline");
    assert_eq!(
        column(&timeline["entries"], "message"),
        json!(["earlier", "=deployed\u{1b}[2J"])
    );
    assert_eq!(column(&timeline["entries"], "broker"), json!([null, null]));
    assert_eq!(timeline["observed_seconds"], 0);
    assert_eq!(
        program::json(&db, &["timeline"])["entries"],
        timeline["entries"]
    );
    assert!(
        program::run(&db, &["timeline"])
            .out
            .contains(r"note  (all)   =deployed\u{1b}[2J")
    );
    assert!(
        server
            .get("/api/v1/timeline?format=csv")
            .1
            .contains(",'=deployed")
    );
    assert_eq!(program::run(&db, &["verify"]).code, Some(0));
}

#[test]
fn a_note_shows_for_the_brokers_that_it_names() {
    let (_folder, _, server) = serve();
    let events = r#"{"op":"put","topic":"orders","cluster":"east","broker":"e1"}
        {"op":"put","topic":"orders","cluster":"west","broker":"w1"}"#;
    assert_eq!(server.post(events).0, 200);
    let notes = r#"{"op":"note","text":"all","ts":"-3m"}
        {"op":"note","text":"west","cluster":"west","ts":"-2m"}
        {"op":"note","text":"e1","broker":"e1","ts":"-1m"}"#;
    assert_eq!(server.post(notes).0, 200);
    let entries = |query: &str| server.json(&format!("/api/v1/timeline?{query}"))["entries"].take();
    assert_eq!(
        column(&entries("kind=note"), "cluster"),
        json!([null, "west", "east"])
    );
    assert_eq!(
        column(&entries("broker=e1"), "message"),
        json!(["all", "e1"])
    );
    assert_eq!(
        column(&entries("broker=w1"), "message"),
        json!(["all", "west"])
    );
    assert_eq!(entries("topic=orders"), json!([]));
}

#[test]
fn a_request_with_a_bad_event_stores_none_of_its_notes() {
    let (_folder, _, server) = serve();
    let note = |text: &str| json!({ "op": "note", "text": text }).to_string() + "\n";
    for (bad, words) in [
        (note(" "), "line 2: text: give 1 to 1024 bytes"),
        (
            note(&"x".repeat(1_025)),
            "line 2: text: give 1 to 1024 bytes",
        ),
        (r#"{"op":"note"}"#.to_owned(), "text: it is missing"),
        (r#"{"op":"put"}"#.to_owned(), "topic: it is missing"),
        (note("many").repeat(1_000), "a request may hold 1000 notes"),
    ] {
        let (status, body) = server.post(&(note("good") + &bad));
        assert!(status == 400 && body.contains(words), "{body}");
    }
    assert_eq!(server.json("/api/v1/timeline")["total"], 0);
}

#[test]
fn the_timeline_pages_and_narrows_by_kind() {
    let site = TwoBrokers::keeping(14, 30);
    for text in ["one", "", "two", &"é".repeat(600)] {
        site.a.note(text);
        site.clock.advance(MINUTE);
    }
    site.clock.set(site.clock.now() + HOUR);
    let ask = |query: Query| site.reader().timeline(&query);
    let first = ask(Query::new().limit(3)).unwrap();
    assert_eq!((first.total, first.entries[2].message.len()), (4, 1_024));
    let last = ask(Query::new().limit(3).after(first.next.unwrap())).unwrap();
    assert_eq!((last.entries.len(), last.next), (1, None));
    assert_eq!(
        last.entries[0].message,
        "The store's clock jumped forward by 3,600 seconds."
    );

    assert_eq!(
        ask(Query::new().broker("broker-b")).unwrap().entries,
        last.entries
    );
    assert_eq!(
        ask(Query::new().kind("clock_jump, alert,forget"))
            .unwrap()
            .entries,
        last.entries
    );
    let refusal = ask(Query::new().kind("notes")).unwrap_err().to_string();
    assert!(
        refusal.contains("is not one of restart, failover"),
        "{refusal}"
    );
}

#[test]
fn an_import_is_in_the_timeline_once_and_can_be_explained() {
    let folder = tempfile::tempdir().unwrap();
    let (db, log) = (
        folder.path().join("stats.redb"),
        folder.path().join("stats.log"),
    );
    let line = |time: &str, sum: u64| {
        format!(
            "2024-03-01 {time}:00 INFO - [TOPIC_PUT_NUMS] [orders] Stats In One Minute, SUM: {sum} TPS: 1.00 AVGPT: 1.00\n"
        )
    };
    std::fs::write(&log, line("09:00", 60) + &line("09:01", 10)).unwrap();
    for _ in 0..2 {
        program::import_in_utc(&db, &log);
    }
    let messages = column(&program::json(&db, &["timeline"])["entries"], "message");
    assert_eq!(
        messages,
        json!(["Imported 70 puts from 2024-03-01 08:59 to 2024-03-01 09:01."])
    );

    let explain = |at| program::json(&db, &["explain", "--window", "1m", "--at", at]);
    let within = explain("2024-03-01 09:00");
    assert_eq!(
        ["before", "after", "usual"].map(|it| within[it].as_u64()),
        [Some(60), Some(10), None]
    );
    let past_the_end = explain("2024-03-01 09:01");
    assert_eq!(
        ["before", "after", "change"].map(|it| past_the_end[it].as_u64()),
        [Some(10), None, None]
    );
}

/// Sends the usual traffic of a minute, in which `orders` gets so many messages on `broker-b`.
fn send_minutes(site: &TwoBrokers, minutes: u32, orders_on_b: u64) {
    for _ in 0..minutes {
        site.a.put("orders", 10, 100);
        site.a.put("clicks", 500, 100);
        site.a.get("orders", "billing", 10, 100);
        site.a.get("orders", "audit", 10, 100);
        site.b.put("orders", orders_on_b, 100);
        site.b.put("SCHEDULE_TOPIC_XXXX", 7, 100);
        site.clock.advance(MINUTE);
    }
}

#[test]
fn a_drop_is_traced_to_its_topic_and_broker_and_set_against_the_usual() {
    let site = TwoBrokers::keeping(14, 30);
    for (day, orders) in [("01", 90), ("02", 9_000), ("03", 100)] {
        site.go_to(&format!("{day} 09:00"));
        send_minutes(&site, 10, orders);
    }
    site.go_to("04 08:00");
    site.b.note("too early to matter");
    site.go_to("04 08:50");
    send_minutes(&site, 10, 100);
    site.b.note("deployed");
    send_minutes(&site, 10, 20);

    let explained = site.reader().explain("puts", &Query::new()).unwrap();
    let explained = serde_json::to_value(explained).unwrap();
    let figures =
        ["before", "after", "change", "usual", "usual_days"].map(|it| explained[it].clone());
    assert_eq!(figures, [6_100, 5_300, -800, 6_100, 3].map(Value::from));
    let topics = json!([
        { "topic": "orders", "before": 1_100, "after": 300, "change": -800, "share": 1.0 },
        { "topic": "clicks", "before": 5_000, "after": 5_000, "change": 0, "share": 0.0 },
    ]);
    assert_eq!(explained["topics"], topics);
    assert_eq!(
        column(&explained["brokers"], "broker"),
        json!(["broker-b", "broker-a"])
    );
    assert_eq!(
        column(&explained["timeline"], "message"),
        json!(["deployed"])
    );

    let ask = |stat, query: Query| site.reader().explain(stat, &query).unwrap();
    assert_eq!(
        ask("puts", Query::new().topics(Topics::All)).sums.before,
        Some(6_170)
    );
    assert_eq!(ask("puts", Query::new().topic("orders")).timeline.len(), 1);
    assert_eq!(ask("gets", Query::new()).topics[0].sums.after, Some(200));
    let table = program::run(&site.db, &["explain", "--at", "2024-03-04 09:00"]).out;
    assert!(
        table.contains("orders   1,100    300    -800   100%"),
        "{table}"
    );
}

#[test]
fn a_long_note_wraps_within_its_column() {
    let site = TwoBrokers::keeping(14, 30);
    site.a.note(&("word ".repeat(13) + "last"));
    site.clock.advance(10 * MINUTE);
    site.store.flush(PATIENCE).unwrap();
    let table = program::run(
        &site.db,
        &[
            "timeline",
            "--from",
            "2024-03-01",
            "--to",
            "2024-03-01 00:10",
        ],
    )
    .out;
    let expected = [
        "From 2024-03-01 00:00 to 2024-03-01 00:10: observed",
        "",
        "TIME                 KIND  BROKER    MESSAGE",
        &format!("2024-03-01 00:00:00  note  broker-a {}", " word".repeat(12)),
        &format!("{:37}word last", ""),
    ];
    assert_eq!(Vec::from_iter(table.lines()), expected);
}

#[test]
fn a_window_that_is_not_over_does_not_read_as_a_drop() {
    let site = TwoBrokers::keeping(14, 30);
    send_minutes(&site, 13, 100);
    let explained = site
        .reader()
        .explain("puts", &Query::new().at(when("-3m")))
        .unwrap();
    let sums = explained.sums;
    assert_eq!(
        (sums.before, sums.after, sums.change),
        (Some(6_100), Some(1_830), Some(0))
    );
    assert!(!explained.is_over);
}

#[test]
fn expired_minutes_make_the_usual_an_estimate_and_the_windows_whole_hours() {
    let site = TwoBrokers::keeping(2, 30);
    site.go_to("01 09:00");
    site.a.put("orders", 600, 0);
    for day in 2..=5 {
        site.go_to(&format!("0{day} 00:00"));
        site.store.flush(PATIENCE).unwrap();
    }
    site.wait_for_expiry(brokerstats::Step::Minute);
    let ask = |at| {
        site.reader()
            .explain("puts", &Query::new().at(when(at)))
            .unwrap()
    };
    let next_day = ask("2024-03-04 09:20");
    assert_eq!(
        (next_day.usual_days, next_day.usual_caveat),
        (3, Some(Caveat::Estimated))
    );
    let old = ask("2024-03-01 09:20");
    assert_eq!(old.at.to_string(), "2024-03-01T09:00:00+00:00");
    assert_eq!((old.coverage.seconds, old.sums.change), (7_200, Some(600)));
}

#[test]
fn explain_refuses_gauges_odd_windows_and_the_future() {
    let site = TwoBrokers::keeping(14, 30);
    for (stat, query, words) in [
        ("lag", Query::new(), "is a gauge"),
        (
            "puts",
            Query::new().window(Duration::from_secs(90)),
            "whole minutes",
        ),
        ("puts", Query::new().window(HOUR * 24 * 32), "up to 31d"),
        (
            "puts",
            Query::new().at(when("2024-03-02")),
            "has not come yet",
        ),
    ] {
        let error = site.reader().explain(stat, &query).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Invalid && error.to_string().contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_broker_that_fell_silent_is_unknown_and_heads_the_list() {
    let TwoBrokers {
        db,
        clock,
        store,
        a,
        b,
        folder: _folder,
    } = TwoBrokers::keeping(14, 30);
    clock.advance(MINUTE);
    a.put("orders", 100, 0);
    b.put("orders", 900, 0);
    clock.advance(9 * MINUTE);
    store.close(PATIENCE).unwrap();
    clock.advance(MINUTE);
    let store = Store::builder(&db).clock(&clock).open().unwrap();
    store.broker("broker-a").unwrap().put("orders", 90, 0);
    clock.advance(10 * MINUTE);
    store.flush(PATIENCE).unwrap();
    let explained = store.reader().explain("puts", &Query::new()).unwrap();
    assert_eq!(
        (explained.sums.after, explained.sums.after_caveat),
        (Some(90), Some(Caveat::Partial))
    );
    let first = &explained.brokers[0];
    assert_eq!((&*first.broker, first.sums.after), ("broker-b", None));
    assert_eq!(
        (explained.sums.change, explained.topics[0].share),
        (None, None)
    );
}

#[test]
fn a_window_that_is_mostly_unknown_gives_no_change() {
    let site = TwoBrokers::keeping(14, 30);
    send_minutes(&site, 12, 100);
    let explained = site.reader().explain("puts", &Query::new()).unwrap();
    let sums = explained.sums;
    assert_eq!(
        (sums.before, sums.after, sums.change),
        (Some(1_220), Some(6_100), None)
    );
    assert!(
        explained
            .topics
            .iter()
            .all(|it| it.sums.change.is_none() && it.share.is_none())
    );
    assert!(
        explained
            .brokers
            .iter()
            .all(|it| it.sums.change.is_none() && it.share.is_none())
    );
    let table = program::run(&site.db, &["explain", "--at", "2024-03-01 00:02"]).out;
    assert!(table.contains("?  left out, since unknown time"), "{table}");
}

#[test]
fn parts_that_cancel_out_have_shares_of_at_most_the_whole() {
    let site = TwoBrokers::keeping(14, 30);
    for (orders, refunds, clicks) in [(900, 300, 100), (300, 100, 800)] {
        site.a.put("orders", orders, 0);
        site.a.put("refunds", refunds, 0);
        site.b.put("clicks", clicks, 0);
        site.clock.advance(10 * MINUTE);
    }
    let explained = site.reader().explain("puts", &Query::new()).unwrap();
    let explained = serde_json::to_value(explained).unwrap();
    assert_eq!(explained["change"], -100);
    assert_eq!(
        column(&explained["topics"], "share"),
        json!([0.75, 0.25, -0.875])
    );
    assert_eq!(column(&explained["brokers"], "share"), json!([1.0, -0.875]));
}

#[test]
fn a_note_about_a_mistyped_broker_or_cluster_is_refused_with_the_nearest() {
    let (_folder, _, server) = serve();
    let first = r#"{"op":"note","text":"new","cluster":"east","broker":"broker-e"}
        {"op":"put","topic":"orders","cluster":"east","broker":"broker-e","ts":"-1h"}"#;
    assert_eq!(server.post(first).0, 200);
    for (place, words) in [
        (
            r#""broker":"borker-e""#,
            "line 1: broker: there is no broker `borker-e` for this note; did you mean `broker-e`?",
        ),
        (
            r#""cluster":"eats""#,
            "there is no cluster `eats` for this note; did you mean `east`?",
        ),
        (
            r#""cluster":"west","broker":"broker-e""#,
            "it is not in `west`, so name its `cluster`",
        ),
    ] {
        let (status, body) = server.post(&format!(r#"{{"op":"note","text":"x",{place}}}"#));
        assert!(status == 400 && body.contains(words), "{body}");
    }
    assert_eq!(
        column(&server.json("/api/v1/brokers")["brokers"], "name"),
        json!(["broker-e"])
    );
    assert_eq!(server.json("/api/v1/timeline")["total"], 1);
}
