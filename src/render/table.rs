//! Columns that line up on a terminal.

use unicode_width::UnicodeWidthStr;

use super::output::Output;
use super::text;
use crate::error::Result;

const GAP: &str = "  ";
const BAR_CELLS: u128 = 24;

/// A heading, and the side to which the cells under it keep.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    Left(&'static str),
    Right(&'static str),
}

/// Rows of text, which are padded to the widest cell of each column when they are written.
#[derive(Debug)]
pub(crate) struct TextTable {
    columns: Vec<Column>,
    widths: Vec<usize>,
    rows: Vec<Vec<String>>,
}

impl TextTable {
    /// A table whose headings are all empty has no heading row.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let headings: Vec<_> = columns
            .iter()
            .map(|(Column::Left(heading) | Column::Right(heading))| *heading)
            .collect();
        let mut table = Self {
            widths: vec![0; columns.len()],
            columns,
            rows: Vec::new(),
        };
        if headings.iter().any(|heading| !heading.is_empty()) {
            table.row(headings);
        }
        table
    }

    /// Every cell is escaped, so any text may go in.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells: Vec<_> = cells
            .into_iter()
            .map(|cell| text::escaped(cell.as_ref()))
            .collect();
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().max(*width);
        }
        self.rows.push(cells);
    }

    /// Writes the rows added since the last call. Columns never narrow, so a table too long to hold
    /// can go out in parts.
    pub fn write(&mut self, output: &mut Output) -> Result<()> {
        for cells in self.rows.drain(..) {
            let mut line = String::new();
            for ((cell, column), width) in cells.iter().zip(&self.columns).zip(&self.widths) {
                let padding = " ".repeat(width - cell.width());
                line.extend(match column {
                    Column::Left(_) => [cell, &padding, GAP],
                    Column::Right(_) => [&padding, cell, GAP],
                });
            }
            output.line(line.trim_end_matches(' '))?;
        }
        Ok(())
    }
}

/// A bar that is full for `largest`, and empty only for zero.
pub(crate) fn bar(value: u64, largest: u64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths =
        (u128::from(value) * BAR_CELLS * 8).div_ceil(largest.max(value).max(1).into()) as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}

#[cfg(test)]
#[test]
fn a_bar_is_proportional_and_shows_the_smallest_value() {
    assert_eq!(bar(0, 0), "");
    assert_eq!(bar(1, u64::MAX), "▏");
    assert_eq!(bar(50, 100), "█".repeat(12));
    assert_eq!(bar(u64::MAX, u64::MAX), "█".repeat(24));
}
