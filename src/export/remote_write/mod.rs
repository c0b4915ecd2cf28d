//! Prometheus remote write 1.0. The store is the queue, so a backlog takes no memory.

mod compose;
mod credentials;
mod cursor;
mod delivery;
mod headers;
mod parts;
mod probe;
mod receiver;
mod redact;
mod refusal;
mod sender;
#[cfg(test)]
mod tests;
mod wire;

pub(crate) use compose::ExtraLabels;
pub(crate) use credentials::Credentials;
pub(crate) use headers::ExtraHeaders;
pub(crate) use receiver::Receiver;
pub(crate) use sender::Sender;
