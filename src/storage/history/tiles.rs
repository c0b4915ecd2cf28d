//! Writes the tiles of one family and one period, merging new points with the tiles already there.
//!
//! A tile holds the chunks of consecutive series, packed to fill one page, and its key ends with
//! its last series. The tiles of a period never overlap, so the first tile at or after a series' id
//! is the only tile that can hold that series.
//!
//! The writer merges two ascending streams: the series that it is given, and the chunks of each old
//! tile that one of those series falls in. Other tiles are left untouched, so a late point costs
//! one tile.

use std::collections::VecDeque;

use crate::error::Result;
use crate::model::{Kind, Point};
use crate::storage::codec::{Malformed, chunk, tile};
use crate::storage::keys::{FamilyId, Place, Slot};
use crate::storage::tables::RowsMut;

/// Takes series in ascending order. [`Self::finish`] must be called to write the last tile.
pub(crate) struct TileWriter<'r, 't> {
    rows: &'r mut RowsMut<'t>,
    period: Slot,
    family: FamilyId,
    kind: Kind,
    builder: tile::TileBuilder,
    position: TilePosition,
    /// The chunks of the opened tile that have not been copied to `builder` yet.
    old: VecDeque<(u32, Vec<u8>)>,
}

/// How far the writer has come through the old tiles.
#[derive(Clone, Copy)]
enum TilePosition {
    Start,
    /// The old tile that ends with this series number has been opened.
    Opened(u32),
    PastLastTile,
}

impl<'r, 't> TileWriter<'r, 't> {
    pub fn new(rows: &'r mut RowsMut<'t>, period: Slot, family: FamilyId, kind: Kind) -> Self {
        Self {
            rows,
            period,
            family,
            kind,
            builder: tile::TileBuilder::default(),
            position: TilePosition::Start,
            old: VecDeque::new(),
        }
    }

    /// Adds the points of series `n`, by ascending index in the period.
    pub fn add(&mut self, n: u32, points: &[(u8, Point)]) -> Result<()> {
        self.move_to(n)?;
        let mut encoded = Vec::new();
        match self.old.pop_front_if(|(old, _)| *old == n) {
            Some((_, old)) => {
                let merged =
                    merge(&old, points, self.kind).map_err(|_| self.rows.damaged(&self.key(n)))?;
                chunk::encode(&merged, &mut encoded);
            }
            None => chunk::encode(points, &mut encoded),
        }
        self.push(n, &encoded)
    }

    pub fn finish(mut self) -> Result<()> {
        self.pass_on_before(u32::MAX)?;
        self.write()
    }

    /// Opens the old tile that series `n` falls in, if any, and copies the chunks before `n`.
    fn move_to(&mut self, n: u32) -> Result<()> {
        self.pass_on_before(n)?;
        let next = match self.position {
            TilePosition::PastLastTile => return Ok(()),
            TilePosition::Opened(last) if n <= last => return Ok(()),
            TilePosition::Opened(last) => self.tile_holding(last + 1)?,
            TilePosition::Start => None,
        };
        // An untouched tile lies between the last series and `n`. The tile being built must end
        // here, or the two would overlap.
        if next.is_some_and(|last| last < n) {
            self.write()?;
        }
        self.position = match self.tile_holding(n)? {
            Some(last) => {
                self.open(last)?;
                TilePosition::Opened(last)
            }
            None => TilePosition::PastLastTile,
        };
        self.pass_on_before(n)
    }

    /// The last number of the first tile that ends at or after `n`.
    fn tile_holding(&self, n: u32) -> Result<Option<u32>> {
        let start = Place::new(self.period, self.family.series(n));
        let found = self.rows.seek(start)?;
        let ours = |place: &Place| place.slot == self.period && place.id.family() == self.family;
        Ok(found.filter(ours).map(|place| place.id.n()))
    }

    /// Moves the chunks of the tile that ends with `last` from the table into `old`.
    fn open(&mut self, last: u32) -> Result<()> {
        let key = self.key(last);
        let chunks = self.rows.get(&key, |payload| {
            let owned =
                tile::chunks(payload).map(|chunk| chunk.map(|(n, bytes)| (n, bytes.to_vec())));
            owned
                .collect::<Result<_, _>>()
                .map_err(|_| self.rows.damaged(&key))
        })?;
        self.old = chunks.ok_or_else(|| self.rows.damaged(&key))?;
        self.rows.remove(&key)
    }

    /// Copies the old chunks of the series before `n`, without decoding them.
    fn pass_on_before(&mut self, n: u32) -> Result<()> {
        while let Some((old, bytes)) = self.old.pop_front_if(|(old, _)| *old < n) {
            self.push(old, &bytes)?;
        }
        Ok(())
    }

    fn push(&mut self, n: u32, chunk: &[u8]) -> Result<()> {
        if !self.builder.fits(n, chunk) {
            self.write()?;
        }
        self.builder.push(n, chunk);
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        match self.builder.finish() {
            Some((last, bytes)) => self.rows.put(&self.key(last), &bytes),
            None => Ok(()),
        }
    }

    fn key(&self, last: u32) -> [u8; 12] {
        Place::new(self.period, self.family.series(last)).to_bytes()
    }
}

/// The points of an old chunk merged with `points`, by ascending index.
fn merge(old: &[u8], points: &[(u8, Point)], kind: Kind) -> Result<Vec<(u8, Point)>, Malformed> {
    let mut merged = points.to_vec();
    chunk::decode(old, |index, point| merged.push((index, point)))?;
    merged.sort_by_key(|(index, _)| *index);
    merged.dedup_by(|later, kept| {
        if later.0 == kept.0 {
            kept.1.merge(later.1, kind);
        }
        later.0 == kept.0
    });
    Ok(merged)
}
