//! What lies between redb and the file's bytes.
//!
//! redb trusts every page that it reads, so a copy that mixes commits would give wrong figures. It
//! also keeps every page that any reader may need, so a paused reader could fill the disk. Here
//! every page is checked on its way to redb, so a page of another commit is never taken for the
//! right page. That makes it safe for the writer to stop keeping pages for a reader.
//!
//! Each part is a redb backend that wraps another. A writer's file is [`Checked`] over [`PinLimit`]
//! over the [`Disk`]. A reader's is [`Checked`] over a [`View`], with an [`Overlay`] between them
//! if the file needs a repair or a migration.
//!
//! `header`, `page` and `locks` hold what is known of redb's private format, and `failure` knows
//! one of its messages. They are the reason why `Cargo.toml` pins redb's version: read them against
//! its source before raising it.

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
