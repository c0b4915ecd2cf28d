//! The tables that list what a store holds.

use super::marks::{Marks, no_keys, or_unknown, shares};
use super::value_heading;
use crate::cli::table::Column::{Left, Right};
use crate::cli::table::Table;
use crate::cli::terminal::Output;
use crate::cli::text::{self, grouped};
use crate::error::Result;
use crate::model::Kind;
use crate::query::{BrokerInfo, NodeInfo, Report, Runtime, SeriesPage, StatInfo};
use crate::time::Timestamp;

/// A report has no limit on its length, so it is aligned this many rows at a time.
const REPORT_ROWS_HELD: usize = 10_000;

pub(super) fn report(report: Report, stat: &str, output: &mut Output) -> Result<()> {
    let mut marks = Marks::default();
    let if_empty = no_keys(stat, report.caveat(), report.coverage());
    let value = Right(value_heading(report.kind()));
    let mut table = Table::new([
        Left("PERIOD"),
        Left("CLUSTER"),
        Left("KEY"),
        value,
        Right("TIMES"),
        Left("COVERAGE"),
    ]);
    let mut rows = report.peekable();
    if rows.peek().is_none() {
        return output.line(if_empty);
    }
    while rows.peek().is_some() {
        for row in rows.by_ref().take(REPORT_ROWS_HELD) {
            let row = row?;
            let [value, times] = marks.figure(row.figure);
            table.row([
                row.period,
                row.cluster,
                row.key,
                value,
                times,
                shares(row.coverage),
            ]);
        }
        table.write(output)?;
    }
    marks.explain(output)
}

pub(super) fn stats(stats: &[StatInfo], output: &mut Output) -> Result<()> {
    if stats.is_empty() {
        return output.line("No stats have been recorded.");
    }
    let mut table = Table::new([Left("STAT"), Left("KIND"), Right("KEYS")]);
    for stat in stats {
        table.row([&stat.stat, &stat.kind.to_string(), &grouped(stat.keys)]);
    }
    table.write(output)
}

pub(super) fn series(page: &SeriesPage, output: &mut Output) -> Result<()> {
    let Some(kind) = page.series.first().map(|series| series.figure.kind) else {
        return output.line("No keys match.");
    };
    let mut columns = vec![
        Left("KEY"),
        Right(value_heading(kind)),
        Right("TIMES"),
        Left("FIRST SEEN"),
    ];
    if kind == Kind::Gauge {
        columns.extend([Right("LAST"), Left("LAST AT")]);
    }
    let mut table = Table::new(columns);
    let mut marks = Marks::default();
    for series in &page.series {
        let [value, times] = marks.figure(series.figure);
        let mut cells = vec![
            series.key.clone(),
            value,
            times,
            text::minute(series.first_seen),
        ];
        if kind == Kind::Gauge {
            cells.extend([or_unknown(series.last), or_never(series.last_at)]);
        }
        table.row(cells);
    }
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn brokers(brokers: &[BrokerInfo], output: &mut Output) -> Result<()> {
    if brokers.is_empty() {
        return output.line("No brokers have been recorded.");
    }
    let mut columns = vec![
        Left("CLUSTER"),
        Left("BROKER"),
        Left("FIRST SEEN"),
        Left("LAST SEEN"),
    ];
    if brokers.iter().any(|broker| !broker.nodes.is_empty()) {
        columns.extend([
            Right("ID"),
            Left("ROLE"),
            Left("ADDRESS"),
            Left("VERSION"),
            Left("LAST POLL"),
            Right("RESTARTS"),
            Left("STATE"),
        ]);
    }
    let mut table = Table::new(columns);
    for broker in brokers {
        for node in broker.rows() {
            let own = [
                broker.cluster.clone(),
                broker.name.clone(),
                or_never(broker.first_seen),
                or_never(broker.last_seen),
            ];
            table.row(own.into_iter().chain(node.into_iter().flat_map(node_cells)));
        }
    }
    table.write(output)
}

fn node_cells(node: &NodeInfo) -> [String; 7] {
    [
        node.broker_id.to_string(),
        node.role.to_string(),
        node.address.clone(),
        node.version.clone().unwrap_or_default(),
        or_never(node.last_poll),
        grouped(node.restarts),
        match &node.reason {
            Some(reason) => format!("{}: {reason}", node.state),
            None => node.state.to_string(),
        },
    ]
}

pub(super) fn runtime(runtime: &Runtime, output: &mut Output) -> Result<()> {
    output.line(&match runtime.at {
        Some(at) => format!(
            "Broker id {}, as of {}",
            runtime.broker_id,
            text::second(at)
        ),
        None => "No runtime table has been stored; these are the daily totals.".to_owned(),
    })?;
    let mut table = Table::new([Left("KEY"), Left("VALUE")]);
    for (key, value) in &runtime.table {
        table.row([key, value]);
    }
    table.write(output)
}

fn or_never(time: Option<Timestamp>) -> String {
    time.map_or_else(|| "never".into(), text::second)
}
