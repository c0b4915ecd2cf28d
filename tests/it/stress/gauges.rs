//! An hour of many gauges that is not sealed yet, read under a memory cap. Peaks do not add, so a
//! reader has to bring the parts of each series' minute together.

use std::cmp::Reverse;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use brokerstats::{ManualClock, Store};
use serde_json::{Value, json};

use super::{AGES, setting};
use crate::memory::ask_within;

/// Less than a table of every key's every minute would take.
const CAP: u64 = 64 << 20;
const HOUR_START: u64 = 1_709_510_400;
const MINUTES: u64 = 58;

fn is_retry(n: u64) -> bool {
    n.is_multiple_of(3)
}

fn key(n: u64) -> String {
    let retry = if is_retry(n) { "%RETRY%" } else { "" };
    format!("{retry}topic-{n:07}@billing")
}

fn lag(n: u64, minute: u64) -> u64 {
    (n * 7_919 + minute * 31) % 100_003
}

/// Broker `a` reads every key every minute, and broker `b` in the first minute alone.
fn fill(db: &Path, keys: u64) {
    let clock = ManualClock::new(UNIX_EPOCH + Duration::from_secs(HOUR_START));
    let builder = Store::builder(db).zone("UTC").clock(&clock);
    let store = builder.open().unwrap();
    let [a, b] = ["a", "b"].map(|name| store.broker(name).unwrap());
    let keys = Vec::from_iter((0..keys).map(|n| (n, key(n))));
    for (n, key) in keys.iter().rev() {
        b.gauge("GROUP_LAG", key, *n);
    }
    for minute in 0..MINUTES {
        for (n, key) in &keys {
            a.gauge("GROUP_LAG", key, lag(*n, minute));
        }
        clock.advance(Duration::from_secs(60));
        store.flush(AGES).unwrap();
    }
    store.close(AGES).unwrap();
}

#[test]
fn their_history_and_top_are_exact_within_the_cap() {
    let keys = setting("BROKERSTATS_GAUGE_KEYS", 17_000);
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("s");
    fill(&db, keys);
    let range = format!("--from {HOUR_START} --to {}", HOUR_START + MINUTES * 60);

    for (flags, has_b, has_retries) in [
        ("--broker a", false, true),
        ("--topics business", true, false),
    ] {
        let included = || (0..keys).filter(|n| has_retries || !is_retry(*n));
        let on_b = |n| if has_b { n } else { 0 };
        let ask = |question, list: &str, fields: fn(&Value) -> Value| {
            let answer = ask_within(CAP, &db, &format!("{question} GROUP_LAG {range} {flags}"));
            Vec::from_iter(answer[list].as_array().unwrap().iter().map(fields))
        };

        let added = |minute| {
            let reading = |n| lag(n, minute) + if minute == 0 { on_b(n) } else { 0 };
            json!(included().map(reading).sum::<u64>())
        };
        let history = ask("history", "points", |point| point["peak"].clone());
        assert_eq!(history, Vec::from_iter((0..MINUTES).map(added)), "{flags}");

        let peak = |n| {
            (1..MINUTES)
                .map(|minute| lag(n, minute))
                .fold(lag(n, 0) + on_b(n), u64::max)
        };
        let mut leaders = Vec::from_iter(included().map(|n| (Reverse(peak(n)), key(n))));
        leaders.sort();
        let leaders = leaders[..10].iter().map(|(peak, key)| json!([key, peak.0]));
        let top = ask("top", "keys", |row| json!([row["key"], row["peak"]]));
        assert_eq!(top, Vec::from_iter(leaders), "{flags}");
    }
    assert_eq!(ask_within(CAP, &db, "verify")["damage"], json!([]));
}
