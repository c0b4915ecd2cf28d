//! Writes counts straight to hours or days: those of a long gap, and those that an export has only
//! at that level.
//!
//! The finer levels then hold less than the coarser ones. The catalog notes those periods as
//! incomplete, so that `verify` expects the difference and queries do not take it for zero.

use std::ops::Range;

use super::frames::FrameWriter;
use crate::error::Result;
use crate::model::{CoarseEntry, Origin, Point};
use crate::storage::keys::{Level, Place, SeriesId, Slot};
use crate::storage::tables::{Table, Transaction, meta};

impl Transaction {
    pub fn put_coarse(&mut self, mut entries: Vec<(SeriesId, CoarseEntry)>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let stretch =
            |entry: &CoarseEntry| (entry.seconds.start, entry.seconds.end, entry.is_daily);
        entries.sort_unstable_by_key(|(id, entry)| (stretch(entry), *id));
        for run in entries.chunk_by(|a, b| stretch(&a.1) == stretch(&b.1)) {
            self.put_stretch(run)?;
        }
        self.put_meta(meta::INCOMPLETE, &self.catalog.incomplete)
    }

    /// Writes entries that cover the same seconds. They must be in the order of their ids.
    fn put_stretch(&mut self, entries: &[(SeriesId, CoarseEntry)]) -> Result<()> {
        let (seconds, is_daily) = (&entries[0].1.seconds, entries[0].1.is_daily);
        let level = if is_daily { Level::Day } else { Level::Hour };
        let day = self.catalog.calendar.day_at(seconds.start);
        let mut start = seconds.start;
        while start < seconds.end {
            let end = match level {
                Level::Day => seconds.end,
                _ => day.hour_at(start).end.clamp(start + 1, seconds.end),
            };
            let slot = self.slot_at(start)?.floor(level);
            for finer in std::iter::successors(level.finer(), |it| it.finer()) {
                let slots = slot..slot.after(level);
                let has_expired = |gone: Range<Slot>| gone.start <= slot && slots.end <= gone.end;
                if !self.catalog.dropped(finer).iter().any(has_expired) {
                    self.catalog_mut().note_incomplete(finer, slots);
                } else if entries[0].1.origin == Origin::Imported {
                    // Where the export's hours had expired, its minutes had too unless they were idle.
                    break;
                }
            }
            let part = start - seconds.start..end - seconds.start;
            let share = |point: Point| point.share(part.clone(), seconds.end - seconds.start);
            self.merge_blocks(Table::Frames(level), entries, share, |block| {
                Place::new(slot, block).to_bytes().to_vec()
            })?;
            start = end;
        }
        // Lifetime totals normally grow when minutes are sealed. These counts have no minutes, so
        // they are added here.
        let key = |block: SeriesId| block.to_bytes().to_vec();
        self.merge_blocks(Table::Totals, entries, |point| point, key)
    }

    /// Merges a `share` of each entry into `table`, in the frame that `key` gives for its block.
    fn merge_blocks(
        &self,
        table: Table,
        entries: &[(SeriesId, CoarseEntry)],
        share: impl Fn(Point) -> Point,
        key: impl Fn(SeriesId) -> Vec<u8>,
    ) -> Result<()> {
        let mut frames = FrameWriter::open(self, table)?;
        for block in entries.chunk_by(|a, b| a.0.block() == b.0.block()) {
            let points = block.iter().map(|(id, entry)| (*id, share(entry.point)));
            let points = Vec::from_iter(points.filter(|(_, point)| !point.is_idle()));
            if !points.is_empty() {
                let (id, entry) = &block[0];
                frames.merge(&key(id.block()), points, entry.series.family.kind)?;
            }
        }
        Ok(())
    }
}
