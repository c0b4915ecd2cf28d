//! Where a store's bytes live: in a file, in memory, or on the tests' simulated disk.

use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use redb::StorageBackend;
use redb::backends::{FileBackend, InMemoryBackend};

use super::backend::Backend;
use super::header::Header;
use super::stamp;

/// The widest permissions that a new file gets. Other users may not read it, since that would get
/// round a token that the HTTP API requires.
#[cfg(unix)]
pub(crate) const WIDEST_MODE: u32 = 0o640;

/// Where a store lives. It displays as the name that messages use for it.
pub(crate) trait Disk: fmt::Debug + fmt::Display + Send + Sync + 'static {
    /// Opens the bytes for reading.
    fn open(&self) -> io::Result<Box<dyn StorageBackend>>;

    /// Opens the bytes for writing, creating them if there are none.
    fn create(&self) -> io::Result<Box<dyn StorageBackend>>;

    /// The size in bytes. This fails if what was opened for writing has been deleted or replaced.
    fn size(&self) -> io::Result<u64>;

    /// Whether other processes can open the store, so that locks are needed.
    fn is_shared(&self) -> bool {
        false
    }

    /// Whether the bytes that start with `header` may have been copied from another file.
    fn may_be_copy(&self, _header: &Header) -> bool {
        false
    }
}

/// A store in a file.
#[derive(Debug)]
pub(crate) struct FileDisk {
    /// The absolute path, so that reopening survives a change of the working directory.
    path: PathBuf,
    /// The path as the user gave it, for messages.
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

/// Without inodes a replaced file cannot be told from the original. A missing file is still
/// noticed.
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

    /// Refuses anything but a regular file. Opening a pipe would block, and writing to a device
    /// could do harm.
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
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, WIDEST_MODE);
        let file = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(&self.path)?;
        let metadata = file.metadata()?;
        self.written.get_or_init(|| file_id(&metadata));
        if metadata.len() == 0 {
            narrow_mode(&file, &metadata);
            sync_directory_of(&self.path)?;
        }
        Ok(Box::new(stamp::Stamped::new(file)?))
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

    fn may_be_copy(&self, header: &Header) -> bool {
        !stamp::is_original(&self.path, header)
    }
}

/// Narrows the permissions of an empty file that was made beforehand, as by `touch`, and is
/// becoming a store. Only a file's owner can do so. If the owner is somebody else, the permissions
/// are their choice, so a failure is ignored.
#[cfg(unix)]
fn narrow_mode(file: &File, metadata: &fs::Metadata) {
    use std::os::unix::fs::PermissionsExt;
    let mode = metadata.permissions().mode() & WIDEST_MODE;
    let _ = file.set_permissions(fs::Permissions::from_mode(mode));
}

#[cfg(not(unix))]
fn narrow_mode(_: &File, _: &fs::Metadata) {}

/// Makes a new name durable: without this a power cut can lose a file whose contents were synced.
pub(crate) fn sync_directory_of(path: &Path) -> io::Result<()> {
    match path.parent().map(File::open) {
        Some(Ok(directory)) if cfg!(unix) => directory.sync_all(),
        // Windows journals names itself, and a directory that cannot be read cannot be synced.
        _ => Ok(()),
    }
}

#[cfg(unix)]
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}

#[cfg(not(unix))]
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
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
