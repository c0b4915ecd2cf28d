//! The schema, as ordered steps. A store's format version is the number of steps it has had.
//!
//! Creating a file runs every step, and opening a file runs the steps that it lacks. Each step
//! commits together with the record that it has run. A released step never changes: it spells out
//! the keys and records of its own time, so that later types cannot alter what it does. A test on
//! each format's sample file holds the steps to that. The steps are part of the `storage` layer,
//! and may use what it may.

mod m0001_create_tables;
mod m0002_format_2;

use crate::storage::migrate::MigrationStep;

pub(crate) const STEPS: &[MigrationStep] = &[
    MigrationStep {
        name: "0001_create_tables",
        apply: m0001_create_tables::apply,
    },
    MigrationStep {
        name: "0002_format_2",
        apply: m0002_format_2::apply,
    },
];
