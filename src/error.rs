//! The one error type, and helpers for its messages.
//!
//! Every message is complete by itself, and a user's text appears in it only through [`Quoted`].
//! This is the lowest layer, and imports no other.

use std::fmt;
use std::sync::Arc;

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names the cause and, where there is one, the remedy.
///
/// The message is complete by itself. Where the failure came from the system or from another crate,
/// [`source`](std::error::Error::source) gives that error too, for programs to inspect.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The error of the system or of another crate, or a sentence in place of one.
pub(crate) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

// An error is never changed after it is made, so a panic cannot leave it half written.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

/// The class of an [`Error`], for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, parameter or event is malformed or past a limit.
    Invalid,
    /// The file, broker, stat or key does not exist.
    NotFound,
    /// The request contradicts what is stored, such as the store's zone.
    Conflict,
    /// Another writer has the file open.
    InUse,
    /// The file is not a brokerstats store, or has a format that this build cannot read.
    Incompatible,
    /// Stored bytes fail their checksum or cannot be decoded.
    Damaged,
    /// The disk or the network failed.
    Io,
    /// A commit failed in a way that may have left it on disk.
    OutcomeUnknown,
    /// The time-out passed first. The work goes on in the background.
    TimedOut,
    /// The store has been closed.
    Closed,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            source: None,
        }
    }

    /// Keeps `cause` as this error's source.
    pub(crate) fn caused_by(self, cause: impl Into<BoxedError>) -> Self {
        let source = Some(cause.into().into());
        Self { source, ..self }
    }

    /// Replaces the kind and the message, and keeps the source.
    pub(crate) fn reworded(self, kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            ..self
        }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    /// An I/O error that reads `cannot {action}: {cause}`, and keeps `cause` as its source.
    pub(crate) fn io(action: impl fmt::Display, cause: impl Into<BoxedError>) -> Self {
        let cause = cause.into();
        Self::new(ErrorKind::Io, format!("cannot {action}: {cause}")).caused_by(cause)
    }

    /// Says where the error arose, as `place: message`.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        let message = format!("{place}: {}", self.message);
        Self { message, ..self }
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&**self.source.as_ref()?)
    }
}

/// Shows a user's text in a message: in backquotes, shortened, and with control characters escaped.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_CHARACTERS: usize = 80;
        f.write_str("`")?;
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(SHOWN_CHARACTERS) {
            match character {
                '"' | '\'' | '\\' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(characters.next().map_or("`", |_| "…`"))
    }
}

/// Runs `work`, and turns a panic in it into that panic's message.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|payload| {
        let literal = payload.downcast_ref::<&str>().copied();
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        literal.or(formatted).unwrap_or("no message").to_owned()
    })
}
