//! Makes a store's file as small as it can be, in place.

use std::sync::Arc;

use redb::CompactionMode;

use super::Meter;
use crate::error::Result;
use crate::storage::access::Access;
use crate::storage::failure::{guarded, translate};
use crate::storage::file::locks;
use crate::storage::writer::preflight::{check_with_redb, check_without_writer};
use crate::storage::writer::{MaintenanceOutcome, Options, SealDelay, Writer};
use crate::time::Clock;

/// Returns the file's size before and after. Every step is a commit, so a crash loses nothing.
pub(crate) fn compact(access: Access, clock: Clock, meter: &mut Meter<'_>) -> Result<(u64, u64)> {
    let access = Arc::new(access);
    let name_file = |error| access.name_file(error);
    // Reading first refuses a missing store, which a writer would create.
    access.read(|_| Ok(()))?;
    let before = access.file_size()?;
    // Moving a damaged page would give it a fresh checksum, and hide the damage.
    meter.begin("checking pages", 0);
    check_without_writer(&access, check_with_redb).map_err(name_file)?;

    let mut writer = Writer::open(Arc::clone(&access), &Options::default(), clock)?;
    meter.begin("sealing", 0);
    while writer.run_maintenance(SealDelay::None)? == MaintenanceOutcome::Worked {
        meter.step();
    }
    if let Some(error) = writer.damage() {
        return Err(error);
    }
    meter.begin("packing", 0);
    let packed = guarded(|| {
        // While this lock is held new readers wait, and a read that is under way starts again.
        let lock = access.disk().open().map_err(translate)?;
        if access.disk().is_shared() {
            locks::COMPACTION.share(lock.as_ref())?;
        }
        let mut database = access.database.write();
        let packed = (database.as_mut()).map(|open| open.compact(CompactionMode::Maximum));
        packed.transpose().map_err(translate)
    });
    packed.map_err(name_file)?;
    writer.close()?;
    Ok((before, access.file_size()?))
}
