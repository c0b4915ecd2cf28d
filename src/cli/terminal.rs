//! Standard output and standard error, either of which may have been closed.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use tracing::level_filters::LevelFilter;

use super::text;
use crate::error::{Error, Result};

/// Sends what the library logs to standard error.
pub(super) fn start_log(level: LevelFilter) {
    let log = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(level)
        .with_target(false)
        // It would report a closed standard error on standard error, by panicking.
        .log_internal_errors(false);
    let _ = log.try_init();
}

/// Writes a line to standard error. If that fails, there is nobody left to tell.
pub(super) fn say(message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.split('\n').map(text::escaped).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// Lends `write` standard output. A reader that has had enough, such as `head`, is not an error.
pub(super) fn print(write: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
    let mut output = Output {
        buffer: BufWriter::new(io::stdout().lock()),
        reader_left: false,
    };
    let outcome = write(&mut output).and_then(|()| output.flush().map_err(cannot_write));
    if output.reader_left { Ok(()) } else { outcome }
}

/// Standard output, buffered.
pub(super) struct Output {
    buffer: BufWriter<io::StdoutLock<'static>>,
    reader_left: bool,
}

impl Output {
    pub fn line(&mut self, text: impl Display) -> Result<()> {
        writeln!(self, "{text}").map_err(cannot_write)
    }

    /// Encoders wrap the errors that they meet, so a closed pipe is noted where it arises.
    fn watch<T>(&mut self, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| self.reader_left |= error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outcome = self.buffer.write(bytes);
        self.watch(outcome)
    }

    fn flush(&mut self) -> io::Result<()> {
        let outcome = self.buffer.flush();
        self.watch(outcome)
    }
}

pub(super) fn cannot_write(cause: impl Into<crate::error::BoxedError>) -> Error {
    Error::io("write to standard output", cause)
}
