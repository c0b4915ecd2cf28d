//! RocketMQ's remoting protocol, for the collector and the responder alike: frames and their bytes,
//! signatures, and the dialect of JSON in bodies. Nothing here knows of the store.

mod codec;
pub(crate) mod codes;
pub(crate) mod fastjson;
mod frame;
mod signature;
#[cfg(feature = "cli")]
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use frame::Frame;
pub(crate) use signature::Credentials;
#[cfg(feature = "cli")]
pub(crate) use stream::{read_content, read_frame, read_length};
