//! The byte-range locks by which processes that share a file know of each other.
//!
//! A lock ends with its process, so none needs cleaning up after a crash. Apart from the header's,
//! the locked bytes lie far beyond the end of any file.

use std::ops::Bound::{self, Included};

use redb::StorageBackend;

use crate::error::{Error, ErrorKind, Result};
use crate::storage::failure::{from_backend, held_by_writer};

// These are redb's, from its `docs/design.md`.
const REDB: u64 = 1 << 62;
/// A writer holds this lock exclusively, so whoever holds it shared keeps writers out.
pub(crate) const WRITER: LockByte = LockByte(REDB);
/// Held by readers that use redb's own protocol, as earlier releases of brokerstats do.
pub(super) const UNCHECKED_READER: LockByte = LockByte(REDB + 2);
/// Held by a writer from the end of its recovery until it closes.
pub(super) const RUNNING_WRITER: LockByte = LockByte(REDB + 4);
/// A reader pins a commit, so that its pages are not reused, by locking this byte plus its id.
pub(super) const FIRST_PIN: u64 = REDB + 1024;

// These are our own.
const OWN: u64 = 1 << 61;
/// Held by a reader on its second attempt, and on its third.
pub(super) const RETRIES: [LockByte; 2] = [LockByte(OWN), LockByte(OWN + 1)];
/// Held while `compact` moves pages. No commit is kept for readers meanwhile, so they wait.
pub(crate) const COMPACTION: LockByte = LockByte(OWN + 2);
/// Held by a salvage of the file.
pub(crate) const SALVAGE: LockByte = LockByte(OWN + 3);
/// Held by the job that is building the file as its draft.
pub(crate) const DRAFT: LockByte = LockByte(OWN + 4);
/// Nobody locks this byte for its own sake. If it is held, somebody has locked the whole file, as
/// an earlier release does to read a file after a crash, and the other locks mean nothing.
pub(super) const WHOLE_FILE: LockByte = LockByte(OWN + 5);

/// A lock on one byte, whose position gives the lock its meaning.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LockByte(u64);

impl LockByte {
    /// The lock that pins a commit. Returns `None` for an id so large that it must be damaged.
    pub(super) fn pin(transaction_id: u64) -> Option<Self> {
        (transaction_id < OWN).then(|| Self(FIRST_PIN + transaction_id))
    }

    pub(super) fn range(self) -> (Bound<u64>, Bound<u64>) {
        (Included(self.0), Included(self.0))
    }

    /// Takes the lock shared until `file` is closed. Only a writer's lock can be in the way.
    pub fn share(self, file: &dyn StorageBackend) -> Result<()> {
        let (start, end) = self.range();
        match file.try_lock_shared_range(start, end) {
            Ok(true) => Ok(()),
            Ok(false) => Err(held_by_writer()),
            Err(error) => Err(from_backend(error)),
        }
    }

    /// Takes the lock exclusively until `file` is closed. Returns `false` if it is held.
    pub fn try_take(self, file: &dyn StorageBackend) -> Result<bool> {
        let (start, end) = self.range();
        file.try_lock_range(start, end).map_err(from_backend)
    }

    pub(super) fn release(self, file: &dyn StorageBackend) -> Result<()> {
        let (start, end) = self.range();
        file.unlock_range(start, end).map_err(from_backend)
    }

    /// Whether the lock is held through any handle but `file`.
    pub fn is_held(self, file: &dyn StorageBackend) -> Result<bool> {
        let (start, end) = self.range();
        file.query_lock_range(start, end).map_err(from_backend)
    }
}

/// Fails if a writer could not lock the file now, and says who is in the way.
pub(crate) fn require_writable(file: &dyn StorageBackend) -> Result<()> {
    if !WRITER.is_held(file)? {
        return Ok(());
    }
    WRITER.share(file)?;
    WRITER.release(file)?;
    let holder = match (WHOLE_FILE.is_held(file)?, SALVAGE.is_held(file)?) {
        (false, true) => "`brokerstats salvage` is reading it",
        (false, false) => "a backup or a salvage is replacing it",
        (true, _) => "a reader of an earlier release, such as its `verify`, has locked it",
    };
    let message = format!("the file is in use: {holder}; let that finish, or stop it");
    Err(Error::new(ErrorKind::InUse, message))
}
