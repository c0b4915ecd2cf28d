//! Format 2. No figure is rewritten, only coverage and the collector's cursors, a page of rows at a
//! time. A row that fails its checksum stays where it is, for `verify` to report.

mod coverage;
mod cursors;

use std::ops::Bound::{Excluded, Unbounded};

use redb::{ReadableTable, TableDefinition, WriteTransaction};

use crate::error::Result;
use crate::storage::failure::translate;
use crate::storage::table::Table;

const NEW_TABLES: &[&str] = &["sources", "uptime", "happenings"];
const ROWS_AT_ONCE: usize = 4_096;

pub(super) fn apply(transaction: &WriteTransaction) -> Result<()> {
    for name in NEW_TABLES {
        let table = TableDefinition::<&[u8], &[u8]>::new(name);
        transaction.open_table(table).map_err(translate)?;
    }
    coverage::apply(transaction)?;
    cursors::apply(transaction)
}

/// Visits the keys and payloads of the rows that start with `prefix`. `visit` may change the table.
fn each_row(
    transaction: &WriteTransaction,
    table: Table,
    prefix: &[u8],
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let mut after = prefix.to_vec();
    loop {
        let mut page = Vec::new();
        let open = transaction
            .open_table(table.definition())
            .map_err(translate)?;
        let rows = open
            .range((Excluded(&after[..]), Unbounded))
            .map_err(translate)?;
        for row in rows.take(ROWS_AT_ONCE) {
            let (key, stored) = row.map_err(translate)?;
            let payload = table.unwrap(key.value(), stored.value()).ok();
            page.push((key.value().to_vec(), payload.map(<[u8]>::to_vec)));
        }
        drop(open);
        page.retain(|(key, _)| key.starts_with(prefix));
        // A damaged key can make a range go backwards.
        match page
            .iter()
            .map(|(key, _)| key)
            .max()
            .filter(|last| **last > after)
        {
            Some(last) => after.clone_from(last),
            None => return Ok(()),
        }
        for (key, payload) in &page {
            payload.iter().try_for_each(|payload| visit(key, payload))?;
        }
    }
}
