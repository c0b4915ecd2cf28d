//! Times as users write them.

use std::ops::Range;
use std::str::FromStr;
use std::time::SystemTime;

use super::date::digits;
use super::unix::{clamp_ms, length_ms};
use super::{Calendar, Clock, DAY, Date, MAX_UNIX, Timestamp, offset, parse_duration, unix_ms};
use crate::error::{Error, Quoted, Result};

/// 2000-01-01T00:00Z. No event may be dated earlier.
const YEAR_2000: i64 = 946_684_800;

/// An instant, a day or a month, which a store places by its own zone and clock.
///
/// It converts from a [`SystemTime`], a [`Date`] or a [`Timestamp`], and parses from:
///
/// | form | examples |
/// |---|---|
/// | RFC 3339, seconds optional | `2026-03-08T09:30:00+08:00`, `2026-03-08 01:30Z` |
/// | wall time in the store's zone | `2026-03-08 09:30` |
/// | a day | `2026-03-08`, `2026/3/8`, `20260308`, `today`, `yesterday` |
/// | a month | `2026-03`, `this-month`, `last-month` |
/// | Unix seconds or milliseconds | `1772933400`, `1772933400000` |
/// | now, or some time before | `now`, `-90m`, `-6h`, `-7d` |
///
/// At the end of a range, a day or a month is included whole. A wall time that occurs twice means
/// the first, and one that the zone skips means the end of the gap.
///
/// Eight digits are always a day. Other digits that look like a date, such as `202603` or
/// `2026030809`, are refused if as Unix time they are before 2000 or over a year from now.
#[derive(Clone, Debug)]
pub struct When(Form);

#[derive(Clone, Copy, Debug)]
enum Form {
    Instant { ms: i64 },
    WallTime { date: Date, ms_of_day: u32 },
    Ago { ms: i64 },
    Day(Date),
    Today,
    Yesterday,
    Month(Date),
    ThisMonth,
    LastMonth,
}

impl When {
    pub(crate) fn from_unix_ms(ms: i64) -> Self {
        Self(Form::Instant { ms })
    }

    /// The first instant named, clamped.
    pub(crate) fn start_ms(&self, calendar: &Calendar, now_ms: i64) -> i64 {
        clamp_ms(self.span_ms(calendar, now_ms).start)
    }

    /// The end of a range that ends with this time, clamped. A day or a month is included whole.
    pub(crate) fn end_ms(&self, calendar: &Calendar, now_ms: i64) -> i64 {
        clamp_ms(self.span_ms(calendar, now_ms).end)
    }

    fn span_ms(&self, calendar: &Calendar, now_ms: i64) -> Range<i64> {
        let today = || calendar.day_at(now_ms / 1000).date;
        let instant = |ms| ms..ms;
        let days = |first, last| calendar.day(first).start * 1000..calendar.day(last).end * 1000;
        let day = |date| days(date, date);
        let month = |date: Date| {
            let last = date.first_of_next_month().add_days(-1);
            days(date.first_of_month(), last)
        };
        match self.0 {
            Form::Instant { ms } => instant(ms),
            Form::WallTime { date, ms_of_day } => {
                let second = calendar.zone().instant(date, ms_of_day / 1000);
                instant(second * 1000 + i64::from(ms_of_day % 1000))
            }
            Form::Ago { ms } => instant(now_ms.saturating_sub(ms)),
            Form::Day(date) => day(date),
            Form::Today => day(today()),
            Form::Yesterday => day(today().add_days(-1)),
            Form::Month(date) => month(date),
            Form::ThisMonth => month(today()),
            Form::LastMonth => month(today().first_of_month().add_days(-1)),
        }
    }
}

impl From<SystemTime> for When {
    fn from(time: SystemTime) -> Self {
        Self::from_unix_ms(unix_ms(time))
    }
}

impl From<Date> for When {
    fn from(date: Date) -> Self {
        Self(Form::Day(date))
    }
}

impl From<Timestamp> for When {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_unix_ms(timestamp.unix_seconds() * 1000)
    }
}

impl FromStr for When {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &Clock::default())
    }
}

impl When {
    /// Parses a time. `clock` only helps to decide whether digits that look like a date are Unix
    /// time.
    pub(super) fn parse(text: &str, clock: &Clock) -> Result<Self> {
        let text = text.trim();
        let form = Date::recognize(text)
            .map(|date| date.map(Form::Day))
            .or_else(|| keyword(text).map(Ok))
            .or_else(|| Date::parse_month(text).map(Form::Month).map(Ok))
            .or_else(|| unix_time(text, clock))
            .or_else(|| relative(text))
            .or_else(|| date_and_time(text));
        let unknown = || {
            Error::invalid(format!(
                "{} is not a time: write it like 2026-03-08T09:30:00+08:00, 2026-03-08 09:30, \
                 2026-03-08, 2026-03 or -6h, as Unix seconds, or as now, today, yesterday, \
                 this-month or last-month",
                Quoted(text)
            ))
        };
        form.ok_or_else(unknown)?.map(Self)
    }
}

fn keyword(text: &str) -> Option<Form> {
    [
        ("now", Form::Ago { ms: 0 }),
        ("today", Form::Today),
        ("yesterday", Form::Yesterday),
        ("this-month", Form::ThisMonth),
        ("last-month", Form::LastMonth),
    ]
    .into_iter()
    .find_map(|(word, form)| text.eq_ignore_ascii_case(word).then_some(form))
}

/// Reads Unix seconds or milliseconds. A number too large for seconds is taken as milliseconds, so
/// only times before 1973 cannot be given in milliseconds.
fn unix_time(text: &str, clock: &Clock) -> Option<Result<Form>> {
    let (whole, fraction_ms) = split_fraction(text)?;
    let ms = match digits::<u128>(whole, 1..=38).map(i64::try_from)? {
        Ok(seconds) if seconds <= MAX_UNIX => seconds * 1000 + i64::from(fraction_ms),
        Ok(ms) if ms <= MAX_UNIX * 1000 => ms,
        _ => {
            return Some(Err(Error::invalid(format!(
                "{} is past the year 5000: give Unix time in seconds or milliseconds",
                Quoted(text)
            ))));
        }
    };
    let is_likely = || (YEAR_2000..clock.now() + 366 * DAY).contains(&(ms / 1000));
    if looks_like_a_date(whole) && !is_likely() {
        return Some(Err(Error::invalid(format!(
            "{} is ambiguous: it looks like a date, and as Unix time it is in the year {}; \
             write it like 2026-03-08 09:30, 2026-03-08 or 2026-03",
            Quoted(text),
            Date::in_utc_at(ms / 1000).year()
        ))));
    }
    Some(Ok(Form::Instant { ms }))
}

/// Whether these digits could be a year, a month, a day or a wall time without its separators.
fn looks_like_a_date(number: &str) -> bool {
    let pair = |at| number.get(at..at + 2).and_then(|pair| digits(pair, 2..=2));
    let is_century = |at| matches!(pair(at), Some(19_u8 | 20));
    let is_month_and_day = |at| matches!((pair(at), pair(at + 2)), (Some(1..=31), Some(1..=31)));
    match number.len() {
        4 | 6..=8 | 12 => true,
        // No way of writing a date has one of these lengths.
        0..=3 | 5 | 13 => false,
        _ => (is_century(0) && is_month_and_day(4)) || (is_month_and_day(0) && is_century(4)),
    }
}

/// `-6h`, or `now-6h` as in Grafana.
fn relative(text: &str) -> Option<Result<Form>> {
    let length = text.strip_prefix("now").unwrap_or(text).strip_prefix('-')?;
    let ms = parse_duration(length).map(length_ms);
    Some(ms.map(|ms| Form::Ago { ms }))
}

fn date_and_time(text: &str) -> Option<Result<Form>> {
    let (date, rest) = text.split_once(['T', 't', ' '])?;
    let date = match Date::recognize(date)? {
        Ok(date) => date,
        Err(error) => return Some(Err(error)),
    };
    let rest = rest.trim_start();
    let time_length = rest.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c));
    let (time, suffix) = rest.split_at_checked(time_length.unwrap_or(rest.len()))?;
    let ms_of_day = ms_of_day(time)?;
    let suffix = suffix.trim_start();
    if suffix.is_empty() {
        return Some(Ok(Form::WallTime { date, ms_of_day }));
    }
    // An offset has no sign when a URL has turned its `+` into a space.
    let offset = offset::parse(suffix)
        .or_else(|| offset::parse_unsigned(suffix).filter(|_| suffix.len() >= 4))?;
    let ms = (date.utc_midnight() - i64::from(offset)) * 1000 + i64::from(ms_of_day);
    Some(Ok(Form::Instant { ms }))
}

/// Reads `09:30`, `09:30:15` or `09:30:15.250`.
fn ms_of_day(text: &str) -> Option<u32> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, second) = rest.split_once(':').unwrap_or((rest, "00"));
    let (second, fraction_ms) = split_fraction(second)?;
    let hour: u32 = digits(hour, 1..=2)?;
    let minute: u32 = digits(minute, 2..=2)?;
    let second: u32 = digits(second, 2..=2)?;
    // Unix time has no leap second, so :60 stays in its minute as :59.
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| ((hour * 60 + minute) * 60 + second.min(59)) * 1000 + fraction_ms)
}

/// Splits `15.25` into `15` and 250 milliseconds. Finer digits are dropped.
fn split_fraction(text: &str) -> Option<(&str, u32)> {
    let Some((whole, fraction)) = text.split_once(['.', ',']) else {
        return Some((text, 0));
    };
    if fraction.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let places = fraction.bytes().zip([100, 10, 1]);
    let ms = places.map(|(digit, weight)| u32::from(digit - b'0') * weight);
    Some((whole, ms.sum()))
}
