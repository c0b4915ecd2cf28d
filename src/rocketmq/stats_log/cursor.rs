//! What the store remembers of the lines it has taken. `docs/importing.md` specifies the bytes.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::{BrokerName, CursorKey, Point};

pub(super) const OWNER: &str = "stats.log";
/// The most series that one node's logs may name.
pub(super) const MOST_SERIES: u32 = 2_000_000;

/// The two kinds of row. The numbers are stored.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Series = 0,
    Minute = 1,
}

/// Names the cursors of one node.
pub(super) struct Keys(Vec<u8>);

impl Keys {
    pub fn new(broker: &BrokerName, node: u64) -> Self {
        let (cluster, name) = (broker.cluster().as_bytes(), broker.name().as_bytes());
        Self([cluster, &[0], name, &[0], &node.to_be_bytes()].concat())
    }

    pub fn prefix(&self, row: Row) -> Vec<u8> {
        [&self.0[..], &[row as u8]].concat()
    }

    pub fn key(&self, row: Row, number: u32) -> CursorKey {
        let name = [&self.prefix(row)[..], &number.to_be_bytes()].concat();
        CursorKey { owner: OWNER, name }
    }

    pub fn number(name: &[u8]) -> Result<u32> {
        let number = name.last_chunk().ok_or_else(damaged)?;
        Ok(u32::from_be_bytes(*number))
    }
}

pub(super) fn damaged() -> Error {
    Error::damaged("the record of imported lines cannot be decoded")
}

/// The lines taken for one minute of one node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct MinuteRecord {
    pub stamps: Vec<StampRecord>,
    /// Whether a `*_WITHOUT_SYSTEM_TOPIC` line was among them.
    pub has_totals: bool,
    /// For puts, then for gets.
    pub totals: [DailyTotal; 2],
}

/// The lines taken with one stamp.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct StampRecord {
    /// Seconds since the start of the minute that they belong to.
    pub second: u8,
    pub series: NumberSet,
    /// The wrapping sum of their [`digest`]s.
    pub digest: u32,
    /// The number and sum of the broker's own put and get lines. Every broker has these, so they
    /// tell two brokers apart even where the digest cannot be checked.
    pub witnesses: Vec<(u32, u64)>,
}

pub(super) fn digest(number: u32, point: Point) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&number.to_le_bytes());
    hasher.update(&point.sum.to_le_bytes());
    hasher.update(&point.times.to_le_bytes());
    hasher.finalize()
}

/// A minute's share of a daily total, by its two possible sources, which are never added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DailyTotal {
    pub from_topics: u64,
    pub from_broker: u64,
    pub stored: u64,
}

impl DailyTotal {
    /// What the store still lacks, which from now on counts as stored.
    pub fn take_due(&mut self, has_totals: bool) -> u64 {
        let target = match has_totals {
            true => self.from_broker,
            false => self.from_topics,
        };
        let due = target.saturating_sub(self.stored);
        self.stored += due;
        due
    }
}

/// Series numbers, in the shorter of two forms. Usually they are one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum NumberSet {
    /// How many are absent, then how many are present, and so on.
    Runs(Vec<(u32, u32)>),
    Bits(Vec<u8>),
}

impl Default for NumberSet {
    fn default() -> Self {
        Self::Runs(Vec::new())
    }
}

impl NumberSet {
    pub fn new(ascending: &[u32]) -> Self {
        let (mut runs, mut end) = (Vec::<(u32, u32)>::new(), 0);
        for &number in ascending {
            match runs.last_mut() {
                Some((_, present)) if number == end => *present += 1,
                _ => runs.push((number - end, 1)),
            }
            end = number + 1;
        }
        let length = end.div_ceil(8) as usize;
        if 2 * runs.len() <= length {
            return Self::Runs(runs);
        }
        let mut bits = vec![0; length];
        for &number in ascending {
            bits[number as usize / 8] |= 1 << (number % 8);
        }
        Self::Bits(bits)
    }

    /// The numbers in ascending order, which must all be below `limit`.
    pub fn numbers(&self, limit: u32) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        match self {
            Self::Runs(runs) => {
                let mut end = 0u32;
                for &(absent, present) in runs {
                    let start = end.saturating_add(absent);
                    end = start.saturating_add(present);
                    if end > limit {
                        return Err(damaged());
                    }
                    numbers.extend(start..end);
                }
            }
            Self::Bits(bits) => {
                for (first, byte) in (0u32..).step_by(8).zip(bits) {
                    let set = (0..8).filter(|bit| byte >> bit & 1 == 1);
                    numbers.extend(set.map(|bit| first + bit));
                }
            }
        }
        match numbers.last() {
            Some(last) if *last >= limit => Err(damaged()),
            _ => Ok(numbers),
        }
    }
}
