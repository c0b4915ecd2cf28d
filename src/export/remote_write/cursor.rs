//! How far a receiver has been sent, as the file keeps it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::CursorKey;
use crate::storage::{Submission, WriteVerdict, record};
use crate::store::Engine;
use crate::time::{MAX_UNIX, MINUTE};

const OWNER: &str = "remote-write";

/// A broker's id, a stat's id and a series' number.
pub(super) type Position = (u16, u16, u32);

/// The order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The minutes under way, in Unix seconds; empty between two runs. All before are done with.
    pub minutes: Range<i64>,
    /// The first series that no request for them has covered, if one is left.
    pub next: Option<Position>,
    /// The body under way, if any. It is stored before it is sent, so that a resend after a crash
    /// has the same values, whatever has arrived since.
    pub request: Vec<u8>,
}

impl Cursor {
    pub fn at(unix: i64) -> Self {
        Self {
            minutes: unix..unix,
            next: None,
            request: Vec::new(),
        }
    }

    pub fn load(engine: &Engine, name: &[u8]) -> Result<Option<Self>> {
        let Some(bytes) = engine
            .access
            .read(|snapshot| snapshot.cursor(OWNER, name))?
        else {
            return Ok(None);
        };
        let cursor: Self = record::decode(&bytes)?;
        let Range { start, end } = cursor.minutes;
        let is_minute = |unix| (0..=MAX_UNIX).contains(&unix) && unix % MINUTE == 0;
        if !(is_minute(start) && is_minute(end) && start <= end) {
            return Err(Error::damaged(
                "the stored position is not a range of minutes",
            ));
        }
        Ok(Some(cursor))
    }

    pub fn save(&self, engine: &Engine, name: &[u8]) -> Result<()> {
        let mut submission = Submission::default();
        let key = CursorKey {
            owner: OWNER,
            name: name.to_vec(),
        };
        submission
            .batch
            .cursors
            .insert(key, Some(record::encode(self)?));
        match engine.submit(submission)? {
            WriteVerdict::Refused(error) => Err(error),
            WriteVerdict::Applied | WriteVerdict::Repeated(_) => Ok(()),
        }
    }
}
