//! Times and zones, as they are typed in flags, parameters and events.

use super::{assert_refused, place, recorded, succeeds, words};
use crate::program::{Server, json, run};

#[test]
fn digits_that_are_an_impossible_or_ambiguous_date_are_refused_wherever_a_time_goes() {
    let (_folder, db) = recorded();
    let server = Server::start(&db, &[]);
    for digits in [
        "20260231",
        "20250229",
        "20261301",
        "20260300",
        "19691231",
        "99991231",
        "08032026",
        "31122026",
        "2026",
        "202603",
        "260308",
        "2026038",
        "20260308.5",
        "202603081",
        "202603080930",
        "20260308093000",
        "31122026093000",
    ] {
        for line in [
            "baselines --date",
            "daily --from",
            "report TOPIC_PUT_NUMS --to",
            "windows TOPIC_PUT_NUMS orders --at",
        ] {
            assert_refused(&run(&db, &words(&format!("{line} {digits}"))), 2, digits);
        }
        for (status, body) in [
            server.get(&format!("/api/v1/top?stat=TOPIC_PUT_NUMS&from={digits}")),
            server.post(&format!(r#"{{"op":"put","topic":"t","ts":"{digits}"}}"#)),
        ] {
            assert!(status == 400 && body.contains(digits), "{digits}: {body}");
        }
    }
    for time in ["20240308", "1709899200", "1709899200000"] {
        let baselines = json(&db, &["baselines", "--date", time]);
        assert_eq!(baselines["date"], "2024-03-08");
    }
    succeeds(&db, "top TOPIC_PUT_NUMS --from 0");
}

#[test]
fn a_zone_or_a_time_ago_may_start_with_a_minus_sign() {
    for (zone, name) in [("-05:00", "-05:00"), ("-0330", "-03:30"), ("-8", "-08:00")] {
        let (_folder, db) = place();
        let flags = ["--zone", zone, "--remote-write-since", "-2h"];
        drop(Server::start(&db, &flags));
        assert_eq!(json(&db, &["info"])["zone"], name);
        succeeds(&db, "daily --from -3d --to -1d");
    }
}

#[test]
fn a_flag_that_lacks_its_value_does_not_swallow_the_next() {
    let (_folder, db) = recorded();
    for flag in ["--zone", "--remote-write-since"] {
        let finished = run(&db, &["serve", "--listen", "0", flag, "--token-file=token"]);
        assert_refused(&finished, 2, "--token-file=token");
    }
}
