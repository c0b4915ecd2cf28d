//! How our costs grow with ten times the series, and with ten times the history.

mod history;
mod series;

use anyhow::Result;

use super::Run;
use crate::report::Row;

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let mut rows = series::rows(run)?;
    rows.extend(history::rows(run)?);
    Ok(rows)
}
