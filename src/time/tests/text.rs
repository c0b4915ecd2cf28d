use std::time::Duration;

use proptest::prelude::*;

use super::{at, calendar, date, seeded, zone};
use crate::time::{
    Clock, Date, MAX_UNIX, MIN_UNIX, ManualClock, When, Zone, format_duration, parse_duration,
    system_time,
};

const NOW: &str = "2026-03-08T09:30:00+08:00";

fn span_ms(text: &str) -> (i64, i64) {
    let when: When = text.parse().unwrap();
    let (calendar, now) = (calendar("Asia/Shanghai"), at(NOW) * 1000);
    (when.start_ms(&calendar, now), when.end_ms(&calendar, now))
}

#[test]
fn every_spelling_of_an_instant_is_read() {
    for (text, ms_from_now) in [
        (NOW, 0),
        (" 2026-03-08t01:30:00z\n", 0),
        ("2026-03-08 09:30+0800", 0),
        ("2026-03-08T10:30:00 09:00", 0),
        ("2026-03-08 10:30 09:00", 0),
        ("2026-03-07 20:00:00 -05:30", 0),
        ("2026-03-08 01:30:00 UTC", 0),
        ("2026/3/8 9:30", 0),
        ("2026-03-08T09:30:00.25", 250),
        ("2026-03-08T01:30:00.123456789Z", 123),
        ("2026-03-08T01:30:60Z", 59_000),
        ("1772933400", 0),
        ("1772933400.5", 500),
        ("1772933400007", 7),
        ("NOW", 0),
        ("-90m", -5_400_000),
        ("now-6h", -21_600_000),
        ("-7d", -604_800_000),
    ] {
        let expected = at(NOW) * 1000 + ms_from_now;
        assert_eq!(span_ms(text), (expected, expected), "{text}");
    }
    assert_eq!(span_ms("0").0, MIN_UNIX * 1000);
    assert_eq!(span_ms("864000000").0, 864_000_000_000);
}

#[test]
fn digits_that_look_like_a_date_are_unix_time_only_near_the_present() {
    let parse = |text, now: &str| {
        let clock = Clock::from(ManualClock::new(system_time(at(now) * 1000)));
        When::parse(text, &clock).map(|when| when.start_ms(&calendar("UTC"), 0) / 1000)
    };
    let refusal = parse("2026030809", NOW).unwrap_err().to_string();
    assert!(refusal.contains("year 2034"), "{refusal}");
    assert_eq!(
        parse("2026030809", "2034-01-01T00:00:00Z").unwrap(),
        2_026_030_809
    );
    for (text, unix) in [
        ("946684800", 946_684_800),
        ("946684800000", 946_684_800),
        ("1712202600", 1_712_202_600),
        ("2000000000", 2_000_000_000),
        ("2147483647", 2_147_483_647),
        ("9999999999", 9_999_999_999),
        ("32503680000000", 32_503_680_000),
    ] {
        assert_eq!(parse(text, NOW).unwrap(), unix, "{text}");
    }
}

#[test]
fn a_day_or_a_month_is_included_whole() {
    let midnight = |day| at(&format!("{day}T00:00:00+08:00")) * 1000;
    for (text, from, to) in [
        ("2026-03-08", "2026-03-08", "2026-03-09"),
        ("2026/3/8", "2026-03-08", "2026-03-09"),
        ("20260308", "2026-03-08", "2026-03-09"),
        ("today", "2026-03-08", "2026-03-09"),
        ("yesterday", "2026-03-07", "2026-03-08"),
        ("2025-12", "2025-12-01", "2026-01-01"),
        ("this-month", "2026-03-01", "2026-04-01"),
        ("last-month", "2026-02-01", "2026-03-01"),
    ] {
        assert_eq!(span_ms(text), (midnight(from), midnight(to)), "{text}");
    }
}

#[test]
fn a_bad_time_is_refused_with_its_cause() {
    for (text, cause) in [
        ("03/08/2026", "ambiguous"),
        ("3/8/26 09:30", "ambiguous"),
        ("8.3.2026", "ambiguous"),
        ("2026-02-29", "not a day of the calendar"),
        ("1969-12-31T00:00Z", "from 1970 to 5000"),
        ("1772933400000000000", "seconds or milliseconds"),
        ("-6", "a number and a unit"),
        ("2026-13", "not a time"),
        ("2026-03-08T24:00", "not a time"),
        ("2026-03-08 09:30 15", "not a time"),
        ("2026-03-08 09:30 PM", "not a time"),
        ("", "not a time"),
    ] {
        let message = text.parse::<When>().unwrap_err().to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn date_arithmetic_saturates() {
    let (first, last) = (date("1970-01-01"), date("5000-12-31"));
    assert_eq!(last.add_days(i64::MIN), first);
    assert_eq!(first.add_days(i64::MAX), last);
    assert_eq!(last.first_of_next_month(), last);
    assert_eq!(date("2024-01-31").first_of_next_month(), date("2024-02-01"));
    assert_eq!(date("2024-02-28").days_since(date("2024-03-01")), -2);
    assert_eq!(Date::new(5001, 1, 1), None);
}

#[test]
fn dates_and_timestamps_serialize_as_they_print() {
    let timestamp = zone("-03:30").timestamp(at(NOW) + 7);
    let json = serde_json::to_string(&(timestamp.date(), timestamp)).unwrap();
    assert_eq!(json, r#"["2026-03-07","2026-03-07T22:00:07-03:30"]"#);
    assert_eq!(timestamp.time_of_day(), (22, 0, 7));
    assert_eq!(timestamp, Zone::utc().timestamp(at(NOW) + 7));
    assert_eq!(format!("{:>11}", timestamp.date()), " 2026-03-07");
}

#[test]
fn durations_print_in_the_largest_unit_that_divides_them() {
    for text in ["400d", "14d", "36h", "90m", "1s", "1500ms", "7ns", "0s"] {
        assert_eq!(format_duration(parse_duration(text).unwrap()), text);
    }
    assert_eq!(parse_duration("1h 30m").unwrap(), Duration::from_mins(90));
}

#[test]
fn a_duration_that_overflows_is_an_error() {
    for text in [
        "18446744073709551615s 1000ms",
        "18446744 073709551615s 1000ms",
        "584542046090y 19743615s 1000ms",
    ] {
        let message = parse_duration(text).unwrap_err().to_string();
        assert!(message.contains("too long"), "{message}");
    }
}

/// Text near the grammar, which random characters would rarely reach.
const NEARLY_A_TIME: &str = "([1-5][09][0-9]{2}[-/][01]?[0-9][-/][0-3]?[0-9][Tt ][0-2][0-9]:[0-6][0-9])?\
    ([0-9]{1,2}|[0-9]{1,21}|[-+:/., Zéshdy]|UTC|now|ms){0,6}";

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_text_makes_a_parser_panic(text in prop_oneof![".{0,12}", NEARLY_A_TIME], now: i64) {
        if let Ok(when) = text.parse::<When>() {
            let calendar = calendar("-18:00");
            let (start, end) = (when.start_ms(&calendar, now), when.end_ms(&calendar, now));
            prop_assert!(MIN_UNIX * 1000 <= start && start <= end && end <= MAX_UNIX * 1000);
        }
        if let Ok(parsed) = text.parse::<Date>() {
            prop_assert_eq!(date(&parsed.to_string()), parsed);
        }
        for found in Zone::named(&text).into_iter().chain(Zone::from_tz_variable(&text)) {
            prop_assert!(zone(found.name()).same_as(&found));
        }
        if let Err(error) = parse_duration(&text) {
            prop_assert!(!error.to_string().contains(char::is_control));
        }
    }

    #[test]
    fn a_printed_timestamp_names_its_instant(
        unix in MIN_UNIX..=MAX_UNIX,
        offset in "[-+](0[0-9]|1[0-7]):[0-5][0-9]",
    ) {
        let text = zone(&offset).timestamp(unix).to_string();
        prop_assert_eq!(at(&text), unix);
        let when: When = text.parse().unwrap();
        prop_assert_eq!(when.start_ms(&calendar("UTC"), 0), unix * 1000);
    }
}
