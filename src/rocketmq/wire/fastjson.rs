//! Bodies as Java's fastjson writes them, where a map's key can be a bare number or an object:
//! `{0:422}`, `{{"queueId":2}:422}`. One pass turns such keys into strings, and serde does the rest.

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Quoted, Result};

const MAX_DEPTH: usize = 64;

/// Parses a body. A map with bare keys can have an integer key type, and one with objects for keys
/// has [`ObjectKey`]s.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(&standardise(body)?)
        .map_err(|cause| unreadable(Quoted(&cause.to_string())))
}

/// A map's key that was written as an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectKey<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for ObjectKey<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::from_str(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

/// At most doubles the text. What is wrong with it in other ways is left for serde to find.
fn standardise(mut rest: &[u8]) -> Result<Vec<u8>> {
    let mut output = Vec::with_capacity(rest.len() + rest.len() / 8);
    let mut open = Vec::new();
    let mut expects_key = false;
    while let Some(&byte) = rest.first() {
        let is_odd_key = expects_key && !byte.is_ascii_whitespace() && !b"\"},:".contains(&byte);
        let length = match byte {
            b'"' => string_length(rest),
            b'{' if is_odd_key => object_length(rest),
            _ if is_odd_key => rest
                .iter()
                .position(|byte| *byte == b':' || byte.is_ascii_whitespace()),
            _ => Some(1),
        };
        let token = length
            .and_then(|length| rest.split_off(..length))
            .ok_or_else(|| unreadable("it is cut short"))?;
        if is_odd_key {
            quote(token, &mut output);
            expects_key = false;
            continue;
        }
        output.extend_from_slice(token);
        match byte {
            b'{' | b'[' if open.len() == MAX_DEPTH => {
                return Err(unreadable(format_args!("it nests over {MAX_DEPTH} deep")));
            }
            b'{' | b'[' => open.push(byte),
            b'}' | b']' => open.truncate(open.len().saturating_sub(1)),
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        expects_key = matches!(byte, b'{' | b',') && open.last() == Some(&b'{');
    }
    Ok(output)
}

/// Of the string that `text` starts with, quotes included.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// Of the object that `text` starts with.
fn object_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (1, 1_usize);
    while depth > 0 {
        match text.get(at)? {
            b'"' => at += string_length(text.get(at..)?)? - 1,
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Some(at)
}

fn quote(token: &[u8], output: &mut Vec<u8>) {
    output.push(b'"');
    for &byte in token {
        match byte {
            b'"' | b'\\' => output.extend([b'\\', byte]),
            b'\n' => output.extend(b"\\n"),
            b'\r' => output.extend(b"\\r"),
            b'\t' => output.extend(b"\\t"),
            _ => output.push(byte),
        }
    }
    output.push(b'"');
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the body is not the JSON expected: {cause}"))
}
