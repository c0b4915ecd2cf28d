//! The hot path: counts a host's calls in memory, until the sampler drains them into a batch.
//!
//! A record makes one lookup, and adds to one *row* of (calls, messages, bytes) in a striped table.
//! Draining fans each row out to its series and to the broker's totals, which is why the topics
//! always add up to the broker. The [`Registry`] holds the series that are in memory, and applies
//! the limits. A name that is invalid or past a limit is *folded*, that is, counted under a
//! stand-in key.
//!
//! Recording cannot fail, and needs no async runtime. This layer does no I/O and imports only
//! `model` and `error`. It names no stat: what a call feeds comes from `model::stats`.

mod admission;
mod buckets;
mod drain;
mod families;
mod fingerprint;
mod handles;
mod latch;
mod recorder;
mod registry;
mod reservation;
mod row;
mod shards;
mod stripes;
mod table;
mod thread_tallies;

pub(crate) use admission::{Pool, Refusal, SeriesCount, fold};
pub(crate) use handles::RowHandle;
pub(crate) use recorder::Recorder;
pub(crate) use registry::{Deleted, Registry};
pub(crate) use reservation::Reservation;
pub(crate) use row::{Row, Tally};
