//! The list of past imports. `docs/format.md` specifies the records, and the order of their fields
//! is stored.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{Batch, CursorKey};
use crate::storage::logged::LogCursorKeys;
use crate::storage::{Snapshot, record};

const OWNER: &str = "import";
/// The most file names in a record. Each commit of an import rewrites the record, so it must stay
/// small.
pub(super) const LISTED_FILES: usize = 100;

/// One run of `import` that stored anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ImportRecord {
    /// Unix seconds.
    pub started_at: i64,
    pub files: Vec<String>,
    pub cluster: String,
    pub broker: String,
    pub node: u64,
    /// The zone in which the stamps were read.
    pub log_zone: String,
    /// From the first Unix minute that it stored to the one after the last.
    pub minutes: Range<i64>,
    /// What the daily totals gained: puts, then gets.
    pub messages: [u64; 2],
}

impl ImportRecord {
    /// Every import so far, with its id. Ids count from 1.
    pub fn all(snapshot: &Snapshot) -> Result<Vec<(u32, Self)>> {
        let mut records = Vec::new();
        snapshot.cursors(OWNER, &[], |name, bytes| {
            records.push((LogCursorKeys::number(name)?, record::decode(bytes)?));
            Ok(())
        })?;
        Ok(records)
    }

    pub fn put(&self, id: u32, batch: &mut Batch) -> Result<()> {
        let name = id.to_be_bytes().to_vec();
        let key = CursorKey { owner: OWNER, name };
        batch.cursors.insert(key, Some(record::encode(self)?));
        Ok(())
    }
}
