//! A log file, plain or gzip, as a stream of lines with their instants.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::ControlFlow;
use std::path::Path;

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

/// Every pass reads the same bytes, although the broker may append to the file or rotate it.
pub(super) struct LogFile {
    pub name: String,
    pub length: u64,
    file: File,
    pub zone: Zone,
    /// Whether it begins in the second run of an hour that the zone repeats.
    starts_late: bool,
}

/// Where a line stands: its number from 1 and, for a figure, its Unix time.
#[derive(Clone, Copy)]
pub(super) struct Position {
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
        let mut log = Self {
            length: file.metadata().map_err(unreadable)?.len(),
            name,
            file,
            zone: zone.clone(),
            starts_late: false,
        };
        log.starts_late = log.leaves_repeated_hour_at_once()?;
        Ok(log)
    }

    /// The same bytes, with their stamps read in another zone.
    pub fn in_zone(&self, zone: &Zone) -> Result<Self> {
        let file = self.file.try_clone();
        let mut log = Self {
            name: self.name.clone(),
            file: file.map_err(|cause| Error::io(format_args!("read {}", self.name), cause))?,
            zone: zone.clone(),
            ..*self
        };
        log.starts_late = log.leaves_repeated_hour_at_once()?;
        Ok(log)
    }

    /// Visits the lines that are not blank, and tells `advance` of the file's bytes as they go by.
    pub fn read(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, Position) -> Result<()>,
    ) -> Result<()> {
        self.read_until(advance, |line, position| {
            visit(line, position).map(ControlFlow::Continue)
        })
    }

    /// As [`Self::read`], but `visit` may end it early.
    pub fn read_until(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, Position) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut last: Option<(WallTime, i64)> = None;
        self.lines(advance, |line, number| {
            if let Line::Figure(figure) = &line
                && last.is_none_or(|(stamp, _)| stamp != figure.stamp)
            {
                let (early, late) = figure.stamp.instants(&self.zone);
                let is_late = last.map_or(self.starts_late, |(_, at)| early < at - JITTER);
                last = Some((figure.stamp, if is_late { late } else { early }));
            }
            let at = last.map_or(0, |(_, at)| at);
            visit(line, Position { number, at })
        })
    }

    /// Whether the stamps begin in a repeated hour and run out of it without stepping back.
    fn leaves_repeated_hour_at_once(&self) -> Result<bool> {
        let (mut previous, mut leaves) = (None, false);
        self.lines(&|_| (), |line, _| {
            if let Line::Figure(figure) = line {
                let (early, late) = figure.stamp.instants(&self.zone);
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

    fn lines(
        &self,
        advance: &dyn Fn(u64),
        mut visit: impl FnMut(Line<'_>, u64) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let unreadable = |cause| Error::io(format_args!("read {}", self.name), cause);
        (&self.file).rewind().map_err(unreadable)?;
        let source = (&self.file).take(self.length);
        let mut raw = BufReader::with_capacity(64 << 10, Metered { source, advance });
        let is_gzip = raw.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC);
        let mut text: Box<dyn BufRead + '_> = if is_gzip {
            Box::new(BufReader::new(MultiGzDecoder::new(raw)))
        } else {
            Box::new(raw)
        };
        let unreadable = |cause| match is_gzip {
            true => Error::io(
                format_args!("unpack {}", self.name),
                format!("{cause}; copy it again, or import what `zcat` recovers"),
            ),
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
                    // In a log without averages, such a line is whole even at the file's end.
                    Line::Figure(figure) if lacks_averages && !figure.has_calls => {
                        Line::Figure(figure)
                    }
                    line if is_ended => line,
                    _ => line::parse(&text, false),
                };
                if let Line::Figure(figure) = &line
                    && figure.kind == Kind::Counter
                {
                    lacks_averages = !figure.has_calls;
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
/// Zero bytes are dropped: truncating an open log leaves a run of them, and UTF-16, as PowerShell
/// writes it, has one beside each ASCII character.
fn next_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<u8>> {
    line.clear();
    loop {
        let buffer = text.fill_buf()?;
        let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let (part, rest) = buffer.split_at(end.unwrap_or(buffer.len()));
        let room = LONGEST_LINE - line.len();
        if part.contains(&0) {
            line.extend(part.iter().filter(|byte| **byte != 0).take(room));
        } else {
            line.extend_from_slice(&part[..part.len().min(room)]);
        }
        let ending = rest.first().copied();
        let used = part.len() + usize::from(ending.is_some());
        text.consume(used);
        if ending.is_some() || used == 0 {
            return Ok(ending);
        }
    }
}

struct Metered<'a, R> {
    source: R,
    advance: &'a dyn Fn(u64),
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        (self.advance)(length as u64);
        Ok(length)
    }
}
