//! redb's own checksums, which cover the pages that lead to the rows.

use std::ops::Bound::Unbounded;

use redb::DatabaseError;

use crate::error::{ErrorKind, Result};
use crate::storage::Disk;
use crate::storage::access::{LOCK_PATIENCE, from_backend, retry_while_in_use};
use crate::storage::disk::{self, Backend};
use crate::storage::failure::{guarded, translate};
use crate::storage::overlay::Overlay;

/// Checks the tables' pages and, unless a writer is running, redb's record of free space too.
pub(super) fn check(disk: &dyn Disk) -> Result<()> {
    retry_while_in_use(LOCK_PATIENCE, || guarded(|| check_tables(disk)))?;
    // The lock would keep a writer from starting, so it is taken only to confirm a failure.
    match guarded(|| check_all(disk, false)).or_else(|_| guarded(|| check_all(disk, true))) {
        Err(error) if error.kind() == ErrorKind::InUse => Ok(()),
        outcome => outcome,
    }
}

fn checking(shared: bool) -> redb::Builder {
    let mut builder = disk::builder(shared);
    builder.set_check_integrity_on_open(true);
    builder
}

fn check_tables(disk: &dyn Disk) -> Result<()> {
    let file = Backend(disk.open().map_err(translate)?.into());
    match checking(disk.is_shared()).open_read_only_with_backend(file) {
        Ok(_) | Err(DatabaseError::RepairAborted) => Ok(()),
        Err(error) => Err(translate(error)),
    }
}

fn check_all(disk: &dyn Disk, lock: bool) -> Result<()> {
    let file = disk.open().map_err(translate)?;
    if lock && disk.is_shared() {
        let locked = file.try_lock_shared_range(Unbounded, Unbounded);
        if !locked.map_err(from_backend)? {
            return Err(translate(DatabaseError::DatabaseAlreadyOpen));
        }
    }
    let overlay = Overlay::new(file).map_err(from_backend)?;
    let database = checking(false).create_with_backend(overlay);
    database.map(drop).map_err(translate)
}
