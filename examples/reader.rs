//! Inspects a store's file, whether its writer is running, stopped or killed.
//!
//! ```sh
//! cargo run --example reader -- FILE [DATE]
//! ```

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use brokerstats::{Date, Query, Reader, Topics, When};

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (file, date) = match arguments.as_slice() {
        [file] => (file, None),
        [file, date] => (file, Some(date.to_string_lossy())),
        _ => {
            eprintln!("usage: reader FILE [DATE]");
            return ExitCode::from(2);
        }
    };
    match inspect(file, date.as_deref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn inspect(file: &OsString, date: Option<&str>) -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout().lock();
    let reader = Reader::open(file)?;
    let day: When = match (date, reader.info()?.last_day) {
        (Some(text), _) => text.parse()?,
        (None, Some(last_day)) => last_day.into(),
        (None, None) => return Ok(writeln!(out, "The store has no data yet.")?),
    };

    let baselines = reader.baselines(&Query::new().date(day))?;
    let (date, put, get) = (baselines.date, baselines.put, baselines.get);
    writeln!(
        out,
        "{:<24}{:>16}{:>16}",
        format!("Baselines on {date}"),
        "put",
        "get"
    )?;
    for (name, put, get) in [
        ("yesterday", put.yesterday, get.yesterday),
        ("today", put.today, get.today),
        (
            "yesterday morning",
            put.yesterday_morning,
            get.yesterday_morning,
        ),
        ("this morning", put.today_morning, get.today_morning),
        ("now", put.now, get.now),
    ] {
        writeln!(
            out,
            "  {name:<22}{:>16}{:>16}",
            show(Some(put)),
            show(Some(get))
        )?;
    }

    writeln!(out, "\nThe last days ({})", baselines.zone)?;
    let week = Query::new().from(week_before(&reader, date)?).to(date);
    for day in reader.daily(&week)?.days {
        // A zero on a day that nobody watched is no evidence of a quiet day.
        let was_watched = day.coverage.observed_seconds + day.coverage.estimated_seconds > 0;
        let [put, get] =
            [day.put, day.get].map(|count| show(count.filter(|count| *count > 0 || was_watched)));
        writeln!(out, "  {:<22}{put:>16}{get:>16}", day.date.to_string())?;
    }

    writeln!(out, "\nTop topics on {date}")?;
    let that_day = Query::new().from(date).to(date).topics(Topics::Counted);
    for topic in reader.top("TOPIC_PUT_NUMS", &that_day)?.keys {
        writeln!(
            out,
            "  {:<22}{:>16}",
            topic.key.escape_debug().to_string(),
            show(topic.figure.value)
        )?;
    }
    Ok(())
}

/// A moment on the sixth day before `date`: about noon, which no change of clocks moves off the day.
fn week_before(reader: &Reader, date: Date) -> Result<SystemTime, Box<dyn Error>> {
    let days = reader.daily(&Query::new().from(date).to(date))?.days;
    let day = days
        .first()
        .ok_or_else(|| format!("{date} is in the future, or has expired"))?;
    Ok(SystemTime::from(day.start) - Duration::from_hours(5 * 24 + 12))
}

fn show(count: Option<u64>) -> String {
    match count {
        None => "unknown".to_owned(),
        Some(count @ ..1_000) => count.to_string(),
        Some(count) => format!("{},{:03}", show(Some(count / 1_000)), count % 1_000),
    }
}
