//! RocketMQ's admin protocol, spoken with captured requests and a codec that is not the product's.

mod exporter;
mod library;
#[cfg(all(feature = "cli", unix))]
mod limits;
#[cfg(feature = "cli")]
pub mod serve;

use serde_json::{Value, json};

fn captured(name: &str) -> Vec<u8> {
    let root = env!("CARGO_MANIFEST_DIR");
    std::fs::read(format!("{root}/tests/fixtures/frames/{name}.bin")).expect(name)
}

fn frame(header: Value) -> Vec<u8> {
    let header = header.to_string().into_bytes();
    let length = header.len() as u32;
    [
        &(length + 4).to_be_bytes()[..],
        &length.to_be_bytes(),
        &header,
    ]
    .concat()
}

#[derive(Debug, PartialEq)]
pub struct Message {
    is_binary: bool,
    code: i64,
    opaque: i64,
    flag: i64,
    pub remark: String,
    pub body: Value,
}

impl Message {
    fn of(frame: &[u8]) -> Self {
        let number = |bytes: &[u8]| bytes.iter().fold(0, |n, byte| n << 8 | i64::from(*byte));
        assert_eq!(number(&frame[..4]) as usize, frame.len() - 4);
        let is_binary = frame[4] == 1;
        let (header, body) = frame[8..].split_at(number(&frame[5..8]) as usize);
        let header = if is_binary {
            json!({
                "code": number(&header[..2]),
                "opaque": number(&header[5..9]),
                "flag": number(&header[9..13]),
                "remark": str::from_utf8(&header[17..][..number(&header[13..17]) as usize]).unwrap(),
            })
        } else {
            serde_json::from_slice(header).unwrap()
        };
        Self {
            is_binary,
            code: header["code"].as_i64().unwrap(),
            opaque: header["opaque"].as_i64().unwrap(),
            flag: header["flag"].as_i64().unwrap(),
            remark: header["remark"].as_str().unwrap_or("").to_owned(),
            body: serde_json::from_slice(body).unwrap_or_default(),
        }
    }
}
