//! Writers' positions, which are committed together with the data that they stand for.

use super::Snapshot;
use super::table::{CONTINUE, STOP, Table, Tables, from};
use crate::error::Result;

pub(super) fn key(owner: &str, name: &[u8]) -> Vec<u8> {
    [owner.as_bytes(), &[0], name].concat()
}

impl Snapshot {
    pub fn cursor(&self, owner: &str, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let rows = self.transaction.rows(Table::Cursors)?;
        rows.get(&key(owner, name), |payload| Ok(payload.to_vec()))
    }

    /// Visits the names and values of an owner's cursors that start with `prefix`, in name order.
    pub fn cursors(
        &self,
        owner: &str,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let first = key(owner, prefix);
        self.transaction
            .rows(Table::Cursors)?
            .scan(from(&first), |row, payload| {
                match row
                    .get(owner.len() + 1..)
                    .filter(|_| row.starts_with(&first))
                {
                    Some(name) => visit(name, payload).and(CONTINUE),
                    None => STOP,
                }
            })
    }
}
