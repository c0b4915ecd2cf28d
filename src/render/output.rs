//! Where a command's answer is written.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use crate::error::{BoxedError, Error, Result};

/// Standard output, buffered.
pub(crate) struct Output {
    buffer: BufWriter<io::StdoutLock<'static>>,
    is_pipe_closed: bool,
}

impl Output {
    /// Lends `write` standard output. A pipe that is closed early, as by `head`, is not an error.
    pub fn print(write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut output = Self {
            buffer: BufWriter::new(io::stdout().lock()),
            is_pipe_closed: false,
        };
        let outcome = write(&mut output).and_then(|()| output.check(Write::flush));
        outcome.or_else(|error| output.is_pipe_closed.then_some(()).ok_or(error))
    }

    pub fn line(&mut self, text: impl Display) -> Result<()> {
        self.check(|buffer| writeln!(buffer, "{text}"))
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.check(|buffer| buffer.write_all(bytes))
    }

    /// Runs a write, and notes whether it failed because the pipe is closed.
    fn check(
        &mut self,
        write: impl FnOnce(&mut (dyn Write + 'static)) -> io::Result<()>,
    ) -> Result<()> {
        write(&mut self.buffer).map_err(|cause| {
            self.is_pipe_closed |= cause.kind() == io::ErrorKind::BrokenPipe;
            cannot_write(cause)
        })
    }
}

pub(crate) fn cannot_write(cause: impl Into<BoxedError>) -> Error {
    Error::io("write to standard output", cause)
}
