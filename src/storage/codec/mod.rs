//! The byte formats of stored values. `docs/encodings.md` specifies frames, tiles and chunks, which
//! hold points, and `docs/format.md` specifies the records.
//!
//! Files outlive programs, so none of these bytes may change. The encoders of points append to
//! their output, and must be given no idle point. The decoders accept any bytes without panicking,
//! and may have visited some points before they find a fault.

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
