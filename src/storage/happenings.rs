//! The table of happenings, in time order. They are kept as long as hours are.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Snapshot;
use super::table::{CONTINUE, EVERY_KEY, RowsMut, Table, Tables, until};
use super::transaction::Transaction;
use crate::error::Result;
use crate::model::{Batch, Happening, limits};

/// Keeps a peer's long text from making a record too large to commit.
const TEXT_BYTES: usize = 1_024;

/// What the keys of a time start with.
fn time_key(at_ms: i64) -> [u8; 8] {
    at_ms.max(0).to_be_bytes()
}

/// The broker's id in a key.
pub(super) fn broker_in(key: &[u8]) -> Option<u16> {
    Some(u16::from_be_bytes(*key.get(8..)?.first_chunk()?))
}

impl Transaction {
    pub(super) fn put_happenings(&mut self, batch: &Batch) -> Result<()> {
        for (broker, happening) in &batch.happenings {
            let broker = self.broker_id(broker, &BTreeSet::new())?;
            let cut = |text: &str| text[..text.floor_char_boundary(TEXT_BYTES)].to_owned();
            let record = super::record::encode(&Happening {
                subject: cut(&happening.subject),
                detail: cut(&happening.detail),
                ..*happening
            })?;
            // The digest keeps apart those of one moment.
            let digest = (twox_hash::XxHash3_128::oneshot(&record) as u64).to_be_bytes();
            let key = [
                &time_key(happening.at_ms)[..],
                &broker.to_be_bytes(),
                &digest,
            ]
            .concat();
            let mut rows = RowsMut::open(&self.raw, Table::Happenings)?;
            rows.put(&key, &record)?;
            if rows.len()? > limits::HAPPENINGS
                && let Some(oldest) = rows.first_key(EVERY_KEY)?
            {
                rows.remove(&oldest)?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_happenings(&self, seconds: &Range<i64>) -> Result<()> {
        let [first, past] = [seconds.start, seconds.end].map(|at| time_key(at * 1_000));
        RowsMut::open(&self.raw, Table::Happenings)?.remove_all(until(&first, &past))
    }
}

impl Snapshot {
    /// Visits the happenings of `seconds` in time order, each with its broker's id.
    #[cfg_attr(not(test), expect(dead_code, reason = "no question shows them yet"))]
    pub fn happenings(
        &self,
        seconds: &Range<i64>,
        mut visit: impl FnMut(u16, Happening),
    ) -> Result<()> {
        let rows = self.transaction.rows(Table::Happenings)?;
        let [first, past] =
            [seconds.start, seconds.end].map(|at| time_key(at.saturating_mul(1_000)));
        rows.scan(until(&first, &past), |key, payload| {
            visit(
                broker_in(key).ok_or_else(|| rows.damaged(key))?,
                rows.decode(key, payload)?,
            );
            CONTINUE
        })
    }
}
