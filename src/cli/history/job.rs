//! The jobs that change history, as they run in a command or in a server.

use std::fmt::Write;
use std::fs::File;

use serde::{Deserialize, Serialize};

use super::flags::ImportFlags;
use super::place::Place;
use super::{import_export, import_logs};
use crate::editing::{self, InputFile, Preview, Selection, Sink, Watcher};
use crate::error::{Error, Result};
use crate::render::text::{self, grouped};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Job {
    /// Its files are the ones to read.
    Import(ImportFlags),
    /// Its one file takes the copy.
    Forget(Selection),
}

impl Job {
    /// Returns what to print. The command has opened `files`, so a server reads and writes nothing
    /// that the command's user could not.
    pub(in crate::cli) fn carry_out(
        &self,
        files: Vec<(String, File)>,
        place: &Place<'_>,
        watcher: &dyn Watcher,
    ) -> Result<String> {
        match (self, &files[..]) {
            (Self::Forget(selection), [(name, file)]) => {
                let copy = Sink { file, name };
                let gone = place.edit(
                    |builder| builder,
                    |turn| editing::forget(turn, selection, copy, watcher),
                )?;
                let (gone, name) = (describe(&gone), text::shell_word(name));
                Ok(format!(
                    "forgot {gone}\nsaved in {name}; `import` of that file undoes this"
                ))
            }
            (Self::Forget(_), _) => Err(Error::invalid("a forget needs one file for its copy")),
            (Self::Import(flags), _) => {
                let files = files
                    .into_iter()
                    .map(|(name, file)| InputFile::new(&name, file));
                import(flags, files.collect::<Result<_>>()?, place, watcher)
            }
        }
    }
}

fn import(
    flags: &ImportFlags,
    files: Vec<InputFile>,
    place: &Place<'_>,
    watcher: &dyn Watcher,
) -> Result<String> {
    flags.check()?;
    for file in &files {
        match editing::is_export(file)? {
            true if files.len() == 1 => {
                return import_export::carry_out(flags, file, place, watcher);
            }
            true => {
                return Err(Error::invalid(format!(
                    "{} is an export; import each export on its own",
                    file.name
                )));
            }
            false => {}
        }
    }
    import_logs::carry_out(flags, files, place, watcher)
}

/// What a `forget` removes: its brokers and time, and then a row for each stat.
pub(in crate::cli) fn describe(preview: &Preview) -> String {
    const NAMED_BROKERS: usize = 10;
    let named = Vec::from_iter(
        preview
            .brokers
            .iter()
            .take(NAMED_BROKERS)
            .map(ToString::to_string),
    );
    let mut text = format!("from {}", named.join(", "));
    if let Some(more) = preview
        .brokers
        .len()
        .checked_sub(NAMED_BROKERS)
        .filter(|more| *more > 0)
    {
        let _ = write!(text, " and {more} more");
    }
    if let Some(covered) = &preview.covered {
        let _ = write!(
            text,
            ", {} to {}",
            text::minute(covered.start),
            text::minute(covered.end)
        );
    }
    let width = preview.stats.keys().map(String::len).max().unwrap_or(0);
    for (stat, (series, sum)) in &preview.stats {
        let sum = sum
            .map(|sum| format!(", adding up to {}", grouped(sum)))
            .unwrap_or_default();
        let _ = write!(
            text,
            "\n  {stat:width$} {:>9} series{sum}",
            grouped(*series)
        );
    }
    if preview.happenings > 0 {
        let _ = write!(
            text,
            "\n  entries of the timeline: {}",
            grouped(preview.happenings)
        );
    }
    if preview.shared_seconds > 0 {
        let minutes = preview.shared_seconds.div_ceil(60);
        let _ = write!(
            text,
            "\n  minutes in which the counts of another source go too: {minutes}"
        );
    }
    text
}
