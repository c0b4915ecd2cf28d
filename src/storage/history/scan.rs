//! Reads history. A level's points are in its tiles, in its frames, and in the frames of finer
//! levels that have not been sealed yet, so a scan visits all three.

use std::ops::Range;

use foldhash::HashMap;

use super::frames::point_as_reading;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Kind, Point, Reading};
use crate::storage::codec::{Malformed, chunk, frame, tile};
use crate::storage::keys::{Level, Place, Selection, SeriesId, Slot};
use crate::storage::tables::{CONTINUE, Readable, Rows, STOP, Snapshot, Table, through};

impl Snapshot {
    /// Visits the number, slot and point of everything that `selection` got in `slots`, whose ends
    /// are whole at `level`. The order is unspecified, and a point may come in parts, which merge.
    pub fn scan(
        &self,
        level: Level,
        slots: Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        self.scan_unsealed(level, &slots, selection, &mut visit)?;
        self.scan_tiles(Table::Tiles(level), level, &slots, selection, visit)
    }

    /// As [`Self::scan`], but only what is in tiles. Each point comes whole.
    pub fn scan_sealed(
        &self,
        level: Level,
        slots: Range<Slot>,
        selection: &Selection,
        visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        self.scan_tiles(Table::Tiles(level), level, &slots, selection, visit)
    }

    /// Visits only the minutes that `peak_tiles` has kept after their expiry.
    pub fn scan_expired_minutes(
        &self,
        slots: Range<Slot>,
        selection: &Selection,
        visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        self.scan_tiles(Table::PeakTiles, Level::Minute, &slots, selection, visit)
    }

    /// As [`Self::scan`] for minutes, with those that `peak_tiles` has kept after their expiry. They
    /// may add up to less than their hour.
    pub fn scan_peak_minutes(
        &self,
        slots: Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        self.scan_expired_minutes(slots.clone(), selection, &mut visit)?;
        self.scan(Level::Minute, slots, selection, visit)
    }

    /// As [`Self::scan`], but each point of a gauge comes whole, so the caller may add up what it
    /// is given. The parts of a gauge's point merge by their peak and cannot be added. A gauge's
    /// unsealed points are held in memory for this, so select few series.
    pub fn scan_addends(
        &self,
        level: Level,
        slots: Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        if selection.kind != Kind::Gauge {
            return self.scan(level, slots, selection, visit);
        }
        let mut unsealed = HashMap::<(u32, Slot), Point>::default();
        self.scan_unsealed(level, &slots, selection, |n, slot, point| {
            let held = unsealed.entry((n, slot)).or_default();
            held.merge(point, Kind::Gauge);
        })?;
        self.scan_tiles(
            Table::Tiles(level),
            level,
            &slots,
            selection,
            |n, slot, mut point| {
                if !unsealed.is_empty() {
                    point.merge(unsealed.remove(&(n, slot)).unwrap_or_default(), Kind::Gauge);
                }
                visit(n, slot, point);
            },
        )?;
        unsealed
            .into_iter()
            .for_each(|((n, slot), point)| visit(n, slot, point));
        Ok(())
    }

    /// Visits the lifetime totals of `selection`. Each may come in several parts, which merge.
    pub fn totals(&self, selection: &Selection, mut visit: impl FnMut(u32, Point)) -> Result<()> {
        self.scan_blocks(Table::Totals, selection, &mut visit)?;
        self.scan_frames(Level::Minute, &Slot::ALL, selection, |n, _, point| {
            visit(n, point)
        })
    }

    /// Visits the part of each lifetime total that was loaded from the past.
    pub fn imported(&self, selection: &Selection, visit: impl FnMut(u32, Point)) -> Result<()> {
        self.scan_blocks(Table::Imported, selection, visit)
    }

    /// Visits what `forget` has taken out of each counter's lifetime total.
    pub fn forgotten(&self, selection: &Selection, visit: impl FnMut(u32, Point)) -> Result<()> {
        self.scan_blocks(Table::Forgotten, selection, visit)
    }

    /// Visits the last reading of each gauge in `selection`. The reading has no value if the gauge
    /// has ended.
    pub fn readings(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(u32, Reading<Option<u64>>),
    ) -> Result<()> {
        self.scan_blocks(Table::Readings, selection, |n, point| {
            visit(n, point_as_reading(point))
        })
    }

    /// The start of the first period of `level` that has data, beginning with the period that holds
    /// `from`.
    pub fn next_period(&self, level: Level, from: Slot) -> Result<Option<Slot>> {
        let start = Place::before(from.period(level).start);
        let mut periods = Vec::new();
        let frames = level.and_finer().map(Table::Frames);
        for table in frames.chain([Table::Tiles(level)]) {
            let found = self.rows(table)?.seek(start)?;
            periods.extend(found.map(|place| place.slot.max(start.slot).period(level).start));
        }
        Ok(periods.into_iter().min())
    }

    /// Scans a table that has one frame for each block, and no slots.
    pub(super) fn scan_blocks(
        &self,
        table: Table,
        selection: &Selection,
        mut visit: impl FnMut(u32, Point),
    ) -> Result<()> {
        let rows = self.whole_frames(table, &Slot::ALL, selection)?;
        let [first, last] = [selection.first().block(), selection.last()].map(SeriesId::to_bytes);
        let outcome = rows.scan(through(&first, &last), |key, payload| {
            let block = SeriesId::from_bytes(key).ok_or_else(|| rows.damaged(key))?;
            let decoded = decode_frame(payload, block, selection, &mut visit);
            decoded.map_err(|_| rows.damaged(key)).and(CONTINUE)
        });
        outcome.map_err(|error| self.name_family(error, selection))
    }

    /// Scans the frames of `level` and of the finer levels, rounding each slot down to `level`.
    fn scan_unsealed(
        &self,
        level: Level,
        slots: &Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        level.and_finer().try_for_each(|finer| {
            self.scan_frames(finer, slots, selection, |n, slot, point| {
                visit(n, slot.floor(level), point)
            })
        })
    }

    pub(super) fn scan_frames(
        &self,
        level: Level,
        slots: &Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        let rows = self.whole_frames(Table::Frames(level), slots, selection)?;
        let outcome = each_slot(&rows, slots, selection.first().block(), |slot| {
            let [first, last] = [selection.first(), selection.last()]
                .map(|id| Place::new(slot, id.block()).to_bytes());
            let mut following = None;
            let mut read = |key: &[u8], payload: &[u8]| {
                following = Some(slot.after(level));
                let visit = |n, point| visit(n, slot, point);
                decode_frame(payload, rows.place(key)?.id, selection, visit)
                    .map_err(|_| rows.damaged(key))
            };
            // A row that is found by its key needs no check of its neighbours, where a scan does.
            match first == last {
                true => rows.get(&first, |payload| read(&first, payload)).map(drop),
                false => rows.scan(through(&first, &last), |key, payload| {
                    read(key, payload).and(CONTINUE)
                }),
            }?;
            Ok(following)
        });
        outcome.map_err(|error| self.name_family(error, selection))
    }

    fn scan_tiles(
        &self,
        table: Table,
        level: Level,
        slots: &Range<Slot>,
        selection: &Selection,
        mut visit: impl FnMut(u32, Slot, Point),
    ) -> Result<()> {
        if slots.is_empty() {
            return Ok(());
        }
        let rows = self.rows(table)?;
        let hidden = self.catalog.erasing.get(&selection.family);
        let is_hidden = |n, slot| {
            hidden.is_some_and(|it| it.slots_in(table).contains(slot) && it.has_series(n))
        };
        let starts_early_enough = |payload: &[u8]| matches!(tile::chunks(payload).next(), Some(Ok((n, _))) if n <= *selection.numbers.start());
        let periods = slots.start.period(level).start..slots.end;
        let outcome = each_slot(&rows, &periods, selection.first(), |period| {
            let first = Place::new(period, selection.first()).to_bytes();
            let last = Place::new(period, selection.family.series(u32::MAX)).to_bytes();
            let mut following = None;
            let keys = through(&first, &last);
            rows.scan_from(keys, starts_early_enough, |key, payload| {
                following = Some(period.period(level).end);
                let decoded = decode_tile(payload, selection, |n, index, point| {
                    let slot = period.nth(level, index);
                    if slots.contains(&slot) && !is_hidden(n, slot) {
                        visit(n, slot, point);
                    }
                });
                decoded.map_err(|_| rows.damaged(key))?;
                let is_last = rows.place(key)?.id >= selection.last();
                if is_last { STOP } else { CONTINUE }
            })?;
            Ok(following)
        });
        outcome.map_err(|error| self.name_family(error, selection))
    }

    /// Opens a table of frames, unless a frame that the caller needs is in quarantine.
    fn whole_frames(
        &self,
        table: Table,
        slots: &Range<Slot>,
        selection: &Selection,
    ) -> Result<Rows<impl Readable>> {
        let whole = self
            .catalog
            .quarantine
            .require_whole(table, slots, selection);
        whole.map_err(|error| self.name_family(error, selection))?;
        self.rows(table)
    }

    /// Says in an error about damage which stat and broker were being read.
    fn name_family(&self, error: Error, selection: &Selection) -> Error {
        match error.kind() {
            ErrorKind::Damaged => error.at(self.catalog.describe(selection.family)),
            _ => error,
        }
    }
}

/// Visits the slots in `slots` that may have a row at or after `first`, skipping empty time.
///
/// A visit that finds rows returns the slot that follows, which is then tried without a seek.
fn each_slot(
    rows: &Rows<impl Readable>,
    slots: &Range<Slot>,
    first: SeriesId,
    mut visit: impl FnMut(Slot) -> Result<Option<Slot>>,
) -> Result<()> {
    let mut next = slots.start;
    while next < slots.end {
        let found = rows.seek(Place::new(next, first))?;
        let mut likely = found.map(|place| place.slot.max(next));
        next = slots.end;
        while let Some(slot) = likely.filter(|slot| *slot < slots.end) {
            likely = visit(slot)?;
            next = likely.unwrap_or(slot.after(Level::Minute));
        }
    }
    Ok(())
}

/// Visits the selected series of a block's frame.
fn decode_frame(
    payload: &[u8],
    block: SeriesId,
    selection: &Selection,
    mut visit: impl FnMut(u32, Point),
) -> Result<(), Malformed> {
    let last = selection.numbers.end().saturating_sub(block.n());
    frame::decode_through(
        payload,
        last.try_into().unwrap_or(u8::MAX),
        |offset, point| {
            let n = block.at_offset(offset).n();
            if selection.includes(n) {
                visit(n, point);
            }
        },
    )
}

fn decode_tile(
    payload: &[u8],
    selection: &Selection,
    mut visit: impl FnMut(u32, u8, Point),
) -> Result<(), Malformed> {
    for entry in tile::chunks(payload) {
        let (n, bytes) = entry?;
        if selection.includes(n) {
            chunk::decode(bytes, |index, point| visit(n, index, point))?;
        }
        if n >= *selection.numbers.end() {
            break;
        }
    }
    Ok(())
}
