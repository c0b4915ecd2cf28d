//! Small structured values, encoded with bincode.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Bounds what a length prefix can make the decoder allocate.
const LARGEST: usize = 16 << 20;
const CONFIG: Configuration<LittleEndian, Varint, Limit<LARGEST>> =
    bincode::config::standard().with_limit();

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = bincode::serde::encode_to_vec(value, CONFIG).map_err(|cause| {
        Error::invalid(format!("cannot encode a record: {cause}")).caused_by(cause)
    })?;
    // The decoder charges an integer at its full width, which is up to eight times its bytes.
    if bytes.len() > LARGEST / 8 {
        return Err(Error::invalid(format!(
            "a record of {} bytes is too large to store",
            bytes.len()
        )));
    }
    Ok(bytes)
}

/// Decodes a record, which must take up all of `bytes`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let undecodable = || Error::damaged("a stored record cannot be decoded");
    match bincode::serde::decode_from_slice(bytes, CONFIG) {
        Ok((value, read)) if read == bytes.len() => Ok(value),
        Ok(_) => Err(undecodable()),
        Err(cause) => Err(undecodable().caused_by(cause)),
    }
}

/// Shortens text that a peer sent, so that no peer can make a record too large to commit.
pub(crate) fn clip(text: &str) -> String {
    const TEXT_BYTES: usize = 1_024;
    text[..text.floor_char_boundary(TEXT_BYTES)].to_owned()
}
