//! The fuzzing entry point for exports.

use std::io::{self, Write};

use super::NOW;
use crate::editing::{ExportImport, InputFile, Renaming, Watcher};
use crate::error::Result;
use crate::storage::repair::Meter;
use crate::store::Store;
use crate::time::{ManualClock, system_time};

pub(super) struct Silent;

impl Watcher for Silent {
    fn begin(&self, _: &str, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn advance(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn keep_copy(&self) -> Result<()> {
        Ok(())
    }
}

/// An export that passes its check can be stored, and leaves a sound store.
pub fn export(bytes: &[u8]) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let file = InputFile::new("export", file).unwrap();
    let Ok(import) = ExportImport::check(&file, Renaming::default(), None, &Silent) else {
        return;
    };
    let store = new_store();
    import
        .store(&store.engine.begin_edit().unwrap(), &Silent)
        .unwrap();
    assert_sound(&store);
}

pub(super) fn new_store() -> Store {
    let clock = ManualClock::new(system_time(NOW * 1_000));
    let builder = Store::builder_in_memory().zone("UTC").clock(&clock);
    builder.open().unwrap()
}

pub(super) fn assert_sound(store: &Store) {
    let found = (store.engine.access).read(|snapshot| snapshot.verify(&mut Meter::silent()));
    assert_eq!(found.unwrap().damage, []);
}
