//! A copy-on-write view of a file, in which redb can repair and migrate it without changing a byte.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

use super::view::View;
use crate::error::Result;
use crate::storage::failure::from_backend;

const PAGE: u64 = 4096;

/// A backend that reads from a view, and keeps whatever is written in memory.
#[derive(Debug)]
pub(crate) struct Overlay {
    file: View,
    changes: RwLock<OverlayChanges>,
}

#[derive(Debug)]
struct OverlayChanges {
    pages: BTreeMap<u64, Vec<u8>>,
    len: u64,
    /// How much of the file still shows through. A part that was cut off must read as zeros if the
    /// overlay grows again.
    file_len: u64,
}

impl Overlay {
    pub fn new(view: &View) -> Result<Self> {
        let file = view.clone();
        let len = file.len().map_err(from_backend)?;
        let changes = RwLock::new(OverlayChanges {
            pages: BTreeMap::new(),
            len,
            file_len: len,
        });
        Ok(Self { file, changes })
    }

    fn read_file(&self, file_len: u64, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let shown = file_len.saturating_sub(offset).min(out.len() as u64);
        let (head, tail) = out.split_at_mut(shown as usize);
        tail.fill(0);
        if head.is_empty() {
            Ok(())
        } else {
            self.file.read(offset, head)
        }
    }
}

/// Cuts `len` bytes at `offset` into pages. Each item is a page's number, the range within that
/// page, and the matching range within the `len` bytes.
fn pieces(offset: u64, len: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let position = offset + done as u64;
        let start = (position % PAGE) as usize;
        let length = (len - done).min(PAGE as usize - start);
        done += length;
        (length > 0).then(|| (position / PAGE, start..start + length, done - length..done))
    })
}

fn require_within(len: u64, offset: u64, length: usize) -> Result<(), BackendError> {
    match offset.checked_add(length as u64) {
        Some(end) if end <= len => Ok(()),
        _ => Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes.read().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes.read();
        require_within(changes.len, offset, out.len())?;
        self.read_file(changes.file_len, offset, out)?;
        for (number, part, place) in pieces(offset, out.len()) {
            if let Some(page) = changes.pages.get(&number) {
                out[place].copy_from_slice(&page[part]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut changes = self.changes.write();
        changes.pages.split_off(&len.div_ceil(PAGE));
        if let Some(page) = changes.pages.get_mut(&(len / PAGE)) {
            page[(len % PAGE) as usize..].fill(0);
        }
        changes.len = len;
        changes.file_len = changes.file_len.min(len);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut changes = self.changes.write();
        require_within(changes.len, offset, data.len())?;
        for (number, part, place) in pieces(offset, data.len()) {
            let mut page = changes.pages.remove(&number).unwrap_or_default();
            if page.is_empty() {
                page.resize(PAGE as usize, 0);
                self.read_file(changes.file_len, number * PAGE, &mut page)?;
            }
            page[part].copy_from_slice(&data[place]);
            changes.pages.insert(number, page);
        }
        Ok(())
    }
}
