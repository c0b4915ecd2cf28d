use super::{at, date, zone};
use crate::time::{Zone, zone_rules};

#[test]
fn names_become_canonical_and_offsets_count_east() {
    for (given, name, minutes) in [
        (" asia/SHANGHAI ", "Asia/Shanghai", 480),
        ("utc", "UTC", 0),
        ("Z", "UTC", 0),
        ("-00:00", "UTC", 0),
        ("UTC+8", "+08:00", 480),
        ("gmt+8", "+08:00", 480),
        ("+08:00", "+08:00", 480),
        ("-0530", "-05:30", -330),
        ("Etc/GMT+8", "Etc/GMT+8", -480),
    ] {
        let found = zone(given);
        assert_eq!(found.name(), name);
        assert_eq!(found.offset_at(at("2026-03-08T00:00:00Z")), minutes * 60);
    }
}

#[test]
fn paths_and_unknown_names_are_refused_with_an_example() {
    for name in [
        "",
        "Asia",
        "Asia/Beijing",
        "Asia/../UTC",
        "/usr/share/zoneinfo/UTC",
        "localtime",
        "right/UTC",
        "CST-8",
        "+19:00",
        "+08:60",
    ] {
        let message = Zone::named(name).unwrap_err().to_string();
        assert!(message.contains("such as Asia/Shanghai"), "{message}");
    }
}

#[test]
fn every_built_in_zone_loads_and_is_found_again_by_its_name() {
    for name in tzdb::TZ_NAMES {
        assert_eq!(zone_rules::built_in(&name.to_lowercase()).unwrap().0, *name);
        let found = zone(name);
        assert_eq!(zone(found.name()).name(), found.name());
    }
}

#[test]
fn a_zone_newer_than_the_built_in_copy_is_read_from_the_directory() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("Asia")).unwrap();
    let bytes = tzdb::raw_tz_by_name("Asia/Tokyo").unwrap();
    std::fs::write(directory.path().join("Asia/New_Town"), bytes).unwrap();
    let found = zone_rules::in_directory(directory.path().to_str().unwrap(), "asia/new_town");
    assert_eq!(found.unwrap().0, "Asia/New_Town");
}

#[test]
fn the_tz_variable_counts_west_as_posix_does() {
    let rule = "CET-1CEST,M3.5.0,M10.5.0/3";
    for (value, name) in [
        ("", "UTC"),
        ("UTC0", "UTC"),
        ("UTC+8", "-08:00"),
        ("CST-8", "+08:00"),
        ("<+0545>-5:45", "+05:45"),
        (":Asia/Shanghai", "Asia/Shanghai"),
        ("/usr/share/zoneinfo/Europe/Berlin", "Europe/Berlin"),
        (rule, rule),
    ] {
        assert_eq!(Zone::from_tz_variable(value).unwrap().name(), name);
    }
    assert_eq!(zone(rule).offset_at(at("2026-07-01T00:00:00Z")), 7200);
    assert!(Zone::from_tz_variable(":/etc/localtime").is_none());
}

#[test]
fn aliases_are_the_same_zone() {
    for (one, other, same) in [
        ("Asia/Kolkata", "Asia/Calcutta", true),
        ("PRC", "Asia/Shanghai", true),
        ("UTC", "Etc/UTC", true),
        ("+08:00", "Etc/GMT-8", true),
        ("+08:00", "+09:00", false),
        ("+08:00", "Asia/Shanghai", false),
        ("Europe/Berlin", "Europe/Paris", false),
    ] {
        assert_eq!(zone(one).same_as(&zone(other)), same, "{one} {other}");
    }
    assert!(zone("Etc/UTC").is_utc() && zone("Zulu").is_utc());
    assert!(!zone("Europe/London").is_utc());
}

#[test]
fn a_repeated_time_has_two_instants_and_a_skipped_one_ends_the_gap() {
    let half_past_two = |day| zone("Europe/Berlin").instants(date(day), 9000);
    let first = at("2026-10-25T02:30:00+02:00");
    assert_eq!(half_past_two("2026-10-25"), (first, first + 3600));
    let gap_end = at("2026-03-29T03:00:00+02:00");
    assert_eq!(half_past_two("2026-03-29"), (gap_end, gap_end));
}
