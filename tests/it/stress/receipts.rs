//! Idempotency keys of the greatest length, up to their limit and past it, under a memory cap.

use std::ops::Range;
use std::thread;

use super::client::Client;
use super::setting;
use crate::memory::{MEMORY_CAP, capped, peak_mib, print_peak, warn};
use crate::program::Server;

const KEPT: u64 = 1_000_000;
/// As many as the server lets write at once.
const CLIENTS: u64 = 128;
/// These are sent one after the other, so that it is known which is the oldest.
const IN_ORDER: u64 = 100;
const PUT: &str = r#"{"op":"put","topic":"t"}"#;
const OTHER_PUT: &str = r#"{"op":"put","topic":"u"}"#;

/// Scattered, as random keys are.
fn key(n: u64) -> String {
    format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(8)
}

/// Posts `body` once under each key.
fn post_each(server: &Server, keys: Range<u64>, clients: u64, body: &str, status: u16) {
    thread::scope(|scope| {
        for first in 0..clients {
            let own = (keys.start + first..keys.end).step_by(clients as usize);
            scope.spawn(move || {
                let mut client = Client::connect(&server.url);
                for n in own {
                    let answer = client.post(&key(n), body).unwrap();
                    assert_eq!(answer.0, status, "key {n}: {}", answer.1);
                }
            });
        }
    });
}

#[test]
fn the_newest_million_keys_are_kept_across_a_kill_and_older_ones_go() {
    let count = setting("BROKERSTATS_IDEMPOTENCY_KEYS", 2_000);
    let forgotten = count.saturating_sub(KEPT);
    assert!(count >= IN_ORDER && forgotten < IN_ORDER);
    if forgotten == 0 {
        warn("the limit of idempotency keys is NOT PASSED; see docs/testing.md");
    }
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("s");
    let start = || Server::spawn(capped(MEMORY_CAP, &db, &["serve", "--listen", "0"]));
    let messages = |server: &Server| server.json("/api/v1/baselines")["put"]["now"].take();

    let server = start();
    post_each(&server, 0..IN_ORDER, 1, PUT, 200);
    post_each(&server, IN_ORDER..count, CLIENTS, PUT, 200);
    print_peak(&format!("{count} keys"), peak_mib(&server.child));
    drop(server);

    let server = start();
    post_each(&server, forgotten..count, CLIENTS, OTHER_PUT, 409);
    post_each(&server, forgotten..IN_ORDER, 1, PUT, 200);
    assert_eq!(messages(&server), count);
    post_each(&server, 0..forgotten, 1, PUT, 200);
    assert_eq!(messages(&server), count + forgotten);
    print_peak("repeating them", peak_mib(&server.child));
    println!("file: {} MiB", db.metadata().unwrap().len() >> 20);
}
