//! What a command can ask to have done to a store.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::alerts;
use crate::cli::history::{Job, Place, with_store};
use crate::editing::Watcher;
use crate::error::Result;
use crate::query::Reader;
use crate::render::text;
use crate::store::Store;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Silence { matching: String, length: Duration },
    Edit(Job),
}

impl Request {
    /// Carries it out on a store that is open, and returns what to print.
    pub(crate) fn carry_out(
        &self,
        store: &Store,
        files: Vec<(String, File)>,
        watcher: &dyn Watcher,
    ) -> Result<String> {
        match self {
            Self::Edit(job) => {
                job.carry_out(files, &Place::Server(&store.engine.begin_edit()?), watcher)
            }
            Self::Silence { matching, length } => {
                let (until, shown) = (
                    alerts::silence(store, matching, *length)?,
                    text::escaped(matching),
                );
                Ok(match length.is_zero() {
                    true => format!("lifted the silence of {shown}"),
                    false => format!("silenced {shown} until {}", text::second(until)),
                })
            }
        }
    }

    pub(super) fn carry_out_alone(
        &self,
        db: &Path,
        files: Vec<(String, File)>,
        watcher: &dyn Watcher,
    ) -> Result<String> {
        match self {
            Self::Edit(job) => job.carry_out(files, &Place::File(db), watcher),
            Self::Silence { .. } => {
                // Opening a store for writing would create it.
                Reader::open(db)?;
                with_store(db, Store::builder(db), |store| {
                    self.carry_out(store, files, watcher)
                })
            }
        }
    }
}
