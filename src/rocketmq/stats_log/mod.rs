//! Imports RocketMQ's stats.log.
//!
//! The logs are streamed three times: a survey learns what they are, a rehearsal compares them with
//! the store and writes nothing, and the last pass stores them. So a refusal changes nothing.

mod arrivals;
mod duplicate;
mod file;
mod import;
mod ledger;
mod line;
mod pass;
mod records;
mod summary;
mod survey;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use arrivals::Release;
pub(crate) use import::{Import, Logs, Target};
pub(crate) use summary::Summary;
