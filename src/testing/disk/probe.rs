//! Looks at what readers cannot see, so that a test can tell which seal a fault interrupted.

use crate::error::Result;
use crate::storage::tables::{CONTINUE, EVERY_KEY, Table, Tables};
use crate::storage::{Level, Snapshot};

/// How many frames of `level` wait for a seal.
pub(crate) fn unsealed_frames(snapshot: &Snapshot, level: Level) -> Result<usize> {
    let mut count = 0;
    let rows = snapshot.transaction.rows(Table::Frames(level))?;
    rows.scan_keys(EVERY_KEY, |_| {
        count += 1;
        CONTINUE
    })?;
    Ok(count)
}
