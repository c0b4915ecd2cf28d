//! Opens a file that redb would refuse, by showing redb a header whose fixed fields have been
//! reset.

use std::io;

use redb::ReadOnlyDatabase;

use crate::error::{Error, ErrorKind, Result};
use crate::storage::failure::translate;
use crate::storage::file::{
    Checked, Disk, Header, Mismatches, Tolerance, View, locks, redb_builder,
};

/// One commit of a damaged file, locked against writers.
pub(super) struct DamagedFile {
    view: View,
    pub mismatches: Mismatches,
}

impl DamagedFile {
    pub fn lock(disk: &dyn Disk) -> Result<Self> {
        let file = disk.open().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::not_found(format!("there is no store at {disk}")),
            _ => translate(cause),
        })?;
        if disk.is_shared() {
            // Writers are kept out, because the new file is meant to replace this file and would
            // lack whatever they added.
            locks::SALVAGE.share(file.as_ref())?;
            locks::WRITER.share(file.as_ref())?;
        }
        Ok(Self {
            view: View::normalized(file)?,
            mismatches: Mismatches::default(),
        })
    }

    /// The same file as of the commit before its last.
    pub fn previous(&self) -> Self {
        Self {
            view: self.view.with_header(Header::previous),
            mismatches: Mismatches::default(),
        }
    }

    /// Opens redb in its shared mode, in which it reads nothing but the tables, and so does not
    /// need its record of free pages.
    pub fn open(&self) -> Result<ReadOnlyDatabase> {
        let file = Checked::for_reader(self.view.clone(), Tolerance::Salvage, &self.mismatches);
        let opened = redb_builder(true).open_read_only_with_backend(file);
        opened.map_err(|error| {
            let error = translate(error);
            let message = error.to_string();
            error.reworded(ErrorKind::Damaged, message)
        })
    }
}
