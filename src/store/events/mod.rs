//! Dated records from outside the process. Unlike the recorder, this path can refuse: a request is
//! applied whole and durably, or not at all.

mod event;
mod request;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use self::event::{Event, EventPosition, Operation};
use self::request::{EventRequest, PreparedRequest};
use super::Engine;
use super::runtime::Counts;
use crate::error::{ErrorKind, Result};
use crate::ingest::Committed;
use crate::model::{Batch, BrokerName, Entry, MinuteWindow};
use crate::storage::{Outcome, Receipt, WriteVerdict};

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
        let mut request = EventRequest::new(self, now_ms);
        let read = events.into_iter().try_for_each(|event| request.add(event?));
        let events_read = request.events.max(1);
        let outcome = read.and_then(|()| self.apply(request.prepare()?, receipt, now_ms));
        if matches!(&outcome, Err(error) if error.kind() == ErrorKind::Invalid) {
            self.registry.refused.fetch_add(events_read, Relaxed);
        }
        outcome
    }

    fn apply(
        &self,
        prepared: PreparedRequest<'_>,
        receipt: Option<Receipt>,
        now_ms: i64,
    ) -> Result<Outcome> {
        let (write, outcome) = (prepared.write, prepared.outcome);
        let traffic = current_traffic(&write.batch, &prepared.current, now_ms);
        match self.commit(write, receipt.map(|receipt| Receipt { outcome, ..receipt }))? {
            Committed::Repeated(first) => return Ok(first),
            Committed::Applied { .. } => {}
        }
        self.registry
            .refused
            .fetch_add(outcome.already_counted, Relaxed);
        for (broker, counts) in traffic {
            // The broker needs a recorder, because the sampler advances only the runtime rates of
            // brokers that have a recorder.
            if self.recorder(broker).is_ok() {
                self.runtimes.of(broker, &self.clock).count_events(counts);
            }
        }
        Ok(outcome)
    }

    #[cfg(test)]
    pub fn ingest(&self, events: &[Event<'_>], receipt: Option<Receipt>) -> Result<u64> {
        let outcome = self.ingest_stream(events.iter().cloned().map(Ok), receipt);
        outcome.map(|outcome| outcome.accepted)
    }
}

/// What the recent entries of `batch` add to the runtime rates of each broker in `current`.
fn current_traffic<'a>(
    batch: &Batch,
    current: impl IntoIterator<Item = &'a BrokerName>,
    now_ms: i64,
) -> Vec<(&'a BrokerName, Counts)> {
    let mut recent: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    for entry in &batch.entries {
        if now_ms - entry.at_ms < MinuteWindow::REACH_MS {
            let broker = &entry.series.family.broker;
            recent.entry(broker).or_default().push(entry);
        }
    }
    let counts = |broker| Counts::of(recent.get(broker).into_iter().flatten().copied(), 0);
    current.into_iter().map(|it| (it, counts(it))).collect()
}
