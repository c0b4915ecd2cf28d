//! Checks a file before a writer trusts it. Opening for writing changes the file, so a file that is
//! refused here stays exactly as it was.

use redb::StorageBackend;

use crate::error::Result;
use crate::storage::access::Access;
use crate::storage::failure::{from_backend, guarded, held_by_writer, translate};
use crate::storage::file::{
    Attempt, Header, Overlay, Tolerance, View, check_every_page, locks, redb_builder,
};

/// Checking every page of a file up to this size delays the start by hundredths of a second.
const SMALL_FILE_BYTES: u64 = 64 << 20;

/// Fails if the file is in use, is a copy that mixes commits, or has a damaged record of free
/// pages.
pub(crate) fn check(access: &Access) -> Result<()> {
    if access.disk.is_shared() {
        locks::require_writable(access.disk.open().map_err(translate)?.as_ref())?;
    }
    check_without_writer(access, |view| {
        check_copy(access, view)?;
        // With a damaged record of free pages, a commit could overwrite live pages, or panic twice
        // and abort the host. redb checks that record only together with every table, which is slow
        // and refuses a file over one bad tile. So redb is shown a header that lists none of the
        // store's tables.
        check_with_redb(&view.with_header(Header::without_tables))
    })
}

/// Refuses a copy that mixes pages of several commits. The writer would notice each wrong page on
/// reading it, but by then it would have accepted traffic.
///
/// Such a copy is usually made while the store is open. The copy of a closed store is mixed only if
/// a writer started meanwhile, so a large closed file is not checked.
fn check_copy(access: &Access, view: &View) -> Result<()> {
    let (header, len) = (view.header(), view.len().map_err(from_backend)?);
    let is_worthwhile = header.is_open() || len <= SMALL_FILE_BYTES;
    if is_worthwhile && !header.needs_repair() && access.disk.may_be_copy(header) {
        check_every_page(view, Tolerance::for_view(view, access.disk()))?;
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

/// Runs a check that reads redb's own tables, whose pages a writer does not keep for readers. The
/// error is "in use" if there is a writer, or if the check failed and a writer has committed since
/// it began.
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
