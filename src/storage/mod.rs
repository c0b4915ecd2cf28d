//! The file: tables, frames, tiles, sealing and retention. The only user of redb and bincode.
//!
//! One [`Writer`] changes the file, a transaction at a time. Anyone reads it through an
//! [`Access`], a [`Snapshot`] at a time.

mod access;
mod budget;
mod catalog;
mod coarse;
pub(crate) mod codec;
pub(crate) mod collected;
mod commit;
mod coverage;
mod cursors;
mod disk;
mod failure;
mod file;
mod frames;
mod happenings;
mod id;
pub(crate) mod logged;
pub(crate) mod meta;
pub(crate) mod migrate;
#[path = "../../migrations/mod.rs"]
pub(crate) mod migrations;
mod names;
mod nodes;
mod options;
mod overlay;
mod preflight;
mod quarantine;
mod receipts;
pub(crate) mod record;
pub(crate) mod repair;
mod retention;
mod scan;
mod seal;
mod slot;
mod snapshot;
mod spans;
pub(crate) mod table;
#[cfg(test)]
mod tests;
mod tiles;
mod transaction;
mod upkeep;
mod uptime;
mod writer;

pub(crate) use access::{Access, Found};
pub(crate) use catalog::{BrokerEntry, Catalog};
pub(crate) use commit::{Submission, WriteVerdict};

pub(crate) use disk::{Disk, FileDisk, MemoryDisk};
pub(crate) use id::{FamilyId, Selection};
pub(crate) use names::Name;
pub(crate) use options::Options;
pub(crate) use receipts::{Outcome, Receipt};
pub(crate) use retention::Retention;
pub(crate) use slot::{Level, Slot};
pub(crate) use snapshot::Snapshot;
pub(crate) use upkeep::{BudgetState, MaintenanceOutcome, SealDelay};
pub(crate) use writer::Writer;
