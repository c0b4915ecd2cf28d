//! Keeps a new store from getting the wrong zone by accident.

use std::path::Path;

use crate::error::{Error, Result};
use crate::storage::{Access, FileDisk, Found};
use crate::time::Zone;

/// Refuses to let `db` be created without `--zone` where the host's zone is UTC or unknown. Such a
/// host is most often a container, whose zone says nothing of the brokers'.
pub(super) fn require_for_new_store(db: &Path, zone: Option<&str>) -> Result<()> {
    if zone.is_some() || Zone::host().is_some_and(|host| !host.is_utc()) {
        return Ok(());
    }
    match Access::new(FileDisk::new(db)).look(|_| Ok(()))? {
        Found::Store { .. } => Ok(()),
        Found::Nothing => Err(Error::invalid(format!(
            "{} would be a new store, which keeps its zone for ever, and this host's zone is UTC \
             or unknown; name the zone whose days you count, such as --zone Asia/Shanghai or --zone UTC",
            db.display()
        ))),
    }
}
