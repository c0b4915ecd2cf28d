//! One atomic change to the file.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use redb::{Database, WriteTransaction};

use super::Catalog;
use super::failure::translate;
use super::meta::{self, State};
use super::table::{RowsMut, Table};
use crate::error::Result;
use crate::model::{Series, Stored};

/// A write transaction, with the catalog and state as they will be once it commits. Dropping it
/// leaves the file and the writer's memory as they were.
pub(super) struct Transaction {
    pub raw: WriteTransaction,
    pub catalog: Arc<Catalog>,
    pub state: State,
    /// Ids to tell the series once they are durable.
    pub learnt: Vec<(Arc<Series>, Stored)>,
    /// Whether a damaged frame went into quarantine.
    pub has_set_aside: Cell<bool>,
}

pub(super) fn begin(database: &Database) -> Result<WriteTransaction> {
    let mut raw = database.begin_write().map_err(translate)?;
    // Opening after a crash then takes milliseconds, and not a walk over the whole file.
    raw.set_quick_repair(true);
    Ok(raw)
}

impl Transaction {
    pub fn catalog_mut(&mut self) -> &mut Catalog {
        self.state.catalog_stamp = RandomState::new().hash_one(self.state.commit);
        let catalog = Arc::make_mut(&mut self.catalog);
        catalog.stamp = self.state.catalog_stamp;
        catalog
    }

    pub fn put_meta(&self, name: &[u8], value: &impl serde::Serialize) -> Result<()> {
        RowsMut::open(&self.raw, Table::Meta)?.put_record(name, value)
    }

    pub fn commit(mut self) -> Result<(Arc<Catalog>, State)> {
        if self.has_set_aside.get() {
            self.catalog_mut().set_aside = super::quarantine::load(&self.raw)?;
        }
        self.put_meta(meta::STATE, &self.state)?;
        self.raw.commit().map_err(translate)?;
        for (series, stored) in self.learnt {
            series.set_stored(stored);
        }
        Ok((self.catalog, self.state))
    }
}
