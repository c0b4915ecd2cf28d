//! Sends each finished minute to a receiver, by Prometheus remote write 1.0.
//!
//! The store itself is the queue, so a backlog takes no memory. The `sender` has `compose` read a
//! request from the store, saves that request in its `cursor`, and hands it to `delivery`, which
//! sends it to the `receiver`.

mod compose;
mod cursor;
mod delivery;
mod headers;
mod parts;
mod receiver;
mod response;
mod sender;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use compose::ExtraLabels;
pub(crate) use headers::{Authorization, ExtraHeaders};
pub(crate) use receiver::Receiver;
pub(crate) use sender::Sender;
