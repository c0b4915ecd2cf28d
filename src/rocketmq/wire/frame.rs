//! A request or a reply, and its bytes: the length of the rest (4), the header's encoding (1), the
//! header's length (3), the header and the body.

use std::collections::BTreeMap;
use std::fmt;

use super::{header, malformed};
use crate::error::{Error, Result};

const RESPONSE: i32 = 1;
const ONE_WAY: i32 = 2;
const MAX_HEADER_BYTES: u32 = 0x00ff_ffff;

/// How a header is written. A reply need not use the encoding of its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Json = 0,
    Binary = 1,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    pub encoding: Encoding,
    pub code: i32,
    /// Pairs a reply with its request, since replies may come in any order.
    pub opaque: i32,
    pub flag: i32,
    /// The sender's release, by RocketMQ's numbering. Ours is 0.
    pub version: i32,
    /// Empty if there is none.
    pub remark: String,
    pub fields: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Frame {
    /// The reply to this request.
    pub fn reply(&self, code: i32, remark: String, body: Vec<u8>) -> Self {
        Self {
            encoding: self.encoding,
            code,
            opaque: self.opaque,
            flag: RESPONSE,
            remark,
            body,
            ..Self::default()
        }
    }

    pub fn is_response(&self) -> bool {
        self.flag & RESPONSE != 0
    }

    /// Whether the sender wants no reply.
    pub fn is_one_way(&self) -> bool {
        self.flag & ONE_WAY != 0
    }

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
            0 => header::read_json(header)?,
            1 => header::read_binary(header)?,
            _ => return Err(malformed(format_args!("{encoding} is no header encoding"))),
        };
        content.drain(..4 + header.len());
        Ok(Self {
            body: content,
            ..frame
        })
    }

    /// The whole frame, its length included. It fails if a part does not fit its place.
    pub fn encode(&self) -> Result<Vec<u8>> {
        self.try_encode()
            .ok_or_else(|| Error::invalid("a part of the RocketMQ frame is too large to send"))
    }

    fn try_encode(&self) -> Option<Vec<u8>> {
        let header = match self.encoding {
            Encoding::Json => header::write_json(self)?,
            Encoding::Binary => header::write_binary(self)?,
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

/// Leaves out the fields' values, because a signature can be replayed.
impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("encoding", &self.encoding)
            .field("code", &self.code)
            .field("opaque", &self.opaque)
            .field("flag", &self.flag)
            .field("remark", &self.remark)
            .field("fields", &self.fields.keys())
            .field("body_bytes", &self.body.len())
            .finish_non_exhaustive()
    }
}
