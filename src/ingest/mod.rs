//! The gate that events, polls and imports pass on their way to the file.
//!
//! A source describes what it saw in a [`Write`], which fans each record out to its series, applies
//! the limits, and is committed whole or not at all. A refused write leaves nothing behind, in the
//! file or in memory. [`overlap`] keeps a source from counting what another has counted.
//!
//! The recorder cannot wait for a commit or be refused, so it holds its rows itself. It follows the
//! same fan-out and the same limits, which are in `record`, and its batches take the same commit.

pub(crate) mod overlap;
mod write;

pub(crate) use write::{Committed, Targets, Write, WriterKind};
