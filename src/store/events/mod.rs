//! Dated records from outside the process. Unlike the recorder, this path can refuse: a request is
//! applied whole and durably, or not at all.

mod request;
mod subject;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use self::request::{Prepared, Request};
use super::Engine;
use super::runtime::Counts;
use crate::error::{ErrorKind, Result};
use crate::ingest::Committed;
use crate::model::{Batch, BrokerName, Entry, MinuteWindow};
use crate::storage::{Outcome, Receipt, WriteVerdict};

#[derive(Clone, Debug)]
pub(crate) struct Event<'a> {
    pub place: Place,
    pub broker: BrokerName,
    /// `None` is now.
    pub at_ms: Option<i64>,
    pub operation: Operation<'a>,
}

/// Where an event stands in its request, counted from 1, for messages.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Line(u32),
    /// An array may hold many events on one line.
    Element {
        line: u32,
        element: u32,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Element { line, element } => write!(f, "line {line}, event {element}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Operation<'a> {
    /// The sender is running, and has nothing to report.
    Alive,
    Put {
        topic: Cow<'a, str>,
        messages: u64,
        bytes: u64,
    },
    Get {
        topic: Cow<'a, str>,
        group: Cow<'a, str>,
        messages: u64,
        bytes: u64,
    },
    Add {
        stat: Cow<'a, str>,
        key: Cow<'a, str>,
        sum: u64,
        times: u64,
    },
    Gauge {
        stat: Cow<'a, str>,
        key: Cow<'a, str>,
        value: u64,
    },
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
        // A retry must get its first answer even if its events would no longer pass. The commit
        // looks again, for requests that arrive together.
        if let Some(receipt) = &receipt {
            match self
                .access
                .read(|snapshot| snapshot.recall(receipt, now_ms))
            {
                Ok(Some(WriteVerdict::Repeated(outcome))) => return Ok(outcome),
                Ok(Some(WriteVerdict::Refused(error))) => return Err(error),
                _ => {}
            }
        }
        let mut request = Request::new(self, now_ms);
        let read = events.into_iter().try_for_each(|event| request.add(event?));
        let events_read = request.events.max(1);
        let outcome = read.and_then(|()| self.apply(request.prepare()?, receipt, now_ms));
        if outcome
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Invalid)
        {
            self.registry.refused.fetch_add(events_read, Relaxed);
        }
        outcome
    }

    fn apply(
        &self,
        prepared: Prepared<'_>,
        receipt: Option<Receipt>,
        now_ms: i64,
    ) -> Result<Outcome> {
        let Prepared {
            write,
            outcome,
            current,
        } = prepared;
        let traffic = current_traffic(&write.batch, &current, now_ms);
        match self.commit(write, receipt.map(|receipt| Receipt { outcome, ..receipt }))? {
            Committed::Repeated(first) => return Ok(first),
            Committed::Applied { .. } => {}
        }
        self.registry
            .refused
            .fetch_add(outcome.already_counted, Relaxed);
        for (broker, counts) in traffic {
            // The sampler moves a runtime table on only for the brokers that have a recorder.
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

/// What a batch adds to the rates of the brokers that it shows to be running.
fn current_traffic<'a>(
    batch: &Batch,
    current: impl IntoIterator<Item = &'a BrokerName>,
    now_ms: i64,
) -> Vec<(&'a BrokerName, Counts)> {
    let mut recent: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    for entry in batch
        .entries
        .iter()
        .filter(|entry| now_ms - entry.at_ms < MinuteWindow::REACH_MS)
    {
        recent
            .entry(&entry.series.family.broker)
            .or_default()
            .push(entry);
    }
    let counts = |broker| {
        (
            broker,
            Counts::of(recent.get(broker).into_iter().flatten().copied(), 0),
        )
    };
    current.into_iter().map(counts).collect()
}
