//! Bodies as Java's fastjson writes them, where a map's key can be a bare number or an object:
//! `{0:422}`, `{{"queueId":2}:422}`. One pass turns such keys into strings, and serde does the rest.

use std::io::{self, BufReader, Read};

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Quoted, Result};

const MAX_DEPTH: usize = 64;
/// The longest string or key. Parsing copies each several times.
const MAX_TOKEN_BYTES: usize = 1 << 20;
const PIECE_BYTES: usize = 8 << 10;

/// Parses a body. A map with bare keys can have an integer key type, and one with objects for keys
/// has [`ObjectKey`]s.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let text = StandardJson {
        rest: body,
        ..StandardJson::default()
    };
    serde_json::from_reader(BufReader::new(text)).map_err(|cause| {
        let words = Quoted(&cause.to_string()).to_string();
        Error::invalid(format!("the body is not the JSON expected: {words}")).caused_by(cause)
    })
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

/// Reads a body as standard JSON. It converts a piece at a time, because a body can be too large to
/// copy. Faults other than fastjson's keys are left for serde to find.
#[derive(Default)]
struct StandardJson<'a> {
    rest: &'a [u8],
    /// The `{` and `[` that have not been closed yet.
    open: Vec<u8>,
    expects_key: bool,
    piece: Vec<u8>,
    /// How much of `piece` has been read.
    taken: usize,
}

impl Read for StandardJson<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.piece.len() {
            self.piece.clear();
            self.taken = 0;
            while let Some(&byte) = self.rest.first()
                && self.piece.len() < PIECE_BYTES
            {
                self.add_token(byte).map_err(io::Error::other)?;
            }
        }
        let length = (self.piece.get(self.taken..).unwrap_or_default()).read(buffer)?;
        self.taken += length;
        Ok(length)
    }
}

impl StandardJson<'_> {
    /// Moves the token that starts with `byte` from the body to the piece.
    fn add_token(&mut self, byte: u8) -> Result<(), String> {
        let rest = self.rest;
        if byte.is_ascii_whitespace() {
            self.piece.push(byte);
            self.rest = rest.trim_ascii_start();
            return Ok(());
        }
        let is_odd_key = self.expects_key && !b"\"},:".contains(&byte);
        let length = match byte {
            b'"' => string_length(rest),
            b'{' if is_odd_key => object_length(rest),
            _ if is_odd_key => rest
                .iter()
                .position(|byte| *byte == b':' || byte.is_ascii_whitespace()),
            // A number is one token, so that the limit on a token's length holds for numbers too.
            b'0'..=b'9' => Some(rest.iter().take_while(|it| it.is_ascii_digit()).count()),
            _ => Some(1),
        };
        let token = length.and_then(|length| self.rest.split_off(..length));
        let token = token.ok_or("it is cut short")?;
        if token.len() > MAX_TOKEN_BYTES {
            return Err(format!("a key or value is over {MAX_TOKEN_BYTES} bytes"));
        }
        if is_odd_key {
            quote(token, &mut self.piece);
            self.expects_key = false;
            return Ok(());
        }
        self.piece.extend_from_slice(token);
        match byte {
            b'{' | b'[' if self.open.len() == MAX_DEPTH => {
                return Err(format!("it nests over {MAX_DEPTH} deep"));
            }
            b'{' | b'[' => self.open.push(byte),
            b'}' | b']' => self.open.truncate(self.open.len().saturating_sub(1)),
            _ => {}
        }
        self.expects_key = matches!(byte, b'{' | b',') && self.open.last() == Some(&b'{');
        Ok(())
    }
}

/// The length of the string that `text` starts with, quotes included.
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

/// The length of the object that `text` starts with.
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
