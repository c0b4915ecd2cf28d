//! What lies between redb and the file's bytes.
//!
//! redb trusts every page that it reads, and keeps every page that any reader may need. The first
//! gives wrong figures from a copy that mixes commits, and the second lets a paused reader fill the
//! disk. Here every page is checked on its way to redb, so a page of another commit is never taken
//! for the right one. That makes it safe for the writer to stop keeping pages for a reader.
//!
//! `header`, `page` and `locks` hold all that is known of redb's private format. They are the
//! reason why `Cargo.toml` pins redb's version: read them against its source before raising it.

mod backend;
mod checked;
pub(super) mod disk;
mod header;
pub(super) mod locks;
mod overlay;
mod page;
mod pins;
mod stamp;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use backend::redb_builder;
pub(crate) use checked::{Checked, Mismatches, Tolerance, check_every_page};
pub(crate) use disk::{Disk, FileDisk, MemoryDisk, is_same_file, sync_directory_of};
pub(crate) use header::Header;
pub(crate) use overlay::Overlay;
pub(crate) use pins::{Attempt, PinLimit};
pub(crate) use view::View;
