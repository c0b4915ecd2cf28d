//! Turns redb's errors and panics into ours.

use std::io;

use redb::BackendError;

use super::file::is_placeholder_error;
use crate::error::{Error, ErrorKind, Result, contain};

pub(super) fn translate(error: impl Into<redb::Error>) -> Error {
    use redb::Error::*;
    let (kind, message) = match error.into() {
        DatabaseAlreadyOpen | LockProtocolMismatch => (
            ErrorKind::InUse,
            "the file is in use by another writer; stop that one first (reading and backup work beside it)".to_owned(),
        ),
        Io(cause) if cause.kind() == io::ErrorKind::InvalidData => return not_a_store(),
        Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return broken("it is cut short"),
        Io(cause) => (ErrorKind::Io, cause.to_string()),
        UpgradeRequired(_) => return not_a_store(),
        Corrupted(cause) if is_placeholder_error(&cause) => return mismatched_page(),
        Corrupted(cause) => return broken(&cause),
        error @ (TableDoesNotExist(_)
        | TableTypeMismatch(_)
        | TableIsMultimap(_)
        | TypeDefinitionChanged(_)) => return broken(&error.to_string()),
        error => (ErrorKind::Io, error.to_string()),
    };
    Error::new(kind, message)
}

pub(super) fn from_backend(error: BackendError) -> Error {
    translate(redb::StorageError::from(error))
}

pub(super) fn not_a_store() -> Error {
    Error::new(
        ErrorKind::Incompatible,
        "the file is not a brokerstats store",
    )
}

pub(super) fn broken(cause: &str) -> Error {
    Error::damaged(format!(
        "the file is damaged ({cause}); copy what is readable with `brokerstats salvage`, or restore a backup"
    ))
}

pub(super) fn mismatched_page() -> Error {
    broken(
        "a page fails its checksum, as happens when a store in use is copied without `brokerstats backup`",
    )
}

/// redb trusts the pages that it reads, and can panic on a damaged one.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    contain(work).unwrap_or_else(|panic| Err(broken(&panic)))
}
