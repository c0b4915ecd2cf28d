//! Small structured values, encoded with bincode.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Bounds what a length prefix can make the decoder allocate.
const LARGEST: usize = 16 << 20;
const CONFIG: Configuration<LittleEndian, Varint, Limit<LARGEST>> =
    bincode::config::standard().with_limit();

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = bincode::serde::encode_to_vec(value, CONFIG)
        .map_err(|cause| Error::invalid(format!("cannot encode a record: {cause}")))?;
    // The decoder charges an integer at its full width, which is up to eight times its bytes.
    if bytes.len() > LARGEST / 8 {
        return Err(Error::invalid(format!(
            "a record of {} bytes is too large to store",
            bytes.len()
        )));
    }
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match bincode::serde::decode_from_slice(bytes, CONFIG) {
        Ok((value, read)) if read == bytes.len() => Ok(value),
        _ => Err(Error::damaged("a stored record cannot be decoded")),
    }
}
