//! The spans of time that each node's figures stand for. They never expire.

use std::ops::Range;

use super::Snapshot;
use super::table::{CONTINUE, Readable, Rows, RowsMut, Table, Tables, from, through, until};
use crate::error::{ErrorKind, Result};
use crate::model::{Quality, Source};

/// A lane as the table has it: broker id, node, source and quality.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredLane {
    pub broker: u16,
    pub node: u64,
    pub source: Source,
    pub quality: Quality,
}

impl StoredLane {
    fn key(self, start: i64) -> Vec<u8> {
        let kind = [self.source as u8, self.quality as u8];
        let start = start.max(0).to_be_bytes();
        [
            &self.broker.to_be_bytes()[..],
            &self.node.to_be_bytes(),
            &kind,
            &start,
        ]
        .concat()
    }

    fn from_key(key: &[u8]) -> Option<(Self, i64)> {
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

fn span(rows: &Rows<impl Readable>, key: &[u8], payload: &[u8]) -> Result<Range<i64>> {
    let (_, start) = StoredLane::from_key(key).ok_or_else(|| rows.damaged(key))?;
    Ok(start..rows.decode(key, payload)?)
}

/// The spans of a lane that overlap or touch `seconds`.
fn touching(
    rows: &Rows<impl Readable>,
    lane: StoredLane,
    seconds: &Range<i64>,
) -> Result<Vec<Range<i64>>> {
    let start = lane.key(seconds.start);
    let first = rows.last_key(until(&lane.key(0), &start))?.unwrap_or(start);
    let mut spans = Vec::new();
    rows.scan(through(&first, &lane.key(seconds.end)), |key, payload| {
        spans.extend(Some(span(rows, key, payload)?).filter(|span| span.end >= seconds.start));
        CONTINUE
    })?;
    Ok(spans)
}

pub(super) fn add(rows: &mut RowsMut<'_>, lane: StoredLane, mut seconds: Range<i64>) -> Result<()> {
    let held = match touching(rows, lane, &seconds) {
        // Recording must go on. The damaged span stays for readers to report, and this one stands alone.
        Err(error) if error.kind() == ErrorKind::Damaged => Vec::new(),
        held => held?,
    };
    for held in held {
        seconds = seconds.start.min(held.start)..seconds.end.max(held.end);
        if held.start != seconds.start {
            rows.remove(&lane.key(held.start))?;
        }
    }
    rows.put_record(&lane.key(seconds.start), &seconds.end)
}

impl Snapshot {
    /// The lanes of a broker, each with the time from its first span's start to its last one's end.
    pub fn lanes(&self, broker: u16) -> Result<Vec<(StoredLane, Range<i64>)>> {
        let rows = self.transaction.rows(Table::Coverage)?;
        let mut lanes = Vec::new();
        let mut next = broker.to_be_bytes().to_vec();
        while let Some(first) = rows.first_key(from(&next))? {
            let (lane, start) = StoredLane::from_key(&first).ok_or_else(|| rows.damaged(&first))?;
            if lane.broker != broker {
                break;
            }
            // Past every start, even one with a flipped sign, so that the loop always moves on.
            let past = [&first[..12], &[0xff; 9]].concat();
            let last = rows.last_key(until(&first, &past))?.unwrap_or(first);
            let last_span = rows.get(&last, |payload| span(&rows, &last, payload))?;
            lanes.push((
                lane,
                start..last_span.ok_or_else(|| rows.damaged(&last))?.end,
            ));
            if past <= next {
                return Err(rows.damaged(&last));
            }
            next = past;
        }
        Ok(lanes)
    }

    /// The spans of a lane that overlap or touch `seconds`, unclipped.
    pub fn spans(&self, lane: StoredLane, seconds: &Range<i64>) -> Result<Vec<Range<i64>>> {
        touching(&self.transaction.rows(Table::Coverage)?, lane, seconds)
    }
}
