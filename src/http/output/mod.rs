//! Questions and the bytes of their answers. The routes and the commands both come through here,
//! so they cannot disagree.

mod history;
mod sheet;

use std::io;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::query::{
    Baselines, BrokerInfo, Daily, History, Query, Question, Reader, Report, Runtime, SeriesPage,
    StatInfo, Top, Windows,
};

/// A report is cut into chunks of about this size.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Csv,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Baselines(Baselines),
    Daily(Daily),
    History(History),
    Top(Top),
    /// The rows are read from the store as they are written out.
    Report {
        stat: String,
        rows: Box<Report>,
    },
    Windows(Windows),
    Stats(Vec<StatInfo>),
    Series(SeriesPage),
    Brokers(Vec<BrokerInfo>),
    Runtime(Runtime),
}

/// Which side failed while an answer was being written.
#[derive(Debug)]
pub(crate) enum WriteError {
    Store(Error),
    Output(io::Error),
}

/// Puts a question to the reader, and blocks. `key` is for `windows`; `history` has its own in
/// `query`.
pub(crate) fn ask(
    reader: &Reader,
    question: Question,
    stat: Option<&str>,
    key: Option<&str>,
    query: &Query,
) -> Result<Answer> {
    let missing = |name: &str, listing: &str| {
        let question = question.name();
        Error::invalid(format!(
            "{name}: {question} needs one; `{listing}` lists them"
        ))
    };
    let stat = stat.filter(|stat| !stat.is_empty());
    let stat = || stat.ok_or_else(|| missing("stat", "stats"));
    let key = key.filter(|key| !key.is_empty());
    let key = || key.ok_or_else(|| missing("key", "series"));
    Ok(match question {
        Question::Baselines => Answer::Baselines(reader.baselines(query)?),
        Question::Daily => Answer::Daily(reader.daily(query)?),
        Question::History => Answer::History(reader.history(stat()?, query)?),
        Question::Top => Answer::Top(reader.top(stat()?, query)?),
        Question::Report => Answer::Report {
            stat: stat()?.to_owned(),
            rows: Box::new(reader.report(stat()?, query)?),
        },
        Question::Windows => Answer::Windows(reader.windows(stat()?, key()?, query)?),
        Question::Stats => Answer::Stats(reader.stats(query)?),
        Question::Series => Answer::Series(reader.series(stat()?, query)?),
        Question::Brokers => Answer::Brokers(reader.brokers(query)?),
        Question::Runtime => Answer::Runtime(reader.runtime(query)?),
    })
}

impl Answer {
    /// Writes one line of JSON.
    pub fn write_json(self, out: &mut dyn io::Write) -> Result<(), WriteError> {
        self.write(Format::Json, out)
    }

    /// Writes a header and the rows.
    pub fn write_csv(self, out: &mut dyn io::Write) -> Result<(), WriteError> {
        self.write(Format::Csv, out)
    }

    fn write(self, format: Format, out: &mut dyn io::Write) -> Result<(), WriteError> {
        let (first, mut rest) = self.encode(format).map_err(WriteError::Store)?;
        out.write_all(&first).map_err(WriteError::Output)?;
        while let Some(remainder) = rest {
            let chunk;
            (chunk, rest) = remainder.encode().map_err(WriteError::Store)?;
            out.write_all(&chunk).map_err(WriteError::Output)?;
        }
        out.flush().map_err(WriteError::Output)
    }

    /// The answer's bytes or, for a long report, the first of them and the way to the rest.
    pub fn encode(self, format: Format) -> Result<(Vec<u8>, Option<Remainder>)> {
        let mut out = Vec::new();
        match format {
            Format::Json => self.json(&mut out)?,
            Format::Csv => sheet::write(&self, &mut out)?,
        }
        match self {
            Self::Report { rows, .. } => Remainder {
                rows,
                format,
                has_rows: false,
            }
            .fill(out),
            _ if format == Format::Json => {
                out.push(b'\n');
                Ok((out, None))
            }
            _ => Ok((out, None)),
        }
    }

    /// For a report, only what comes before the rows.
    fn json(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Baselines(baselines) => json(baselines, out),
            Self::Daily(daily) => json(daily, out),
            Self::History(answer) => history::write(answer, out),
            Self::Top(top) => json(top, out),
            Self::Windows(windows) => json(windows, out),
            Self::Runtime(runtime) => json(runtime, out),
            Self::Series(page) => json(page, out),
            Self::Stats(stats) => json(&Listing::Stats(stats), out),
            Self::Brokers(brokers) => json(&Listing::Brokers(brokers), out),
            Self::Report { stat, rows } => {
                out.extend(br#"{"stat":"#);
                json(stat, out)?;
                out.extend(format!(r#","step":"{}","#, rows.step()).bytes());
                json_fields(&rows.coverage(), out)?;
                if let Some(caveat) = rows.caveat() {
                    out.extend(br#","caveat":"#);
                    json(&caveat, out)?;
                }
                out.extend(br#","rows":["#);
                Ok(())
            }
        }
    }
}

/// A list under its name, as in `{"stats": […]}`.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Listing<'a> {
    Stats(&'a [StatInfo]),
    Brokers(&'a [BrokerInfo]),
}

/// The part of a report that has not been encoded yet. It holds no snapshot.
#[derive(Debug)]
pub(crate) struct Remainder {
    rows: Box<Report>,
    format: Format,
    has_rows: bool,
}

impl Remainder {
    /// The next chunk, and what remains after it. It blocks.
    pub fn encode(self) -> Result<(Vec<u8>, Option<Self>)> {
        self.fill(Vec::new())
    }

    fn fill(mut self, mut out: Vec<u8>) -> Result<(Vec<u8>, Option<Self>)> {
        let is_finished = match self.format {
            Format::Json => self.fill_json(&mut out)?,
            Format::Csv => sheet::write_report_rows(&mut self.rows, &mut out)?,
        };
        Ok((out, (!is_finished).then_some(self)))
    }

    fn fill_json(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        while out.len() < CHUNK_BYTES {
            let Some(row) = self.rows.next().transpose()? else {
                out.extend(b"]}\n");
                return Ok(true);
            };
            out.extend(self.has_rows.then_some(b','));
            self.has_rows = true;
            json(&row, out)?;
        }
        Ok(false)
    }
}

fn json(value: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(out, value).map_err(|cause| Error::io("write JSON", cause))
}

/// Writes the fields of an object without its braces.
fn json_fields(object: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    json(object, out)?;
    out.remove(start);
    out.pop();
    Ok(())
}
