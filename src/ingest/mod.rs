//! The way by which events, polls and imports reach the file.
//!
//! A source describes what it saw in a [`Write`], which fans each record out to its series, applies
//! the limits, and is committed whole or not at all. A refused write leaves nothing behind, in the
//! file or in memory. [`overlap`] keeps a source from counting what another source has counted.
//! This layer reads snapshots and updates the registry, but its caller makes the commit.
//!
//! A host's own records do not pass through here, because recording can neither wait for a commit
//! nor be refused. `record` holds them, and follows the same fan-out and the same limits.

pub(crate) mod overlap;
mod write;

pub(crate) use write::{Committed, PendingWrite, Targets, Write, WriterKind};
