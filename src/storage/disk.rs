//! The one seam between the store and its bytes.

use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use redb::backends::{FileBackend, InMemoryBackend};
use redb::{BackendError, ConcurrencyMode, StorageBackend};

/// Where a store lives. It displays as the name that messages use for it.
pub(crate) trait Disk: fmt::Debug + fmt::Display + Send + Sync + 'static {
    /// Opens the bytes for reading.
    fn open(&self) -> io::Result<Box<dyn StorageBackend>>;

    /// Opens the bytes for writing, creating them if there are none.
    fn create(&self) -> io::Result<Box<dyn StorageBackend>>;

    /// Fails if what was opened for writing has since been deleted or replaced.
    fn size(&self) -> io::Result<u64>;

    /// Whether other processes can open it, so that it must be locked.
    fn is_shared(&self) -> bool {
        false
    }
}

#[derive(Debug)]
pub(crate) struct FileDisk {
    /// Absolute, so that reopening survives a change of the working directory.
    path: PathBuf,
    shown: PathBuf,
    /// The file that was opened for writing.
    written: OnceLock<FileId>,
}

type FileId = (u64, u64);

#[cfg(unix)]
fn file_id(file: &fs::Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

/// Only a missing file is noticed here, and not a replaced one.
#[cfg(not(unix))]
fn file_id(_: &fs::Metadata) -> FileId {
    (0, 0)
}

impl FileDisk {
    pub fn new(path: &Path) -> Self {
        Self {
            path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()),
            shown: path.to_owned(),
            written: OnceLock::new(),
        }
    }

    /// Opening a pipe would block, and writing to a device could do harm.
    fn require_regular(&self) -> io::Result<()> {
        match fs::metadata(&self.path) {
            Ok(found) if found.is_dir() => {
                Err(io::Error::other("it is a directory; name a file in it"))
            }
            Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for FileDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown.display().fmt(f)
    }
}

impl Disk for FileDisk {
    fn open(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.require_regular()?;
        Ok(Box::new(FileBackend::new(File::open(&self.path)?)))
    }

    fn create(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.require_regular()?;
        let mut options = OpenOptions::new();
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.path)?;
        let metadata = file.metadata()?;
        self.written.get_or_init(|| file_id(&metadata));
        if metadata.len() == 0 {
            sync_directory_of(&self.path)?;
        }
        Ok(Box::new(FileBackend::new(file)))
    }

    fn size(&self) -> io::Result<u64> {
        let metadata = fs::metadata(&self.path)?;
        if self
            .written
            .get()
            .is_some_and(|id| *id != file_id(&metadata))
        {
            return Err(io::Error::other(
                "it has been replaced by another file; restart to use that one",
            ));
        }
        Ok(metadata.len())
    }

    fn is_shared(&self) -> bool {
        true
    }
}

/// Makes a new name durable: without this a power cut can lose a file whose contents were synced.
pub(super) fn sync_directory_of(path: &Path) -> io::Result<()> {
    match path.parent().map(File::open) {
        Some(Ok(directory)) if cfg!(unix) => directory.sync_all(),
        // Windows journals names itself, and a directory that cannot be read cannot be synced.
        _ => Ok(()),
    }
}

/// Bytes that last as long as the store.
#[derive(Clone, Debug, Default)]
pub(crate) struct MemoryDisk(Arc<InMemoryBackend>);

impl fmt::Display for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the in-memory store")
    }
}

impl Disk for MemoryDisk {
    fn open(&self) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(Backend(self.0.clone())))
    }

    fn create(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.open()
    }

    fn size(&self) -> io::Result<u64> {
        self.0.len().map_err(io::Error::other)
    }
}

/// redb's default of 1 GiB is no faster.
const CACHE_BYTES: usize = 16 << 20;

pub(super) fn builder(shared: bool) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    if shared {
        builder.set_concurrency_mode(ConcurrencyMode::SingleWriter);
    }
    builder
}

/// Lets redb, which takes a backend by value, have one whose type is not known.
#[derive(Debug)]
pub(super) struct Backend(pub Arc<dyn StorageBackend>);

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        $(fn $method(&self, $($argument: $type),*) -> Result<$output, BackendError> {
            self.0.$method($($argument),*)
        })*
    };
}

impl StorageBackend for Backend {
    delegate! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        set_len(len: u64) -> ();
        sync_data() -> ();
        write(offset: u64, data: &[u8]) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}
