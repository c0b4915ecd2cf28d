//! A log file, plain or gzip, as a stream of lines with their instants.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::line::{self, Line, WallTime};
use crate::error::{Error, Result};
use crate::model::Kind;
use crate::time::{MINUTE, Zone};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Several times the longest line that a broker writes. The rest of a longer one is dropped.
const LONGEST_LINE: usize = 4_096;
/// How far a stamp may step back without meaning that the clocks were turned back.
const JITTER: i64 = 2 * MINUTE;

/// An open log. Its handle and length are kept so that every pass reads the same bytes, even if the
/// broker appends to the file or rotates it.
pub(super) struct LogFile {
    pub name: String,
    pub length: u64,
    file: File,
    pub zone: Zone,
    /// When clocks are turned back, an hour of stamps occurs twice. This says whether the file
    /// begins in the second occurrence.
    starts_late: bool,
}

/// A line's number, from 1, and the Unix time of its stamp if it is a stats line.
#[derive(Clone, Copy)]
pub(super) struct LinePosition {
    pub number: u64,
    pub at: i64,
}

impl LogFile {
    pub fn open(path: &Path, zone: &Zone) -> Result<Self> {
        let name = path.display().to_string().replace(char::is_control, "?");
        let unreadable = |cause| Error::io(format_args!("read {name}"), cause);
        // Opening a pipe could wait for ever.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err(Error::invalid(format!(
                "{name} is not a regular file; name the log files themselves, plain or gzip"
            )));
        }
        let file = File::open(path).map_err(unreadable)?;
        let length = file.metadata().map_err(unreadable)?.len();
        Self::new(name, length, file, zone)
    }

    /// The same bytes, with their stamps read in another zone.
    pub fn in_zone(&self, zone: &Zone) -> Result<Self> {
        let file = self.file.try_clone();
        let file = file.map_err(|cause| Error::io(format_args!("read {}", self.name), cause))?;
        Self::new(self.name.clone(), self.length, file, zone)
    }

    fn new(name: String, length: u64, file: File, zone: &Zone) -> Result<Self> {
        let mut log = Self {
            name,
            length,
            file,
            zone: zone.clone(),
            starts_late: false,
        };
        log.starts_late = log.leaves_repeated_hour_at_once()?;
        Ok(log)
    }

    /// Visits the lines that are not blank. `advance` is told how many of the file's bytes have
    /// been read.
    pub fn read(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, LinePosition) -> Result<()>,
    ) -> Result<()> {
        self.read_until(advance, |line, position| {
            visit(line, position).map(ControlFlow::Continue)
        })
    }

    /// As [`Self::read`], but `visit` may end it early.
    pub fn read_until(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, LinePosition) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut last: Option<(WallTime, i64)> = None;
        self.lines(advance, |line, number| {
            if let Line::StatLine(stat_line) = &line
                && last.is_none_or(|(stamp, _)| stamp != stat_line.stamp)
            {
                let (early, late) = stat_line.stamp.instants(&self.zone);
                let is_late = last.map_or(self.starts_late, |(_, at)| early < at - JITTER);
                last = Some((stat_line.stamp, if is_late { late } else { early }));
            }
            let at = last.map_or(0, |(_, at)| at);
            visit(line, LinePosition { number, at })
        })
    }

    /// Whether the stamps begin in a repeated hour and leave it without stepping back, which shows
    /// that they began in its second occurrence.
    fn leaves_repeated_hour_at_once(&self) -> Result<bool> {
        let (mut previous, mut leaves) = (None, false);
        self.lines(&|_| (), |line, _| {
            if let Line::StatLine(stat_line) = line {
                let (early, late) = stat_line.stamp.instants(&self.zone);
                leaves = early == late && previous.is_some();
                if early == late || previous.is_some_and(|previous| early < previous - JITTER) {
                    return Ok(ControlFlow::Break(()));
                }
                previous = Some(early);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(leaves)
    }

    /// Unpacks, decodes and parses the file from its start, and visits each line with its number.
    fn lines(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, u64) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let unreadable = |cause| Error::io(format_args!("read {}", self.name), cause);
        (&self.file).rewind().map_err(unreadable)?;
        let source = (&self.file).take(self.length);
        let mut raw = BufReader::with_capacity(64 << 10, ProgressReader { source, advance });
        let is_gzip = raw.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC);
        let unpacked: Box<dyn Read + '_> = match is_gzip {
            true => Box::new(MultiGzDecoder::new(raw)),
            false => Box::new(raw),
        };
        // UTF-16 is converted, and a byte-order mark is dropped. Other bytes pass as they are.
        let mut decoder = DecodeReaderBytesBuilder::new();
        let mut text = BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(unpacked));
        let unreadable = |cause: io::Error| match is_gzip {
            true => {
                let advice = format!("{cause}; copy it again, or import what `zcat` recovers");
                Error::io(format_args!("unpack {}", self.name), advice).caused_by(cause)
            }
            false => unreadable(cause),
        };
        let (mut bytes, mut number, mut lacks_averages) = (Vec::new(), 1, false);
        loop {
            let ending = next_line(&mut text, &mut bytes).map_err(unreadable)?;
            if !bytes.trim_ascii().is_empty() {
                let text = line::plain(&bytes);
                let (text, is_ended) = match line::unwrap_container(&text) {
                    Some((inner, is_ended)) => (inner.into(), is_ended),
                    None => (text, ending.is_some()),
                };
                let line = match line::parse(&text, true) {
                    _ if bytes.len() >= LONGEST_LINE => Line::Other,
                    // A last line with no line break and no average looks cut short. But if the
                    // line before had no average either, this log has none, and the line is whole.
                    Line::StatLine(stat_line) if lacks_averages && !stat_line.has_calls => {
                        Line::StatLine(stat_line)
                    }
                    line if is_ended => line,
                    _ => line::parse(&text, false),
                };
                if let Line::StatLine(stat_line) = &line
                    && stat_line.kind == Kind::Counter
                {
                    lacks_averages = !stat_line.has_calls;
                }
                if visit(line, number)?.is_break() {
                    return Ok(());
                }
            }
            match ending {
                Some(ending) => number += u64::from(ending == b'\n'),
                None => return Ok(()),
            }
        }
    }
}

/// Fills `line`, and returns the byte that ended it, or `None` at the end of the file.
///
/// Zero bytes are skipped, because truncating a log that a broker has open leaves a run of them.
fn next_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<u8>> {
    line.clear();
    loop {
        let buffer = text.fill_buf()?;
        let end = buffer
            .iter()
            .position(|byte| matches!(byte, b'\n' | b'\r' | 0));
        let (part, rest) = buffer.split_at(end.unwrap_or(buffer.len()));
        line.extend_from_slice(&part[..part.len().min(LONGEST_LINE - line.len())]);
        let ending = rest.first().copied();
        let used = part.len() + usize::from(ending.is_some());
        text.consume(used);
        if matches!(ending, Some(b'\n' | b'\r')) || used == 0 {
            return Ok(ending);
        }
    }
}

/// Tells `advance` how many bytes each read takes from `source`, for a progress bar.
struct ProgressReader<'a, R> {
    source: R,
    advance: &'a dyn Fn(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        (self.advance)(length as u64);
        Ok(length)
    }
}
