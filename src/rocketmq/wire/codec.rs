//! Turns frames into bytes and back. A frame is the length of the rest (4 bytes), the header's
//! encoding (1), the header's length (3), the header in JSON or binary, and the body.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::frame::{Encoding, Frame};
use crate::error::{Error, Quoted, Result};

const LANGUAGE_NAME: &str = "RUST";
const LANGUAGE_NUMBER: u8 = 12;
/// The most fields in a header. RocketMQ sends a few dozen at most, and a tiny field takes twenty
/// times its size in memory once it is parsed.
const MAX_FIELDS: usize = 256;
const MAX_HEADER_BYTES: u32 = 0x00ff_ffff;

impl Frame {
    /// Reads exactly one frame, its length included.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (length, content) = bytes
            .split_first_chunk()
            .ok_or_else(|| malformed("it ends within its length"))?;
        let length = u32::from_be_bytes(*length);
        if u32::try_from(content.len()) != Ok(length) {
            return Err(malformed(format_args!(
                "its length says {length} bytes, but {} follow",
                content.len()
            )));
        }
        Self::from_content(content.to_vec())
    }

    /// Reads what follows the length. The buffer becomes the body, which can be large.
    pub fn from_content(mut content: Vec<u8>) -> Result<Self> {
        let (&[encoding, high, middle, low], rest) = content
            .split_first_chunk()
            .ok_or_else(|| malformed("it ends before its header"))?;
        let header = rest
            .get(..u32::from_be_bytes([0, high, middle, low]) as usize)
            .ok_or_else(|| malformed("its header is longer than itself"))?;
        let frame = match encoding {
            0 => read_json(header)?,
            1 => read_binary(header)?,
            _ => return Err(malformed(format_args!("{encoding} is no header encoding"))),
        };
        content.drain(..4 + header.len());
        Ok(Self {
            body: content,
            ..frame
        })
    }

    /// Writes the whole frame, its length included. Fails if a part is too large for its length
    /// field.
    pub fn encode(&self) -> Result<Vec<u8>> {
        self.try_encode()
            .ok_or_else(|| Error::invalid("a part of the RocketMQ frame is too large to send"))
    }

    fn try_encode(&self) -> Option<Vec<u8>> {
        let header = match self.encoding {
            Encoding::Json => write_json(self)?,
            Encoding::Binary => write_binary(self)?,
        };
        let header_length = u32::try_from(header.len())
            .ok()
            .filter(|length| *length <= MAX_HEADER_BYTES)?;
        let length = i32::try_from(4 + header.len() + self.body.len()).ok()?;
        let marked = (self.encoding as u32) << 24 | header_length;
        let (length, marked) = (length.to_be_bytes(), marked.to_be_bytes());
        Some([&length[..], &marked, &header, &self.body].concat())
    }
}

fn malformed(cause: impl fmt::Display) -> Error {
    Error::invalid(format!("not a RocketMQ frame: {cause}"))
}

#[derive(Deserialize)]
struct JsonHeader<'a> {
    code: i32,
    #[serde(default)]
    opaque: i32,
    #[serde(default)]
    flag: i32,
    #[serde(default)]
    version: i32,
    remark: Option<String>,
    #[serde(rename = "extFields", borrow)]
    fields: Option<JsonFields<'a>>,
}

/// A JSON header's fields, read by hand so that parsing stops at `MAX_FIELDS`.
#[derive(Default)]
struct JsonFields<'a>(BTreeMap<String, Option<&'a RawValue>>);

impl<'de: 'a, 'a> Deserialize<'de> for JsonFields<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(JsonFields::default())
    }
}

impl<'de> Visitor<'de> for JsonFields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry()? {
            self.0.insert(name, value);
            if self.0.len() > MAX_FIELDS {
                return Err(de::Error::custom(too_many_fields()));
            }
        }
        Ok(self)
    }
}

fn too_many_fields() -> String {
    format!("it has over {MAX_FIELDS} fields")
}

pub(super) fn read_json(bytes: &[u8]) -> Result<Frame> {
    // The parser's error can repeat the sender's text, a signature included. So its message is
    // shortened and escaped, and the error itself is not kept.
    let unreadable = |cause: serde_json::Error| {
        malformed(format_args!("its header: {}", Quoted(&cause.to_string())))
    };
    let header: JsonHeader<'_> = serde_json::from_slice(bytes).map_err(unreadable)?;
    let mut fields = BTreeMap::new();
    for (name, value) in header.fields.unwrap_or_default().0 {
        // As in Java, a number or a boolean is read as its text, and a null as a missing field.
        let text = match value.map(RawValue::get) {
            Some(text) if text.starts_with('"') => {
                serde_json::from_str(text).map_err(unreadable)?
            }
            Some(text) => text.to_owned(),
            None => continue,
        };
        fields.insert(name, text);
    }
    Ok(Frame {
        encoding: Encoding::Json,
        code: header.code,
        opaque: header.opaque,
        flag: header.flag,
        version: header.version,
        remark: header.remark.unwrap_or_default(),
        fields,
        body: Vec::new(),
    })
}

fn write_json(frame: &Frame) -> Option<Vec<u8>> {
    let mut header = json!({
        "code": frame.code,
        "flag": frame.flag,
        "language": LANGUAGE_NAME,
        "opaque": frame.opaque,
        "serializeTypeCurrentRPC": "JSON",
        "version": frame.version,
    });
    let members = header.as_object_mut()?;
    if !frame.remark.is_empty() {
        members.insert("remark".to_owned(), json!(frame.remark));
    }
    if !frame.fields.is_empty() {
        members.insert("extFields".to_owned(), json!(frame.fields));
    }
    serde_json::to_vec(&header).ok()
}

fn read_binary(bytes: &[u8]) -> Result<Frame> {
    let frame = BinaryHeaderReader(bytes)
        .header()
        .ok_or_else(|| malformed("its binary header is cut short or is not UTF-8"))?;
    if frame.fields.len() > MAX_FIELDS {
        return Err(malformed(too_many_fields()));
    }
    Ok(frame)
}

/// The bytes of a binary header that are yet to be read.
struct BinaryHeaderReader<'a>(&'a [u8]);

impl<'a> BinaryHeaderReader<'a> {
    fn header(mut self) -> Option<Frame> {
        let code = i16::from_be_bytes(self.array()?).into();
        let [_language] = self.array()?;
        let version = i16::from_be_bytes(self.array()?).into();
        let opaque = i32::from_be_bytes(self.array()?);
        let flag = i32::from_be_bytes(self.array()?);
        let remark = text(self.long()?)?;
        let mut pairs = BinaryHeaderReader(self.long()?);
        let mut fields = BTreeMap::new();
        while !pairs.0.is_empty() && fields.len() <= MAX_FIELDS {
            fields.insert(text(pairs.short()?)?, text(pairs.long()?)?);
        }
        Some(Frame {
            encoding: Encoding::Binary,
            code,
            opaque,
            flag,
            version,
            remark,
            fields,
            body: Vec::new(),
        })
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// Bytes that follow their 16-bit length.
    fn short(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(i16::from_be_bytes(self.array()?)).ok()?;
        self.0.split_off(..length)
    }

    /// Bytes that follow their 32-bit length.
    fn long(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(i32::from_be_bytes(self.array()?)).ok()?;
        self.0.split_off(..length)
    }
}

fn text(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(str::to_owned)
}

fn write_binary(frame: &Frame) -> Option<Vec<u8>> {
    fn long(output: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
        output.extend(i32::try_from(bytes.len()).ok()?.to_be_bytes());
        output.extend(bytes);
        Some(())
    }
    let mut pairs = Vec::new();
    for (name, value) in &frame.fields {
        pairs.extend(i16::try_from(name.len()).ok()?.to_be_bytes());
        pairs.extend(name.as_bytes());
        long(&mut pairs, value.as_bytes())?;
    }
    let mut header = Vec::new();
    header.extend(i16::try_from(frame.code).ok()?.to_be_bytes());
    header.push(LANGUAGE_NUMBER);
    header.extend(i16::try_from(frame.version).ok()?.to_be_bytes());
    header.extend(frame.opaque.to_be_bytes());
    header.extend(frame.flag.to_be_bytes());
    long(&mut header, frame.remark.as_bytes())?;
    long(&mut header, &pairs)?;
    Some(header)
}
