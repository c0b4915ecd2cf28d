//! What is particular to Apache RocketMQ.

#[cfg(feature = "cli")]
pub(crate) mod collector;
#[cfg(feature = "remoting")]
pub(crate) mod responder;
#[cfg(feature = "cli")]
pub(crate) mod stats_log;
#[cfg(feature = "remoting")]
pub(crate) mod wire;
