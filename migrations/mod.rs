//! The schema, as ordered steps. A store's format version is the number of steps it has had.
//!
//! Creating a file runs them all and opening one runs those it lacks, each in one transaction with
//! its record. A released step never changes: it names its tables and encodings itself, so that
//! later code cannot alter what it does.

mod m0001_create_tables;

use super::migrate::Step;

pub(super) const STEPS: &[Step] = &[Step {
    name: "0001_create_tables",
    apply: m0001_create_tables::apply,
}];
