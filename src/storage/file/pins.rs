//! Bounds how much a reader in another process can make the file grow.
//!
//! A reader pins its commit with a lock. While a commit is pinned, redb reuses no page that was
//! freed after it, so the file grows by all that is written. The writer therefore hides a pin from
//! redb once it has written an *allowance* of bytes since the pinned commit. If the reader then
//! meets a reused page, the page fails its checksum, and the reader starts again with a larger
//! allowance, for three attempts in all. So a slow reader may fail, but it never gets a wrong answer
//! and cannot fill the disk. The exception is a reader of an earlier release, which does not check
//! pages: while one is there, every pin is kept.

use std::collections::VecDeque;
use std::ops::Bound::{self, Excluded, Included};
use std::ops::RangeBounds;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::backend::forward;
use super::header::Header;
use super::locks::{self, LockByte};

/// Allowances are counted from checkpoints that are at least this many written bytes apart.
const CHECKPOINT_BYTES: u64 = 256 << 10;

/// Which try at its work a reader is making.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Attempt {
    First,
    Second,
    Last,
}

impl Attempt {
    pub const ALL: [Self; 3] = [Self::First, Self::Second, Self::Last];

    /// The lock by which a reader tells the writer of this attempt.
    pub(super) fn lock(self) -> Option<LockByte> {
        match self {
            Self::First => None,
            Self::Second => Some(locks::RETRIES[0]),
            Self::Last => Some(locks::RETRIES[1]),
        }
    }

    /// How many bytes may be written before this attempt's pin is hidden. The allowance grows with
    /// the file, since a larger file takes longer to read.
    fn allowance(self, file_len: u64) -> u64 {
        match self {
            Self::First => (file_len / 8).max(4 << 20),
            Self::Second => (file_len / 2).max(64 << 20),
            Self::Last => file_len.saturating_mul(2).max(1 << 30),
        }
    }
}

/// The writer's file, in which pins that have used up their allowance do not show.
#[derive(Debug)]
pub(crate) struct PinLimit {
    file: Box<dyn StorageBackend>,
    writes: Mutex<Writes>,
}

/// How much this writer has written, and how that total grew from commit to commit.
#[derive(Debug, Default)]
struct Writes {
    bytes: u64,
    file_len: u64,
    /// The checkpoints, oldest first. A pin on a commit before the first checkpoint is hidden, even
    /// if it was taken before this writer started. Otherwise each of a series of short-lived
    /// writers would grant a new allowance.
    checkpoints: VecDeque<Checkpoint>,
}

/// The bytes written and the file's length at the moment when the commit `transaction_id` stopped
/// being the latest.
#[derive(Debug)]
struct Checkpoint {
    transaction_id: u64,
    bytes: u64,
    file_len: u64,
}

impl Writes {
    fn note_latest_commit(&mut self, transaction_id: u64) {
        let is_due = |last: &Checkpoint| self.bytes - last.bytes >= CHECKPOINT_BYTES;
        if self.checkpoints.back().is_none_or(is_due) {
            self.checkpoints.drain(..self.expired(Attempt::Last));
            self.checkpoints.push_back(Checkpoint {
                transaction_id: transaction_id.saturating_sub(1),
                bytes: self.bytes,
                file_len: self.file_len,
            });
        }
    }

    /// How many checkpoints have used up their allowance. The newest never counts, so that one
    /// large commit does not end every read.
    fn expired(&self, attempt: Attempt) -> usize {
        let is_spent = |it: &&Checkpoint| self.bytes - it.bytes > attempt.allowance(it.file_len);
        let spent = self.checkpoints.iter().take_while(is_spent).count();
        spent.min(self.checkpoints.len().saturating_sub(1))
    }

    /// The oldest commit whose pin is still honoured for a reader on this attempt.
    fn oldest_kept_commit(&self, attempt: Attempt) -> u64 {
        let checkpoint = self.checkpoints.get(self.expired(attempt));
        checkpoint.map_or(0, |checkpoint| checkpoint.transaction_id)
    }
}

impl PinLimit {
    pub fn new(file: Box<dyn StorageBackend>) -> Result<Self, BackendError> {
        let writes = Mutex::new(Writes {
            file_len: file.len()?,
            ..Writes::default()
        });
        Ok(Self { file, writes })
    }

    /// The oldest commit whose pin is still honoured, by the largest allowance that any reader has
    /// asked for.
    fn oldest_kept_commit(&self) -> Result<u64, BackendError> {
        let is_held = |byte: LockByte| self.file.query_lock_range(byte.range().0, byte.range().1);
        // A reader that does not check pages would not notice a reused page, so every pin is kept.
        if is_held(locks::UNCHECKED_READER)? {
            return Ok(0);
        }
        if is_held(locks::COMPACTION)? {
            return Ok(u64::MAX);
        }
        let mut furthest = Attempt::First;
        for attempt in Attempt::ALL {
            if attempt.lock().map_or(Ok(false), is_held)? {
                furthest = attempt;
            }
        }
        Ok(self.writes.lock().oldest_kept_commit(furthest))
    }
}

impl StorageBackend for PinLimit {
    forward!(file: len, read, sync_data, locks);

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.file.set_len(len)?;
        self.writes.lock().file_len = len;
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.file.write(offset, data)?;
        let mut writes = self.writes.lock();
        writes.bytes += data.len() as u64;
        if let Some(id) = Header::at(offset, data).and_then(|header| header.transaction_id()) {
            writes.note_latest_commit(id);
        }
        Ok(())
    }

    /// redb finds pins by asking which ranges are locked. The answer leaves out the expired pins.
    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool, BackendError> {
        let is_held = self.file.query_lock_range(start, end)?;
        let (Included(first @ locks::FIRST_PIN..), Excluded(_), true) = (start, end, is_held)
        else {
            return Ok(is_held);
        };
        let first = first.max(locks::FIRST_PIN.saturating_add(self.oldest_kept_commit()?));
        Ok((start, end).contains(&first) && self.file.query_lock_range(Included(first), end)?)
    }
}
