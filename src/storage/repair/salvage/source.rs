//! Opens a file that redb would refuse, by showing redb a mended header.

use std::io;
use std::ops::Bound::{self, Unbounded};
use std::sync::Arc;

use redb::backends::InMemoryBackend;
use redb::{BackendError, DatabaseError, ReadOnlyDatabase, StorageBackend};

use crate::error::{Error, ErrorKind, Result};
use crate::storage::Disk;
use crate::storage::access::from_backend;
use crate::storage::disk::{self, Backend};
use crate::storage::failure::{not_a_store, translate};

// The first 32 bytes of redb's header, which have no checksum: the magic number, flags, the
// geometry (page size, then each region's header and data pages), and the regions in use.
const HEADER: usize = 32;
const FLAGS: usize = 9;
const PRIMARY_SLOT: u8 = 1;
const TWO_PHASE: u8 = 4;
const GEOMETRY: [usize; 3] = [12, 16, 20];
const FULL_REGIONS: usize = 24;

/// A damaged file, locked against writers. What is missing or unreadable in it reads as zeros,
/// since redb refuses every later read after one error.
#[derive(Clone, Debug)]
pub(super) struct Source {
    file: Arc<dyn StorageBackend>,
    file_len: u64,
    header: [u8; HEADER],
    shown_len: u64,
}

impl Source {
    pub fn lock(disk: &dyn Disk) -> Result<Self> {
        let file = disk.open().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::not_found(format!("there is no store at {disk}")),
            _ => translate(cause),
        })?;
        let lock = || file.try_lock_shared_range(Unbounded, Unbounded);
        if disk.is_shared() && !lock().map_err(from_backend)? {
            return Err(translate(DatabaseError::DatabaseAlreadyOpen));
        }
        let file_len = file.len().map_err(from_backend)?;
        let (mut found, mut header) = ([0; HEADER], new_header()?);
        if file_len >= HEADER as u64 {
            file.read(0, &mut found).map_err(from_backend)?;
        }
        if (0..FLAGS).filter(|at| found[*at] != header[*at]).count() > 1 {
            return Err(not_a_store());
        }
        let number = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
        let [page, header_pages, data_pages] = GEOMETRY.map(number).map(u64::from);
        let region = (header_pages + data_pages) * page;
        let regions = u32::try_from(file_len.div_ceil(region)).map_err(|_| not_a_store())?;
        header[FLAGS] = found[FLAGS] & PRIMARY_SLOT | TWO_PHASE;
        header[FULL_REGIONS..].copy_from_slice(&u64::from(regions).to_le_bytes());
        Ok(Self {
            file: file.into(),
            file_len,
            header,
            shown_len: page + u64::from(regions) * region,
        })
    }

    /// The same file as of the commit before its last.
    pub fn previous(&self) -> Self {
        let mut previous = self.clone();
        previous.header[FLAGS] ^= PRIMARY_SLOT;
        previous
    }

    /// In the shared mode redb reads nothing but the tables, not even its record of free space.
    pub fn open(&self) -> Result<ReadOnlyDatabase> {
        let opened = disk::builder(true).open_read_only_with_backend(self.clone());
        opened.map_err(|error| Error::new(ErrorKind::Damaged, translate(error).to_string()))
    }
}

/// The header that redb gives every new store.
fn new_header() -> Result<[u8; HEADER]> {
    let memory = Arc::new(InMemoryBackend::new());
    let database = disk::builder(false).create_with_backend(Backend(memory.clone()));
    let _open = database.map_err(translate)?;
    let mut header = [0; HEADER];
    memory.read(0, &mut header).map_err(from_backend)?;
    Ok(header)
}

/// The whole file is locked already.
macro_rules! answer_locks {
    ($($method:ident -> $output:ty = $answer:expr;)*) => {
        $(fn $method(&self, _: Bound<u64>, _: Bound<u64>) -> Result<$output, BackendError> {
            Ok($answer)
        })*
    };
}

impl StorageBackend for Source {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.shown_len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let held = self.file_len.saturating_sub(offset).min(out.len() as u64);
        let (head, tail) = out.split_at_mut(held as usize);
        tail.fill(0);
        if self.file.read(offset, head).is_err() {
            head.fill(0);
        }
        let header = self.header.iter().skip(offset.min(HEADER as u64) as usize);
        out.iter_mut()
            .zip(header)
            .for_each(|(to, from)| *to = *from);
        Ok(())
    }

    fn set_len(&self, _: u64) -> Result<(), BackendError> {
        Err(io::Error::from(io::ErrorKind::ReadOnlyFilesystem).into())
    }

    fn write(&self, _: u64, _: &[u8]) -> Result<(), BackendError> {
        Err(io::Error::from(io::ErrorKind::ReadOnlyFilesystem).into())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    answer_locks! {
        try_lock_range -> bool = true;
        try_lock_shared_range -> bool = true;
        lock_range -> () = ();
        lock_shared_range -> () = ();
        unlock_range -> () = ();
        query_lock_range -> bool = false;
    }
}
