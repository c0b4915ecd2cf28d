//! Later builds of brokerstats, with migrations that only the tests have.

use std::cell::Cell;

use redb::WriteTransaction;

use super::SimulatedDisk;
use crate::error::{Error, Result};
use crate::storage::migrate::MigrationStep;
use crate::storage::tables::{CONTINUE, EVERY_KEY, RowsMut, Table};
use crate::storage::{Access, migrations};

/// A step that a later build adds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Migration {
    /// Appends `a` to every cursor, so that a row shows how often it was migrated.
    AppendA,
    /// Appends `b` to every cursor.
    AppendB,
    /// Destroys data, then returns an error.
    Fails,
    /// Destroys data, then panics.
    Panics,
    /// Works when a writer rehearses it in memory, and panics when it is run on the file.
    PanicsAfterRehearsal,
}

impl Migration {
    fn step(self) -> MigrationStep {
        let step = |name, apply| MigrationStep { name, apply };
        match self {
            Self::AppendA => step("append_a", |raw| append(raw, b'a')),
            Self::AppendB => step("append_b", |raw| append(raw, b'b')),
            Self::Fails => step("fails", |raw| {
                destroy(raw).and(Err(Error::invalid("a row makes no sense")))
            }),
            Self::Panics => step("panics", destroy_and_panic),
            Self::PanicsAfterRehearsal => step("panics", |raw| {
                thread_local!(static WAS_REHEARSED: Cell<bool> = const { Cell::new(false) });
                match WAS_REHEARSED.replace(!WAS_REHEARSED.get()) {
                    false => Ok(()),
                    true => destroy_and_panic(raw),
                }
            }),
        }
    }
}

fn append(raw: &WriteTransaction, mark: u8) -> Result<()> {
    let mut rows = RowsMut::open(raw, Table::Cursors)?;
    let mut marked = Vec::new();
    rows.scan(EVERY_KEY, |key, payload| {
        marked.push((key.to_vec(), [payload, &[mark]].concat()));
        CONTINUE
    })?;
    (marked.iter()).try_for_each(|(key, payload)| rows.put(key, payload))
}

fn destroy(raw: &WriteTransaction) -> Result<()> {
    append(raw, b'!')?;
    RowsMut::open(raw, Table::Keys)?.remove_all(EVERY_KEY)
}

fn destroy_and_panic(raw: &WriteTransaction) -> Result<()> {
    destroy(raw)?;
    panic!("a row makes no sense")
}

impl SimulatedDisk {
    /// The disk as a build sees it that has `later` after this build's steps.
    pub fn access(&self, later: &[Migration]) -> Access {
        let mut access = Access::new(self.clone());
        if !later.is_empty() {
            let later = later.iter().map(|migration| migration.step());
            let steps = migrations::STEPS.iter().copied().chain(later);
            access.steps = steps.collect::<Vec<_>>().leak();
        }
        access
    }
}
