//! Reads one line of a stats.log.

use std::borrow::Cow;

use serde::Deserialize;

use crate::model::names::as_configured;
use crate::model::{Kind, Point, stats};
use crate::time::{Date, Zone, parse_offset};

/// Stats that a consumer logs, in lines of the same form as a broker's.
const CLIENT_STATS: [&str; 5] = [
    "CONSUME_OK_TPS",
    "CONSUME_FAILED_TPS",
    "CONSUME_RT",
    "PULL_TPS",
    "PULL_RT",
];
const STAMP_SHAPE: &[u8; 19] = b"0000-00-00 00:00:00";

/// What a line of a log turns out to be.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    StatLine(StatLine<'a>),
    /// An hour or day line of this stat, which repeats the traffic of the minute lines.
    Repeat(&'a str),
    Client,
    /// A stats line that is cut short or garbled.
    Unreadable,
    Other,
}

/// A line that gives one series' count for a minute, or a gauge's reading.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct StatLine<'a> {
    pub stamp: WallTime,
    pub stat: &'a str,
    pub key: &'a str,
    pub kind: Kind,
    pub point: Point,
    /// Whether `point.times` is known. It is worked out from an average, which some logs leave out.
    pub has_calls: bool,
}

/// A stamp as it is written, before a zone is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WallTime {
    pub date: Date,
    pub second_of_day: u32,
    /// Seconds east of UTC, if the stamp says.
    pub offset: Option<i32>,
}

impl WallTime {
    /// The earlier and the later Unix time that the stamp can mean. They differ only in an hour
    /// that the zone repeats. The stamp's own offset wins over `zone`.
    pub fn instants(self, zone: &Zone) -> (i64, i64) {
        match self.offset {
            Some(offset) => {
                let unix =
                    self.date.utc_midnight() + i64::from(self.second_of_day) - i64::from(offset);
                (unix, unix)
            }
            None => zone.instants(self.date, self.second_of_day),
        }
    }
}

/// The text of a line, without the colours of a terminal or the no-break spaces of a web page, and
/// with the cluster's name as the collector stores it.
pub(super) fn plain(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if bytes.is_ascii() && !bytes.contains(&0x1b) {
        return text;
    }
    let text = as_configured(&text);
    let mut parts = text.split("\x1b[");
    let first = parts.next();
    let is_final = |character: char| character.is_ascii_alphabetic();
    let rest = parts.filter_map(|part| Some(part.split_once(is_final)?.1));
    let text: String = first.into_iter().chain(rest).collect();
    text.replace('\u{a0}', " ").into()
}

/// The line inside a record of Docker's `json-file` driver, and whether that line is whole.
pub(super) fn unwrap_container(text: &str) -> Option<(String, bool)> {
    #[derive(Deserialize)]
    struct DockerLogRecord {
        log: String,
    }
    // Where files were joined, any line can start with a byte-order mark.
    let text = text.trim_start_matches('\u{feff}');
    let is_json = text.starts_with('{');
    let DockerLogRecord { log } = is_json.then(|| serde_json::from_str(text).ok())??;
    Some((plain(log.as_bytes()).into_owned(), log.ends_with('\n')))
}

/// Parses one line. `is_ended` says whether a line break followed it.
///
/// The line is read from the right, because a restarted broker appends to a line that a crash cut
/// short.
pub(super) fn parse(text: &str, is_ended: bool) -> Line<'_> {
    let Some((head, tail)) = text.rsplit_once("] Stats ") else {
        return if is_ended {
            Line::Other
        } else {
            Line::Unreadable
        };
    };
    stats_line(head, tail.trim_end(), is_ended).unwrap_or(Line::Unreadable)
}

fn stats_line<'a>(head: &'a str, tail: &str, is_ended: bool) -> Option<Line<'a>> {
    let (head, key) = head.rsplit_once("] [")?;
    let (head, stat) = head.rsplit_once('[')?;
    if CLIENT_STATS.contains(&stat) {
        return Some(Line::Client);
    }
    let (period, values) = tail.split_once(',')?;
    let bare_sum = sum_without_average(values).filter(|_| is_ended);
    let (kind, point) = match period {
        "In One Minute" => (Kind::Counter, bare_sum.or_else(|| counter(values))?),
        // Only the line break shows that a whole number has all its digits.
        "Every 5 Minutes" if is_ended => (Kind::Gauge, gauge(values)?),
        "In One Hour" | "In One Day" => return Some(Line::Repeat(stat)),
        _ => return None,
    };
    if stats::known(stat).is_some_and(|known| known.kind != kind) {
        return None;
    }
    Some(Line::StatLine(StatLine {
        stamp: last_stamp(head.as_bytes())?,
        stat,
        key,
        kind,
        point,
        has_calls: bare_sum.is_none(),
    }))
}

fn counter(values: &str) -> Option<Point> {
    let mut words = values.split_ascii_whitespace();
    let words: [&str; 6] = std::array::from_fn(|_| words.next().unwrap_or_default());
    match words {
        ["SUM:", sum, "TPS:", _, "AVGPT:", average] => {
            let (sum, average) = (sum.parse::<u64>().ok()?, hundredths(average)?);
            let times = (u128::from(sum) * 100 + average / 2).checked_div(average);
            Some(Point::new(sum, times.unwrap_or(0).try_into().ok()?))
        }
        ["TIMES:", times, "AVGRT:", average, ..] => {
            let times = times.parse::<u64>().ok()?;
            let sum = hundredths(average)?.checked_mul(times.into())?;
            Some(Point::new(
                (sum.checked_add(50)? / 100).try_into().ok()?,
                times,
            ))
        }
        _ => None,
    }
}

/// Reads the form `SUM: s TPS: r`. A line that was cut before its average looks the same, so the
/// caller must check that a line break followed.
fn sum_without_average(values: &str) -> Option<Point> {
    let mut words = values.split_ascii_whitespace();
    match std::array::from_fn(|_| words.next().unwrap_or_default()) {
        ["SUM:", sum, "TPS:", rate, ""] => {
            hundredths(rate).and(Some(Point::new(sum.parse().ok()?, 0)))
        }
        _ => None,
    }
}

fn gauge(values: &str) -> Option<Point> {
    let value = values.trim_start().strip_prefix("Value:")?.trim_start();
    Some(Point::new(value.parse().ok()?, 1))
}

/// Reads Java's `%.2f`, with a decimal point or comma. Fewer than two decimals mean that the line
/// was cut short.
fn hundredths(text: &str) -> Option<u128> {
    let (whole, fraction) = text.split_once(['.', ','])?;
    let fraction = number(fraction.as_bytes()).filter(|_| fraction.len() == 2)?;
    Some(u128::from(whole.parse::<u64>().ok()?) * 100 + u128::from(fraction))
}

fn last_stamp(head: &[u8]) -> Option<WallTime> {
    let fits = |(byte, shape): (&u8, &u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        b' ' => b" T".contains(byte),
        b'-' => b"-/".contains(byte),
        _ => byte == shape,
    };
    let start = head
        .windows(STAMP_SHAPE.len())
        .rposition(|window| window.iter().zip(STAMP_SHAPE).all(fits))?;
    let (stamp, rest) = head.get(start..)?.split_at_checked(STAMP_SHAPE.len())?;
    let field = |start: usize, length: usize| number(stamp.get(start..start + length)?);
    let date = Date::new(field(0, 4)?.try_into().ok()?, field(5, 2)?, field(8, 2)?)?;
    let (hour, minute, second) = (field(11, 2)?, field(14, 2)?, field(17, 2)?);
    (hour < 24 && minute < 60 && second < 60).then_some(WallTime {
        date,
        second_of_day: hour * 3_600 + minute * 60 + second,
        offset: offset_after(rest),
    })
}

/// The offset that follows a stamp and its fraction of a second, as in `.003+00:00` or ` +0800`.
fn offset_after(rest: &[u8]) -> Option<i32> {
    let rest = str::from_utf8(rest).ok()?;
    let rest = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.' || it == ',');
    let is_part = |it: char| it.is_ascii_alphanumeric() || "+-:".contains(it);
    parse_offset(rest.trim_start().split(|it| !is_part(it)).next()?)
}

fn number(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0u32, |number, digit| {
        number
            .checked_mul(10)?
            .checked_add(char::from(*digit).to_digit(10)?)
    })
}
