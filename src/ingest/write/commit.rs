//! What a write does just before its commit, and just after.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::{Write, WriterKind};
use crate::error::{Error, ErrorKind, Result};
use crate::model::histogram::Part;
use crate::model::{Kind, MinuteWindow, limits};
use crate::record::{Pool, Refusal, Reservation, SeriesCount};
use crate::storage::{Outcome, Receipt, Submission, WriteVerdict};

/// A write that is being committed. It holds room for its new names meanwhile.
pub(crate) struct PendingWrite<'a> {
    write: Write<'a>,
    reservation: Reservation<'a>,
    submission: Arc<Submission>,
    has_stored_nothing: bool,
}

impl Drop for PendingWrite<'_> {
    /// The file may have the new stats even if nobody has waited to hear so.
    fn drop(&mut self) {
        if !self.has_stored_nothing {
            self.reservation.keep_stats();
        }
    }
}

/// How a write that was not refused ended.
#[derive(Debug)]
pub(crate) enum Committed {
    Applied {
        /// Whether keys were folded for lack of room.
        has_overflowed: bool,
    },
    /// A write with the same receipt was committed earlier, with this outcome. Nothing has changed.
    Repeated(Outcome),
}

impl<'a> Write<'a> {
    pub fn begin_commit(mut self, receipt: Option<Receipt>) -> Result<PendingWrite<'a>> {
        let live = match self.writer {
            WriterKind::Events => self.new_count,
            _ => SeriesCount::default(),
        };
        // The names were checked as they were added, so this fails only if another write has since
        // taken the room or the stat's name.
        let reserved = self.registry.reserve(live, &self.new_stats);
        let reservation = reserved.map_err(|refusal| match refusal {
            Refusal::WrongKind => {
                Error::invalid("stat: a new stat has just been given another kind")
            }
            _ => self.explain(refusal, "", Kind::Counter),
        })?;
        let submission = Arc::new(Submission {
            batch: std::mem::take(&mut self.batch),
            receipt,
            strict: self.writer != WriterKind::Poll,
        });
        Ok(PendingWrite {
            write: self,
            reservation,
            submission,
            has_stored_nothing: false,
        })
    }
}

impl PendingWrite<'_> {
    pub fn submission(&self) -> Arc<Submission> {
        Arc::clone(&self.submission)
    }

    /// Takes in what became of the commit, and brings memory up to date: the new series, the minute
    /// windows and the last readings.
    pub fn end(mut self, verdict: Result<WriteVerdict>, now_ms: i64) -> Result<Committed> {
        self.has_stored_nothing = match &verdict {
            Ok(verdict) => !matches!(verdict, WriteVerdict::Applied),
            Err(error) => error.kind() != ErrorKind::OutcomeUnknown,
        };
        match verdict? {
            WriteVerdict::Applied => {}
            WriteVerdict::Repeated(outcome) => return Ok(Committed::Repeated(outcome)),
            WriteVerdict::Refused(error) => return Err(error),
        }
        let write = &self.write;
        if let Some(pool) = write.writer.pool() {
            self.remember(pool, now_ms);
        }
        write.registry.folded.fetch_add(write.folded, Relaxed);
        Ok(Committed::Applied {
            has_overflowed: write.has_overflowed,
        })
    }

    /// Brings the registry and its series up to date with a batch that has been committed.
    fn remember(&self, pool: Pool, now_ms: i64) {
        let (write, batch) = (&self.write, &self.submission.batch);
        // If a concurrent write brought the same name first, that write's series is the one to
        // update.
        let mut replaced = HashMap::default();
        let families = write.new_series.values().flat_map(HashMap::values);
        let new = families.flat_map(|family| &family.series);
        for series in new.filter(|series| series.stored().is_some()) {
            let adopted = write.registry.adopt(series, pool);
            if !Arc::ptr_eq(series, &adopted) {
                replaced.insert(Arc::as_ptr(series), adopted);
            }
        }
        let in_memory = |series| replaced.get(&Arc::as_ptr(series)).unwrap_or(series);
        for entry in &batch.entries {
            let has_window =
                entry.kind() != Kind::Gauge && Part::of(&entry.series.family.stat).is_none();
            if has_window && now_ms - entry.at_ms < MinuteWindow::REACH_MS {
                in_memory(&entry.series).count(entry.at_ms, entry.point);
            }
        }
        for (series, reading) in &batch.readings {
            match reading.current() {
                None => in_memory(series).forget_reading(),
                // A reading this old is ignored, because the series may have had a later reading
                // and been evicted since.
                Some(reading)
                    if now_ms - reading.at_ms >= limits::IDLE_AFTER.as_millis() as i64 => {}
                Some(reading) => in_memory(series).read(reading, now_ms),
            }
        }
    }
}
