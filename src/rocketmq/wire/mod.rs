//! RocketMQ's remoting protocol, for clients and servers alike.

pub(crate) mod codes;
pub(crate) mod fastjson;
mod frame;
mod header;
mod signature;
#[cfg(feature = "cli")]
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use frame::{Encoding, Frame};
pub(crate) use signature::Credentials;
#[cfg(all(feature = "cli", test))]
pub(crate) use stream::read_frame;
#[cfg(feature = "cli")]
pub(crate) use stream::{read_content, read_length};

use crate::error::Error;

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("not a RocketMQ frame: {cause}"))
}
