//! Gathers new lines into batches, and commits each with the record of its lines.

use super::ledger::Ledger;
use crate::error::Result;
use crate::model::{Batch, Kind, Lane, Origin, Point, Quality, Reading, Source, SystemTopics};
use crate::storage::{Submission, Verdict};
use crate::store::Engine;
use crate::time::MINUTE;

/// A batch is committed when it has this many points, or this many minutes.
const BATCH_POINTS: usize = 500_000;
const BATCH_MINUTES: usize = 1_440;

pub(super) struct Writer<'a> {
    engine: &'a Engine,
    system_topics: &'a SystemTopics,
    lane: Lane,
    batch: Batch,
    minutes: usize,
}

impl<'a> Writer<'a> {
    pub fn new(engine: &'a Engine, system_topics: &'a SystemTopics, node: u64) -> Result<Self> {
        let lane = Lane {
            broker: engine.recorder(&system_topics.broker)?.broker.clone(),
            node,
            source: Source::Log,
            quality: Quality::Observed,
        };
        Ok(Self {
            engine,
            system_topics,
            lane,
            batch: Batch::default(),
            minutes: 0,
        })
    }

    pub fn add(&mut self, (stat, key): (&str, &str), kind: Kind, at: i64, point: Point) {
        if point.is_idle() {
            return;
        }
        let registry = &self.engine.registry;
        let Some(series) = registry.admit_or_fold(&self.lane.broker, stat, kind, key) else {
            return;
        };
        let (value, at_ms) = (point.sum, at * 1_000);
        self.batch.origin = Origin::Imported;
        match kind {
            Kind::Counter => self.batch.count(&series, at_ms, point),
            Kind::Gauge => self.batch.read(&series, Reading { value, at_ms }),
        }
    }

    pub fn observe(&mut self, minute: i64) {
        let seconds = minute * MINUTE..(minute + 1) * MINUTE;
        self.batch.cover(self.lane.clone(), seconds);
    }

    /// Follows the new lines of a minute, once the ledger has their record.
    pub fn end_minute(&mut self, ledger: &mut Ledger<'_>) -> Result<()> {
        self.minutes += 1;
        if self.minutes >= BATCH_MINUTES || self.batch.entries.len() >= BATCH_POINTS {
            self.commit(ledger)?;
        }
        Ok(())
    }

    pub fn commit(&mut self, ledger: &mut Ledger<'_>) -> Result<()> {
        if std::mem::take(&mut self.minutes) == 0 {
            return Ok(());
        }
        let mut batch = std::mem::take(&mut self.batch);
        ledger.drain_into(&mut batch)?;
        let SystemTopics { broker, extra } = self.system_topics.clone();
        batch.brokers.insert(broker, extra);
        let submission = Submission {
            batch,
            ..Submission::default()
        };
        match self.engine.submit(submission)? {
            Verdict::Refused(error) => Err(error),
            // Sealing as we go keeps the file from growing to hold every minute uncompressed.
            Verdict::Applied | Verdict::Repeated(_) => self.engine.settle(),
        }
    }
}
