//! The spans of time that each source covered, for each node. They never expire.

use std::collections::BTreeSet;
use std::ops::Range;

use super::table::{Readable, Rows, RowsMut, Table, Tables, from, until};
use super::transaction::Transaction;
use super::{Snapshot, spans};
use crate::error::Result;
use crate::model::{Batch, Quality, Source};

/// A lane as the table has it: broker id, node, source and quality.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredLane {
    pub broker: u16,
    pub node: u64,
    pub source: Source,
    pub quality: Quality,
}

impl StoredLane {
    pub(super) fn prefix(self) -> Vec<u8> {
        let kind = [self.source as u8, self.quality as u8];
        [
            &self.broker.to_be_bytes()[..],
            &self.node.to_be_bytes(),
            &kind,
        ]
        .concat()
    }

    pub(super) fn from_key(key: &[u8]) -> Option<(Self, i64)> {
        let (broker, rest) = key.split_first_chunk()?;
        let (node, rest) = rest.split_first_chunk()?;
        let ([source, quality], start) = rest.split_first_chunk()?;
        let lane = Self {
            broker: u16::from_be_bytes(*broker),
            node: u64::from_be_bytes(*node),
            source: *Source::ALL.get(usize::from(*source))?,
            quality: *[Quality::Observed, Quality::Estimated].get(usize::from(*quality))?,
        };
        Some((lane, i64::from_be_bytes(start.try_into().ok()?)))
    }
}

/// The lanes of a broker, each with the start of its first span.
pub(super) fn first_rows(
    rows: &Rows<impl Readable>,
    broker: u16,
) -> Result<Vec<(StoredLane, i64)>> {
    let mut coverage_keys = Vec::new();
    let mut next = broker.to_be_bytes().to_vec();
    while let Some(first) = rows.first_key(from(&next))? {
        let (lane, start) = StoredLane::from_key(&first).ok_or_else(|| rows.damaged(&first))?;
        if lane.broker != broker {
            break;
        }
        // In a damaged page a seek can lead backwards, and the loop would never end.
        if past(lane) <= next {
            return Err(rows.damaged(&first));
        }
        coverage_keys.push((lane, start));
        next = past(lane);
    }
    Ok(coverage_keys)
}

/// A key that sorts after every span of the lane, even one whose start has a flipped sign.
fn past(lane: StoredLane) -> Vec<u8> {
    [&lane.prefix()[..], &[0xff; 9]].concat()
}

impl Transaction {
    pub(super) fn put_coverage(&mut self, batch: &Batch) -> Result<()> {
        for (broker, seconds) in &batch.retracted {
            let broker = self.broker_id(broker, &BTreeSet::new())?;
            let mut rows = RowsMut::open(&self.raw, Table::Coverage)?;
            for (lane, _) in first_rows(&rows, broker)? {
                if lane.source.is_collector() {
                    spans::remove(&mut rows, &lane.prefix(), seconds)?;
                }
            }
        }
        for (lane, added) in &batch.spans {
            let lane = StoredLane {
                broker: self.broker_id(&lane.broker, &BTreeSet::new())?,
                node: lane.node,
                source: lane.source,
                quality: lane.quality,
            };
            let mut rows = RowsMut::open(&self.raw, Table::Coverage)?;
            (added.iter())
                .try_for_each(|seconds| spans::add(&mut rows, &lane.prefix(), seconds))?;
        }
        (batch.facts.iter()).try_for_each(|(broker, facts)| self.add_facts(broker, facts))
    }
}

impl Snapshot {
    /// The lanes of a broker, each with the time from its first span's start to its last one's end.
    pub fn coverage_keys(&self, broker: u16) -> Result<Vec<(StoredLane, Range<i64>)>> {
        let rows = self.transaction.rows(Table::Coverage)?;
        let with_extent = |(lane, start): (StoredLane, i64)| {
            let prefix = lane.prefix();
            let last = rows
                .last_key(until(&prefix, &past(lane)))?
                .unwrap_or(prefix);
            let span = rows.get(&last, |payload| spans::decode(&rows, &last, payload))?;
            Ok((lane, start..span.ok_or_else(|| rows.damaged(&last))?.end))
        };
        first_rows(&rows, broker)?
            .into_iter()
            .map(with_extent)
            .collect()
    }

    /// The spans of a lane that overlap or touch `seconds`, unclipped.
    pub fn spans(&self, lane: StoredLane, seconds: &Range<i64>) -> Result<Vec<Range<i64>>> {
        spans::touching(
            &self.transaction.rows(Table::Coverage)?,
            &lane.prefix(),
            seconds,
        )
    }
}
