//! Turns the errors and panics of redb into this crate's errors, which name the remedy.

use std::io;

use redb::BackendError;

use crate::error::{Error, ErrorKind, Result, contain};

/// How redb names the impossible page that a placeholder points to. `file::page` puts a placeholder
/// where a page fails its checksum.
const PLACEHOLDER_CHILD: &str = "r1048575.0/31";

/// Gives an error of redb or of the system its kind and its message, and keeps it as the source.
/// An `io::Error` that redb has wrapped is unwrapped, so that a caller can downcast to it.
pub(super) fn translate(error: impl Into<redb::Error>) -> Error {
    use redb::Error::*;
    let error = error.into();
    let ours = match &error {
        DatabaseAlreadyOpen | LockProtocolMismatch => held_by_writer(),
        Io(cause) if cause.kind() == io::ErrorKind::InvalidData => not_a_store(),
        Io(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => cut_short(),
        Io(cause) => Error::new(ErrorKind::Io, cause.to_string()),
        UpgradeRequired(_) => not_a_store(),
        Corrupted(cause) if cause.contains(PLACEHOLDER_CHILD) => mismatched_page(),
        Corrupted(cause) => broken(cause),
        TableDoesNotExist(_)
        | TableTypeMismatch(_)
        | TableIsMultimap(_)
        | TypeDefinitionChanged(_) => broken(&error.to_string()),
        _ => Error::new(ErrorKind::Io, error.to_string()),
    };
    match error {
        Io(cause) => ours.caused_by(cause),
        cause => ours.caused_by(cause),
    }
}

pub(super) fn from_backend(error: BackendError) -> Error {
    translate(redb::StorageError::from(error))
}

pub(super) fn held_by_writer() -> Error {
    let message = "the file is in use by another writer; stop that one first (reading and backup work beside it)";
    Error::new(ErrorKind::InUse, message)
}

pub(super) fn not_a_store() -> Error {
    let message = "the file is not a brokerstats store";
    Error::new(ErrorKind::Incompatible, message)
}

pub(super) fn cut_short() -> Error {
    broken("it is cut short")
}

/// The error for damage to the file's own structure, as opposed to a single row.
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

/// Runs `work`, and reports a panic in it as damage. redb trusts the pages that it reads, and can
/// panic on a damaged page.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    contain(work).unwrap_or_else(|panic| Err(broken(&panic)))
}

/// Turns damage into `None`, for a caller that can go on without the value. Other errors stay.
pub(super) fn ignore_damage<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(None),
        outcome => outcome.map(Some),
    }
}
