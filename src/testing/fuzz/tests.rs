//! Every entry point on good input with a few bytes changed, which goes deeper than random bytes.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Above the 16 MiB that a record's length prefix may claim.
const MOST_MEMORY: u64 = 20 << 20;

/// Bytes that tend to mean something in text or in a varint.
const MARKS: &[u8] = b"0123456789-+:.,%&=\"\\[]{} \n\0\x7f\x80\xfb\xfd\xff";

fn survives(entry: fn(&[u8]), cases: u32, samples: &[&[u8]]) {
    let samples: Vec<_> = samples.iter().map(|sample| sample.to_vec()).collect();
    let byte = prop_oneof![any::<u8>(), select(MARKS)];
    let edits = vec((any::<Index>(), 0..3usize, vec(byte, 0..3)), 0..4);
    let mut runner = TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    });
    let outcome = runner.run(&(select(samples), edits), |(mut bytes, edits)| {
        for (at, removed, added) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..bytes.len().min(at + removed), added);
        }
        let peak = allocation_counter::measure(|| entry(&bytes)).bytes_max;
        prop_assert!(peak < MOST_MEMORY, "{peak} bytes were allocated");
        Ok(())
    });
    outcome.unwrap();
}

const FRAME: &[u8] = b"\x01\x05\x00\x02\x80\x01\x08\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";

#[test]
fn a_changed_frame_chunk_or_tile_is_refused_or_round_trips() {
    survives(super::frame, 1_000, &[FRAME]);
    survives(super::chunk, 1_000, &[FRAME]);
    survives(
        super::tile,
        1_000,
        &[b"\x04ab\x03\xf0\xff\xff\xff\x0fc\x00"],
    );
}

#[test]
fn a_changed_record_is_refused_or_round_trips() {
    let samples: [&[u8]; 4] = [
        b"\x04main\x01a\x02\x01x\x01y",
        b"\x03LAG\x01",
        b"\x07\xfd\x00\x01\x02\x03\x04\x05\x06\x07\x02\x09",
        b"\x01\x02\x09\x00\x02\x01\x02\x04\x08",
    ];
    survives(super::record, 2_000, &samples);
}

#[test]
fn a_changed_time_duration_or_zone_is_refused_or_prints_as_it_reads() {
    let samples = [
        "2026-03-08T09:30:00.5+08:00",
        "2026/3/8",
        "1772933400000",
        "-6h",
        "1h 30m",
        "Asia/Shanghai",
        "UTC+05:45",
        "CET-1CEST,M3.5.0,M10.5.0/3",
    ];
    survives(super::time, 2_000, &samples.map(str::as_bytes));
}

#[test]
fn a_changed_query_string_is_refused_or_answered() {
    let samples = [
        "stat=TOPIC_PUT_NUMS&from=2027-01-12&to=-1h&step=day",
        "stat=TOPIC_PUT_SIZE&compare=1d&sort=rise&limit=5&format=csv",
        "stat=GROUP_GET_NUMS&key=orders%40billing&at=1800000000",
        "stat=GROUP_LAG&prefix=o&after=a&broker=a",
        "date=20270114",
    ];
    survives(super::parameters, 500, &samples.map(str::as_bytes));
}

#[test]
fn changed_events_are_refused_whole_or_accepted_whole() {
    let samples = [
        r#"[{"op":"put","topic":"t","bytes":1e3},{"op":"get","topic":"t","group":"\u00e9"}]"#,
        r#"{"op":"add","stat":"S","key":"k","sum":9007199254740992,"ts":1799999999.5}"#,
        r#"{"op":"gauge","stat":"G","key":"k","value":2.0,"ts":"2027-01-01 10:00"} []"#,
    ];
    survives(super::events, 300, &samples.map(str::as_bytes));
}

#[test]
fn a_changed_log_is_refused_or_read() {
    let log = "\
2026-10-25 02:59:00 INFO - [BROKER_PUT_NUMS] [main] Stats In One Minute, SUM: 9 TPS: 0.15 AVGPT: 0.00
2026-10-25 02:00:00 INFO - [TOPIC_PUT_NUMS] [t] Stats In One Minute, SUM: 9 TPS: 0.15 AVGPT: 1.50
2026-10-25 02:05:00 INFO - [GROUP_GET_FALL_SIZE] [0@t@g] Stats Every 5 Minutes, Value: 12
";
    survives(super::stats_log, 500, &[log.as_bytes()]);
}

#[test]
fn a_changed_export_is_refused_or_leaves_a_sound_store() {
    survives(
        super::export,
        500,
        &[crate::editing::tests::example().as_bytes()],
    );
}

#[test]
fn a_changed_remoting_header_or_body_is_refused_or_read() {
    let headers: [&[u8]; 2] = [
        br#"0{"code":315,"opaque":7,"remark":"r","extFields":{"a":"\u00e9","b":3}}"#,
        b"\x01\0\x1c\0\x01\x99\0\0\0\x07\0\0\0\0\0\0\0\x01r\0\0\0\x08\0\x01a\0\0\0\x01b",
    ];
    survives(super::remoting, 2_000, &headers);
    let bodies = [
        r#"{"t":{{"q":"\"}"}:{0:1,1:[2]}}}"#,
        r#"{"a":[{"b":1},"\\"],"c":{}}"#,
    ];
    survives(super::fastjson, 2_000, &bodies.map(str::as_bytes));
}

#[test]
fn a_changed_configuration_is_read_or_refused_with_its_name() {
    let file = r#"dashboard_url = "https://stats.example.com"
teams.pay = { topics = ["pay-*"], groups = ["{a,b}"] }
rules = [{ name = "late", stat = "lag-seconds", match = "pay-*@*", above = 120, for = "5m" }]
receivers = [{ kind = "feishu", url = "https://chat.example.com/hook", language = "zh" }]
"#;
    survives(super::config, 1_000, &[file.as_bytes()]);
}

#[test]
fn a_changed_command_leaves_a_sound_store() {
    let samples = [
        r#"{"silence":{"matching":"pay-*","length":{"secs":18446744073709551615,"nanos":0}}}"#,
        r#"{"edit":{"forget":{"stat":"puts","matching":"o*","from":"-1h","to":"2027-02"}}}"#,
        r#"{"edit":{"import":{"zone":"UTC","allow_identical":false,"dry_run":false}}}"#,
    ];
    survives(super::control, 300, &samples.map(str::as_bytes));
}
