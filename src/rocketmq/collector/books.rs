//! The batch of one poll, as it is written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::position::{self, Row};
use super::timeline::{Piece, Timeline};
use crate::error::Result;
use crate::model::{Batch, BrokerName, Kind, Lane, Point, Quality, Reading, Source};
use crate::record::Registry;

pub(super) struct Books<'a> {
    pub registry: &'a Registry,
    pub broker: &'a BrokerName,
    pub batch: Batch,
}

impl Books<'_> {
    /// Counts messages where `piece` and `quality` say that they belong.
    pub fn count(
        &mut self,
        (stat, key): (&str, &str),
        piece: &Piece,
        quality: Quality,
        messages: u64,
    ) {
        if messages == 0 || piece.is_taken {
            return;
        }
        let Some(series) = self
            .registry
            .admit_or_fold(self.broker, stat, Kind::Counter, key)
        else {
            return;
        };
        let (point, ms) = (Point::new(messages, 0), &piece.ms);
        match quality {
            Quality::Estimated if !ms.is_empty() => self.batch.spread(&series, ms, point),
            _ => self.batch.count(&series, ms.start.max(ms.end - 1), point),
        }
    }

    /// Counts the rise of a counter that cannot be asked about the past.
    pub fn count_evenly(
        &mut self,
        series: (&str, &str),
        node: u64,
        timeline: &Timeline,
        rise: u64,
    ) {
        for (piece, messages) in timeline
            .pieces
            .iter()
            .zip(timeline.share(0, rise, |_| None))
        {
            self.count(series, piece, timeline.quality, messages);
            if timeline.quality == Quality::Estimated && rise > 0 && !piece.is_taken {
                self.cover(node, Source::Collected, Quality::Estimated, &piece.ms);
            }
        }
    }

    pub fn read(&mut self, stat: &str, key: &str, reading: Reading) {
        if let Some(series) = self
            .registry
            .admit_or_fold(self.broker, stat, Kind::Gauge, key)
        {
            self.batch.read(&series, reading);
        }
    }

    pub fn cover(&mut self, node: u64, source: Source, quality: Quality, ms: &Range<i64>) {
        let lane = Lane {
            broker: self.broker.clone(),
            node,
            source,
            quality,
        };
        self.batch.cover(lane, ms.start / 1_000..ms.end / 1_000);
    }

    /// Sets or removes one of `cursors`, in memory and in the batch, if that changes it.
    pub fn move_cursor<T: PartialEq + Serialize>(
        &mut self,
        cursors: &mut BTreeMap<String, T>,
        (row, subject): (Row, &str),
        value: Option<T>,
    ) -> Result<()> {
        if cursors.get(subject) != value.as_ref() {
            position::write(&mut self.batch, self.broker, (row, subject), value.as_ref())?;
            match value {
                Some(value) => cursors.insert(subject.to_owned(), value),
                None => cursors.remove(subject),
            };
        }
        Ok(())
    }
}
