//! Applies batches to a transaction: the one path that all data takes into the file.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

use super::frames::{FrameWriter, point_as_reading, reading_as_point};
use super::id::{Place, SeriesId};
use super::names::Resolver;
use super::table::{RowsMut, Table};
use super::transaction::Transaction;
use super::{Level, Outcome, Receipt, Slot, cursors};
use crate::error::{Error, Result};
use crate::model::{Batch, CoarseEntry, Entry, Origin, Point, limits};

const POINTS_PER_WRITE: usize = 250_000;

/// A batch whose sender waits to hear what became of it.
#[derive(Debug, Default)]
pub(crate) struct Submission {
    pub batch: Batch,
    pub receipt: Option<Receipt>,
    /// Whether new series past the stored limit are refused, and not folded.
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum WriteVerdict {
    Applied,
    /// Its receipt was known; this was the first answer.
    Repeated(Outcome),
    Refused(Error),
}

/// The limits that a commit enforces.
#[derive(Clone, Copy, Debug)]
pub(super) struct CommitLimits {
    pub series: u64,
    pub receipts: u64,
}

impl Default for CommitLimits {
    fn default() -> Self {
        Self {
            series: limits::STORED_SERIES,
            receipts: limits::IDEMPOTENCY_KEYS,
        }
    }
}

/// Gathers the points of several batches, so that each frame is rewritten once.
pub(super) struct Commit<'t> {
    transaction: &'t mut Transaction,
    room: CommitLimits,
    resolver: Resolver,
    points: Vec<(Place, Point)>,
    spreads: Vec<(SeriesId, Entry)>,
    coarse: Vec<(SeriesId, CoarseEntry)>,
    periods: BTreeSet<Slot>,
    imported: Vec<(SeriesId, Point)>,
    readings: Vec<(SeriesId, Point)>,
}

/// What a commit did, besides storing its batches.
pub(super) struct Applied {
    /// The hours whose minutes were written.
    pub periods: BTreeSet<Slot>,
    pub folded: u64,
}

impl<'t> Commit<'t> {
    pub fn new(transaction: &'t mut Transaction, room: CommitLimits) -> Self {
        Self {
            transaction,
            room,
            resolver: Resolver::default(),
            points: Vec::new(),
            spreads: Vec::new(),
            coarse: Vec::new(),
            periods: BTreeSet::new(),
            imported: Vec::new(),
            readings: Vec::new(),
        }
    }

    pub fn submit(&mut self, submission: &Submission) -> Result<WriteVerdict> {
        if let Some(receipt) = &submission.receipt
            && let Some(verdict) = self.transaction.recall(receipt)?
        {
            return Ok(verdict);
        }
        if submission.strict && !self.has_room_for(&submission.batch)? {
            return Ok(WriteVerdict::Refused(limits::too_many_stored_series(
                self.room.series,
            )));
        }
        if submission.strict && !self.has_room_for_brokers(&submission.batch) {
            return Ok(WriteVerdict::Refused(limits::too_many_brokers()));
        }
        self.add(&submission.batch)?;
        if let Some(receipt) = &submission.receipt {
            self.transaction.keep_receipt(receipt, self.room.receipts)?;
        }
        Ok(WriteVerdict::Applied)
    }

    /// Every source leaves coverage or facts for each broker that it writes to.
    fn has_room_for_brokers(&self, batch: &Batch) -> bool {
        let catalog = &self.transaction.catalog;
        let named = batch
            .spans
            .keys()
            .map(|lane| &lane.broker)
            .chain(batch.facts.keys());
        let new: HashSet<_> = named
            .filter(|broker| catalog.broker(broker).is_none())
            .collect();
        new.is_empty() || catalog.brokers.len() + new.len() <= limits::BROKERS
    }

    fn has_room_for(&self, batch: &Batch) -> Result<bool> {
        let room = self
            .room
            .series
            .saturating_sub(self.transaction.state.series);
        if batch.entries.len() as u64 <= room {
            return Ok(true);
        }
        let mut new = HashSet::default();
        for entry in &batch.entries {
            if !self.transaction.is_stored(&entry.series)? {
                new.insert(Arc::as_ptr(&entry.series));
            }
        }
        Ok(new.len() as u64 <= room)
    }

    pub fn add(&mut self, batch: &Batch) -> Result<()> {
        for (broker, system_topics) in &batch.brokers {
            self.transaction.broker_id(broker, system_topics)?;
        }
        self.add_points(batch)?;
        self.transaction.put_coverage(batch)?;
        self.transaction.put_nodes(batch)?;
        self.transaction.put_happenings(batch)?;
        if !batch.cursors.is_empty() {
            let mut rows = RowsMut::open(&self.transaction.raw, Table::Cursors)?;
            for (cursor, value) in &batch.cursors {
                let key = cursors::key(cursor.owner, &cursor.name);
                match value {
                    Some(value) => rows.put(&key, value)?,
                    None => rows.remove(&key)?,
                }
            }
        }
        Ok(())
    }

    fn add_points(&mut self, batch: &Batch) -> Result<()> {
        let limit = self.room.series;
        let mut last_minute = None;
        self.points.reserve(batch.entries.len());
        for entry in &batch.entries {
            let slot = match last_minute {
                Some((minute, slot)) if minute == entry.minute() => slot,
                _ => self.transaction.slot_at(entry.unix_seconds())?,
            };
            last_minute = Some((entry.minute(), slot));
            let id =
                self.resolver
                    .resolve(self.transaction, &entry.series, entry.minute(), limit)?;
            match entry.minutes {
                1 => self.points.push((Place::new(slot, id), entry.point)),
                _ => self.spreads.push((id, entry.clone())),
            }
            if entry.origin == Origin::Imported {
                self.imported.push((id, entry.point));
            }
        }
        for entry in &batch.coarse_entries {
            let minute = u32::try_from(entry.seconds.start / 60).unwrap_or(0);
            let id = (self.resolver).resolve(self.transaction, &entry.series, minute, limit)?;
            self.coarse.push((id, entry.clone()));
            if entry.origin == Origin::Imported {
                self.imported.push((id, entry.point));
            }
        }
        for (series, reading) in &batch.readings {
            if reading.value.is_none() && !self.transaction.is_stored(series)? {
                continue;
            }
            // The entry that comes with every reading has already dated the series.
            let id = self
                .resolver
                .resolve(self.transaction, series, u32::MAX, limit)?;
            self.readings.push((id, reading_as_point(*reading)));
        }
        Ok(())
    }

    /// Writes the frames.
    pub fn finish(mut self) -> Result<Applied> {
        self.add_spreads()?;
        self.write_points()?;
        self.transaction
            .put_coarse(std::mem::take(&mut self.coarse))?;
        let transaction = &*self.transaction;
        let same_block = |a: &(SeriesId, Point), b: &(SeriesId, Point)| a.0.block() == b.0.block();

        self.imported.sort_unstable_by_key(|(id, _)| id.block());
        for run in self.imported.chunk_by(same_block) {
            let block = run[0].0.block();
            let kind = transaction.catalog.kind(block.family())?;
            FrameWriter::open(transaction, Table::Imported)?.merge(
                &block.to_bytes(),
                run.iter().copied(),
                kind,
            )?;
        }

        // Stable, so that of two readings with one time the later arrival wins.
        self.readings.sort_by_key(|(id, _)| id.block());
        for run in self.readings.chunk_by(same_block) {
            let mut frames = FrameWriter::open(transaction, Table::Readings)?;
            frames.update(
                &run[0].0.block().to_bytes(),
                run.iter().copied(),
                |held, new| {
                    if point_as_reading(new)
                        .supersedes(point_as_reading(*held), transaction.state.committed_at_ms)
                    {
                        *held = new;
                    }
                },
            )?;
        }
        Ok(Applied {
            periods: self.periods,
            folded: self.resolver.folded,
        })
    }

    /// A minute at a time, because a day's shares of every series would not fit in memory.
    fn add_spreads(&mut self) -> Result<()> {
        let mut spreads = std::mem::take(&mut self.spreads);
        spreads.sort_unstable_by_key(|(id, entry)| (entry.minute(), entry.minutes, *id));
        for run in spreads.chunk_by(|a, b| a.1.seconds() == b.1.seconds()) {
            for (index, unix) in (0..).zip(run[0].1.seconds().step_by(60)) {
                let slot = self.transaction.slot_at(unix)?;
                let shares = run
                    .iter()
                    .map(|(id, entry)| (Place::new(slot, *id), entry.share(index)));
                self.points
                    .extend(shares.filter(|(_, share)| !share.is_idle()));
                if self.points.len() >= POINTS_PER_WRITE {
                    self.write_points()?;
                }
            }
        }
        Ok(())
    }

    fn write_points(&mut self) -> Result<()> {
        let frame_of = |place: Place| Place::new(place.slot, place.id.block());
        self.points
            .sort_unstable_by_key(|(place, _)| frame_of(*place));
        let mut frames = FrameWriter::open(self.transaction, Table::Frames(Level::Minute))?;
        for run in self.points.chunk_by(|a, b| frame_of(a.0) == frame_of(b.0)) {
            let frame = frame_of(run[0].0);
            let points = run.iter().map(|(place, point)| (place.id, *point));
            frames.merge(
                &frame.to_bytes(),
                points,
                self.transaction.catalog.kind(frame.id.family())?,
            )?;
            self.periods.insert(frame.slot.period(Level::Minute).start);
        }
        self.points.clear();
        Ok(())
    }
}
