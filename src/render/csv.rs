//! Answers as CSV. The columns are named as the JSON fields are, and null is an empty cell.

use serde::Serialize;
use serde_json::Value;

use crate::error::{BoxedError, Error, Result};

/// Appends a header and rows to a buffer.
pub(crate) struct CsvWriter<'a> {
    writer: csv::Writer<&'a mut Vec<u8>>,
    columns: String,
}

impl<'a> CsvWriter<'a> {
    /// Lends `write` a writer, and has all that it wrote in `out` on return.
    pub fn append<T>(
        out: &'a mut Vec<u8>,
        write: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (writer, columns) = (csv::Writer::from_writer(out), String::new());
        let mut csv = Self { writer, columns };
        let outcome = write(&mut csv)?;
        csv.writer.flush().map_err(failure)?;
        Ok(outcome)
    }

    /// About how many bytes the buffer holds.
    pub fn bytes(&self) -> usize {
        self.writer.get_ref().len()
    }

    /// Writes the names of the columns, which are separated by commas.
    pub fn header(&mut self, columns: &str) -> Result<()> {
        columns.clone_into(&mut self.columns);
        let names = columns.split(',');
        self.writer.write_record(names).map_err(failure)
    }

    /// Writes a row for each record, from those of its JSON fields that the header names. A field
    /// that a record lacks is an empty cell.
    pub fn records(&mut self, records: impl IntoIterator<Item: Serialize>) -> Result<()> {
        records.into_iter().try_for_each(|record| {
            let fields = serde_json::to_value(record).map_err(failure)?;
            let cells = self.columns.split(',').map(|name| json_cell(&fields[name]));
            self.writer.write_record(cells).map_err(failure)
        })
    }

    /// Writes one row from groups of ready cells, which is faster than [`records`](Self::records).
    pub fn row(&mut self, groups: &[&[String]]) -> Result<()> {
        let cells = groups.iter().copied().flatten();
        self.writer.write_record(cells).map_err(failure)
    }
}

/// The cell of a JSON value.
pub(crate) fn json_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text_cell(text),
        // JSON writes a whole rate as `2.0`, where a cell has `2`.
        _ if value.is_f64() => optional_cell(value.as_f64()),
        _ => value.to_string(),
    }
}

/// The cell of a number or a time that may be missing.
pub(crate) fn optional_cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// The cell of a user's text. An apostrophe keeps a spreadsheet from running it as a formula.
pub(crate) fn text_cell(text: &str) -> String {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}"),
        false => text.to_owned(),
    }
}

fn failure(cause: impl Into<BoxedError>) -> Error {
    Error::io("write CSV", cause)
}
