//! Checks a file before a writer trusts it.

use redb::StorageBackend;

use crate::error::Result;
use crate::storage::access::Access;
use crate::storage::failure::{from_backend, guarded, held_by_writer, translate};
use crate::storage::file::{Attempt, Header, Overlay, View, check_every_page, locks, redb_builder};

/// Checking every page of a file up to this size delays the start by hundredths of a second.
const SMALL_FILE_BYTES: u64 = 64 << 20;

pub(crate) fn check(access: &Access) -> Result<()> {
    if access.disk.is_shared() {
        locks::require_writable(access.disk.open().map_err(translate)?.as_ref())?;
    }
    check_without_writer(access, |view| {
        check_copy(access, view)?;
        // With a damaged record of free pages a commit could overwrite live ones, or panic twice
        // and abort the host. redb can check it only together with every table, which takes as
        // long as the file is large and refuses a file over one bad tile. So it is shown no tables.
        check_with_redb(&view.with_header(Header::without_tables))
    })
}

/// Refuses a copy that mixes commits. The writer would also notice each wrong page as it read it,
/// but by then it would have accepted traffic. A file that was copied while open is the usual case.
/// A closed one mixes commits only if a writer started during the copy, so a large one is spared.
fn check_copy(access: &Access, view: &View) -> Result<()> {
    let (header, len) = (view.header(), view.len().map_err(from_backend)?);
    let is_worthwhile = header.is_open() || len <= SMALL_FILE_BYTES;
    if is_worthwhile && !header.needs_repair() && access.disk.may_be_copy(header) {
        check_every_page(view, view.tolerance(access.disk()))?;
    }
    Ok(())
}

/// Has redb check every page in the view, and that none is used twice.
pub(crate) fn check_with_redb(view: &View) -> Result<()> {
    let mut builder = redb_builder(false);
    builder.set_check_integrity_on_open(true);
    let database = builder.create_with_backend(Overlay::new(view)?);
    database.map(drop).map_err(translate)
}

/// Runs a check that reads redb's own tables, which a writer does not keep for readers. It fails as
/// in use if there is a writer, or if one that started meanwhile may have caused its failure.
pub(crate) fn check_without_writer(
    access: &Access,
    check: impl FnOnce(&View) -> Result<()>,
) -> Result<()> {
    let Some(view) = access.view(Attempt::First)? else {
        return Ok(());
    };
    match (!view.has_writer).then(|| guarded(|| check(&view))) {
        Some(outcome) if outcome.is_ok() || !view.is_outdated()? => outcome,
        _ => Err(held_by_writer()),
    }
}
