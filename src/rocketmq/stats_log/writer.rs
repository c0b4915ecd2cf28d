//! Gathers new lines into writes, and commits each with the record of its lines.

use super::ledger::Ledger;
use super::records::{ImportRecord, LISTED_FILES};
use super::{Import, Summary};
use crate::error::Result;
use crate::ingest::{Write, WriterKind};
use crate::model::{CoverageKey, Kind, Point, Quality, Reading, Source, SystemTopics};
use crate::store::Engine;
use crate::time::MINUTE;

/// A write is committed when it has this many points, or this many minutes.
const BATCH_POINTS: usize = 500_000;
const BATCH_MINUTES: usize = 1_440;

pub(super) struct Writer<'a> {
    engine: &'a Engine,
    import: &'a Import,
    id: u32,
    started_at: i64,
    write: Write<'a>,
    minutes: usize,
    /// The last minute that was marked as observed, and whether with its calls.
    observed: Option<(i64, bool)>,
}

impl<'a> Writer<'a> {
    pub fn new(engine: &'a Engine, import: &'a Import) -> Result<Self> {
        let last = engine.access.read(ImportRecord::all)?.pop();
        Ok(Self {
            engine,
            import,
            id: last.map_or(1, |(id, _)| id.saturating_add(1)),
            started_at: engine.clock.now(),
            write: engine.write(WriterKind::Import),
            minutes: 0,
            observed: None,
        })
    }

    pub fn add(
        &mut self,
        (stat, key): (&str, &str),
        kind: Kind,
        at: i64,
        point: Point,
    ) -> Result<()> {
        if point.is_idle() {
            return Ok(());
        }
        let series = self.write.series(self.import.broker(), stat, kind, key)?;
        let (value, at_ms) = (point.sum, at * 1_000);
        match kind {
            Kind::Counter => self.write.batch.count(&series, at_ms, point),
            Kind::Gauge => self.write.batch.read(&series, Reading { value, at_ms }),
        }
        Ok(())
    }

    pub fn observe(&mut self, minute: i64, has_calls: bool) {
        if self.observed.replace((minute, has_calls)) != Some((minute, has_calls)) {
            let source = if has_calls {
                Source::Log
            } else {
                Source::LogWithoutCalls
            };
            let lane = CoverageKey {
                node: self.import.node,
                ..CoverageKey::observed(self.import.broker(), source)
            };
            self.write
                .batch
                .cover(lane, minute * MINUTE..(minute + 1) * MINUTE);
        }
    }

    /// Marks a minute whose puts include messages that were counted as they were sent.
    pub fn estimate(&mut self, minute: i64) {
        // Of the two sources for logs, this one leaves it to the lines whether calls are known.
        let lane = CoverageKey {
            node: self.import.node,
            quality: Quality::Estimated,
            ..CoverageKey::observed(self.import.broker(), Source::LogWithoutCalls)
        };
        (self.write.batch).cover(lane, minute * MINUTE..(minute + 1) * MINUTE);
    }

    /// Follows the new lines of a minute, once the ledger has their record.
    pub fn end_minute(&mut self, ledger: &mut Ledger<'_>, summary: &Summary) -> Result<()> {
        self.minutes += 1;
        if self.minutes >= BATCH_MINUTES || self.write.batch.entries.len() >= BATCH_POINTS {
            self.commit(ledger, summary)?;
        }
        Ok(())
    }

    pub fn commit(&mut self, ledger: &mut Ledger<'_>, summary: &Summary) -> Result<()> {
        if std::mem::take(&mut self.minutes) == 0 {
            return Ok(());
        }
        let mut write = std::mem::replace(&mut self.write, self.engine.write(WriterKind::Import));
        ledger.drain_into(&mut write.batch)?;
        let SystemTopics { broker, extra } = self.import.system_topics.clone();
        if let Some(minutes) = summary.used_minutes.extent() {
            let files = self.import.logs.files.iter().take(LISTED_FILES);
            let record = ImportRecord {
                started_at: self.started_at,
                files: files.map(|log| log.name.clone()).collect(),
                cluster: broker.cluster().to_owned(),
                broker: broker.name().to_owned(),
                node: self.import.node,
                log_zone: self.import.logs.zone.name().to_owned(),
                minutes,
                messages: summary.messages,
            };
            record.put(self.id, &mut write.batch)?;
        }
        write.batch.brokers.insert(broker, extra);
        self.engine.commit(write, None)?;
        // Sealing as we go keeps the file from growing to hold every minute uncompressed.
        self.engine.settle()
    }
}
