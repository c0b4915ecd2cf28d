//! Receivers that take only some of a backlog.

use super::mock::Rules;
use super::*;

const TAKES_ALL: Rules = Rules {
    oldest: 0,
    too_old: (400, ""),
    keeps_the_rest: false,
    most_samples: usize::MAX,
};

fn topic(number: u64) -> String {
    format!("brokerstats_topic_put_messages_total b c t{number}")
}

/// A sender that is behind by the minutes from -30 to 45, in each of which each topic has a sample.
fn behind(topics: u64, rules: Rules) -> (Rig, Sender) {
    let rig = Rig::new();
    rig.submit(|batch| (0..topics).for_each(|n| rig.count(batch, &format!("t{n}"), -30, n + 1)));
    rig.mock.log.lock().rules = Some(rules);
    let sender = rig.sender();
    rig.pass(45 * MINUTE);
    (rig, sender)
}

/// The time of the sample for a minute after noon.
fn end_of(minute: i64) -> i64 {
    NOON + (minute + 1) * MINUTE
}

fn catch_up(rig: &Rig, sender: &mut Sender) {
    let is_done = (0..20).any(|_| {
        drain(sender);
        rig.health().backlog_minutes == 0
    });
    assert!(is_done, "it has stalled: {:?}", rig.health());
}

#[track_caller]
fn assert_received(rig: &Rig, topics: std::ops::Range<u64>, first_minute: i64) {
    let series = rig.mock.series();
    for n in topics {
        let expected = (first_minute..45).map(|minute| (end_of(minute), n as f64 + 1.0));
        assert_eq!(series[&topic(n)], expected.collect::<Vec<_>>(), "t{n}");
    }
}

#[test]
fn only_what_is_too_old_is_skipped_however_the_receiver_says_so() {
    for (too_old, keeps_the_rest) in [
        ((400, "out of bounds"), false),
        ((400, "too old sample"), false),
        ((500, "too old sample"), false),
        (
            (
                400,
                "beyond the out-of-order window (err-mimir-sample-timestamp-too-old)",
            ),
            true,
        ),
        ((409, "add 5 samples: out of bounds"), true),
        ((500, "ERROR too far in the past"), false),
        ((422, "Zu alt"), false),
        ((403, ""), false),
        ((500, ""), false),
        ((503, "write failed"), true),
    ] {
        for first_minute in [-25, 17] {
            let oldest = end_of(first_minute);
            let rules = Rules {
                oldest,
                too_old,
                keeps_the_rest,
                ..TAKES_ALL
            };
            let (rig, mut sender) = behind(3, rules);
            catch_up(&rig, &mut sender);
            assert_received(&rig, 0..3, first_minute);
            let health = rig.health();
            let expected = (first_minute.abs_diff(-30), None);
            assert_eq!(
                (health.rejected_minutes, health.error),
                expected,
                "{rules:?}"
            );
        }
    }
}

#[test]
fn the_limit_on_age_is_searched_for_once_for_all_series() {
    let rules = Rules {
        oldest: end_of(-10),
        too_old: (400, "out of bounds"),
        ..TAKES_ALL
    };
    let (rig, mut sender) = behind(1_000, rules);
    catch_up(&rig, &mut sender);
    assert_received(&rig, 0..1_000, -10);
    assert_eq!(rig.health().rejected_minutes, 20);
    assert!(rig.mock.log.lock().requests.len() < 45);
}

#[test]
fn a_series_that_the_receiver_has_newer_samples_of_costs_the_others_nothing() {
    let (rig, mut sender) = behind(100, TAKES_ALL);
    let newer = (end_of(-21), 0.5);
    rig.mock.log.lock().accepted.insert(topic(99), vec![newer]);
    catch_up(&rig, &mut sender);
    assert_received(&rig, 0..99, -30);
    assert_eq!(rig.samples(&topic(99))[1], (-20, 100.0));
    assert_eq!(rig.health().rejected_minutes, 10);
}

#[test]
fn a_request_that_is_too_large_arrives_in_parts() {
    let rules = Rules {
        most_samples: 100,
        ..TAKES_ALL
    };
    let (rig, mut sender) = behind(20, rules);
    catch_up(&rig, &mut sender);
    assert_received(&rig, 0..20, -30);
    assert_eq!(rig.health().rejected_minutes, 0);
}

#[test]
fn a_crash_or_an_outage_among_the_parts_loses_none() {
    let rules = Rules {
        oldest: end_of(-27),
        too_old: (500, "too old sample"),
        ..TAKES_ALL
    };
    for steps in 1..10 {
        for is_crash in [false, true] {
            let (rig, mut sender) = behind(2, rules);
            (0..steps).for_each(|_| _ = sender.step());
            rig.mock.answer_with(&[500; 8]);
            if is_crash {
                sender = rig.sender();
            }
            catch_up(&rig, &mut sender);
            assert_received(&rig, 0..2, -27);
        }
    }
}

#[test]
fn a_receiver_that_fails_for_reasons_of_its_own_loses_nothing() {
    let down = [500; 30].to_vec();
    // It fails each request with samples, and passes each empty one that follows.
    let disk_full = [&[500; 4][..], &[204], &[500, 204, 500].repeat(8)].concat();
    // It fails the backlog, but passes the empty request and the old probe.
    let one_shard_down = [&[500; 4][..], &[204], &[500, 204, 204].repeat(8)].concat();
    for statuses in [down, disk_full, one_shard_down] {
        let (rig, mut sender) = behind(2, TAKES_ALL);
        rig.mock.answer_with(&statuses);
        catch_up(&rig, &mut sender);
        assert_received(&rig, 0..2, -30);
        assert_eq!(rig.health().rejected_minutes, 0);
        assert!(!rig.mock.series().keys().any(|name| name.ends_with("new")));
    }
}
