//! Logs and messages on standard error, which may have been closed.

use std::fmt::Display;
use std::io::{self, Write};

use tracing::level_filters::LevelFilter;

use crate::render::text;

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
