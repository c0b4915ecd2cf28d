//! The running store: the handles that a host holds, and the threads behind them.
//!
//! The sampler drains the recorders into the inbox every second. The writer, a thread of its own so
//! that a slow disk cannot move counts into the wrong minute, commits what the inbox holds.

mod backlog;
mod broker;
mod builder;
mod committer;
mod engine;
mod events;
#[cfg(test)]
mod fault_tests;
mod handle;
mod health;
mod inbox;
mod owner;
mod runtime;
mod sampler;
mod sources;
#[cfg(test)]
pub(crate) mod tests;

pub use broker::{Broker, BrokerOptions, ChannelEvent, Group, Queue, Topic};
pub use builder::Builder;
pub(crate) use engine::Engine;
pub(crate) use events::{Event, Operation, Place};
pub use handle::Store;
#[cfg(all(test, feature = "remote-write"))]
pub(crate) use health::RemoteWriteHealth;
pub(crate) use health::RemoteWriteReport;
pub use health::{Health, Status};
pub(crate) use owner::Owner;
pub(crate) use sources::BrokerStatus;
pub use sources::{BlindSource, SourceKind};
