//! The batch of one poll, as it is written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::position::{self, Row};
use super::timeline::{Piece, Timeline};
use crate::error::Result;
use crate::ingest::Write;
use crate::ingest::overlap::PostedSums;
use crate::model::{BrokerName, Kind, Lane, MASTER, Quality, Reading, Source};
use crate::record::{self, Tally};

pub(super) struct Books<'a> {
    pub write: Write<'a>,
    pub broker: &'a BrokerName,
    /// What events counted while the collector was away.
    pub posted: PostedSums,
}

impl Books<'_> {
    /// Counts messages where `piece` and `quality` say that they belong.
    pub fn count(
        &mut self,
        (source, row): (Source, record::Row<'_>),
        piece: &Piece,
        quality: Quality,
        messages: u64,
    ) -> Result<()> {
        if messages == 0 || piece.is_taken {
            return Ok(());
        }
        let targets = self.write.targets(source, self.broker, row, false)?;
        let (tally, ms) = (Tally::new(0, messages, 0), &piece.ms);
        match quality {
            Quality::Estimated if !ms.is_empty() => self.write.spread(&targets, ms, tally),
            _ => self.write.count(&targets, ms.start.max(ms.end - 1), tally),
        }
        Ok(())
    }

    /// Covers the time between two readings of a counter. A slave's reading only adds to what its
    /// master's covers, so its time is marked only where it makes the sum an estimate.
    pub fn cover_timeline(&mut self, node: u64, source: Source, timeline: &Timeline, rise: u64) {
        if node == MASTER || (timeline.quality == Quality::Estimated && rise > 0) {
            for piece in timeline.pieces.iter().filter(|piece| !piece.is_taken) {
                self.cover(node, source, timeline.quality, &piece.ms);
            }
        }
    }

    pub fn read(&mut self, stat: &str, key: &str, reading: Reading) -> Result<()> {
        let series = self.write.series(self.broker, stat, Kind::Gauge, key)?;
        self.write.batch.read(&series, reading);
        Ok(())
    }

    pub fn cover(&mut self, node: u64, source: Source, quality: Quality, ms: &Range<i64>) {
        let lane = Lane {
            broker: self.broker.clone(),
            node,
            source,
            quality,
        };
        self.write
            .batch
            .cover(lane, ms.start / 1_000..ms.end / 1_000);
    }

    /// Sets or removes one of `cursors`, in memory and in the batch, if that changes it.
    pub fn move_cursor<T: PartialEq + Serialize>(
        &mut self,
        cursors: &mut BTreeMap<String, T>,
        (row, subject): (Row, &str),
        value: Option<T>,
    ) -> Result<()> {
        if cursors.get(subject) != value.as_ref() {
            position::write(
                &mut self.write.batch,
                self.broker,
                (row, subject),
                value.as_ref(),
            )?;
            match value {
                Some(value) => cursors.insert(subject.to_owned(), value),
                None => cursors.remove(subject),
            };
        }
        Ok(())
    }
}
