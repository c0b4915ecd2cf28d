//! `brokerstats info`.

use std::path::Path;
use std::time::Duration;

use indicatif::BinaryBytes;
use serde_json::Value;

use super::read::Format;
use super::table::{Column, Table};
use super::terminal::{self, Output, cannot_write};
use super::text::grouped;
use crate::error::Result;
use crate::query::{Info, Reader};
use crate::time::format_duration;

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {
    /// How to print the answer
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
}

pub(super) fn run(db: &Path, arguments: Arguments) -> Result<()> {
    let info = Reader::open(db)?.info()?;
    terminal::print(|output| match arguments.format {
        Format::Table => write_table(db, &info, output),
        Format::Json => output.line(serde_json::to_string(&info).map_err(cannot_write)?),
        Format::Csv => write_csv(&info, output),
    })
}

fn write_table(db: &Path, info: &Info, output: &mut Output) -> Result<()> {
    let limit = |limit: Option<Duration>| limit.map_or_else(|| "forever".into(), format_duration);
    let span = match info.first_day.zip(info.last_day) {
        Some((first, last)) => format!("{first} to {last}"),
        None => "no data yet".into(),
    };
    let mut table = Table::new([Column::Left(""); 2]);
    for (name, value) in [
        ("file", db.display().to_string()),
        ("size", BinaryBytes(info.file_bytes).to_string()),
        (
            "disk budget",
            info.max_size
                .map_or_else(|| "none".into(), |bytes| BinaryBytes(bytes).to_string()),
        ),
        ("format", info.format.to_string()),
        ("zone", info.zone.clone()),
        ("keeps minutes", limit(info.keep_minutes)),
        ("keeps hours", limit(info.keep_hours)),
        ("keeps days", limit(info.keep_days)),
        ("brokers", grouped(info.brokers)),
        ("series", grouped(info.series)),
        ("span", span),
        ("last commit", info.last_commit.to_string()),
    ] {
        table.row([name, &value]);
    }
    if info.simulated {
        table.row(["traffic", "simulated"]);
    }
    table.write(output)
}

/// The JSON's fields, one a row.
fn write_csv(info: &Info, output: &mut Output) -> Result<()> {
    let json = serde_json::to_value(info).map_err(cannot_write)?;
    let mut csv = csv::Writer::from_writer(output);
    csv.write_record(["field", "value"]).map_err(cannot_write)?;
    for (field, value) in json.as_object().into_iter().flatten() {
        let value = match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        csv.write_record([field, &value]).map_err(cannot_write)?;
    }
    csv.flush().map_err(cannot_write)
}
