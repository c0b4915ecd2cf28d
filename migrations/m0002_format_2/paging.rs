//! Walks a table a page of rows at a time, so that the migration runs in bounded memory.

use std::ops::Bound::{Excluded, Unbounded};

use redb::{ReadableTable, WriteTransaction};

use crate::error::Result;
use crate::storage::failure::translate;
use crate::storage::tables::Table;

const ROWS_AT_ONCE: usize = 4_096;

/// Visits the keys and payloads of the rows that start with `prefix`. `visit` may change the table.
pub(super) fn each_row(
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
            let payload = table.payload(key.value(), stored.value()).ok();
            page.push((key.value().to_vec(), payload.map(<[u8]>::to_vec)));
        }
        drop(open);
        page.retain(|(key, _)| key.starts_with(prefix));
        // A damaged key can make a range go backwards.
        let last = page.iter().map(|(key, _)| key).max();
        match last.filter(|last| **last > after) {
            Some(last) => after.clone_from(last),
            None => return Ok(()),
        }
        for (key, payload) in &page {
            payload.iter().try_for_each(|payload| visit(key, payload))?;
        }
    }
}
