//! Format 1: every table maps bytes to bytes. `docs/format.md` says what they hold.

use redb::{TableDefinition, WriteTransaction};

use crate::error::Result;
use crate::storage::failure::translate;

const TABLES: &[&str] = &[
    "meta",
    "brokers",
    "stats",
    "days",
    "names",
    "keys",
    "coverage",
    "cursors",
    "nodes",
    "runtime",
    "totals",
    "imported",
    "readings",
    "quarantine",
    "minute_frames",
    "hour_frames",
    "day_frames",
    "minute_tiles",
    "hour_tiles",
    "day_tiles",
];

pub(super) fn apply(transaction: &WriteTransaction) -> Result<()> {
    for name in TABLES {
        transaction
            .open_table(TableDefinition::<&[u8], &[u8]>::new(name))
            .map_err(translate)?;
    }
    Ok(())
}
