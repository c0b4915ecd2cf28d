//! Dated records from outside the process. Unlike the recorder, this path can refuse: a request is
//! applied whole and durably, or not at all.

mod claims;
mod subject;
mod tally;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use self::tally::Tally;
use super::Engine;
use super::runtime::Counts;
use crate::error::Result;
use crate::model::{Batch, BrokerName, Entry, MinuteWindow};
use crate::storage::{Receipt, Submission, Verdict};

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
    /// Applies a request's events in one commit, and returns how many were accepted, which it also
    /// writes into the receipt. The events are added up as they are read, and none is kept.
    ///
    /// A request whose `receipt` is known changes nothing and gets its first answer.
    pub fn ingest_stream<'a>(
        &self,
        events: impl IntoIterator<Item = Result<Event<'a>>>,
        receipt: Option<Receipt>,
    ) -> Result<u64> {
        let now_ms = self.clock.now_ms();
        // A retry must get its first answer even if its events would no longer pass. The commit
        // looks again, for requests that arrive together.
        if let Some(receipt) = &receipt
            && let Ok(Some(verdict)) = self
                .access
                .read(|snapshot| snapshot.recall(receipt, now_ms))
        {
            return answer(verdict, 0);
        }

        let (mut tally, mut accepted) = (Tally::new(self, now_ms), 0);
        for event in events {
            tally.add(event?)?;
            accepted += 1;
        }
        let (batch, current) = tally.admit()?;
        let traffic = current_traffic(&batch, &current, now_ms);
        let verdict = self.submit(Submission {
            batch,
            receipt: receipt.map(|receipt| Receipt {
                accepted,
                ..receipt
            }),
            strict: true,
        })?;
        if matches!(verdict, Verdict::Applied) {
            for (broker, counts) in traffic {
                self.observe(broker);
                self.runtimes.of(broker, &self.clock).count_events(counts);
            }
        }
        answer(verdict, accepted)
    }

    #[cfg(test)]
    pub fn ingest(&self, events: &[Event<'_>], receipt: Option<Receipt>) -> Result<u64> {
        self.ingest_stream(events.iter().cloned().map(Ok), receipt)
    }
}

fn answer(verdict: Verdict, applied: u64) -> Result<u64> {
    match verdict {
        Verdict::Applied => Ok(applied),
        Verdict::Repeated(accepted) => Ok(accepted),
        Verdict::Refused(error) => Err(error),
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
