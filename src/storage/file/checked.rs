//! Checks each page, as redb reads it, against the checksum that its parent holds for it.
//!
//! redb reads a tree from its root down, so a page's parent has always been read first. Each page
//! that passes tells what its children must be, and the header tells that for the roots. Every page
//! that redb is given therefore belongs to the header's commit, within the chosen [`Tolerance`].

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::backend::forward;
use super::disk::Disk;
use super::header::Header;
use super::page::{self, Expected, Geometry, Link, TreePage};
use super::view::View;
use crate::error::Result;
use crate::storage::failure::{from_backend, mismatched_page};
use crate::storage::tables::Table;

/// Which pages are let through although they fail their checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tolerance {
    Nothing,
    /// A leaf in which some rows fail their own checksum, which explains the page's failure.
    /// Reading those rows gives an error that names what is lost, and the other rows can still be
    /// read.
    DamagedRows,
    /// Any page that may lead to rows. The exception is a failed leaf whose rows are all sound,
    /// since that leaf must belong to another commit.
    Salvage,
}

/// What a page turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Sound,
    DamagedRows,
    /// The page fails although every row in it is sound, so it belongs to another commit.
    OtherRows,
    Unexplained,
}

impl Tolerance {
    /// Which failed pages a reader may still use. A file that is marked as open but has no writer
    /// was either left by a crash or copied while it was written. In such a copy, a page that seems
    /// to have one damaged row can be a mix of two other pages, so nothing is tolerated there.
    pub fn for_view(view: &View, disk: &dyn Disk) -> Self {
        match view.header().is_open() && !view.has_writer && disk.may_be_copy(view.header()) {
            true => Self::Nothing,
            false => Self::DamagedRows,
        }
    }

    fn admits(self, condition: Condition) -> bool {
        match condition {
            Condition::Sound => true,
            Condition::DamagedRows => self != Self::Nothing,
            Condition::Unexplained => self == Self::Salvage,
            Condition::OtherRows => false,
        }
    }
}

/// The condition of `bytes`, and the pages that they point to.
fn examine(bytes: &[u8], expected: &Expected, geometry: Geometry) -> (Condition, Vec<Link>) {
    let Some(page) = TreePage::new(bytes, expected) else {
        return (Condition::Unexplained, Vec::new());
    };
    // If the two checksums differ in a single byte, the page is sound and the damage is in the
    // parent's copy of the checksum. The checksum of a different page would differ all over.
    let difference = page.checksum().unwrap_or(!expected.checksum) ^ expected.checksum;
    let wrong_bytes = difference.to_le_bytes().into_iter().filter(|it| *it != 0);
    if wrong_bytes.count() <= 1 {
        return (Condition::Sound, page.links(geometry));
    }
    let is_sound = |(key, stored): &&(&[u8], &[u8])| {
        let mut tables = Table::ALL.iter();
        tables.any(|table| table.payload(key, stored).is_ok())
    };
    let rows = page.rows().unwrap_or_default();
    let condition = match (rows.iter().filter(is_sound).count(), rows.len()) {
        (0, 1) => Condition::DamagedRows,
        (0, _) => Condition::Unexplained,
        (sound, all) if sound < all => Condition::DamagedRows,
        _ => Condition::OtherRows,
    };
    (condition, page.links(geometry))
}

/// The pages that have failed their checksum. Clones share one list.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mismatches(Arc<Mutex<MismatchList>>);

#[derive(Debug, Default)]
struct MismatchList {
    /// Each page's offset, and the checksum that the page should have had.
    pages: BTreeSet<(u64, u64)>,
    has_doubtful: bool,
}

impl Mismatches {
    pub fn count(&self) -> usize {
        self.0.lock().pages.len()
    }

    /// Whether a failed page that points to other pages was let through. The rows that were reached
    /// through it may be of another commit.
    pub fn has_doubtful(&self) -> bool {
        self.0.lock().has_doubtful
    }
}

/// A file whose pages are checked as they are read. A failed page that is not tolerated reads as a
/// placeholder, which makes whatever needs that page fail.
#[derive(Debug)]
pub(crate) struct Checked<F> {
    file: F,
    tolerance: Tolerance,
    mismatches: Mismatches,
    /// A writer checks each page only once, since nobody else changes it. That keeps `pending`
    /// small.
    is_writer: bool,
    pending: Mutex<ExpectedPages>,
}

/// The checksums that the pages read so far hold for their children, by each child's offset. A page
/// that was written through this handle is not listed, and is trusted.
#[derive(Debug, Default)]
struct ExpectedPages {
    geometry: Geometry,
    pages: HashMap<u64, Expected>,
}

impl ExpectedPages {
    fn add(&mut self, links: Vec<Link>) {
        let links = links.into_iter();
        self.pages.extend(links.map(|it| (it.offset, it.expected)));
    }
}

impl<F: StorageBackend> Checked<F> {
    pub fn for_reader(file: F, tolerance: Tolerance, mismatches: &Mismatches) -> Self {
        Self {
            file,
            tolerance,
            mismatches: mismatches.clone(),
            is_writer: false,
            pending: Mutex::default(),
        }
    }

    pub fn for_writer(file: F) -> Self {
        Self {
            is_writer: true,
            ..Self::for_reader(file, Tolerance::DamagedRows, &Mismatches::default())
        }
    }
}

impl<F: StorageBackend> StorageBackend for Checked<F> {
    forward!(file: len, set_len, sync_data, locks, query_lock_range);

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.file.read(offset, out)?;
        let mut pending = self.pending.lock();
        if let Some(header) = Header::at(offset, out) {
            pending.geometry = header.geometry();
            // redb's repair may fall back on the previous commit, so its roots are expected too.
            pending.add(header.clone().previous().roots());
            pending.add(header.roots());
        }
        let Some(expected) = pending.pages.get(&offset).copied() else {
            return Ok(());
        };
        let (condition, links) = examine(out, &expected, pending.geometry);
        let is_admitted = self.tolerance.admits(condition);
        if condition != Condition::Sound {
            let mut mismatches = self.mismatches.0.lock();
            mismatches.pages.insert((offset, expected.checksum));
            mismatches.has_doubtful |= is_admitted && !links.is_empty();
        } else if self.is_writer {
            pending.pages.remove(&offset);
        }
        match is_admitted {
            true => pending.add(links),
            false => page::fill_with_placeholder(out),
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut pending = self.pending.lock();
        let page_size = pending.geometry.page_size.max(1) as usize;
        if !pending.pages.is_empty() {
            for start in (0..data.len()).step_by(page_size) {
                pending.pages.remove(&(offset + start as u64));
            }
        }
        drop(pending);
        self.file.write(offset, data)
    }
}

/// Reads every page of the view's commit, and fails at the first that is not tolerated.
pub(crate) fn check_every_page(view: &View, tolerance: Tolerance) -> Result<()> {
    let (geometry, file_len) = (view.header().geometry(), view.len().map_err(from_backend)?);
    let (mut unread, mut bytes) = (view.header().roots(), Vec::new());
    while let Some(Link { offset, expected }) = unread.pop() {
        let len = expected.len(geometry);
        if offset.saturating_add(len) > file_len {
            return Err(mismatched_page());
        }
        bytes.resize(len as usize, 0);
        view.read(offset, &mut bytes).map_err(from_backend)?;
        let (condition, links) = examine(&bytes, &expected, geometry);
        if !tolerance.admits(condition) {
            return Err(mismatched_page());
        }
        unread.extend(links.into_iter().rev());
    }
    Ok(())
}
