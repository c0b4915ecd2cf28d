//! Tells a file that its writer left from a copy of that file, whose bytes can look the same.
//!
//! The writer keeps a *stamp*: an extended attribute that names the file's inode and its latest
//! commit. A copy has another inode, and a copy that was written over the original has an earlier
//! commit. A stamp only spares a check of every page, so on a file system without attributes
//! nothing is lost but time.

use std::fs::File;
use std::path::Path;

use parking_lot::Mutex;
use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

use super::backend::forward;
use super::header::Header;

/// A writer's file, which is stamped at each commit.
#[derive(Debug)]
pub(crate) struct Stamped {
    backend: FileBackend,
    file: File,
    /// The checksum of the commit that was stamped last.
    commit: Mutex<Vec<u8>>,
}

impl Stamped {
    pub fn new(file: File) -> std::io::Result<Self> {
        Ok(Self {
            backend: FileBackend::new(file.try_clone()?),
            file,
            commit: Mutex::default(),
        })
    }
}

impl StorageBackend for Stamped {
    forward!(backend: len, read, set_len, sync_data, locks, query_lock_range);

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.backend.write(offset, data)?;
        if let Some(header) = Header::at(offset, data) {
            let mut commit = self.commit.lock();
            if *commit != header.commit_checksum() {
                header.commit_checksum().clone_into(&mut commit);
                attribute::set(&self.file, &commit);
            }
        }
        Ok(())
    }
}

/// Whether the commit in `header` was made in this very file.
pub(crate) fn is_original(path: &Path, header: &Header) -> bool {
    attribute::holds(path, header.commit_checksum())
}

#[cfg(unix)]
mod attribute {
    use std::fs::{File, Metadata};
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    use xattr::FileExt;

    const NAME: &str = "user.brokerstats.commit";

    fn value(file: &Metadata, commit: &[u8]) -> Vec<u8> {
        [&file.ino().to_le_bytes(), commit].concat()
    }

    pub fn set(file: &File, commit: &[u8]) {
        let metadata = file.metadata();
        let _ = metadata.and_then(|metadata| file.set_xattr(NAME, &value(&metadata, commit)));
    }

    pub fn holds(path: &Path, commit: &[u8]) -> bool {
        let held = xattr::get_deref(path, NAME).ok().flatten();
        (path.metadata()).is_ok_and(|metadata| held == Some(value(&metadata, commit)))
    }
}

#[cfg(not(unix))]
mod attribute {
    pub fn set(_: &std::fs::File, _: &[u8]) {}

    pub fn holds(_: &std::path::Path, _: &[u8]) -> bool {
        false
    }
}
