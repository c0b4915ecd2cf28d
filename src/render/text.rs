//! Numbers, times and users' text, as people read them.

use crate::time::Timestamp;

/// `1234567` as `1,234,567`.
pub(crate) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A rate, to two places.
pub(crate) fn decimal(number: f64) -> String {
    let text = format!("{number:.2}");
    let split = text.split_once('.');
    split
        .and_then(|(whole, places)| Some(format!("{}.{places}", grouped(whole.parse().ok()?))))
        .unwrap_or(text)
}

/// `2026-03-08 09:30`.
pub(crate) fn minute(time: Timestamp) -> String {
    let (hour, minute, _) = time.time_of_day();
    format!("{} {hour:02}:{minute:02}", time.date())
}

/// `2026-03-08 09:30:15`.
pub(crate) fn second(time: Timestamp) -> String {
    format!("{}:{:02}", minute(time), time.time_of_day().2)
}

/// Spells out the characters that would command a terminal, reorder a line or hide in a name.
pub(crate) fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_unseen = matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
        );
        if is_unseen || character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// `text` as one word of a POSIX shell.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "_-./:@%+,".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_separated() {
        assert_eq!(
            [0, 999, 1_000, 100_000].map(grouped),
            ["0", "999", "1,000", "100,000"]
        );
        assert_eq!(grouped(u64::MAX), "18,446,744,073,709,551,615");
        assert_eq!(decimal(999.999), "1,000.00");
    }

    #[test]
    fn control_and_direction_characters_are_spelled_out() {
        assert_eq!(
            escaped("订单\u{1b}[2J\u{9b}\u{202e}\n"),
            r"订单\u{1b}[2J\u{9b}\u{202e}\n"
        );
    }

    #[test]
    fn a_suggested_argument_stays_one_word() {
        assert_eq!(shell_word("/var/a.redb"), "/var/a.redb");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
    }
}
