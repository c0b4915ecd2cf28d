//! Copies one commit of a store into a new file.

use redb::{Database, ReadTransaction};

use super::finding::Finding;
use super::walk::{self, LostRange};
use super::{Destination, Meter};
use crate::error::{Error, Quoted, Result};
use crate::storage::access::Access;
use crate::storage::failure::translate;
use crate::storage::tables::{RowsMut, Snapshot, Table, begin_write};

/// Copies the latest commit to `to`, and returns the copy's size. A damaged store is refused.
pub(crate) fn backup(access: &Access, to: Destination, meter: &mut Meter<'_>) -> Result<u64> {
    let copy = access.read(|snapshot| copy_snapshot(snapshot, &to, meter))?;
    to.publish(copy, meter)
}

fn copy_snapshot(snapshot: &Snapshot, to: &Destination, meter: &mut Meter<'_>) -> Result<Database> {
    let refuse = |finding: Finding| {
        Err(Error::damaged(format!(
            "the store is damaged ({finding}); `brokerstats salvage` copies what is readable"
        )))
    };
    if let Some(name) = walk::stray_tables(&snapshot.transaction)?.first() {
        return refuse(Finding::new(format!("a stray table, {}", Quoted(name))));
    }
    let copy = to.create()?;
    meter.begin("copying", walk::count(&snapshot.transaction));
    for &table in Table::ALL {
        let gaps = copy_table(&snapshot.transaction, table, &copy, to, |_, _| {
            meter.step();
            true
        })?;
        if let Some(gap) = gaps.first() {
            let finding = Finding::new(format!("unreadable rows in `{}`", table.name()));
            return refuse(finding.in_gap(&snapshot.catalog, gap));
        }
    }
    Ok(copy)
}

/// Copies the rows that pass their checksum and that `admit` accepts. Returns where the rest were.
pub(super) fn copy_table(
    source: &ReadTransaction,
    table: Table,
    copy: &Database,
    to: &Destination,
    mut admit: impl FnMut(&[u8], &[u8]) -> bool,
) -> Result<Vec<LostRange>> {
    let cannot_write = |cause| to.cannot_write(cause);
    let change = begin_write(copy).map_err(cannot_write)?;
    let mut rows = RowsMut::open(&change, table).map_err(cannot_write)?;
    let gaps = walk::walk(source, table, |key, payload| {
        let is_admitted = admit(key, payload);
        if is_admitted {
            rows.put(key, payload).map_err(cannot_write)?;
        }
        Ok(is_admitted)
    })?;
    drop(rows);
    change.commit().map_err(translate).map_err(cannot_write)?;
    Ok(gaps)
}
