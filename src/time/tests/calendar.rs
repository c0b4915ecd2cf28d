use proptest::prelude::*;

use super::{at, calendar, date, seeded, zone};
use crate::time::{Calendar, DAY, Date, Day, HOUR, MAX_UNIX, MIN_UNIX, MINUTE};

fn assert_tiles(calendar: &Calendar, first: Date, days: i64) {
    let mut boundary = calendar.day(first).start;
    for date in (0..days).map(|n| first.add_days(n)) {
        let day = calendar.day(date);
        assert_eq!(day.start, boundary, "{day:?} in {calendar:?}");
        assert!(day.start <= day.end && day.end % MINUTE == 0, "{day:?}");
        if day.start < day.end {
            assert_eq!(calendar.day_at(day.start), day);
            assert_eq!(calendar.day_at(day.end - 1), day);
        }
        boundary = day.end;
    }
}

#[test]
fn a_day_starts_and_lasts_as_its_zone_says() {
    for (name, start, minutes) in [
        ("Europe/Berlin", "2026-03-29T00:00:00+01:00", 23 * 60),
        ("Europe/Berlin", "2026-10-25T00:00:00+02:00", 25 * 60),
        ("Europe/Berlin", "2400-03-26T00:00:00+01:00", 23 * 60),
        // No midnight.
        ("America/Santiago", "2024-09-08T01:00:00-03:00", 23 * 60),
        ("America/Santiago", "2024-04-06T00:00:00-03:00", 25 * 60),
        // Two midnights.
        ("America/Havana", "2024-11-03T00:00:00-04:00", 25 * 60),
        ("Australia/Lord_Howe", "2024-04-07T00:00:00+11:00", 1470),
        ("Australia/Lord_Howe", "2024-10-06T00:00:00+10:30", 1410),
        ("Asia/Kathmandu", "2026-03-08T00:00:00+05:45", 24 * 60),
        // The offset was -00:44:30.
        ("Africa/Monrovia", "1971-06-01T00:00:00-00:45", 24 * 60),
    ] {
        let calendar = calendar(name);
        let day = calendar.day(date(&start[..10]));
        assert_eq!(day.start, at(start), "{name} {start}");
        assert_eq!(day.end - day.start, minutes * MINUTE, "{name} {start}");
        assert_eq!(calendar.timestamp(day.start).to_string(), start);
        assert_tiles(&calendar, day.date.add_days(-2), 5);
    }
}

#[test]
fn the_day_that_samoa_skipped_is_empty() {
    let apia = calendar("Pacific/Apia");
    let jump = at("2011-12-30T10:00:00Z");
    let skipped = apia.day(date("2011-12-30"));
    assert_eq!((skipped.start, skipped.end), (jump, jump));
    assert_eq!(skipped.hour_at(jump), jump..jump);
    assert_eq!(apia.day_at(jump - 1).date, date("2011-12-29"));
    assert_eq!(apia.day_at(jump).date, date("2011-12-31"));
    assert_eq!(apia.shift_days(jump + HOUR, -1), jump);
}

#[test]
fn days_tile_time_when_clocks_go_back_across_midnight() {
    // At 00:01 on 7 November, clocks went back to 23:01 on the 6th.
    let calendar = calendar("America/St_Johns");
    let repeated = at("2010-11-06T23:30:00-03:30");
    assert_eq!(calendar.day_at(repeated).date, date("2010-11-07"));
    assert_tiles(&calendar, date("2010-01-01"), 365);
}

#[test]
fn hours_count_from_the_start_of_the_day_and_the_last_is_clipped() {
    let day = calendar("Asia/Kathmandu").day(date("2026-03-08"));
    let nine = at("2026-03-08T09:00:00+05:45");
    assert_eq!(day.hour_at(nine + HOUR - 1), nine..nine + HOUR);
    assert_eq!(day.hour_at(i64::MIN), day.start..day.start + HOUR);

    let day = calendar("Australia/Lord_Howe").day(date("2024-04-07"));
    assert_eq!(day.hour_at(day.end - 1), day.end - 30 * MINUTE..day.end);
    assert_eq!(day.hour_at(i64::MAX), day.hour_at(day.end - 1));
}

#[test]
fn stored_days_keep_their_bounds_when_the_rules_change() {
    let stored = calendar("+08:00").day(date("2026-03-08"));
    let mut changed = Calendar::new(zone("+09:00"), [stored]);
    changed.store(calendar("+09:00").day(stored.date));

    assert_eq!(changed.day(stored.date), stored);
    assert_eq!(changed.day_at(at("2026-03-09T00:30:00+09:00")), stored);
    let length = |text| changed.day(date(text)).end - changed.day(date(text)).start;
    assert_eq!(length("2026-03-07"), 25 * HOUR);
    assert_eq!(length("2026-03-09"), 23 * HOUR);
    assert_eq!(length("2026-03-10"), 24 * HOUR);
    assert!(changed.is_stored(stored.date) && !changed.is_stored(date("2026-03-09")));
}

#[test]
fn shifting_by_days_keeps_the_wall_time() {
    #[rustfmt::skip]
    let cases = [
        ("Europe/Berlin", "2026-03-29T12:00:00+02:00", -1, "2026-03-28T12:00:00+01:00"),
        ("Europe/Berlin", "2026-03-22T02:30:00+01:00", 7, "2026-03-29T03:00:00+02:00"),
        ("Europe/Berlin", "2026-10-25T02:30:00+01:00", 0, "2026-10-25T02:30:00+01:00"),
        ("America/Santiago", "2024-09-08T01:00:00-03:00", -1, "2024-09-07T00:00:00-04:00"),
        ("America/Santiago", "2024-09-07T00:00:00-04:00", 1, "2024-09-08T01:00:00-03:00"),
    ];
    for (name, from, days, to) in cases {
        assert_eq!(calendar(name).shift_days(at(from), days), at(to), "{from}");
    }
}

#[test]
fn instants_out_of_range_are_clamped() {
    assert_eq!(MIN_UNIX, at("1970-01-03T00:00:00Z"));
    assert_eq!(MAX_UNIX, at("5000-01-01T00:00:00Z"));
    for name in ["+18:00", "-18:00", "Europe/Berlin"] {
        let calendar = calendar(name);
        for (extreme, limit) in [(i64::MIN, MIN_UNIX), (i64::MAX, MAX_UNIX)] {
            let day = calendar.day_at(extreme);
            assert!(day.start > 0 && (day.start..day.end).contains(&limit));
            assert_eq!(calendar.timestamp(extreme).unix_seconds(), limit);
            assert_eq!(calendar.shift_days(1_772_933_400, extreme), limit);
        }
        let last = calendar.day(date("5000-12-31"));
        assert_eq!(last.end - last.start, DAY);
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn days_tile_time_whatever_rules_they_were_stored_under(
        writes in prop::collection::vec((0..12i64, -18..=18i32), 0..12),
    ) {
        let first = date("2026-03-01");
        let mut stored: Vec<Day> = Vec::new();
        for (n, hours) in writes {
            let calendar = Calendar::new(zone(&format!("{hours:+}")), stored.clone());
            assert_tiles(&calendar, first.add_days(-3), 18);
            stored.push(calendar.day(first.add_days(n)));
        }
        stored.sort_by_key(|day| day.date);
        let reopened = Calendar::new(zone("UTC"), stored.clone());
        for day in stored {
            prop_assert_eq!(reopened.day(day.date), day);
        }
    }

    #[test]
    fn days_tile_time_even_if_stored_bounds_are_nonsense(
        bounds in prop::collection::vec((0..8i64, any::<i64>(), any::<i64>()), 0..8),
    ) {
        let first = date("2026-03-01");
        let days = bounds.into_iter().map(|(n, start, end)| {
            Day { date: first.add_days(n), start, end }
        });
        assert_tiles(&Calendar::new(zone("UTC"), days), first.add_days(-4), 16);
    }
}
