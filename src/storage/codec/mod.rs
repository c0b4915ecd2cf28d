//! The byte formats of stored points, specified in `docs/encodings.md`.
//!
//! Files outlive programs: none of these bytes may change. Encoders append to their output and
//! take no idle points. Decoders accept any bytes, and may have visited some points before they
//! find a fault.

pub(crate) mod chunk;
pub(crate) mod frame;
pub(crate) mod record;
#[cfg(test)]
mod tests;
pub(crate) mod tile;
pub(crate) mod varint;

/// The bytes do not follow the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;
