//! Each built-in rule, live and in a replay.

use super::rig::{Poll, Rig, broker};
use super::world::DAY;
use crate::ingest::WriterKind;
use crate::model::GroupStatus::{self, FallingBehind, Offline, Stalled};
use crate::model::alerts::Severity;
use crate::model::alerts::rules::Rule;
use crate::model::stats::{PUT, RUNTIME};
use crate::model::{CoverageKey, Happening, HappeningKind, Source, runtime};
use crate::query::Query;
use crate::store::tests::MONDAY;

pub const KEY: &str = "orders@billing";
const NOTHING: [&str; 0] = [];

pub fn healthy(poll: &mut Poll<'_, '_>) {
    poll.group(KEY, GroupStatus::Ok, 0);
}

fn stalled(poll: &mut Poll<'_, '_>) {
    poll.group(KEY, Stalled, 300);
}

pub fn change(name: &str, matching: &str) -> Rule {
    Rule {
        name: name.to_owned(),
        matching: vec![matching.to_owned()],
        ..Rule::default()
    }
}

#[test]
fn a_stall_is_one_alert_whose_start_and_end_are_in_the_timeline() {
    let mut rig = Rig::new();
    rig.run(3, healthy);
    rig.run(4, stalled);
    assert_eq!(rig.problems(), ["stalled orders@billing"]);
    rig.run(1, healthy);
    rig.run(3, |poll| poll.group(KEY, FallingBehind, 900));
    assert_eq!(rig.alerts(Query::new())[0].state, "firing");
    rig.run(4, healthy);
    assert_eq!(rig.raised(0), ["stalled orders@billing 5-14"]);
    assert_eq!((rig.alerts(Query::new()), rig.problems()), (vec![], vec![]));

    let entries = |query: Query| rig.store.reader().timeline(&query).unwrap().entries;
    let found = entries(Query::new().group("billing"));
    let sentence = "Group billing has stalled on orders: 3,000 unread, the oldest for 5m.";
    assert_eq!(found[0].message, format!("Firing: {sentence}"));
    assert_eq!(found[1].message, format!("Resolved after 9m: {sentence}"));
    let chinese = "消费组 billing 在 orders 上消费停滞：堆积 3,000 条，最早一条已等待 5 分钟。";
    assert_eq!(found[0].message_zh, format!("告警触发：{chinese}"));
    assert_eq!(
        found[1].message_zh,
        format!("已恢复（持续 9 分钟）：{chinese}")
    );
    assert_eq!(
        (found[0].cluster.as_deref(), found[0].subject.as_deref()),
        (Some("prod"), Some(KEY))
    );
    assert_eq!(entries(Query::new().matching("refunds")), []);
}

#[test]
fn where_no_server_keeps_the_alerts_a_reader_works_them_out() {
    let mut rig = Rig::new();
    rig.fill(20, healthy);
    rig.fill(10, stalled);
    let alerts = rig.alerts(Query::new());
    assert_eq!((alerts.len(), alerts[0].rule.as_str()), (1, "stalled"));
    assert_eq!(alerts[0].since.unix_seconds(), MONDAY + 22 * 60);
}

#[test]
fn a_broker_that_is_down_raises_one_alert_and_ends_none() {
    let mut rig = Rig::new();
    rig.brokers = vec!["a", "b"];
    let report = |poll: &mut Poll<'_, '_>| {
        (0..5).for_each(|n| poll.group(&format!("orders@g{n}"), GroupStatus::Ok, 0));
        poll.count(PUT.nums, "orders", 100);
        if poll.broker.name() == "b" {
            stalled(poll)
        } else {
            healthy(poll)
        }
    };
    rig.run(5, report);
    rig.brokers.pop();
    rig.run(20, report);
    rig.brokers.push("b");
    rig.run(5, report);
    assert_eq!(rig.raised(0), ["stalled orders@billing 2-", "blind b 9-28"]);
}

#[test]
fn a_nightly_job_is_news_only_when_it_does_not_run() {
    let mut rig = Rig::new();
    // It runs from 02:00 to 02:10, and on the fourth day not at all.
    let report = |poll: &mut Poll<'_, '_>| {
        let since_run = if poll.minute < 3 * DAY {
            (poll.minute - 130).rem_euclid(DAY)
        } else {
            poll.minute - 2 * DAY - 130
        };
        match (DAY - 10..DAY).contains(&since_run) && poll.minute < 3 * DAY {
            true => healthy(poll),
            false => poll.group(KEY, Offline, since_run as u64 * 60 + 30),
        }
    };
    rig.fill(30, report);
    assert_eq!(
        rig.problems(),
        ["offline orders@billing"],
        "its habits are not known yet"
    );
    rig.fill(2 * DAY, report);
    assert_eq!(rig.problems(), NOTHING);
    rig.fill(DAY + 300, report);
    assert_eq!(
        rig.history(0, true),
        [format!("offline orders@billing {}-", 3 * DAY + 254)]
    );
}

#[test]
fn a_group_that_nobody_has_run_is_not_news_and_one_that_has_just_stopped_is() {
    let mut rig = Rig::new();
    rig.fill(DAY + 130, |poll| {
        poll.group("orders@old", Offline, (3 * DAY + poll.minute) as u64 * 60);
        match poll.minute - DAY - 120 {
            ..0 => healthy(poll),
            stopped => poll.group(KEY, Offline, stopped as u64 * 60 + 30),
        }
    });
    assert_eq!(rig.problems(), ["offline orders@billing"]);
    assert_eq!(
        rig.history(0, true),
        [format!("offline orders@billing {}-", DAY + 124)]
    );
}

/// A rig on the second Tuesday at 10:00. `orders` has had 100 puts a minute, and `hourly` as many in
/// one minute of each hour.
fn with_a_week() -> Rig {
    let mut rig = Rig::new();
    rig.fill(8 * DAY + 600, puts(100));
    rig
}

fn puts(count: u64) -> impl Fn(&mut Poll<'_, '_>) {
    move |poll| {
        poll.count(PUT.nums, "orders", count);
        poll.count(
            PUT.nums,
            "hourly",
            if poll.minute % 60 == 7 { 6_000 } else { 0 },
        );
    }
}

#[test]
fn a_topic_is_silent_only_in_observed_minutes() {
    let mut rig = with_a_week();
    let start = rig.minute;
    rig.run(5, puts(0));
    rig.pass(8);
    rig.run(6, puts(0));
    assert_eq!(rig.problems(), NOTHING);
    rig.run(80, puts(100));
    rig.run(12, puts(0));
    let message = &rig.alerts(Query::new())[0].message;
    assert_eq!(
        message,
        "Topic orders has had no messages for 10m, where 1,000 or more are usual."
    );
    rig.run(4, puts(100));
    assert_eq!(rig.raised(start + 19), ["topic_silent orders 90-95"]);
}

#[test]
fn a_drop_and_a_surge_are_one_alert_each_and_end_soon_after_they_do() {
    let mut rig = with_a_week();
    let start = rig.minute;
    rig.run(60, puts(10));
    rig.run(60, puts(100));
    rig.run(30, puts(1_000));
    rig.run(10, puts(100));
    assert_eq!(
        rig.raised(start),
        ["topic_unusual orders 50-63", "topic_unusual orders 139-154"]
    );
}

#[test]
fn dead_letters_are_news_when_they_are_more_than_usual() {
    let mut rig = Rig::new();
    let report = |count: u64| {
        move |poll: &mut Poll<'_, '_>| {
            poll.count(PUT.nums, "%DLQ%lossy", 2);
            poll.count(PUT.nums, "%DLQ%billing", count);
        }
    };
    rig.fill(DAY + 60, report(0));
    rig.run(5, report(4));
    rig.run(20, report(0));
    assert_eq!(rig.raised(DAY + 60), ["dead_letters billing 3-21"]);
    // The alert links to this answer.
    let group = rig.store.reader().group("billing", &Query::new()).unwrap();
    assert_eq!(group.dead_letters, Some(20));
}

#[test]
fn restarts_losses_and_a_full_disk_are_alerts() {
    let mut rig = Rig::new();
    rig.run(2, healthy);
    rig.run(8, |poll| {
        healthy(poll);
        poll.gauge(
            RUNTIME,
            &runtime::disk_use_gauge(),
            runtime::gauge("commitLogDiskRatio", "0.87").unwrap().1,
        );
        let (kind, subject) = match poll.minute {
            3..=5 => (HappeningKind::Restart, "10.0.0.1:10911"),
            7 => (HappeningKind::Lost, KEY),
            _ => return,
        };
        let happening = Happening {
            subject: subject.to_owned(),
            ..Happening::new(poll.at_ms(), kind, Some(40), String::new())
        };
        poll.write
            .batch
            .happenings
            .push((poll.broker.clone(), happening));
    });
    assert_eq!(
        rig.history(0, false),
        ["disk a 5-", "restarting a 6-", "lost orders@billing 8-"]
    );
}

#[test]
fn a_built_in_rule_is_changed_or_turned_off_by_pattern() {
    let mut rig = Rig::new();
    rig.rules = vec![
        Rule {
            is_off: true,
            ..change("stalled", "batch-*")
        },
        Rule {
            wait: Some(300),
            severity: Some(Severity::Warning),
            ..change("stalled", "audit")
        },
        Rule {
            above: Some(60.0),
            ..change("falling_behind", "pay@*")
        },
    ];
    rig.configure();
    rig.run(8, |poll| {
        [KEY, "orders@batch-1", "audit@x"]
            .iter()
            .for_each(|key| poll.group(key, Stalled, 300));
        ["pay@x", "logs@x"]
            .iter()
            .for_each(|key| poll.group(key, FallingBehind, 100));
    });
    assert_eq!(
        rig.raised(0),
        [
            "stalled orders@billing 2-",
            "falling_behind pay@x 6-",
            "stalled audit@x 6-"
        ]
    );
    assert_eq!(
        rig.alerts(Query::new().matching("audit"))[0].severity,
        Severity::Warning
    );
    assert!(!rig.problems().concat().contains("batch"));
}

#[test]
fn one_stall_does_not_make_the_next_usual() {
    let mut rig = Rig::new();
    rig.fill(2 * DAY, |poll| match poll.minute % DAY {
        minute @ 600..720 => poll.group(KEY, Stalled, (minute as u64 - 595) * 60),
        _ => healthy(poll),
    });
    assert_eq!(rig.history(DAY, true), ["stalled orders@billing 602-723"]);
}

#[test]
fn a_server_that_starts_counts_the_minutes_before_it_toward_a_wait() {
    let mut rig = Rig::new();
    rig.fill(20, stalled);
    rig.alerter.evaluate().unwrap();
    assert_eq!(rig.history(0, false), ["stalled orders@billing 20-"]);
}

/// Sends gauges as a sender of events does, for each of `brokers`.
fn send(
    rig: &mut Rig,
    minutes: i64,
    has_coverage: bool,
    brokers: &[&str],
    mut report: impl FnMut(&mut Poll<'_, '_>),
) {
    for _ in 0..minutes {
        let (engine, minute) = (std::sync::Arc::clone(&rig.store.engine), rig.minute);
        rig.pass(1);
        let mut write = engine.write(WriterKind::Import);
        for broker in brokers.iter().copied().map(broker) {
            let seconds = MONDAY + minute * 60..MONDAY + (minute + i64::from(has_coverage)) * 60;
            write
                .batch
                .cover(CoverageKey::observed(&broker, Source::Recorder), seconds);
            report(&mut Poll {
                write: &mut write,
                broker,
                minute,
            });
        }
        engine.commit(write, None).unwrap();
        rig.alerter.evaluate().unwrap();
    }
}

#[test]
fn a_sum_that_lacks_a_silent_broker_neither_begins_nor_ends_an_alert() {
    let mut rig = Rig::new();
    let stat = || Some("DEPTH".to_owned());
    rig.rules = vec![
        Rule {
            stat: stat(),
            above: Some(100.0),
            ..change("deep", "x")
        },
        Rule {
            stat: stat(),
            below: Some(8.0),
            ..change("shallow", "y")
        },
    ];
    rig.configure();
    let report = |poll: &mut Poll<'_, '_>| {
        poll.gauge(
            "DEPTH",
            "x",
            if poll.broker.name() == "b" { 500 } else { 1 },
        );
        poll.gauge("DEPTH", "y", 5);
    };
    send(&mut rig, 2, true, &["a", "b"], report);
    send(&mut rig, 12, true, &["a"], report);
    assert_eq!(rig.raised(0), ["deep x 1-", "blind b 6-"]);
}

#[test]
fn a_replay_of_dated_readings_sees_a_group_recover() {
    let mut rig = Rig::new();
    send(&mut rig, 5, false, &["a"], stalled);
    send(&mut rig, 5, false, &["a"], healthy);
    assert_eq!(rig.history(0, true), ["stalled orders@billing 2-8"]);
}

#[test]
fn a_senders_last_reading_ends_an_alert_although_it_then_falls_silent() {
    let mut rig = Rig::new();
    rig.rules = vec![Rule {
        stat: Some("DEPTH".to_owned()),
        above: Some(100.0),
        ..change("deep", "x")
    }];
    rig.configure();
    send(&mut rig, 1, true, &["a"], |poll| {
        poll.gauge("DEPTH", "x", 500)
    });
    send(&mut rig, 1, true, &["a"], |poll| {
        poll.gauge("DEPTH", "x", 0)
    });
    send(&mut rig, 3, true, &[], |_| {});
    assert_eq!(rig.history(0, false), ["deep x 1-4"]);
}
