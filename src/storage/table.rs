//! The tables, and the envelope that every value is stored in.
//!
//! redb returns a flipped bit silently, so nothing is read or written except through [`Rows`].

use std::ops::{Bound, ControlFlow, RangeBounds};

use redb::{
    AccessGuard, ReadOnlyTable, ReadTransaction, ReadableTable, TableDefinition, WriteTransaction,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::failure::translate;
use super::id::Place;
use super::slot::PeriodName;
use super::{Level, record};
use crate::error::{Error, ErrorKind, Result};

type Bytes = &'static [u8];

/// The first byte of every value. A new encoding of a table's values takes the next number.
const CODEC: u8 = 1;
/// Bounds the work spent on a key whose length is damaged.
const LONGEST_KEY: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Table {
    Meta,
    Brokers,
    Stats,
    Days,
    Names,
    Keys,
    Coverage,
    Cursors,
    Nodes,
    Runtime,
    Totals,
    Imported,
    Readings,
    Quarantine,
    Frames(Level),
    Tiles(Level),
}

impl Table {
    /// Every table. `verify` and `backup` refuse a file that holds any other.
    pub const ALL: &[Self] = &[
        Self::Meta,
        Self::Brokers,
        Self::Stats,
        Self::Days,
        Self::Names,
        Self::Keys,
        Self::Coverage,
        Self::Cursors,
        Self::Nodes,
        Self::Runtime,
        Self::Totals,
        Self::Imported,
        Self::Readings,
        Self::Quarantine,
        Self::Frames(Level::Minute),
        Self::Frames(Level::Hour),
        Self::Frames(Level::Day),
        Self::Tiles(Level::Minute),
        Self::Tiles(Level::Hour),
        Self::Tiles(Level::Day),
    ];

    pub fn named(name: &[u8]) -> Option<Self> {
        let mut tables = Self::ALL.iter().copied();
        tables.find(|table| table.name().as_bytes() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Brokers => "brokers",
            Self::Stats => "stats",
            Self::Days => "days",
            Self::Names => "names",
            Self::Keys => "keys",
            Self::Coverage => "coverage",
            Self::Cursors => "cursors",
            Self::Nodes => "nodes",
            Self::Runtime => "runtime",
            Self::Totals => "totals",
            Self::Imported => "imported",
            Self::Readings => "readings",
            Self::Quarantine => "quarantine",
            Self::Frames(level) => ["minute_frames", "hour_frames", "day_frames"][level as usize],
            Self::Tiles(level) => ["minute_tiles", "hour_tiles", "day_tiles"][level as usize],
        }
    }

    pub fn definition(self) -> TableDefinition<'static, Bytes, Bytes> {
        TableDefinition::new(self.name())
    }

    /// The error for a row that fails its checksum or cannot be decoded.
    pub fn damaged(self, key: &[u8]) -> Error {
        let what = match (self, Place::from_bytes(key)) {
            (Self::Frames(level) | Self::Tiles(level), Some(place)) => {
                format!("{} are", PeriodName(level, place.slot))
            }
            _ => format!("a row of the table `{}` is", self.name()),
        };
        Error::damaged(format!(
            "{what} damaged; `brokerstats verify` lists all damage"
        ))
    }

    /// Covers the table and the key too, so that a row in the wrong place is caught.
    fn checksum(self, key: &[u8], value: &[u8]) -> [u8; 4] {
        let mut crc = crc32fast::Hasher::new();
        crc.update(self.name().as_bytes());
        crc.update(key);
        crc.update(value);
        crc.finalize().to_le_bytes()
    }

    /// Whether a row that fails its checksum would pass with one bit of its key changed.
    pub fn has_flipped_key(self, key: &[u8], stored: &[u8]) -> bool {
        let Some((value, checksum)) = stored.split_last_chunk() else {
            return false;
        };
        let mut key = key.to_vec();
        (0..key.len().min(LONGEST_KEY) * 8).any(|bit| {
            key[bit / 8] ^= 1 << (bit % 8);
            let passes = *checksum == self.checksum(&key, value);
            key[bit / 8] ^= 1 << (bit % 8);
            passes
        })
    }

    pub fn unwrap<'a>(self, key: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
        match stored.split_last_chunk() {
            Some((value, checksum)) if *checksum == self.checksum(key, value) => match value {
                [CODEC, payload @ ..] => Ok(payload),
                _ => Err(Error::new(
                    ErrorKind::Incompatible,
                    format!(
                        "the table `{}` uses a newer encoding; upgrade brokerstats",
                        self.name()
                    ),
                )),
            },
            _ => Err(self.damaged(key)),
        }
    }
}

/// A read or a write transaction.
pub(super) trait Tables {
    fn rows(&self, table: Table) -> Result<Rows<impl ReadableTable<Bytes, Bytes>>>;
}

impl Tables for ReadTransaction {
    fn rows(&self, table: Table) -> Result<Rows<impl ReadableTable<Bytes, Bytes>>> {
        let raw: ReadOnlyTable<_, _> = self.open_table(table.definition()).map_err(translate)?;
        Ok(Rows {
            table,
            raw,
            is_wary: true,
        })
    }
}

impl Tables for WriteTransaction {
    fn rows(&self, table: Table) -> Result<Rows<impl ReadableTable<Bytes, Bytes>>> {
        RowsMut::open(self, table)
    }
}

/// An open table whose values are checked on the way out.
pub(super) struct Rows<T> {
    table: Table,
    raw: T,
    /// Whether lookups check the rows beside them. A write does not, so that recording goes on.
    is_wary: bool,
}

/// A table that [`Rows`] can read.
pub(super) trait Readable: ReadableTable<Bytes, Bytes> {}
impl<T: ReadableTable<Bytes, Bytes>> Readable for T {}

pub(super) type RowsMut<'t> = Rows<redb::Table<'t, Bytes, Bytes>>;
pub(super) type Keys<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

pub(super) const EVERY_KEY: Keys<'static> = (Bound::Unbounded, Bound::Unbounded);
pub(super) const CONTINUE: Result<ControlFlow<()>> = Ok(ControlFlow::Continue(()));
pub(super) const STOP: Result<ControlFlow<()>> = Ok(ControlFlow::Break(()));

pub(super) fn from(first: &[u8]) -> Keys<'_> {
    (Bound::Included(first), Bound::Unbounded)
}

pub(super) fn through<'a>(first: &'a [u8], last: &'a [u8]) -> Keys<'a> {
    (Bound::Included(first), Bound::Included(last))
}

pub(super) fn until<'a>(first: &'a [u8], past: &'a [u8]) -> Keys<'a> {
    (Bound::Included(first), Bound::Excluded(past))
}

/// The bound at the same point that takes in the other side.
fn opposite(bound: Bound<&[u8]>) -> Option<Bound<&[u8]>> {
    match bound {
        Bound::Included(key) => Some(Bound::Excluded(key)),
        Bound::Excluded(key) => Some(Bound::Included(key)),
        Bound::Unbounded => None,
    }
}

impl<T: Readable> Rows<T> {
    pub fn damaged(&self, key: &[u8]) -> Error {
        self.table.damaged(key)
    }

    pub fn get<R>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> Result<R>) -> Result<Option<R>> {
        let found = self.raw.get(key).map_err(translate)?;
        if found.is_none() {
            self.check_before(Bound::Included(key))?;
            self.check_after(Bound::Included(key))?;
        }
        found
            .map(|stored| read(self.table.unwrap(key, stored.value())?))
            .transpose()
    }

    /// A row's bytes as they are stored, envelope and all.
    pub fn unchecked(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let found = self.raw.get(key).map_err(translate)?;
        Ok(found.map(|stored| stored.value().to_vec()))
    }

    pub fn record<R: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<R>> {
        self.get(key, |payload| self.decode(key, payload))
    }

    pub fn decode<R: DeserializeOwned>(&self, key: &[u8], payload: &[u8]) -> Result<R> {
        record::decode(payload).map_err(|_| self.damaged(key))
    }

    /// Visits keys and payloads in key order.
    pub fn scan(
        &self,
        keys: Keys<'_>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.check_before(keys.0)?;
        for row in self.raw.range(keys).map_err(translate)? {
            let (key, stored) = row.map_err(translate)?;
            let key = key.value();
            if !RangeBounds::<[u8]>::contains(&keys, key) {
                return Err(self.damaged(key));
            }
            if visit(key, self.table.unwrap(key, stored.value())?)?.is_break() {
                return Ok(());
            }
        }
        self.check_after(keys.1)
    }

    /// A damaged key takes its row out of a range and can mislead the search for others, which
    /// would read as zero. A misled search ends next to that key, so the rows there are checked.
    fn check_before(&self, start: Bound<&[u8]>) -> Result<()> {
        let Some(end) = opposite(start).filter(|_| self.is_wary) else {
            return Ok(());
        };
        let keys = (Bound::Unbounded, end);
        self.check_nearest(keys, self.raw.range(keys).map_err(translate)?.rev())
    }

    fn check_after(&self, end: Bound<&[u8]>) -> Result<()> {
        let Some(start) = opposite(end).filter(|_| self.is_wary) else {
            return Ok(());
        };
        let keys = (start, Bound::Unbounded);
        self.check_nearest(keys, self.raw.range(keys).map_err(translate)?)
    }

    /// One row whose value alone is damaged passes, so that its neighbours still answer.
    fn check_nearest<'a>(
        &self,
        keys: Keys<'_>,
        rows: impl Iterator<Item = redb::Result<(AccessGuard<'a, Bytes>, AccessGuard<'a, Bytes>)>>,
    ) -> Result<()> {
        for (index, row) in rows.take(2).enumerate() {
            let (key, stored) = row.map_err(translate)?;
            let (key, stored) = (key.value(), stored.value());
            if !RangeBounds::<[u8]>::contains(&keys, key) {
                return Err(self.damaged(key));
            }
            if self.table.unwrap(key, stored).is_ok() {
                break;
            }
            if index > 0 || self.table.has_flipped_key(key, stored) {
                return Err(self.damaged(key));
            }
        }
        Ok(())
    }

    /// Visits keys alone, unchecked, so that a damaged row can be stepped over or deleted.
    pub fn scan_keys(
        &self,
        keys: Keys<'_>,
        mut visit: impl FnMut(&[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        for row in self.raw.range(keys).map_err(translate)? {
            if visit(row.map_err(translate)?.0.value())?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub fn first_key(&self, keys: Keys<'_>) -> Result<Option<Vec<u8>>> {
        let row = self.raw.range(keys).map_err(translate)?.next();
        Ok(row
            .transpose()
            .map_err(translate)?
            .map(|(key, _)| key.value().to_vec()))
    }

    pub fn last_key(&self, keys: Keys<'_>) -> Result<Option<Vec<u8>>> {
        let row = self.raw.range(keys).map_err(translate)?.next_back();
        Ok(row
            .transpose()
            .map_err(translate)?
            .map(|(key, _)| key.value().to_vec()))
    }

    /// The first frame or tile at or after `place`.
    pub fn seek(&self, place: Place) -> Result<Option<Place>> {
        let start = place.to_bytes();
        self.check_before(Bound::Included(&start))?;
        self.check_after(Bound::Excluded(&start))?;
        let key = self.first_key(from(&start))?;
        key.map(|key| self.place(&key)).transpose()
    }

    pub fn place(&self, key: &[u8]) -> Result<Place> {
        Place::from_bytes(key).ok_or_else(|| self.damaged(key))
    }
}

impl<'t> RowsMut<'t> {
    pub fn open(transaction: &'t WriteTransaction, table: Table) -> Result<Self> {
        let raw = transaction
            .open_table(table.definition())
            .map_err(translate)?;
        Ok(Self {
            table,
            raw,
            is_wary: false,
        })
    }

    pub fn put(&mut self, key: &[u8], payload: &[u8]) -> Result<()> {
        let mut stored = Vec::with_capacity(payload.len() + 5);
        stored.push(CODEC);
        stored.extend_from_slice(payload);
        stored.extend_from_slice(&self.table.checksum(key, &stored));
        self.raw.insert(key, stored.as_slice()).map_err(translate)?;
        Ok(())
    }

    pub fn put_record(&mut self, key: &[u8], value: &impl Serialize) -> Result<()> {
        self.put(key, &record::encode(value)?)
    }

    pub fn remove(&mut self, key: &[u8]) -> Result<()> {
        self.raw.remove(key).map_err(translate)?;
        Ok(())
    }

    pub fn remove_all(&mut self, keys: Keys<'_>) -> Result<()> {
        self.raw.retain_in(keys, |_, _| false).map_err(translate)
    }
}
