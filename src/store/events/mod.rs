//! Dated records from outside the process. Unlike the recorder, this path can refuse: a request is
//! applied whole and durably, or not at all.

mod event;
mod request;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::event::{Event, EventPosition, Operation};
use self::request::{EventRequest, PreparedRequest};
use super::Engine;
use super::runtime::Counts;
use crate::error::{Error, ErrorKind, Result};
use crate::ingest::{Committed, PendingWrite};
use crate::model::{Batch, BrokerName, Entry, MinuteWindow};
use crate::storage::{Outcome, Receipt, WriteVerdict};

/// A request whose events have been checked, and are being committed.
struct PendingEvents<'e> {
    write: PendingWrite<'e>,
    outcome: Outcome,
    traffic: Vec<(BrokerName, Counts)>,
}

impl Engine {
    /// Applies a request's events in one commit. They are added up as they are read, and none is
    /// kept.
    ///
    /// A request whose `receipt` is known changes nothing and gets its first answer.
    pub fn ingest_stream<'a>(
        &self,
        events: impl IntoIterator<Item = Result<Event<'a>>>,
        receipt: Option<Receipt>,
    ) -> Result<Outcome> {
        self.require_own_process()?;
        let now_ms = self.clock.now_ms();
        // A retried request must get its first answer, even if its events would no longer be
        // accepted. The commit checks the receipt again, in case two copies of a request arrive
        // together.
        if let Some(receipt) = &receipt {
            let recalled = self.access.read(|it| it.recall(receipt, now_ms));
            match recalled {
                Ok(Some(WriteVerdict::Repeated(outcome))) => return Ok(outcome),
                Ok(Some(WriteVerdict::Refused(error))) => return Err(error),
                _ => {}
            }
        }
        let pending = self.begin_events(events, receipt, now_ms)?;
        let verdict = self.submit(pending.write.submission());
        self.end_events(pending, verdict)
    }

    /// Whether events without a receipt can be checked without reading the file.
    #[cfg(feature = "http")]
    pub fn checks_events_in_memory(&self) -> bool {
        let totals = self.totals.read();
        let mut spans = (totals.catalog.brokers.iter()).filter_map(|it| totals.spans(it.name()));
        spans.all(|spans| {
            spans
                .extent(|it| it.is_collector() || it.is_log())
                .is_none()
        })
    }

    /// As [`Self::ingest_stream`] without a receipt, but it waits without a thread. It blocks on
    /// the disk unless [`Self::checks_events_in_memory`].
    #[cfg(feature = "http")]
    pub async fn ingest_async<'a>(
        &self,
        events: impl IntoIterator<Item = Result<Event<'a>>>,
    ) -> Result<Outcome> {
        self.require_own_process()?;
        let pending = self.begin_events(events, None, self.clock.now_ms())?;
        let submission = pending.write.submission();
        let verdict = (self.inbox).submit_async(submission, super::engine::SUBMIT_TIMEOUT);
        self.end_events(pending, verdict.await)
    }

    fn begin_events<'a>(
        &self,
        events: impl IntoIterator<Item = Result<Event<'a>>>,
        receipt: Option<Receipt>,
        now_ms: i64,
    ) -> Result<PendingEvents<'_>> {
        let mut request = EventRequest::new(self, now_ms);
        let read = events.into_iter().try_for_each(|event| request.add(event?));
        let events_read = request.events.max(1);
        let pending = read.and_then(|()| {
            let PreparedRequest {
                write,
                outcome,
                current,
            } = request.prepare()?;
            Ok(PendingEvents {
                traffic: current_traffic(&write.batch, current, now_ms),
                write: write.begin_commit(receipt.map(|receipt| Receipt { outcome, ..receipt }))?,
                outcome,
            })
        });
        pending.inspect_err(|error| self.count_refused(error, events_read))
    }

    fn end_events(
        &self,
        pending: PendingEvents<'_>,
        verdict: Result<WriteVerdict>,
    ) -> Result<Outcome> {
        let (outcome, committed) = (
            pending.outcome,
            pending.write.end(verdict, self.clock.now_ms()),
        );
        let committed = committed.inspect_err(|it| self.count_refused(it, outcome.accepted.max(1)));
        if let Committed::Repeated(first) = committed? {
            return Ok(first);
        }
        (self.registry.refused).fetch_add(outcome.already_counted, Relaxed);
        for (broker, counts) in pending.traffic {
            // A collected broker has its own runtime table. Any other needs a recorder, because the
            // sampler advances only the runtime rates of brokers that have a recorder.
            if !self.sources.is_being_collected(&broker) && self.recorder(&broker).is_ok() {
                self.runtimes.of(&broker, &self.clock).count_events(counts);
            }
        }
        Ok(outcome)
    }

    fn count_refused(&self, error: &Error, events: u64) {
        if error.kind() == ErrorKind::Invalid {
            self.registry.refused.fetch_add(events, Relaxed);
        }
    }

    #[cfg(test)]
    pub fn ingest(&self, events: &[Event<'_>], receipt: Option<Receipt>) -> Result<u64> {
        let outcome = self.ingest_stream(events.iter().cloned().map(Ok), receipt);
        outcome.map(|outcome| outcome.accepted)
    }
}

/// What the recent entries of `batch` add to the runtime rates of each broker in `current`.
fn current_traffic(
    batch: &Batch,
    current: BTreeSet<BrokerName>,
    now_ms: i64,
) -> Vec<(BrokerName, Counts)> {
    let mut recent: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    for entry in &batch.entries {
        if now_ms - entry.at_ms < MinuteWindow::REACH_MS {
            let broker = &entry.series.family.broker;
            recent.entry(broker).or_default().push(entry);
        }
    }
    let with_counts = |broker| {
        let entries = recent.get(&broker).into_iter().flatten().copied();
        (broker, Counts::of(entries, 0))
    };
    current.into_iter().map(with_counts).collect()
}
