//! The lists sort and filter before they page.

use std::time::{Duration, Instant};

use brokerstats::{ErrorKind, Grouping, Query, Sort};
use serde_json::{Value, json};

use super::site::{HOUR, MINUTE, TwoBrokers, when};
use super::sources::scripted::{NameServer, Node, Version};
use super::usage::columns;
use crate::program::{self, Server};

#[test]
fn a_bill_is_sorted_within_each_period() {
    let site = TwoBrokers::keeping(14, 30);
    for (day, puts) in [("01", [1, 2, 3]), ("02", [20, 30, 10])] {
        site.go_to(&format!("{day} 09:00"));
        for (topic, messages) in ["a", "b", "c"].into_iter().zip(puts) {
            site.a.put(topic, messages, 100 - messages);
        }
    }
    let names = |query: Query| {
        let by_day = query.by(Grouping::Topic).step(brokerstats::Step::Day);
        let rows = site.reader().usage(&by_day).unwrap().rows;
        String::from_iter(rows.into_iter().map(|row| row.name))
    };
    assert_eq!(names(Query::new()), "abcabc");
    assert_eq!(names(Query::new().sort(Sort::Put)), "cbabac");
    assert_eq!(names(Query::new().sort(Sort::PutBytes)), "abccab");
    assert_eq!(
        names(Query::new().sort(Sort::Put).limit(2).after("2")),
        "ab"
    );
    let refusal = site
        .reader()
        .usage(&Query::new().sort(Sort::Lag))
        .unwrap_err();
    assert_eq!(
        (refusal.kind(), &*refusal.to_string()),
        (
            ErrorKind::Invalid,
            "sort: `lag` is not one of name, put, put_bytes, get, get_bytes"
        )
    );
}

#[test]
fn capacity_has_the_most_strained_broker_first_and_the_unknown_last() {
    let site = TwoBrokers::keeping(14, 30);
    let c = site.store.broker("broker-c").unwrap();
    // The clock starts at this Unix millisecond.
    let hours_ago = |hours: u64| (1_709_251_200_000 - hours * 3_600_000).to_string();
    for (broker, ratio, hours) in [(&site.b, "0.5", 10), (&c, "0.7", 70)] {
        broker.set_runtime([
            ("commitLogDiskRatio", ratio.to_owned()),
            ("earliestMessageTimeStamp", hours_ago(hours)),
        ]);
    }
    for (broker, messages) in [(&site.a, 120), (&site.b, 60), (&c, 180)] {
        broker.put("orders", messages, 0);
    }
    site.clock.advance(2 * MINUTE);
    let letters = |query: Query| {
        let brokers = site.reader().capacity(&query).unwrap().brokers;
        String::from_iter(brokers.iter().map(|it| &it.broker[7..]))
    };
    assert_eq!(letters(Query::new()), "abc");
    assert_eq!(letters(Query::new().sort(Sort::PeakPutRate)), "cab");
    assert_eq!(letters(Query::new().sort(Sort::DiskRatio)), "cba");
    assert_eq!(letters(Query::new().sort(Sort::RetainedHours)), "bca");
    assert_eq!(
        letters(
            Query::new()
                .sort(Sort::DiskRatio)
                .matching("*-[ab]")
                .limit(1)
        ),
        "b"
    );
}

#[test]
fn groups_are_sorted_by_their_lag_in_time() {
    let site = TwoBrokers::keeping(14, 30);
    for (group, lag, age) in [
        ("many", 9_000, Some(5)),
        ("old", 2, Some(600)),
        ("ageless", 7, None),
        ("done", 0, None),
    ] {
        let key = format!("orders@{group}");
        site.a.gauge("GROUP_LAG", &key, lag);
        if let Some(age) = age {
            site.a.gauge("GROUP_LAG_SECONDS", &key, age);
        }
    }
    let list = site
        .reader()
        .groups(&Query::new().sort(Sort::LagSeconds))
        .unwrap();
    assert_eq!(
        Vec::from_iter(list.groups.iter().map(|it| &it.group)),
        ["old", "many", "ageless", "done"]
    );
}

#[test]
fn what_has_been_unused_for_longest_comes_first() {
    let site = TwoBrokers::keeping(14, 30);
    for (written, read) in [("b", "c"), ("c", "a"), ("a", "b")] {
        site.a.put(written, 1, 1);
        site.a.get(read, read, 1, 1);
        site.clock.advance(HOUR);
    }
    site.clock.advance(HOUR);
    let names = |sort| {
        let unused = site
            .reader()
            .unused(&Query::new().period(HOUR).sort(sort).limit(2))
            .unwrap();
        let topics = unused.topics.into_iter().map(|it| it.topic);
        String::from_iter(topics.chain(unused.groups.into_iter().map(|it| it.group)))
    };
    assert_eq!(
        [Sort::Name, Sort::LastPut, Sort::LastGet].map(names),
        ["abab", "bcab", "caca"]
    );
}

#[test]
fn the_timeline_pages_from_its_newest_end_and_shares_notes_with_a_topic() {
    let site = TwoBrokers::keeping(14, 30);
    site.a.put("orders", 1, 1);
    for text in ["1", "2", "3", "4", "5"] {
        site.a.note(text);
        site.clock.advance(MINUTE);
    }
    let page = |query: Query| {
        let page = site
            .reader()
            .timeline(&query.from(when("today")).sort(Sort::Newest).limit(3))
            .unwrap();
        (
            String::from_iter(page.entries.into_iter().map(|it| it.message)),
            page.next,
        )
    };
    assert_eq!(page(Query::new()), ("543".into(), Some("3".into())));
    assert_eq!(page(Query::new().after("3")), ("21".into(), None));
    assert_eq!(page(Query::new().topic("orders")).0, "");
    assert_eq!(page(Query::new().topic("orders").shared(true)).0, "543");
}

#[test]
fn nodes_and_brokers_in_trouble_come_first_and_are_paged() {
    let (folder, names) = (tempfile::tempdir().unwrap(), NameServer::start());
    let [a, b] =
        ["broker-a", "broker-b"].map(|name| Node::start(name, Version::V5, 1_700_000_000_000));
    let slave = b.replica(1_700_000_000_000);
    slave.line().is_down = true;
    names.list("broker-a", &[(0, a.address())]);
    names.list("broker-b", &[(0, b.address()), (1, slave.address())]);
    let db = folder.path().join("stats.redb");
    let server = Server::start(
        &db,
        &[
            "--collect",
            &names.address(),
            "--collect-interval",
            "1s",
            "--zone",
            "UTC",
        ],
    );
    assert_eq!(
        server
            .post(r#"{"op":"put","topic":"orders","broker":"dated","ts":"-1h"}"#)
            .0,
        200
    );
    let nodes = |query: &str| {
        let list = server.json(&format!("/api/v1/nodes?{query}"));
        (
            columns(&list["nodes"], &["broker", "broker_id", "status"]),
            list["next"].clone(),
        )
    };
    let all = [
        json!(["broker-b", 1, "unreachable"]),
        json!(["dated", null, "unseen"]),
        json!(["broker-a", 0, "observed"]),
        json!(["broker-b", 0, "observed"]),
    ];
    let deadline = Instant::now() + Duration::from_secs(60);
    while nodes("").0 != json!(all) {
        assert!(Instant::now() < deadline, "{:?}", nodes(""));
        std::thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(nodes("limit=2&after=1"), (json!(all[1..3]), json!("3")));
    assert_eq!(nodes("sort=name&limit=1").0, json!([all[2]]));
    assert_eq!(
        nodes(&format!("match={}", slave.address())),
        (json!([all[0]]), Value::Null)
    );
    let table = program::run(&db, &["nodes"]).out;
    assert!(
        table.contains("unreachable  never") && table.contains("\nbroker-b slave 1: "),
        "{table}"
    );

    let brokers = server.json("/api/v1/brokers?sort=status&limit=2");
    assert_eq!(
        columns(&brokers["brokers"], &["name"]),
        json!([["broker-b"], ["dated"]])
    );
    assert_eq!(brokers["next"], "2");
}
