//! One commit of a file, for a reader outside the writer's process.
//!
//! A view reads the header once and shows redb that copy from then on, so redb sees a file that
//! stands still while the writer goes on committing. The view *pins* its commit with a lock, which
//! asks the writer not to reuse the commit's pages.
//!
//! A view holds no lock that a writer waits for, so its process may be paused at any moment. In
//! return the writer may ignore an old pin (see `pins`), so every page must be checked as it is
//! read (see `checked`).

use std::io;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use redb::{BackendError, StorageBackend};

use super::disk::Disk;
use super::header::Header;
use super::locks::{self, LockByte};
use super::pins::Attempt;
use crate::error::Result;
use crate::storage::failure::{from_backend, translate};

/// A read-only file whose header and length stay as they were when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct View {
    file: Arc<OpenFile>,
    header: Header,
    len: u64,
    pub has_writer: bool,
    /// Whether a part that the disk cannot read is given as zeros, for a salvage to step over.
    skips_errors: bool,
}

/// Closes the file, which releases its locks, when the last view of it is dropped.
#[derive(Debug)]
struct OpenFile(Box<dyn StorageBackend>);

impl Drop for OpenFile {
    fn drop(&mut self) {
        let _ = self.0.close();
    }
}

impl View {
    /// Pins the latest commit. Returns `None` if there is no file, or its creation was cut short.
    pub fn open(disk: &dyn Disk, attempt: Attempt) -> Result<Option<Self>> {
        let owner = match disk.open() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => OpenFile(file.map_err(translate)?),
        };
        let (file, is_shared) = (owner.0.as_ref(), disk.is_shared());
        let is_held = |byte: LockByte| -> Result<bool> {
            Ok(is_shared && byte.is_held(file)? && !locks::WHOLE_FILE.is_held(file)?)
        };
        if let Some(retry) = attempt.lock().filter(|_| is_shared) {
            retry.share(file)?;
        }
        loop {
            let Some(found) = Header::read(file)? else {
                return Ok(None);
            };
            let has_writer = is_held(locks::RUNNING_WRITER)?;
            let header = found.clone().published(has_writer);
            let pin = header.transaction_id().and_then(LockByte::pin);
            let pin = pin.filter(|_| is_shared);
            pin.map_or(Ok(()), |pin| pin.share(file))?;
            let len = file.len().map_err(from_backend)?;
            let is_compacting = is_held(locks::COMPACTION)?;
            // If the header reads the same a second time, it was not half written, and its commit
            // was still the latest when the pin was taken. Otherwise the pin is released for
            // another try.
            if !is_compacting && Header::read(file)?.as_ref() == Some(&found) {
                header.require_len(len)?;
                return Ok(Some(Self {
                    file: Arc::new(owner),
                    header,
                    len,
                    has_writer,
                    skips_errors: false,
                }));
            }
            pin.map_or(Ok(()), |pin| pin.release(file))?;
            if is_compacting {
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    /// A view of a damaged file under [`Header::normalized`]. The caller must keep writers out.
    pub fn normalized(file: Box<dyn StorageBackend>) -> Result<Self> {
        let file = Arc::new(OpenFile(file));
        let (header, len) = Header::normalized(file.0.as_ref())?;
        Ok(Self {
            file,
            header,
            len,
            has_writer: false,
            skips_errors: true,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The same file under another header.
    pub fn with_header(&self, edit: impl FnOnce(Header) -> Header) -> Self {
        Self {
            header: edit(self.header.clone()),
            ..self.clone()
        }
    }

    /// Whether a writer has committed since, and so may have reused pages of this commit.
    pub fn is_outdated(&self) -> Result<bool> {
        let latest = Header::read(self.file.0.as_ref())?;
        Ok(latest.is_none_or(|latest| latest.commit_checksum() != self.header.commit_checksum()))
    }

    /// Reads from the file, and gives zeros for what lies past its end. No checksum accepts those
    /// zeros, whereas an error would make redb refuse every later read.
    fn read_file(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let file = &self.file.0;
        match file.read(offset, out) {
            Err(BackendError::Io(cause)) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                out.fill(0);
                let held = file.len()?.saturating_sub(offset).min(out.len() as u64);
                // This read fails if a writer shortens the file further. The page then fails its
                // checksum, so the error is not needed.
                let _ = file.read(offset, &mut out[..held as usize]);
            }
            Err(_) if self.skips_errors => out.fill(0),
            outcome => outcome?,
        }
        Ok(())
    }
}

/// Implements lock methods that succeed without locking. A view already holds the locks it needs.
macro_rules! grant {
    ($($method:ident -> $output:ty = $answer:expr;)*) => {
        $(fn $method(&self, _: Bound<u64>, _: Bound<u64>) -> Result<$output, BackendError> {
            Ok($answer)
        })*
    };
}

impl StorageBackend for View {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        // The file's own header is not read again, since on Windows a writer's lock can forbid it.
        let in_header = self.header.copy_to(offset, out);
        match &mut out[in_header..] {
            [] => Ok(()),
            rest => self.read_file(offset + in_header as u64, rest),
        }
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

    grant! {
        try_lock_range -> bool = true;
        try_lock_shared_range -> bool = true;
        lock_range -> () = ();
        lock_shared_range -> () = ();
        unlock_range -> () = ();
    }

    /// redb reads a file that is marked as open only if a writer is running. A killed writer's last
    /// commit is as whole as a running writer's, so redb is told that a writer runs.
    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool, BackendError> {
        Ok((start, end) == locks::RUNNING_WRITER.range() && !self.header.needs_repair())
    }
}
