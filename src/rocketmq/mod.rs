//! Speaks to Apache RocketMQ and its tools, and reads its logs.
//!
//! `wire` is the protocol. The `collector` polls running brokers and `stats_log` imports their
//! logs. Both write through `ingest`, and commit their cursors with their counts, so that nothing
//! counts twice after a crash. The `responder` answers admin tools from a `Reader`, and changes
//! nothing. Only the collector opens connections, and it sends only requests that read.

#[cfg(feature = "cli")]
pub(crate) mod collector;
#[cfg(feature = "remoting")]
pub(crate) mod responder;
#[cfg(feature = "cli")]
pub(crate) mod stats_log;
#[cfg(feature = "remoting")]
pub(crate) mod wire;
