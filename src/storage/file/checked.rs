//! Checks each page against the checksum that its parent holds for it, as redb reads it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::backend::forward;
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
    /// A leaf whose failure is explained by rows that fail their own checksum. Those rows then
    /// name what is lost, and the others still answer.
    DamagedRows,
    /// Whatever may lead to rows, but for a leaf of sound rows, which must be of another commit.
    Salvage,
}

/// What a page turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Condition {
    Sound,
    DamagedRows,
    OtherRows,
    Unexplained,
}

impl Tolerance {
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
    // A checksum that differs in one byte is itself damaged, in a parent that was tolerated: the
    // checksum of another page would differ all over.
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

/// The pages that have failed their checksum. Clones share them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mismatches(Arc<Mutex<MismatchList>>);

#[derive(Debug, Default)]
struct MismatchList {
    /// Each has its offset and the checksum that it should have had.
    pages: BTreeSet<(u64, u64)>,
    has_doubtful: bool,
}

impl Mismatches {
    pub fn count(&self) -> usize {
        self.0.lock().pages.len()
    }

    /// Whether one was let through that leads to rows, which may then be the wrong ones.
    pub fn has_doubtful(&self) -> bool {
        self.0.lock().has_doubtful
    }
}

/// A file whose pages are checked as they are read. One that is not tolerated reads as a
/// placeholder, which fails whatever needs it.
#[derive(Debug)]
pub(crate) struct Checked<F> {
    file: F,
    tolerance: Tolerance,
    mismatches: Mismatches,
    /// A writer checks a page once, since nobody else changes it. That keeps `pending` small.
    is_writer: bool,
    pending: Mutex<ExpectedPages>,
}

/// What the pages that have been read say of the pages below them. A page that was written through
/// this handle is not among them, and is trusted.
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
            // A repair may fall back on the commit before.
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
