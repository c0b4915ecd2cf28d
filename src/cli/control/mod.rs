//! Commands that change a store whether or not a server has it open.
//!
//! A command makes a [`Request`]. If a server listens on the socket beside the file, the command
//! passes the request to it, and otherwise opens the store itself. The same code runs either way.

#[cfg(unix)]
pub(super) mod exchange;
mod request;
#[cfg(unix)]
pub(super) mod socket;

use std::fs::File;
use std::path::Path;

pub(crate) use self::request::Request;
use crate::editing::Watcher;
use crate::error::Result;

impl Request {
    /// Carries it out on the store at `db`, and returns what to print.
    pub fn run(
        self,
        db: &Path,
        files: Vec<(String, File)>,
        watcher: &dyn Watcher,
    ) -> Result<String> {
        #[cfg(unix)]
        if let Some(stream) = socket::connect(db)? {
            return exchange::ask(&stream, self, &files, watcher);
        }
        self.carry_out_alone(db, files, watcher)
    }
}
