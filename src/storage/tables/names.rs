//! The tables `names` and `keys`, which lead from a series' key to its id and back.

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::rows::{CONTINUE, Readable, Rows, RowsMut, STOP, Tables, through};
use super::schema::Table;
use super::snapshot::Snapshot;
use super::transaction::Transaction;
use crate::error::{ErrorKind, Result};
use crate::model::names::OVERFLOW;
use crate::model::stats::{self, KeyShape};
use crate::model::{Family, Series, Stored};
use crate::storage::keys::{FamilyId, Selection, SeriesId};

/// What the `names` table holds for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NameRecord {
    /// The series' number in its family.
    pub n: u32,
    /// The Unix minute of the earliest record.
    pub first_minute: u32,
}

impl NameRecord {
    /// The Unix second at which the minute of the earliest record starts.
    pub fn first_seen(self) -> i64 {
        i64::from(self.first_minute) * 60
    }
}

fn name_key(family: FamilyId, key: &str) -> Vec<u8> {
    [&family.to_bytes(), key.as_bytes()].concat()
}

fn find(tables: &impl Tables, family: FamilyId, key: &str) -> Result<Option<NameRecord>> {
    tables.rows(Table::Names)?.record(&name_key(family, key))
}

/// As [`find`], for the writer. A damaged row of `names` must not stop all recording, so the id is
/// then sought in `keys`. The damaged row stays as it is, for readers to report.
fn find_to_write(tables: &impl Tables, family: FamilyId, key: &str) -> Result<Option<NameRecord>> {
    let damage = match find(tables, family, key) {
        Err(error) if error.kind() == ErrorKind::Damaged => error,
        found => return found,
    };
    let [first, last] = family.id_bounds();
    let mut id = None;
    let keys = tables.rows(Table::Keys)?;
    keys.scan(through(&first, &last), |row, held| {
        id = SeriesId::from_bytes(row).filter(|_| held == key.as_bytes());
        if id.is_some() { STOP } else { CONTINUE }
    })?;
    Ok(Some(NameRecord {
        n: id.ok_or(damage)?.n(),
        first_minute: 0,
    }))
}

/// How many series a family has, which is one more than its highest number.
fn count(keys: &Rows<impl Readable>, family: FamilyId) -> Result<u32> {
    let [first, last] = family.id_bounds();
    let Some(key) = keys.last_key(through(&first, &last))? else {
        return Ok(0);
    };
    // Callers size their arrays by this count, so the key is checked by reading its row.
    keys.get(&key, |_| Ok(()))?;
    let n = SeriesId::from_bytes(&key).map(SeriesId::n);
    n.filter(|n| u64::from(*n) < 2 * crate::model::limits::STORED_SERIES)
        .map(|n| n + 1)
        .ok_or_else(|| keys.damaged(&key))
}

impl Snapshot {
    pub fn name(&self, family: FamilyId, key: &str) -> Result<Option<NameRecord>> {
        find(&self.transaction, family, key)
    }

    /// How many series a family has; their numbers run from 0.
    pub fn series_count(&self, family: FamilyId) -> Result<u32> {
        count(&self.rows(Table::Keys)?, family)
    }

    /// Visits the keys of a family in byte order, from the bound `start`.
    pub fn names(
        &self,
        family: FamilyId,
        start: Bound<&str>,
        mut visit: impl FnMut(&str, NameRecord) -> ControlFlow<()>,
    ) -> Result<()> {
        let rows = self.rows(Table::Names)?;
        let first = match start {
            Bound::Unbounded => Bound::Included(name_key(family, "")),
            bound => bound.map(|key| name_key(family, key)),
        };
        let keys = (first.as_ref().map(Vec::as_slice), Bound::Unbounded);
        rows.scan(keys, |row, payload| {
            let Some(key) = row.strip_prefix(&family.to_bytes()) else {
                return STOP;
            };
            let key = str::from_utf8(key).map_err(|_| rows.damaged(row))?;
            Ok(visit(key, rows.decode(row, payload)?))
        })
    }

    /// Visits the numbers and keys of a selection, in number order.
    pub fn keys(&self, selection: &Selection, mut visit: impl FnMut(u32, &str)) -> Result<()> {
        let rows = self.rows(Table::Keys)?;
        let (first, last) = (selection.first().to_bytes(), selection.last().to_bytes());
        rows.scan(through(&first, &last), |row, payload| {
            let found = SeriesId::from_bytes(row).zip(str::from_utf8(payload).ok());
            let (id, key) = found.ok_or_else(|| rows.damaged(row))?;
            visit(id.n(), key);
            CONTINUE
        })
    }
}

/// Gives series their ids during one transaction.
#[derive(Default)]
pub(crate) struct Resolver {
    families: HashMap<*const Family, FamilyId>,
    /// The ids given out in this transaction. The series themselves get them only after the commit.
    pending: HashMap<*const Series, Stored>,
    /// How many new keys were counted under `__overflow__`, for lack of room.
    pub folded: u64,
}

impl Resolver {
    /// The id of a series that has a record in `minute`. Past `limit` stored series, a new key
    /// shares the id of `__overflow__`.
    pub fn resolve(
        &mut self,
        transaction: &mut Transaction,
        series: &Arc<Series>,
        minute: u32,
        limit: u64,
    ) -> Result<SeriesId> {
        let family = match self.families.get(&Arc::as_ptr(&series.family)) {
            Some(family) => *family,
            None => {
                let family = transaction.family_id(&series.family)?;
                self.families.insert(Arc::as_ptr(&series.family), family);
                family
            }
        };
        let pending = self.pending.get(&Arc::as_ptr(series)).copied();
        let known = pending.or_else(|| series.stored());
        if let Some(stored) = known.filter(|stored| stored.first_minute <= minute) {
            return Ok(family.series(stored.n));
        }
        let mut key = &*series.key;
        let mut found = find_to_write(&transaction.raw, family, key)?;
        // A stat that counts a whole broker is never folded, so those totals stay exact past the
        // limit.
        let may_fold = stats::shape_of(&series.family.stat) != KeyShape::Cluster;
        if found.is_none() && transaction.state.series >= limit && may_fold {
            self.folded += 1;
            key = OVERFLOW;
            found = find_to_write(&transaction.raw, family, key)?;
        }
        let name = transaction.note_record(family, key, found, minute)?;
        let stored = Stored {
            n: name.n,
            first_minute: name.first_minute,
            is_older: known.map_or(found.is_some(), |known| known.is_older),
        };
        self.pending.insert(Arc::as_ptr(series), stored);
        transaction.resolved.push((Arc::clone(series), stored));
        Ok(family.series(name.n))
    }
}

impl Transaction {
    /// Whether the series already has an id.
    pub fn is_stored(&self, series: &Series) -> Result<bool> {
        let Family { broker, stat, .. } = &*series.family;
        match self.catalog.family(broker, stat) {
            Some(family) => Ok(find_to_write(&self.raw, family, &series.key)?.is_some()),
            None => Ok(false),
        }
    }

    /// Adds the key if it is new, or moves its first minute back to `minute`.
    fn note_record(
        &mut self,
        family: FamilyId,
        key: &str,
        found: Option<NameRecord>,
        minute: u32,
    ) -> Result<NameRecord> {
        let n = match found {
            Some(name) if name.first_minute <= minute => return Ok(name),
            Some(name) => name.n,
            None => {
                let mut keys = RowsMut::open(&self.raw, Table::Keys)?;
                let n = count(&keys, family)?;
                keys.put(&family.series(n).to_bytes(), key.as_bytes())?;
                self.state.series += 1;
                n
            }
        };
        let name = NameRecord {
            n,
            first_minute: minute,
        };
        self.rows(Table::Names)?
            .put_record(&name_key(family, key), &name)?;
        Ok(name)
    }
}
