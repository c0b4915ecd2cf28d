//! The `coverage` table: the spans of time that each source covered on each node. Coverage is what
//! tells a zero from an unknown, and it never expires.

use std::ops::Range;

use super::rows::{Readable, Rows, from, until};
use super::schema::Table;
use super::snapshot::Snapshot;
use super::transaction::Transaction;
use super::{nodes, spans};
use crate::error::Result;
use crate::model::{Batch, Quality, Source};

/// Names one list of spans. It is the model's `CoverageKey`, with the broker as an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredCoverageKey {
    pub broker: u16,
    pub node: u64,
    pub source: Source,
    pub quality: Quality,
}

impl StoredCoverageKey {
    pub(in crate::storage) fn prefix(self) -> Vec<u8> {
        let kind = [self.source as u8, self.quality as u8];
        [&nodes::key(self.broker, self.node)[..], &kind].concat()
    }

    /// Splits a row's key into the list that it belongs to and the start of its span.
    pub(crate) fn from_key(key: &[u8]) -> Option<(Self, i64)> {
        let (broker, rest) = key.split_first_chunk()?;
        let (node, rest) = rest.split_first_chunk()?;
        let ([source, quality], start) = rest.split_first_chunk()?;
        let coverage_key = Self {
            broker: u16::from_be_bytes(*broker),
            node: u64::from_be_bytes(*node),
            source: *Source::ALL.get(usize::from(*source))?,
            quality: *[Quality::Observed, Quality::Estimated].get(usize::from(*quality))?,
        };
        Some((coverage_key, i64::from_be_bytes(start.try_into().ok()?)))
    }
}

/// A broker's lists of spans, each with the start of its first span.
pub(crate) fn first_rows(
    rows: &Rows<impl Readable>,
    broker: u16,
) -> Result<Vec<(StoredCoverageKey, i64)>> {
    let mut coverage_keys = Vec::new();
    let mut next = broker.to_be_bytes().to_vec();
    while let Some(first) = rows.first_key(from(&next))? {
        let (coverage_key, start) =
            StoredCoverageKey::from_key(&first).ok_or_else(|| rows.damaged(&first))?;
        if coverage_key.broker != broker {
            break;
        }
        // In a damaged page a seek can lead backwards, and the loop would never end.
        if past(coverage_key) <= next {
            return Err(rows.damaged(&first));
        }
        coverage_keys.push((coverage_key, start));
        next = past(coverage_key);
    }
    Ok(coverage_keys)
}

/// A key that sorts after every span of the list, even a span whose start has a flipped sign bit.
fn past(coverage_key: StoredCoverageKey) -> Vec<u8> {
    [&coverage_key.prefix()[..], &[0xff; 9]].concat()
}

impl Transaction {
    /// Removes the time that the collector has retracted, then adds the batch's spans and facts.
    pub fn put_coverage(&mut self, batch: &Batch) -> Result<()> {
        for (broker, seconds) in &batch.retracted {
            let broker = self.broker_id(broker)?;
            let mut rows = self.rows(Table::Coverage)?;
            for (coverage_key, _) in first_rows(&rows, broker)? {
                if coverage_key.source.is_collector() {
                    spans::remove(&mut rows, &coverage_key.prefix(), seconds)?;
                }
            }
        }
        for (coverage_key, added) in &batch.spans {
            let coverage_key = StoredCoverageKey {
                broker: self.broker_id(&coverage_key.broker)?,
                node: coverage_key.node,
                source: coverage_key.source,
                quality: coverage_key.quality,
            };
            let mut rows = self.rows(Table::Coverage)?;
            (added.iter())
                .try_for_each(|seconds| spans::add(&mut rows, &coverage_key.prefix(), seconds))?;
        }
        (batch.facts.iter()).try_for_each(|(broker, facts)| self.add_facts(broker, facts))
    }
}

impl Snapshot {
    /// A broker's lists of spans, each with the time from its first start to its last end.
    pub fn coverage_keys(&self, broker: u16) -> Result<Vec<(StoredCoverageKey, Range<i64>)>> {
        let rows = self.rows(Table::Coverage)?;
        let with_extent = |(coverage_key, start): (StoredCoverageKey, i64)| {
            let prefix = coverage_key.prefix();
            let last = rows.last_key(until(&prefix, &past(coverage_key)))?;
            let last = last.unwrap_or(prefix);
            let span = rows.get(&last, |payload| spans::decode(&rows, &last, payload))?;
            Ok((
                coverage_key,
                start..span.ok_or_else(|| rows.damaged(&last))?.end,
            ))
        };
        let starts = first_rows(&rows, broker)?;
        starts.into_iter().map(with_extent).collect()
    }

    /// The spans of one list that overlap or touch `seconds`, unclipped.
    pub fn spans(
        &self,
        coverage_key: StoredCoverageKey,
        seconds: &Range<i64>,
    ) -> Result<Vec<Range<i64>>> {
        spans::touching(
            &self.rows(Table::Coverage)?,
            &coverage_key.prefix(),
            seconds,
        )
    }
}
