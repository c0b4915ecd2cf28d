//! The largest replies to the collector, from several brokers at once, under a memory cap.

use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};

use super::{AGES, setting};
use crate::memory::{capped, peak_mib, print_peak};
use crate::program::Server;

const REPLY_BYTES: usize = 256 << 20;
/// Too little for a second copy of a reply.
const MEMORY_CAP: u64 = 384 << 20;
/// What the collector keeps of a group with eight queues, and needs while it commits that.
const CAP_PER_GROUP: u64 = 2_000;

/// The body of a reply, and the length to which spaces bring its frame.
type Script = dyn Fn(i64) -> (Arc<str>, usize) + Send + Sync;

/// Answers each request by its code, until the tests end. Returns the address.
fn mock(script: Arc<Script>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let script = Arc::clone(&script);
            thread::spawn(move || while answer(&mut stream, &*script).is_ok() {});
        }
    });
    address
}

fn answer(stream: &mut TcpStream, script: &Script) -> io::Result<()> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut request = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut request)?;
    let request: Value = serde_json::from_slice(&request[4..])?;
    let header = json!({"code": 0, "flag": 1, "opaque": request["opaque"]}).to_string();
    let (body, length) = script(request["code"].as_i64().unwrap());
    let mut padding = length.saturating_sub(4 + header.len() + body.len());
    let lengths = [4 + header.len() + padding + body.len(), header.len()];
    stream.write_all(lengths.map(|n| (n as u32).to_be_bytes()).as_flattened())?;
    stream.write_all(header.as_bytes())?;
    // In front, so that the figures show that the reply was read to its end.
    while padding > 0 {
        padding -= stream.write(&[b' '; 1 << 16][..padding.min(1 << 16)])?;
    }
    stream.write_all(body.as_bytes())
}

/// A broker whose committed offsets come in a frame of `length`. Each group lags by one message.
fn broker(name: &str, groups: u64, length: usize) -> String {
    let mut offsets = r#"{"offsetTable":{"#.to_owned();
    let queues = Vec::from_iter((0..8).map(|queue| format!("{queue}:123456788"))).join(",");
    for n in 0..groups {
        let comma = if n == 0 { "" } else { "," };
        write!(offsets, r#"{comma}"orders@group-{n}":{{{queues}}}"#).unwrap();
    }
    let offsets: Arc<str> = (offsets + "}}").into();
    assert!(offsets.len() + 100 < length, "the groups do not fit");
    let names = Vec::from_iter((0..groups).map(|n| format!(r#""group-{n}":{{}}"#))).join(",");
    let names: Arc<str> = format!(r#"{{"subscriptionGroupTable":{{{names}}}}}"#).into();
    let queue = json!({"brokerName": name, "queueId": 0});
    let ends = json!({"minOffset": 0, "maxOffset": 123_456_789, "lastUpdateTimestamp": 1});
    mock(Arc::new(move |code| match code {
        28 => (r#"{"table":{}}"#.into(), 0),
        305 => (r#"{"topicList":[]}"#.into(), 0),
        21 => (r#"{"topicConfigTable":{"orders":{}}}"#.into(), 0),
        202 => (format!(r#"{{"offsetTable":{{{queue}:{ends}}}}}"#).into(), 0),
        43 => (Arc::clone(&offsets), length),
        201 => (Arc::clone(&names), 0),
        // A sweep asks for clients and windows, which this broker does not have.
        _ => ("{}".into(), 0),
    }))
}

fn name_server(brokers: &[(&str, String)]) -> String {
    let listed = |(name, at): &(&str, _)| {
        let nodes = json!({"cluster": "c", "brokerAddrs": {"0": at}});
        (name.to_string(), nodes)
    };
    let table: Map<_, _> = brokers.iter().map(listed).collect();
    let body = json!({"brokerAddrTable": table}).to_string();
    mock(Arc::new(move |_| (body.as_str().into(), 0)))
}

/// A broker's entry, once its first poll is stored.
fn polled(server: &Server, name: &str) -> Value {
    let began = Instant::now();
    loop {
        let mut listed = server.json("/api/v1/brokers");
        let mut brokers = listed["brokers"].as_array_mut().unwrap().iter_mut();
        if let Some(found) = brokers.find(|it| it["name"] == name && !it["state"].is_null()) {
            return found.take();
        }
        assert!(began.elapsed() < AGES, "{name} was never polled");
        thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn full_replies_take_turns_and_a_larger_one_is_refused_by_name() {
    let groups = setting("BROKERSTATS_REPLY_GROUPS", 1_000);
    let brokers = [
        ("full", 1, REPLY_BYTES),
        ("crowded", groups, REPLY_BYTES),
        ("over", 1, REPLY_BYTES + 1),
    ];
    let brokers = brokers.map(|(name, groups, length)| (name, broker(name, groups, length)));
    let (names, folder) = (name_server(&brokers), tempfile::tempdir().unwrap());
    let flags = ["serve", "--listen", "0", "--zone", "UTC"];
    let cap = MEMORY_CAP + groups * CAP_PER_GROUP;
    let mut command = capped(cap, &folder.path().join("s"), &flags);
    command.args(["--collect", &names, "--collect-interval", "1h"]);
    let server = Server::spawn(command);

    for name in ["full", "crowded"] {
        let broker = polled(&server, name);
        assert_eq!(broker["state"], "ok", "{broker}");
    }
    let lags = server.json("/api/v1/series?stat=GROUP_LAG&broker=crowded&limit=1");
    assert_eq!(lags["series"][0]["last"], 1, "{lags}");
    let reason = polled(&server, "over")["reason"].to_string();
    assert!(reason.contains("over the limit of 268435456"), "{reason}");
    print_peak(&format!("{groups} groups"), peak_mib(&server.child));
}
