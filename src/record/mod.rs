//! The hot path. It does no I/O, cannot fail, and needs no async runtime.
//!
//! A record makes one lookup, on a row of (calls, messages, bytes) in a striped table. Draining
//! fans each row out to its series, which is why the topics always add up to the broker.

mod deletion;
mod drain;
mod fingerprint;
mod latch;
mod pins;
mod recorder;
mod registry;
mod row;
mod shape;
mod stripes;

pub(crate) use deletion::Deleted;
pub(crate) use pins::Pinned;
pub(crate) use recorder::Recorder;
pub(crate) use registry::{Refusal, Registry};
pub(crate) use row::{Row, Tally};
pub(crate) use shape::Shape;
