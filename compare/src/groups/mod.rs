//! The groups of rows, each of which can run alone.

mod record;

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use crate::report::Row;

type Group = fn(&Run) -> Result<Vec<Row>>;

pub const GROUPS: [(&str, Group); 1] = [("record", record::rows)];

/// What the groups of one run share.
pub struct Run {
    is_quick: bool,
    folder: TempDir,
    paths: Cell<u32>,
}

impl Run {
    pub fn new(is_quick: bool) -> Result<Self> {
        Ok(Self {
            is_quick,
            // Beside the program, because the system's temporary folder may not be on a disk.
            folder: TempDir::new_in(std::env::current_exe()?.with_file_name(""))?,
            paths: Cell::new(0),
        })
    }

    fn size<T>(&self, full: T, quick: T) -> T {
        if self.is_quick { quick } else { full }
    }

    /// A path that nothing has used, and that is deleted with the run.
    fn fresh_path(&self) -> PathBuf {
        let number = self.paths.replace(self.paths.get() + 1);
        self.folder.path().join(number.to_string())
    }
}
