//! Limits and slow clients, against a server that dies if it takes too much memory.

use std::io::Read;
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::{Client, post_head};
use crate::memory::{MEMORY_CAP, capped};
use crate::program::{Server, agent};

const BODY_BYTES: usize = 16 << 20;
const PUT: &str = "{\"op\":\"put\",\"topic\":\"t\"}\n";

fn capped_server() -> (Server, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["serve", "--listen", "127.0.0.1:0", "--zone", "UTC"];
    let command = capped(MEMORY_CAP, &folder.path().join("stats.redb"), &flags);
    (Server::spawn(command), folder)
}

fn messages(server: &Server) -> Value {
    server.json("/api/v1/baselines")["put"]["now"].take()
}

#[track_caller]
fn assert_refused((status, body): (u16, String), expected: u16, words: &str) {
    assert!(
        status == expected && body.contains(words),
        "{status} {body}"
    );
}

fn add(field: &str, value: impl Into<Value>) -> String {
    let mut event = json!({"op": "add", "stat": "S", "key": "k", "sum": 1});
    event[field] = value.into();
    format!("{event}\n")
}

#[test]
fn a_size_passes_at_its_limit_and_is_refused_by_name_past_it() {
    let (server, _folder) = capped_server();
    for (field, limit) in [
        ("stat", 128),
        ("broker", 128),
        ("cluster", 128),
        ("key", 512),
    ] {
        let post = |length| server.post(&add(field, "x".repeat(length)));
        assert_eq!(post(limit).0, 200, "{field}");
        assert_refused(post(limit + 1), 400, &limit.to_string());
    }
    assert_refused(
        server.post(&add("key", "x".repeat(BODY_BYTES - 99))),
        400,
        "512",
    );
    assert_eq!(server.post(&add("sum", 1_u64 << 53)).0, 200);
    assert_refused(server.post(&add("sum", (1_u64 << 53) + 1)), 400, "2^53");
    assert_eq!(server.post(&add("ts", "2000-01-01 00:00")).0, 200);
    assert_refused(server.post(&add("ts", "1999-12-31 23:59")), 400, "2000");
    assert_refused(server.post(&add("ts", "2099-01-01")), 400, "5 minutes");

    let once = |length| Client::connect(&server.url).post(&"k".repeat(length), PUT);
    assert_eq!(once(128).unwrap().0, 200);
    assert_refused(once(129).unwrap(), 400, "128");
    assert_eq!(once(1 << 20).unwrap().0, 431);
    assert_refused(server.post(&" ".repeat(BODY_BYTES + 1)), 413, "16 MiB");

    let top = |limit| server.get(&format!("/api/v1/top?stat=S&limit={limit}"));
    assert_eq!(top(10_000).0, 200);
    assert_refused(top(10_001), 400, "10000");
    let history = |minutes: u64| {
        let (from, to) = (1_700_000_040, 1_700_000_040 + 60 * minutes);
        server.get(&format!(
            "/api/v1/history?stat=S&step=minute&from={from}&to={to}"
        ))
    };
    assert_eq!(history(50_000).0, 200);
    assert_refused(history(50_001), 400, "50000");
    assert_eq!(messages(&server), 1);
}

#[test]
fn too_many_series_stats_or_brokers_are_refused_by_name() {
    let (server, _folder) = capped_server();
    let topics = (0..=125_000).map(|n| PUT.replace(":\"t\"", &format!(":\"t{n}\"")));
    assert_refused(
        server.post(&topics.collect::<String>()),
        400,
        "250000 live series",
    );
    for (field, words) in [("stat", "1000 stats"), ("broker", "1000 brokers")] {
        let events: String = (0..=1_000).map(|n| add(field, format!("n{n}"))).collect();
        assert_refused(server.post(&events), 400, words);
    }
    assert_eq!(server.json("/api/v1/stats"), json!({"stats": []}));
}

#[test]
fn a_full_body_of_tiny_events_fits_in_memory() {
    let (server, _folder) = capped_server();
    let count = BODY_BYTES / PUT.len();
    let body = PUT.repeat(count) + &" ".repeat(BODY_BYTES % PUT.len());
    assert_eq!(server.post(&body).0, 200);
    assert_eq!(messages(&server), count);
}

#[test]
fn more_bodies_at_once_than_fit_in_memory_take_turns() {
    let (server, _folder) = capped_server();
    // Refused at its first line, which is quick, but only after all of it has come.
    let body = format!("?{}", "\n".repeat(BODY_BYTES - 1));
    let (start, rest) = body.split_at(100_000);
    let begin = |_| {
        let mut client = Client::connect(&server.url);
        client.send(&(post_head("k", BODY_BYTES) + start)).unwrap();
        client
    };
    let clients: Vec<_> = (0..MEMORY_CAP / BODY_BYTES as u64 + 4).map(begin).collect();
    assert_eq!(server.post(PUT).0, 200);
    thread::scope(|scope| {
        for mut client in clients {
            scope.spawn(move || {
                client.send(rest).unwrap();
                assert_refused(client.answer().unwrap(), 400, "line 1");
            });
        }
    });
    assert_eq!(messages(&server), 1);
}

#[test]
fn hundreds_of_stalled_uploads_hold_nobody_up_and_time_out() {
    let (server, _folder) = capped_server();
    let start = post_head("k", BODY_BYTES) + &PUT.repeat(2_000);
    let mut clients: Vec<_> = (0..300).map(|_| Client::connect(&server.url)).collect();
    for client in &mut clients {
        client.send(&start).unwrap();
    }
    assert_eq!(server.post(PUT).0, 200);
    for client in &mut clients {
        assert_refused(client.answer().unwrap(), 408, "nothing was stored");
    }
    assert_eq!(messages(&server), 1);
}

#[test]
fn a_stalled_report_holds_no_snapshot() {
    let (server, _folder) = capped_server();
    // Several times what the sockets' buffers take, so the server must stop partway.
    let event = |day: u32, key: &str| {
        format!(r#"{{"op":"add","stat":"S","key":"{key}","sum":1,"ts":"2024-01-{day:02}"}}"#)
    };
    for day in 1..=30 {
        let events = (0..1_000).map(|n| event(day, &format!("{n:0512}")));
        assert_eq!(server.post(&events.collect::<String>()).0, 200);
    }
    let route = "/api/v1/report?stat=S&from=2024-01&to=2024-01&step=day&format=csv";
    let response = agent()
        .get(format!("{}{route}", server.url))
        .call()
        .unwrap();
    let mut stalled = response.into_body().into_reader();
    stalled.read_exact(&mut [0; 1_000]).unwrap();

    assert_eq!(server.post(&event(30, "later")).0, 200);
    let rest = std::io::read_to_string(stalled).unwrap();
    assert!(rest.contains("2024-01-30,DefaultCluster,later,1,1"));
}
