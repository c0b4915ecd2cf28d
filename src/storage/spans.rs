//! Lists of spans of time in a table. A row's key is the list's prefix and the span's start, and
//! its record is the end. The spans of one list neither overlap nor touch.

use std::ops::Range;

use super::table::{CONTINUE, Readable, Rows, RowsMut, through, until};
use crate::error::{ErrorKind, Result};

fn key(prefix: &[u8], start: i64) -> Vec<u8> {
    [prefix, &start.max(0).to_be_bytes()].concat()
}

pub(super) fn decode(rows: &Rows<impl Readable>, key: &[u8], payload: &[u8]) -> Result<Range<i64>> {
    let start = key.last_chunk().ok_or_else(|| rows.damaged(key))?;
    Ok(i64::from_be_bytes(*start)..rows.decode(key, payload)?)
}

/// The spans of a list that overlap or touch `seconds`, unclipped.
pub(super) fn touching(
    rows: &Rows<impl Readable>,
    prefix: &[u8],
    seconds: &Range<i64>,
) -> Result<Vec<Range<i64>>> {
    let start = key(prefix, seconds.start);
    let first = rows
        .last_key(until(&key(prefix, 0), &start))?
        .unwrap_or(start);
    let mut spans = Vec::new();
    rows.scan(
        through(&first, &key(prefix, seconds.end)),
        |key, payload| {
            spans
                .extend(Some(decode(rows, key, payload)?).filter(|span| span.end >= seconds.start));
            CONTINUE
        },
    )?;
    Ok(spans)
}

/// As [`touching`], for a write. Recording must go on, so a damaged span is left for readers to
/// report.
fn sound_touching(
    rows: &RowsMut<'_>,
    prefix: &[u8],
    seconds: &Range<i64>,
) -> Result<Vec<Range<i64>>> {
    match touching(rows, prefix, seconds) {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(Vec::new()),
        held => held,
    }
}

pub(super) fn add(rows: &mut RowsMut<'_>, prefix: &[u8], mut seconds: Range<i64>) -> Result<()> {
    for held in sound_touching(rows, prefix, &seconds)? {
        seconds = seconds.start.min(held.start)..seconds.end.max(held.end);
        if held == seconds {
            return Ok(());
        }
        if held.start != seconds.start {
            rows.remove(&key(prefix, held.start))?;
        }
    }
    rows.put_record(&key(prefix, seconds.start), &seconds.end)
}

pub(super) fn remove(rows: &mut RowsMut<'_>, prefix: &[u8], seconds: &Range<i64>) -> Result<()> {
    for held in sound_touching(rows, prefix, seconds)? {
        rows.remove(&key(prefix, held.start))?;
        for rest in [held.start..seconds.start, seconds.end..held.end] {
            if !rest.is_empty() {
                rows.put_record(&key(prefix, rest.start), &rest.end)?;
            }
        }
    }
    Ok(())
}
