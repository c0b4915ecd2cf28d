//! The hot path. It does no I/O, cannot fail, and needs no async runtime.
//!
//! A record makes one lookup, on a row of (calls, messages, bytes) in a striped table. Draining
//! fans each row out to its series, which is why the topics always add up to the broker.

mod deletion;
mod drain;
mod families;
mod fingerprint;
mod latch;
mod pins;
mod recorder;
mod refusal;
mod registry;
mod reservation;
mod row;
mod shape;
mod shards;
mod stripes;

pub(crate) use deletion::Deleted;
pub(crate) use pins::Pinned;
pub(crate) use recorder::Recorder;
pub(crate) use refusal::{Refusal, fold};
pub(crate) use registry::{Pool, Registry};
pub(crate) use reservation::NewSeriesCount;
pub(crate) use row::{Row, Tally};
pub(crate) use shape::{Shape, Share};
