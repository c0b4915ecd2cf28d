//! The tables of traffic over time.

use std::cmp::Ordering;

use super::known::{Marks, or_unknown};
use super::value_heading;
use crate::cli::table::Column::{Left, Right};
use crate::cli::table::{Table, bar};
use crate::cli::terminal::Output;
use crate::cli::text::{self, grouped};
use crate::error::Result;
use crate::query::{Baselines, Coverage, Daily, History, HistoryPoint, Step, Top, Windows};

pub(super) fn baselines(baselines: &Baselines, output: &mut Output) -> Result<()> {
    let Baselines {
        zone,
        date,
        put,
        get,
    } = baselines;
    output.line(format_args!(
        "Messages around {date} ({zone}), without system topics\n"
    ))?;
    let mut table = Table::new([Left(""), Right("PUT"), Right("GET")]);
    for (name, put, get) in [
        ("yesterday", put.yesterday, get.yesterday),
        ("today", put.today, get.today),
        (
            "total yesterday morning",
            put.yesterday_morning,
            get.yesterday_morning,
        ),
        ("total this morning", put.today_morning, get.today_morning),
        ("total now", put.now, get.now),
    ] {
        table.row([name, &grouped(put), &grouped(get)]);
    }
    table.write(output)
}

pub(super) fn daily(daily: &Daily, mut marks: Marks, output: &mut Output) -> Result<()> {
    if daily.days.is_empty() {
        return output.line("No days to show: the range is in the future, or has expired.");
    }
    output.line(format_args!(
        "Messages a day ({}), without system topics\n",
        daily.zone
    ))?;
    let largest = daily
        .days
        .iter()
        .filter_map(|day| day.put)
        .max()
        .unwrap_or(0);
    let mut table = Table::new([
        Left("DATE"),
        Right("PUT"),
        Left(""),
        Right("GET"),
        Left("COVERAGE"),
    ]);
    for day in &daily.days {
        table.row([
            day.date.to_string(),
            marks.figure(day.put, day.coverage),
            bar(day.put.unwrap_or(0), largest),
            marks.figure(day.get, day.coverage),
            marks.coverage(day.start, day.coverage),
        ]);
    }
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn history(
    history: &History,
    subject: &str,
    mut marks: Marks,
    output: &mut Output,
) -> Result<()> {
    if history.points.is_empty() {
        return output.line("No points to show: the range is in the future, or has expired.");
    }
    output.line(format_args!("{subject} by {}\n", history.step))?;
    // Where clocks change, only the offset tells the two 01:30s apart.
    let offset = |point: &HistoryPoint| {
        point
            .start
            .to_string()
            .get("2026-03-08T09:30:00".len()..)
            .map(str::to_owned)
    };
    let first_offset = history.points.first().and_then(offset);
    let clocks_change = history
        .points
        .iter()
        .any(|point| offset(point) != first_offset);
    let mut table = Table::new([
        Left("START"),
        Right(value_heading(history.kind)),
        Right("TIMES"),
        Left("COVERAGE"),
    ]);
    for point in &history.points {
        let start = match history.step {
            Step::Day | Step::Month => point.start.date().to_string(),
            _ if clocks_change => point.start.to_string(),
            _ => text::minute(point.start),
        };
        table.row([
            start,
            marks.figure(point.figure.value, point.coverage),
            marks.figure(point.figure.times, point.coverage),
            marks.coverage(point.start, point.coverage),
        ]);
    }
    let mut whole = Coverage::default();
    for point in &history.points {
        whole.seconds += point.coverage.seconds;
        whole.observed_seconds += point.coverage.observed_seconds;
        whole.estimated_seconds += point.coverage.estimated_seconds;
    }
    table.row([
        "total".into(),
        marks.figure(history.total.value, whole),
        marks.figure(history.total.times, whole),
        marks.coverage(history.from, whole),
    ]);
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn top(top: &Top, subject: &str, mut marks: Marks, output: &mut Output) -> Result<()> {
    let (from, to) = (text::minute(top.from), text::minute(top.to));
    let coverage = marks.coverage(top.from, top.coverage);
    output.line(format_args!("{subject} from {from} to {to}: {coverage}\n"))?;
    let Some(first) = top.keys.first() else {
        return output.line("No key has traffic in this range.");
    };
    let mut columns = vec![
        Left("KEY"),
        Right(value_heading(first.figure.kind)),
        Left(""),
        Right("TIMES"),
    ];
    if first.before.is_some() {
        columns.extend([Right("BEFORE"), Right("CHANGE")]);
    }
    let mut table = Table::new(columns);
    let largest = top
        .keys
        .iter()
        .filter_map(|key| key.figure.value)
        .max()
        .unwrap_or(0);
    for key in &top.keys {
        let value = key.figure.value;
        let mut cells = vec![
            key.key.clone(),
            marks.figure(value, top.coverage),
            bar(value.unwrap_or(0), largest),
            marks.figure(key.figure.times, top.coverage),
        ];
        if let Some(before) = key.before {
            cells.extend([
                grouped(before),
                value.map_or_else(|| "?".into(), |value| change(before, value)),
            ]);
        }
        table.row(cells);
    }
    table.write(output)?;
    marks.explain(output)
}

fn change(before: u64, now: u64) -> String {
    let sign = match now.cmp(&before) {
        Ordering::Less => "-",
        Ordering::Equal => "",
        Ordering::Greater => "+",
    };
    format!("{sign}{}", grouped(now.abs_diff(before)))
}

pub(super) fn windows(windows: &Windows, subject: &str, output: &mut Output) -> Result<()> {
    output.line(format_args!("{subject}\n"))?;
    let mut table = Table::new([
        Left("WINDOW"),
        Left("START"),
        Left("END"),
        Right("SUM"),
        Right("TIMES"),
        Right("TPS"),
        Right("AVGPT"),
    ]);
    for (name, window) in [
        ("minute", windows.minute),
        ("hour", windows.hour),
        ("day", windows.day),
    ] {
        let Some(window) = window else {
            table.row([name, "expired"]);
            continue;
        };
        table.row([
            name.into(),
            text::minute(window.start),
            text::minute(window.end),
            grouped(window.sum),
            or_unknown(window.times),
            text::decimal(window.tps),
            window.avgpt.map_or_else(|| "?".into(), text::decimal),
        ]);
    }
    table.row([
        "total",
        "",
        "",
        &or_unknown(windows.total.value),
        &or_unknown(windows.total.times),
    ]);
    table.write(output)
}
