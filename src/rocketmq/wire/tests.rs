use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::{Value, json};

use super::fastjson::{self, ObjectKey};
use super::frame::Encoding;
use super::*;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/frames")
}

fn captured(name: &str) -> Frame {
    Frame::decode(&fs::read(folder().join(name)).unwrap()).unwrap()
}

fn captures_under(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()) {
        if path.is_dir() {
            found.extend(captures_under(&path));
        } else if path.extension().is_some_and(|end| end == "bin") {
            found.push((path.display().to_string(), fs::read(path).unwrap()));
        }
    }
    found.sort();
    found
}

#[test]
fn every_captured_frame_decodes_and_survives_both_encodings() {
    let captures = captures_under(&folder());
    assert_eq!(captures.len(), 342);
    for (name, bytes) in captures {
        let frame = Frame::decode(&bytes).expect(&name);
        assert_eq!(frame.is_response(), name.ends_with(".resp.bin"), "{name}");
        if frame.is_response() && !frame.body.is_empty() {
            let body: Value = fastjson::parse(&frame.body).expect(&name);
            assert!(body.is_object(), "{name}");
        }
        for encoding in [Encoding::Json, Encoding::Binary] {
            let frame = Frame {
                encoding,
                ..frame.clone()
            };
            assert_eq!(Frame::decode(&frame.encode().unwrap()).unwrap(), frame);
        }
    }
}

#[test]
fn a_binary_header_is_written_as_java_writes_it_but_for_the_language() {
    let name = "4.9.8/frames/202-topic-stats.rocketmq.req.bin";
    let frame = captured(name);
    assert_eq!((frame.code, frame.version), (202, 409));
    assert_eq!(frame.fields["topic"], "orders");
    let mut java = fs::read(folder().join(name)).unwrap();
    java[10] = 12;
    assert_eq!(frame.encode().unwrap(), java);
}

#[test]
fn a_json_header_may_hold_numbers_and_nulls_for_fields() {
    let header = br#"{"code":30,"flag":2,"extFields":{"queueId":3,"a":null,"b":"\u00e9"}}"#;
    let frame = codec::read_json(header).unwrap();
    assert_eq!(json!(frame.fields), json!({"queueId": "3", "b": "é"}));
    assert!(!frame.wants_reply() && !frame.is_response());
}

#[test]
fn signatures_are_those_of_the_captures() {
    let credentials = Credentials::new("test-reader", "throwaway-secret").unwrap();
    let mut counts = [0, 0];
    for (name, bytes) in captures_under(&folder()) {
        let frame = Frame::decode(&bytes).unwrap();
        let is_good = name.contains("-signed") && name.ends_with(".req.bin");
        assert_eq!(credentials.signed(&frame), is_good, "{name}");
        if frame.fields.contains_key("Signature") {
            let mut ours = frame.clone();
            ours.fields
                .retain(|name, _| name != "Signature" && name != "AccessKey");
            credentials.sign(&mut ours);
            assert_eq!(ours == frame, is_good, "{name}");
            counts[usize::from(is_good)] += 1;
        }
    }
    assert_eq!(counts, [7, 11]);
}

#[test]
fn debug_output_shows_neither_secret_nor_signature() {
    let credentials = Credentials::new("test-reader", "throwaway-secret").unwrap();
    assert_eq!(format!("{credentials:?}"), "Credentials { .. }");
    let frame = captured("5.3.3/acl/028-signed.json.req.bin");
    assert!(!format!("{frame:?}").contains(&frame.fields["Signature"]));
}

#[test]
fn bare_and_object_keys_parse_into_typed_maps() {
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
    struct Queue {
        topic: String,
    }
    let body = br#"{ {"topic":"a\"}{\\"
        } : {0:1, -7 :2},{"topic":"b"}:{"3":4}}"#;
    let table: BTreeMap<ObjectKey<Queue>, BTreeMap<i32, u8>> = fastjson::parse(body).unwrap();
    let rows: Vec<_> = table.iter().map(|(k, v)| (&k.0.topic, v)).collect();
    assert_eq!(
        json!(rows),
        json!([["a\"}{\\", {"0": 1, "-7": 2}], ["b", {"3": 4}]])
    );
    let standard = json!({"a": [1, {"b": "{0:1}"}, [2, 3]], "c": {}, "d": null});
    let parsed: Value = fastjson::parse(format!("{standard:#}").as_bytes()).unwrap();
    assert_eq!(parsed, standard);
}

#[test]
fn deep_or_broken_bodies_are_errors() {
    let deep = ["[".repeat(100_000), "{".repeat(100_000)];
    let broken = ["", "{0", "{0:1,}", "{:1}", "{{}:1", "{\"a", "}"];
    for body in deep.iter().map(String::as_str).chain(broken) {
        assert!(fastjson::parse::<Value>(body.as_bytes()).is_err(), "{body}");
    }
}

#[test]
fn a_body_is_parsed_without_a_copy_and_an_endless_text_in_it_is_refused() {
    let body = format!("{{{}1:2}}", "0:1,".repeat(100_000));
    let used = allocation_counter::measure(|| {
        let table: BTreeMap<u8, u8> = fastjson::parse(body.as_bytes()).unwrap();
        assert_eq!(table, [(0, 1), (1, 2)].into());
    });
    assert!(used.bytes_max < 50_000, "{used:?}");

    let parse =
        |length| fastjson::parse::<String>(json!("x".repeat(length)).to_string().as_bytes());
    assert_eq!(parse((1 << 20) - 2).unwrap().len(), (1 << 20) - 2);
    let error = parse((1 << 20) - 1).unwrap_err();
    assert!(error.to_string().contains("over 1048576 bytes"), "{error}");
}

#[cfg(feature = "cli")]
#[tokio::test]
async fn a_stream_gives_whole_frames_within_the_limit() {
    let frame = captured("5.3.3/frames/208-consume-stats.json.resp.bin");
    let bytes = frame.encode().unwrap();
    let limit = bytes.len() - 4;
    let mut two = &bytes.repeat(2)[..];
    for expected in [Some(&frame), Some(&frame), None] {
        let read = read_frame(&mut two, limit).await.unwrap();
        assert_eq!(read.as_ref(), expected);
    }
    let error = read_frame(&mut &bytes[..], limit - 1).await.unwrap_err();
    assert!(error.to_string().contains("over the limit"), "{error}");
    for cut in 1..bytes.len() {
        assert!(read_frame(&mut &bytes[..cut], limit).await.is_err());
    }
}

#[cfg(feature = "cli")]
#[test]
fn a_frame_takes_no_more_memory_than_its_length() {
    use futures_util::FutureExt;

    let frame = Frame {
        body: vec![0; 70_000],
        ..Frame::default()
    };
    let bytes = frame.encode().unwrap();
    let used = allocation_counter::measure(|| {
        let read = read_frame(&mut &bytes[..], usize::MAX).now_or_never();
        assert_eq!(read.unwrap().unwrap().as_ref(), Some(&frame));
    });
    assert!(used.bytes_max < 71_000, "{used:?}");
}

#[test]
fn a_header_has_at_most_256_fields_in_either_encoding() {
    for encoding in [Encoding::Json, Encoding::Binary] {
        let decode = |count| {
            let frame = Frame {
                encoding,
                fields: (0..count).map(|n| (n.to_string(), String::new())).collect(),
                ..Frame::default()
            };
            Frame::decode(&frame.encode().unwrap())
        };
        assert_eq!(decode(256_u32).unwrap().fields.len(), 256);
        let error = decode(257).unwrap_err();
        assert!(error.to_string().contains("over 256 fields"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(28),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_frame_comes_back_from_its_bytes(
        (is_binary, code, opaque, flag) in any::<(bool, i16, i32, i32)>(),
        remark in any::<String>(),
        fields in btree_map(any::<String>(), any::<String>(), 0..3),
        body in vec(any::<u8>(), 0..20),
    ) {
        let encoding = if is_binary { Encoding::Binary } else { Encoding::Json };
        let code = code.into();
        let frame = Frame { encoding, code, opaque, flag, version: 0, remark, fields, body };
        prop_assert_eq!(Frame::decode(&frame.encode().unwrap()).unwrap(), frame);
    }

    #[test]
    fn a_damaged_capture_is_an_error_or_a_frame_that_can_be_sent_again(
        which in any::<prop::sample::Index>(),
        edits in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        static CAPTURES: std::sync::LazyLock<Vec<(String, Vec<u8>)>> =
            std::sync::LazyLock::new(|| captures_under(&folder().join("4.9.8/acl")));
        let mut bytes = which.get(&CAPTURES).1.clone();
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(frame) = Frame::decode(&bytes) {
            let _ = fastjson::parse::<Value>(&frame.body);
            prop_assert_eq!(Frame::decode(&frame.encode().unwrap()).unwrap(), frame);
        }
    }

    #[test]
    fn a_body_that_is_standard_json_keeps_its_meaning(text in r#"[{}\[\]":,\\ 01]{0,12}"#) {
        let ours = fastjson::parse::<Value>(text.as_bytes()).ok();
        if let Ok(standard) = serde_json::from_str(&text) {
            prop_assert_eq!(ours, Some(standard));
        }
    }
}
