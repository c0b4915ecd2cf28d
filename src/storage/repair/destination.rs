//! A new store that is built under a hidden name, and gets its own only when whole and checked.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Bound::Unbounded;
use std::path::{Path, PathBuf};

use redb::{CompactionMode, Database};

use super::{Meter, verify};
use crate::error::{Error, ErrorKind, Result};
use crate::storage::disk::{self, Backend, sync_directory_of};
use crate::storage::failure::{guarded, translate};
use crate::storage::{Access, Disk, FileDisk};

#[derive(Debug)]
pub(crate) struct Destination {
    path: PathBuf,
    draft: PathBuf,
    overwrite: bool,
}

impl Destination {
    /// Refuses at once what could not be published later.
    pub fn new(source: &Path, path: &Path, overwrite: bool) -> Result<Self> {
        let shown = path.display();
        if is_same_file(source, path) {
            let message = format!("{shown} is the store itself; name another file");
            return Err(Error::invalid(message));
        }
        let name = path.file_name();
        if name.is_none() || fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            let message = format!("{shown} is not a regular file; name the file to write");
            return Err(Error::invalid(message));
        }
        let unique = RandomState::new().hash_one(path);
        let destination = Self {
            path: path.to_owned(),
            draft: path.with_file_name(format!(".brokerstats-{unique:016x}.partial")),
            overwrite,
        };
        destination.claim()?;
        let mut options = OpenOptions::new();
        // The copy is no more readable than the store.
        #[cfg(unix)]
        if let Ok(found) = fs::metadata(source) {
            use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
            options.mode(found.mode() & 0o666 | 0o600);
        }
        let created = options
            .write(true)
            .create_new(true)
            .open(&destination.draft);
        created.map_err(|cause| destination.cannot_write(cause))?;
        Ok(destination)
    }

    /// Starts the draft afresh.
    pub(super) fn create(&self) -> Result<Database> {
        File::create(&self.draft).map_err(|cause| self.cannot_write(cause))?;
        let file = FileDisk::new(&self.draft).create();
        let file = Backend(file.map_err(|cause| self.cannot_write(cause))?.into());
        let database = disk::builder(false).create_with_backend(file);
        database.map_err(|cause| self.cannot_write(cause))
    }

    /// Packs and checks the draft, gives it its name, and returns its size.
    pub(super) fn publish(self, mut database: Database, meter: &mut Meter<'_>) -> Result<u64> {
        meter.begin("packing", 0);
        let packed = guarded(|| {
            let packed = database.compact(CompactionMode::Maximum);
            packed.map_err(translate)?;
            database.close().map_err(translate)
        });
        packed.map_err(|cause| self.cannot_write(cause))?;
        let found = verify(&Access::new(FileDisk::new(&self.draft)), meter)?;
        if let Some(finding) = found.damage.first() {
            return Err(Error::damaged(format!(
                "the copy would be damaged ({finding}); `brokerstats verify` lists the store's damage"
            )));
        }
        let _claim = self.claim()?;
        self.rename().map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => self.exists(),
            _ => self.cannot_write(cause),
        })
    }

    fn rename(&self) -> io::Result<u64> {
        let draft = OpenOptions::new().write(true).open(&self.draft)?;
        draft.sync_all()?;
        // Unlike a rename, a link fails if the name has been taken meanwhile.
        match (!self.overwrite).then(|| fs::hard_link(&self.draft, &self.path)) {
            Some(Ok(())) => fs::remove_file(&self.draft)?,
            Some(Err(cause)) if cause.kind() == io::ErrorKind::AlreadyExists => return Err(cause),
            // Some file systems have no links.
            _ => fs::rename(&self.draft, &self.path)?,
        }
        sync_directory_of(&std::path::absolute(&self.path)?)?;
        Ok(draft.metadata()?.len())
    }

    /// Checks that the name may be taken, and keeps writers out of the file that has it now.
    fn claim(&self) -> Result<Option<Box<dyn redb::StorageBackend>>> {
        if !self.overwrite && self.path.symlink_metadata().is_ok() {
            return Err(self.exists());
        }
        let old = FileDisk::new(&self.path).open().ok();
        match old
            .as_ref()
            .map(|old| old.try_lock_shared_range(Unbounded, Unbounded))
        {
            Some(Ok(false)) => Err(Error::new(
                ErrorKind::InUse,
                format!(
                    "{} is in use by a writer; stop that one first",
                    self.path.display()
                ),
            )),
            _ => Ok(old),
        }
    }

    fn exists(&self) -> Error {
        let shown = self.path.display();
        Error::conflict(format!(
            "{shown} exists; name another file, or add --force to replace it"
        ))
    }

    pub(super) fn cannot_write(&self, cause: impl std::fmt::Display) -> Error {
        Error::io(format_args!("write {}", self.path.display()), cause)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // It is gone already if it was published.
        let _ = fs::remove_file(&self.draft);
    }
}

#[cfg(unix)]
fn is_same_file(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path| fs::metadata(path).map(|found| (found.dev(), found.ino()));
    matches!((identity(a), identity(b)), (Ok(a), Ok(b)) if a == b)
}

#[cfg(not(unix))]
fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
