//! Idempotency keys: two owners in the `cursors` table, one by key and one by age.

use serde::{Deserialize, Serialize};

use super::table::{Readable, Rows, RowsMut, Table, Tables, through};
use super::{Snapshot, Verdict, cursors};
use crate::error::{Error, Quoted, Result};
use crate::model::limits::IDEMPOTENCY_KEPT_MS;

const BY_KEY: &str = "receipt";
const BY_AGE: &str = "receipt-age";
/// More than one, so that a backlog of expired receipts shrinks as new ones come.
const EXPIRED_PER_RECEIPT: usize = 4;

/// What makes a request recognisable when it comes again.
#[derive(Clone, Debug)]
pub(crate) struct Receipt {
    pub key: String,
    /// Of the request's body.
    pub digest: [u8; 16],
    /// The answer that it gets.
    pub accepted: u64,
}

#[derive(Serialize, Deserialize)]
struct Record {
    digest: [u8; 16],
    accepted: u64,
    at_ms: i64,
    sequence: u64,
}

impl Record {
    fn has_expired(&self, now_ms: i64) -> bool {
        now_ms.saturating_sub(self.at_ms) > IDEMPOTENCY_KEPT_MS
    }
}

fn key_row(key: &[u8]) -> Vec<u8> {
    cursors::key(BY_KEY, key)
}

fn age_row(sequence: u64) -> Vec<u8> {
    cursors::key(BY_AGE, &sequence.to_be_bytes())
}

fn sequence_of(row: &[u8]) -> u64 {
    row.last_chunk()
        .map_or(0, |bytes| u64::from_be_bytes(*bytes))
}

/// The verdict on a request whose key has been seen.
pub(super) fn recall(
    rows: &Rows<impl Readable>,
    receipt: &Receipt,
    now_ms: i64,
) -> Result<Option<Verdict>> {
    let record = rows.record::<Record>(&key_row(receipt.key.as_bytes()))?;
    Ok(record.filter(|record| !record.has_expired(now_ms)).map(|record| {
        if record.digest == receipt.digest {
            return Verdict::Repeated(record.accepted);
        }
        Verdict::Refused(Error::conflict(format!(
            "the Idempotency-Key {} was used with a different body; use a new key for a new request",
            Quoted(&receipt.key)
        )))
    }))
}

/// Stores a receipt, and forgets those that have expired or are not among the newest `most`.
pub(super) fn keep(
    rows: &mut RowsMut<'_>,
    receipt: &Receipt,
    now_ms: i64,
    most: u64,
) -> Result<()> {
    let (oldest, newest) = (age_row(0), age_row(u64::MAX));
    let last = rows.last_key(through(&oldest, &newest))?;
    let sequence = last.map_or(0, |row| sequence_of(&row).saturating_add(1));
    let record = Record {
        digest: receipt.digest,
        accepted: receipt.accepted,
        at_ms: now_ms,
        sequence,
    };
    rows.put_record(&key_row(receipt.key.as_bytes()), &record)?;
    rows.put(&age_row(sequence), receipt.key.as_bytes())?;

    for _ in 0..EXPIRED_PER_RECEIPT {
        let Some(age) = rows.first_key(through(&oldest, &newest))? else {
            break;
        };
        let key = rows.get(&age, |key| Ok(key_row(key)))?.unwrap_or_default();
        // A key that expired and was used again has a newer place in the order.
        if let Some(old) = rows
            .record::<Record>(&key)?
            .filter(|old| old.sequence == sequence_of(&age))
        {
            if !old.has_expired(now_ms) && sequence.saturating_sub(old.sequence) < most {
                break;
            }
            rows.remove(&key)?;
        }
        rows.remove(&age)?;
    }
    Ok(())
}

impl Snapshot {
    pub fn recall(&self, receipt: &Receipt, now_ms: i64) -> Result<Option<Verdict>> {
        recall(&self.transaction.rows(Table::Cursors)?, receipt, now_ms)
    }
}
