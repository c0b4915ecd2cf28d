//! Errors keep the cause that the system or redb gave.

use std::error::Error as _;
use std::io;

use super::*;
use crate::error::{Error, ErrorKind};
use crate::storage::FileDisk;

fn open_file(path: &std::path::Path) -> Result<Writer, Error> {
    let access = Arc::new(Access::new(FileDisk::new(path)));
    Writer::open(access, &Options::default(), Default::default())
}

#[test]
fn the_source_of_a_failed_open_is_the_systems_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = open_file(&folder.path().join("missing/stats.redb")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::NotFound);
    assert!(error.to_string().ends_with(&cause.to_string()), "{error}");
}

#[test]
fn the_source_of_a_failure_in_redb_is_redbs_error() {
    let (_writer, access, _) = open();
    let missing = redb::TableDefinition::<&[u8], &[u8]>::new("missing");
    let error = access.read(|snapshot| {
        let table = snapshot.transaction.open_table(missing);
        table.map(drop).map_err(crate::storage::failure::translate)
    });
    let error = error.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
    let cause = error.source().unwrap().downcast_ref();
    assert!(matches!(cause, Some(redb::Error::TableDoesNotExist(_))));
}
