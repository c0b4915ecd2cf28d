//! The stored record of how far sending to one receiver has got.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::CursorKey;
use crate::storage::{Submission, WriteVerdict, record};
use crate::store::Engine;
use crate::time::{MAX_UNIX, MINUTE};

const OWNER: &str = "remote-write";

/// A series' place in the order of sending: its broker's id, its stat's id and its number.
pub(super) type SeriesPosition = (u16, u16, u32);

/// How far sending has got. The order of the fields is part of the file format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The run of minutes that is being sent, in Unix seconds. Every earlier minute has been sent
    /// or skipped. The range is empty between two runs.
    pub minutes: Range<i64>,
    /// The first series whose samples for these minutes are in no request yet, if any is left.
    pub next: Option<SeriesPosition>,
    /// The body of the request being sent, or nothing. It is stored before it is sent, so that a
    /// resend after a crash has the same values even if more data has arrived since.
    pub request: Vec<u8>,
}

impl Cursor {
    /// A cursor that has dealt with everything before `unix`, and has nothing under way.
    pub fn at(unix: i64) -> Self {
        Self {
            minutes: unix..unix,
            next: None,
            request: Vec::new(),
        }
    }

    pub fn load(engine: &Engine, name: &[u8]) -> Result<Option<Self>> {
        let stored = engine.access.read(|snapshot| snapshot.cursor(OWNER, name));
        let Some(bytes) = stored? else {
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
        let bytes = record::encode(self)?;
        submission.batch.cursors.insert(key, Some(bytes));
        match engine.submit(submission)? {
            WriteVerdict::Refused(error) => Err(error),
            WriteVerdict::Applied | WriteVerdict::Repeated(_) => Ok(()),
        }
    }
}
