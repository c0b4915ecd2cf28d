//! Delayed and transactional messages, whose arrival in their topics older brokers do not log.

use brokerstats::Topics;

use super::*;

const HALF: &str = "RMQ_SYS_TRANS_HALF_TOPIC";
const SCHEDULE: &str = "SCHEDULE_TOPIC_XXXX";

/// In each, 153 messages reached their topics: 100 plain ones, 20 delayed, 3 retries, and 30 of 34
/// transactions.
fn real(version: &str) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    let path = format!("{root}/tests/fixtures/stats-log/deferred-{version}.log");
    let log = std::fs::read_to_string(path).unwrap();
    log.replace(&log[..DAY.len()], DAY)
}

fn sum(site: &Site, stat: &str, query: brokerstats::Query) -> Value {
    site.history(stat, query)["total"]["sum"].take()
}

#[test]
fn each_message_of_a_4_x_broker_counts_once_and_rollbacks_are_admitted() {
    for (version, delayed) in [("4.8.0", true), ("4.9.1", false), ("4.9.7", false)] {
        let site = Site::new();
        let summary = site.import(&[real(version)], &[]);
        assert_eq!(site.totals(), (157, 153), "{version}");
        assert!(summary.contains(" 34 transactional messages counted"));
        assert!(summary.contains("rolled back"), "{summary}");
        assert_eq!(summary.contains(" 23 delayed messages"), delayed);
        assert_eq!(site.day()["put_caveat"], "estimated");
        assert_ne!(site.day()["get_caveat"], "estimated");

        let day = || between(DAY, DAY);
        assert_eq!(
            sum(&site, "TOPIC_PUT_NUMS", day().topics(Topics::Counted)),
            157
        );
        let stood_in = || day().key("__transactional__");
        assert_eq!(sum(&site, "TOPIC_PUT_NUMS", stood_in()), 34);
        assert_eq!(
            sum(&site, "TOPIC_PUT_SIZE", stood_in()),
            sum(&site, "TOPIC_PUT_SIZE", day().key(HALF))
        );

        let before = site.everything();
        site.import(&[real(version)], &[]);
        assert_eq!(site.everything(), before);
    }
}

#[test]
fn a_5_x_log_cannot_tell_so_the_summary_asks_for_the_version() {
    for (version, untold, told) in [("5.1.0", 123, 157), ("5.3.3", 153, 153)] {
        let site = Site::new();
        let summary = site.import(&[real(version)], &[]);
        assert_eq!(site.totals(), (untold, 153), "{version}");
        assert!(summary.contains(" 34 transactional messages may be missing"));
        assert!(summary.contains("--rocketmq-version"), "{summary}");
        for _ in 0..2 {
            let summary = site.import(&[real(version)], &["--rocketmq-version", version]);
            assert_eq!(site.totals(), (told, 153), "{version}");
            assert!(!summary.contains("may be missing"), "{summary}");
        }
        assert_eq!(site.day()["put_caveat"] == "estimated", told != untold);
    }
}

#[test]
fn a_log_gives_the_same_totals_in_two_imports_as_in_one() {
    let log = real("4.8.0");
    let half_line = log.find(&format!("[TOPIC_PUT_NUMS] [{HALF}]")).unwrap();
    let (head, tail) = log.split_at(log[..half_line].rfind('\n').unwrap() + 1);
    for parts in [[head, tail], [tail, head], [head, &log]] {
        let site = Site::with(parts[0]);
        site.import(&[parts[1]], &[]);
        assert_eq!(site.totals(), (157, 153));
    }
}

/// Five delayed messages are sent at 10:00, and `later` is the log of 10:04.
fn delayed_then(later: &str) -> String {
    let idle = ["10:01:00", "10:02:00", "10:03:00"].map(|time| put(time, SCHEDULE, 0));
    put("10:00:00", SCHEDULE, 5) + &idle.concat() + later
}

#[test]
fn an_arrival_that_is_logged_later_shows_that_the_broker_logs_them() {
    let log = delayed_then(&put("10:04:00", "%RETRY%billing", 5));
    assert_eq!(Site::with(log).totals().0, 5);
}

#[test]
fn an_upgrade_says_nothing_of_the_minutes_before_it() {
    let upgraded = [
        put("10:04:00", SCHEDULE, 2),
        line("10:04:00", "QUEUE_PUT_NUMS", &format!("{SCHEDULE}@0"), 2),
        put("10:04:00", "%RETRY%billing", 2),
    ];
    assert_eq!(Site::with(delayed_then(&upgraded.concat())).totals().0, 7);
}

#[test]
fn the_version_decides_where_4_9_0_looks_like_an_older_broker() {
    let log = [delayed_then(&put("10:04:00", "orders", 5))];
    let site = Site::new();
    let summary = site.import(&log, &["--dry-run"]);
    assert!(summary.contains("--rocketmq-version"), "{summary}");
    site.refuses(&log, &["--rocketmq-version", "4"], 2, "like 4.9.7");
    site.import(&log, &["--rocketmq-version", "V4_9_0"]);
    assert_eq!(site.totals().0, 5);
}
