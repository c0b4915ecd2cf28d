//! The commands that answer the API's questions from the file.

mod arguments;
mod listings;
mod marks;
mod traffic;

use std::path::Path;

pub(super) use self::arguments::{Arguments, Format};

use super::terminal::{self, Output, cannot_write};
use super::text;
use crate::error::{Error, Result};
use crate::http::output::{self, Answer, WriteError};
use crate::model::Kind;
use crate::query::{Caveat, Reader};

pub(super) fn run(db: &Path, arguments: Arguments) -> Result<()> {
    let query = arguments.query()?;
    let reader = Reader::open(db)?;
    let info = reader.info()?;
    let (stat, key) = (arguments.stat.as_deref(), arguments.key.as_deref());
    let answer = output::ask(&reader, arguments.question, stat, key, &query)?;
    let next_page = match &answer {
        Answer::Series(page) if arguments.format != Format::Json => page.next.clone(),
        _ => None,
    };
    // An empty CSV file has no place to say that it stands for nothing known.
    let unknown = match &answer {
        Answer::Report { rows, .. } => rows.caveat(),
        Answer::Top(top) => top.caveat,
        _ => None,
    };
    let is_unknown = unknown == Some(Caveat::Unknown) && arguments.format == Format::Csv;
    let subject: Vec<_> = stat.into_iter().chain(key).map(text::escaped).collect();

    terminal::print(|output| match arguments.format {
        Format::Table => write_table(answer, &subject.join(" "), output),
        Format::Json => answer.write_json(output).map_err(explain),
        Format::Csv => answer.write_csv(output).map_err(explain),
    })?;
    // A table or CSV has no place for `next`, and must not pass for the whole list.
    if let Some(next) = next_page {
        let next = text::shell_word(&next);
        terminal::say(format_args!(
            "note: there are more keys; go on with --after {next}"
        ));
    }
    if is_unknown {
        let subject = subject.join(" ");
        terminal::say(format_args!(
            "note: no source covers {subject} in this range, so whatever is not listed is unknown"
        ));
    }
    if info.simulated {
        terminal::say("note: this store's traffic is simulated");
    }
    Ok(())
}

fn write_table(answer: Answer, subject: &str, output: &mut Output) -> Result<()> {
    match answer {
        Answer::Baselines(baselines) => traffic::baselines(&baselines, output),
        Answer::Daily(daily) => traffic::daily(&daily, output),
        Answer::History(history) => traffic::history(&history, subject, output),
        Answer::Top(top) => traffic::top(&top, subject, output),
        Answer::Windows(windows) => traffic::windows(&windows, subject, output),
        Answer::Report { rows, .. } => listings::report(*rows, subject, output),
        Answer::Stats(stats) => listings::stats(&stats, output),
        Answer::Series(page) => listings::series(&page, output),
        Answer::Brokers(brokers) => listings::brokers(&brokers, output),
        Answer::Runtime(runtime) => listings::runtime(&runtime, output),
    }
}

fn explain(error: WriteError) -> Error {
    match error {
        WriteError::Store(error) => error,
        WriteError::Output(cause) => cannot_write(cause),
    }
}

fn value_heading(kind: Kind) -> &'static str {
    match kind {
        Kind::Counter => "SUM",
        Kind::Gauge => "PEAK",
    }
}
