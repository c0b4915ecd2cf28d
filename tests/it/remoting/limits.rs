//! The largest requests and replies on every connection at once, under a memory cap.

use std::io::Write;
use std::sync::RwLock;
use std::thread;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::frame;
use super::serve::{Client, spawn};
use crate::memory::{MEMORY_CAP, capped, peak_mib, print_peak};
use crate::program::Server;

const REQUEST_BYTES: usize = 1 << 20;
const HEADER_FIELDS: usize = 256;
/// All but one, which is a bystander's.
const CONNECTIONS: usize = 255;

fn capped_server() -> (Server, String, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["serve", "--listen", "0", "--remoting", "0"];
    let (server, address) = spawn(capped(MEMORY_CAP, &folder.path().join("s"), &flags)).unwrap();
    (server, address, folder)
}

/// A request whose length, which does not count itself, says `length`.
fn padded(header: Value, length: usize) -> Vec<u8> {
    let mut bytes = frame(header);
    assert!(bytes.len() <= 4 + length);
    bytes.resize(4 + length, 0);
    bytes[..4].copy_from_slice(&(length as u32).to_be_bytes());
    bytes
}

fn with_fields(count: usize) -> Value {
    let fields: Map<_, _> = (0..count).map(|n| (format!("{n:x}"), json!(0))).collect();
    json!({"code": 28, "extFields": fields})
}

/// The reply's code, or `None` if the connection was closed instead.
fn outcome(client: &mut Client, request: &[u8]) -> Option<i64> {
    client.0.write_all(request).ok()?;
    (client.0.peek(&mut [0]).ok()? > 0).then(|| client.receive().code)
}

#[test]
fn a_request_passes_at_its_limits_and_ends_its_connection_past_them() {
    let (_server, address, _folder) = capped_server();
    let ask = |fields, length| {
        let request = padded(with_fields(fields), length);
        outcome(&mut Client::new(&address), &request)
    };
    assert_eq!(ask(HEADER_FIELDS, REQUEST_BYTES), Some(0));
    assert_eq!(ask(HEADER_FIELDS, REQUEST_BYTES + 1), None);
    assert_eq!(ask(HEADER_FIELDS + 1, REQUEST_BYTES), None);
}

#[test]
fn more_full_requests_than_fit_in_memory_take_turns_and_hold_up_no_small_one() {
    let (server, address, _folder) = capped_server();
    let fields = json!({"statsName": "S", "statsKey": "missing"});
    let request = padded(json!({"code": 315, "extFields": fields}), REQUEST_BYTES);
    let (start, rest) = request.split_at(1_000);
    let (most, last) = rest.split_at(rest.len() - 1);
    let mut clients: Vec<_> = (0..CONNECTIONS).map(|_| Client::new(&address)).collect();
    for client in &mut clients {
        client.0.write_all(start).unwrap();
    }
    let gate = RwLock::new(());
    thread::scope(|scope| {
        let closed = gate.write().unwrap();
        for mut client in clients {
            let gate = &gate;
            scope.spawn(move || {
                client.0.write_all(most).unwrap();
                drop(gate.read());
                assert_eq!(outcome(&mut client, last), Some(1));
            });
        }
        // Enough answers that the server has meanwhile read all that it is willing to.
        let mut bystander = Client::new(&address);
        (0..300).for_each(|_| assert_eq!(bystander.puts(), "0"));
        drop(closed);
    });
    print_peak("full requests", peak_mib(&server.child));
}

#[test]
fn headers_full_of_tiny_fields_are_refused_before_they_fill_memory() {
    let (server, address, _folder) = capped_server();
    let request = padded(with_fields(100_000), REQUEST_BYTES);
    thread::scope(|scope| {
        for _ in 0..CONNECTIONS {
            scope.spawn(|| assert_eq!(outcome(&mut Client::new(&address), &request), None));
        }
    });
    assert_eq!(Client::new(&address).puts(), "0");
    print_peak("tiny fields", peak_mib(&server.child));
}

#[test]
fn large_replies_that_nobody_reads_are_bounded_and_hold_up_no_small_one() {
    const TOPICS: usize = 25_000;
    let (server, address, _folder) = capped_server();
    for first in (0..TOPICS).step_by(5_000) {
        let topics = first..first + 5_000;
        let events = topics.map(|n| json!({"op": "put", "topic": format!("{n:0512}")}).to_string());
        assert_eq!(server.post(&Vec::from_iter(events).join("\n")).0, 200);
    }
    // Each list has 12 MiB, of which the sockets' buffers take only a part.
    let stall = |_| {
        let mut client = Client::new(&address);
        client.0.write_all(&frame(json!({"code": 206}))).unwrap();
        client
    };
    let mut clients: Vec<_> = (0..10).map(stall).collect();
    let is_list = |client: &mut Client| {
        let length = client.receive_length();
        let is_list = length as usize > TOPICS * 512;
        if !is_list {
            let reply = client.receive_content(length);
            assert!(reply.code == 2 && reply.remark.contains("try again"));
        }
        is_list
    };
    clients.retain_mut(is_list);
    assert_eq!(clients.len(), 2, "as many as fit in 32 MiB");
    assert_eq!(Client::new(&address).puts(), TOPICS.to_string());
    print_peak("unread replies", peak_mib(&server.child));
}
