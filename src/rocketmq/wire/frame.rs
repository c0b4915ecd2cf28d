//! A message of RocketMQ's protocol. It has nothing to do with the frames that the store keeps.

use std::collections::BTreeMap;
use std::fmt;

const RESPONSE: i32 = 1;
const ONE_WAY: i32 = 2;

/// How a header is written. A reply need not use the encoding of its request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    #[default]
    Json = 0,
    Binary = 1,
}

/// A request or a reply.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    pub encoding: Encoding,
    pub code: i32,
    /// Pairs a reply with its request, since replies may come in any order.
    pub opaque: i32,
    pub flag: i32,
    /// The sender's release, by RocketMQ's numbering. Ours is 0.
    pub version: i32,
    /// Why a request failed, or nothing.
    pub remark: String,
    /// A request's arguments, which RocketMQ calls `extFields`.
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

    /// It is false for a one-way request, and for a frame that is itself a reply.
    pub fn wants_reply(&self) -> bool {
        self.flag & (ONE_WAY | RESPONSE) == 0
    }
}

/// Leaves out the fields' values, because they include the signature, which could be replayed.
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
