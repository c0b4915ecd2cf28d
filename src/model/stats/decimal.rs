//! Decimals as Java's `String.format` writes them, which follows the locale of the broker's JVM.

/// The zero of each set of digits that Java's locales use besides ASCII: Arabic, Persian,
/// Devanagari, Bengali, Thai, Tibetan, Myanmar and Ol Chiki.
const ZEROS: [u32; 8] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0xf20, 0x1040, 0x1c50];
const ARABIC_POINT: char = '\u{66b}';

/// `3,25` as `3.25`, in ASCII digits and without grouping. `None` if `text` is no such number.
pub fn with_point(text: &str) -> Option<String> {
    let text: String = text.chars().map(ascii).collect();
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    let Some((whole, fraction)) = text.rsplit_once(['.', ',']) else {
        return is_digits(&text).then_some(text);
    };
    let has_comma = text[whole.len()..].starts_with(',');
    let groups: Vec<_> = whole.split(if has_comma { '.' } else { ',' }).collect();
    let (first, later) = groups.split_first()?;
    let can_start_groups = first.len() <= 3 && !first.starts_with('0');
    let is_clear = match later {
        // `1,234` could be a little over one or over a thousand.
        [] => !(has_comma && can_start_groups && fraction.len() == 3),
        _ => can_start_groups && later.iter().all(|group| group.len() == 3),
    };
    (is_clear && groups.iter().copied().chain([fraction]).all(is_digits))
        .then(|| format!("{}.{fraction}", groups.concat()))
}

fn ascii(character: char) -> char {
    let digit = |zero: &u32| char::from_digit(u32::from(character).checked_sub(*zero)?, 10);
    match character {
        ARABIC_POINT => '.',
        _ => ZEROS.iter().find_map(digit).unwrap_or(character),
    }
}

#[cfg(test)]
mod tests {
    use super::with_point;

    #[test]
    fn a_number_reads_the_same_in_every_locale() {
        for (text, number) in [
            ("3.25", "3.25"),
            ("3,25", "3.25"),
            ("٣٫٢٥", "3.25"),
            ("३.२५", "3.25"),
            ("۱۲", "12"),
            ("0,125", "0.125"),
            ("1.234", "1.234"),
            ("1234,567", "1234.567"),
            ("1.234,5", "1234.5"),
            ("1,234,567.89", "1234567.89"),
        ] {
            assert_eq!(with_point(text).as_deref(), Some(number), "{text}");
        }
    }

    #[test]
    fn what_could_be_two_numbers_is_none() {
        for text in [
            "1,234",
            "1,234,567",
            "1.2.3",
            "12.34,5",
            "1,",
            ",5",
            "",
            "1,5x",
        ] {
            assert_eq!(with_point(text), None, "{text}");
        }
    }
}
