//! Damaged frames that stood in a write's way.
//!
//! New points cannot be merged into a frame that fails its checksum, and refusing them would stop
//! all recording. So the frame is set aside and begun afresh, and whatever it was part of goes on
//! reading as damaged until the file is salvaged.

use std::ops::Range;

use super::id::{Place, SeriesId};
use super::table::{CONTINUE, EVERY_KEY, RowsMut, Table, Tables};
use super::transaction::Transaction;
use super::{Catalog, Level, Selection, Slot};
use crate::error::{Error, Result};

/// The table and key of a frame that was set aside.
#[derive(Clone, Debug)]
pub(super) struct SetAside {
    pub table: Table,
    pub key: Vec<u8>,
}

const FRAME_TABLES: [Table; 6] = [
    Table::Frames(Level::Minute),
    Table::Frames(Level::Hour),
    Table::Frames(Level::Day),
    Table::Totals,
    Table::Imported,
    Table::Readings,
];

fn prefix(table: Table) -> Vec<u8> {
    [table.name().as_bytes(), &[0]].concat()
}

pub(super) fn load(tables: &impl Tables) -> Result<Vec<SetAside>> {
    let rows = tables.rows(Table::Quarantine)?;
    let mut all = Vec::new();
    rows.scan(EVERY_KEY, |row, _| {
        let found = FRAME_TABLES.into_iter().find_map(|table| {
            let key = row.strip_prefix(prefix(table).as_slice())?.to_vec();
            Some(SetAside { table, key })
        });
        all.push(found.ok_or_else(|| rows.damaged(row))?);
        CONTINUE
    })?;
    Ok(all)
}

impl Transaction {
    /// Keeps the bytes of a damaged frame, whose row the caller then replaces.
    pub(super) fn set_aside(&self, table: Table, key: &[u8], bytes: &[u8]) -> Result<()> {
        RowsMut::open(&self.raw, Table::Quarantine)?.put(&[&prefix(table), key].concat(), bytes)?;
        self.has_set_aside.set(true);
        Ok(())
    }
}

impl Catalog {
    /// The first damage that a write has run into.
    pub(super) fn known_damage(&self) -> Option<Error> {
        self.set_aside
            .first()
            .map(|frame| frame.table.damaged(&frame.key))
    }

    /// Fails if a frame of `table` that holds some of `selection` in `slots` was set aside.
    pub(super) fn require_whole(
        &self,
        table: Table,
        slots: &Range<Slot>,
        selection: &Selection,
    ) -> Result<()> {
        let blocks = selection.first().block()..=selection.last();
        let holds = |frame: &&SetAside| match Place::from_bytes(&frame.key) {
            Some(place) => slots.contains(&place.slot) && blocks.contains(&place.id),
            None => SeriesId::from_bytes(&frame.key).is_some_and(|block| blocks.contains(&block)),
        };
        let found = self
            .set_aside
            .iter()
            .filter(|frame| frame.table == table)
            .find(holds);
        found.map_or(Ok(()), |frame| Err(table.damaged(&frame.key)))
    }
}
