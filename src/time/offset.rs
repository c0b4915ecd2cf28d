//! UTC offsets as text. East of Greenwich is positive.

use super::date::digits;

/// Reads `Z`, `UTC`, `+08:00`, `-0530`, `+8`, `UTC+8` or `GMT+8` as seconds.
///
/// `UTC+8` is east, as in Java and in everyday use. A POSIX parser would read it as west.
pub(crate) fn parse(text: &str) -> Option<i32> {
    let is_prefix = |word: &str| ["UTC", "GMT"].iter().any(|p| word.eq_ignore_ascii_case(p));
    if is_prefix(text) || text.eq_ignore_ascii_case("Z") {
        return Some(0);
    }
    let signed = match text.split_at_checked(3) {
        Some((prefix, rest)) if is_prefix(prefix) => rest,
        _ => text,
    };
    match signed.split_at_checked(1)? {
        ("+", size) => parse_unsigned(size),
        ("-", size) => parse_unsigned(size).map(|seconds| -seconds),
        _ => None,
    }
}

/// Reads `08:00`, `0800` or `8` as seconds.
pub(super) fn parse_unsigned(text: &str) -> Option<i32> {
    let (hours, minutes) = match text.split_once(':') {
        Some(parts) => parts,
        None if text.len() > 2 => text.split_at_checked(text.len() - 2)?,
        None => (text, "00"),
    };
    let (hours, minutes): (i32, i32) = (digits(hours, 1..=2)?, digits(minutes, 2..=2)?);
    (hours < 24 && minutes < 60).then_some((hours * 60 + minutes) * 60)
}

/// Writes an offset of whole minutes as `+08:00`.
pub(super) fn format(seconds: i32) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    let minutes = seconds.unsigned_abs() / 60;
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}
