//! `brokerstats info`.

use std::path::Path;
use std::time::Duration;

use indicatif::BinaryBytes;

use super::questions::OutputFormat;
use crate::error::Result;
use crate::query::{Info, Reader};
use crate::render::csv::json_cell;
use crate::render::text::grouped;
use crate::render::{CsvWriter, Left, Output, TextTable, cannot_write};
use crate::time::format_duration;

pub(super) fn run(db: &Path, format: OutputFormat) -> Result<()> {
    let info = Reader::open(db)?.info()?;
    Output::print(|output| match format {
        OutputFormat::Table => write_table(db, &info, output),
        OutputFormat::Json => output.line(serde_json::to_string(&info).map_err(cannot_write)?),
        OutputFormat::Csv => write_csv(&info, output),
    })
}

fn write_table(db: &Path, info: &Info, output: &mut Output) -> Result<()> {
    let limit = |limit: Option<Duration>| limit.map_or_else(|| "forever".into(), format_duration);
    let span = match info.first_day.zip(info.last_day) {
        Some((first, last)) => format!("{first} to {last}"),
        None => "no data yet".into(),
    };
    let mut table = TextTable::new([Left(""); 2]);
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
    let mut bytes = Vec::new();
    CsvWriter::append(&mut bytes, |csv| {
        csv.header("field,value")?;
        let mut fields = json.as_object().into_iter().flatten();
        fields.try_for_each(|(field, value)| csv.row(&[&[field.clone(), json_cell(value)]]))
    })?;
    output.bytes(&bytes)
}
