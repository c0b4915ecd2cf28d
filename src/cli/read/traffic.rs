//! The tables of traffic over time.

use std::cmp::Ordering;

use super::marks::{Marks, no_keys, shares};
use super::value_heading;
use crate::cli::table::Column::{Left, Right};
use crate::cli::table::{Table, bar};
use crate::cli::terminal::Output;
use crate::cli::text::{self, grouped};
use crate::error::Result;
use crate::query::{Baselines, Daily, History, HistoryPoint, Step, Top, Windows};

pub(super) fn baselines(baselines: &Baselines, output: &mut Output) -> Result<()> {
    let Baselines {
        zone,
        date,
        put,
        get,
        caveats,
    } = baselines;
    let mut marks = Marks::default();
    output.line(format_args!(
        "Messages around {date} ({zone}), without system topics\n"
    ))?;
    let mut table = Table::new([Left(""), Right("PUT"), Right("GET")]);
    for (name, put, get) in [
        (
            "yesterday",
            (put.yesterday, caveats.put_yesterday),
            (get.yesterday, caveats.get_yesterday),
        ),
        (
            "today",
            (put.today, caveats.put_today),
            (get.today, caveats.get_today),
        ),
    ] {
        let [put, get] = [put, get].map(|(messages, caveat)| marks.number(Some(messages), caveat));
        table.row([name, &put, &get]);
    }
    for (name, put, get) in [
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
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn daily(daily: &Daily, output: &mut Output) -> Result<()> {
    let mut marks = Marks::default();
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
            marks.number(day.put, day.put_caveat),
            bar(day.put.unwrap_or(0), largest),
            marks.number(day.get, day.get_caveat),
            shares(day.coverage),
        ]);
    }
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn history(history: &History, subject: &str, output: &mut Output) -> Result<()> {
    let mut marks = Marks::default();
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
        let [value, times] = marks.figure(point.figure);
        table.row([start, value, times, shares(point.coverage)]);
    }
    let [value, times] = marks.figure(history.total);
    table.row(["total".into(), value, times, shares(history.coverage)]);
    table.write(output)?;
    marks.explain(output)
}

pub(super) fn top(top: &Top, subject: &str, output: &mut Output) -> Result<()> {
    let mut marks = Marks::default();
    let (from, to) = (text::minute(top.from), text::minute(top.to));
    let coverage = shares(top.coverage);
    output.line(format_args!("{subject} from {from} to {to}: {coverage}"))?;
    if let Some(compared) = top.compared.filter(|compared| compared.from < compared.to) {
        let (from, to) = (text::minute(compared.from), text::minute(compared.to));
        output.line(format_args!(
            "before: from {from} to {to}: {}",
            shares(compared.coverage)
        ))?;
    }
    output.line("")?;
    let Some(first) = top.keys.first() else {
        return output.line(no_keys(subject, top.caveat, top.coverage));
    };
    let mut columns = vec![
        Left("KEY"),
        Right(value_heading(first.figure.kind)),
        Left(""),
        Right("TIMES"),
    ];
    if top.compared.is_some() {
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
        let [value, times] = marks.figure(key.figure);
        let mut cells = vec![
            key.key.clone(),
            value,
            bar(key.figure.value.unwrap_or(0), largest),
            times,
        ];
        if let Some(compared) = top.compared {
            let both = key.before.zip(key.figure.known());
            cells.extend([
                marks.number(key.before, compared.caveat),
                both.map_or_else(|| "?".into(), |(before, value)| change(before, value)),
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
    let mut marks = Marks::default();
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
            marks.number(Some(window.sum), window.caveat),
            marks.number(window.times, window.caveat),
            text::decimal(window.tps),
            window.avgpt.map_or_else(|| "?".into(), text::decimal),
        ]);
    }
    let [value, times] = marks.figure(windows.total);
    table.row(["total", "", "", &value, &times]);
    table.write(output)?;
    marks.explain(output)
}
