//! The collector's own clock is wrong.

use super::rig::BOOT_MS;
use super::*;

const YEAR: i64 = 365 * DAY;

/// Polls under a clock that is `error` seconds out, after `messages` were stored at the true time.
async fn poll_with(rig: &mut Rig, error: i64, messages: u64) {
    if messages > 0 {
        rig.send_at("orders", 0, messages, rig.now() - error + 1);
    }
    rig.poll().await;
}

fn step_clock(rig: &Rig, seconds: i64) {
    rig.clock.set(time(rig.now() + seconds));
}

/// A store that keeps two hours of minutes, and has collected a message a minute for one.
async fn with_an_hour_of_history() -> Rig {
    let mut rig = Rig::with(V5, |settings| settings.interval = span(MINUTE));
    rig.keep(2 * HOUR, 400 * DAY);
    rig.round().await;
    for _ in 0..60 {
        poll_with(&mut rig, 0, 1).await;
    }
    rig
}

fn assert_all_on_the_true_day(rig: &Rig, puts: u64) {
    rig.store.engine.flush_and_seal().unwrap();
    let minutes = rig.minutes(PUT.nums, NOON, rig.now());
    assert_eq!(
        minutes[0].start.unix_seconds(),
        NOON,
        "minutes were deleted"
    );
    let in_minutes: u64 = minutes.iter().filter_map(|point| point.figure.value).sum();
    assert_eq!((in_minutes, rig.day(MONDAY).put), (puts, Some(puts)));
    assert_eq!(rig.sum(PUT.nums, "orders"), puts);
}

#[tokio::test]
async fn a_clock_that_is_far_out_for_a_while_deletes_nothing_and_moves_no_traffic() {
    for error in [30 * DAY, 13 * HOUR, -2 * YEAR] {
        let mut rig = with_an_hour_of_history().await;
        step_clock(&rig, error);
        // Longer than a jump takes to be believed, were there no witness against it.
        for messages in [0, 7].into_iter().chain([0; 12]) {
            poll_with(&mut rig, error, messages).await;
        }
        rig.store.engine.flush_and_seal().unwrap();
        assert!(
            rig.store
                .health()
                .notes
                .iter()
                .any(|note| note.contains("in doubt"))
        );
        step_clock(&rig, -error);
        poll_with(&mut rig, 0, 3).await;
        assert_all_on_the_true_day(&rig, 70);
        assert_eq!(
            rig.minutes(PUT.nums, rig.now() - MINUTE, rig.now())[0]
                .figure
                .value,
            Some(3)
        );
    }
}

#[tokio::test]
async fn gets_under_a_clock_that_is_two_years_back_belong_to_today() {
    let mut rig = Rig::watching(V4).await;
    rig.poll().await;
    step_clock(&rig, -2 * YEAR);
    for gets in [1_000, 5_000] {
        rig.master.process().gets = gets;
        rig.poll().await;
    }
    step_clock(&rig, 2 * YEAR);
    rig.poll().await;
    assert_eq!((rig.day(MONDAY).get, rig.totals().1), (Some(5_000), 5_000));
}

#[tokio::test]
async fn a_run_under_a_wrong_clock_deletes_nothing_and_leaves_no_mark_on_the_future() {
    for error in [30 * DAY, -2 * YEAR] {
        let mut rig = with_an_hour_of_history().await;
        step_clock(&rig, error);
        rig.kill();
        for messages in [0, 7, 2] {
            poll_with(&mut rig, error, messages).await;
        }
        rig.store.engine.flush_and_seal().unwrap();
        step_clock(&rig, -error);
        rig.kill();
        poll_with(&mut rig, 0, 1).await;
        assert_all_on_the_true_day(&rig, 70);
        rig.clock.advance(span(3 * DAY));
        assert_eq!(rig.day(MONDAY + DAY).coverage.estimated_seconds, 0);
    }
}

#[tokio::test]
async fn a_brokers_uptime_dates_even_the_first_poll_of_a_run() {
    let mut rig = Rig::new(V5);
    for uptime in [
        "[ 30 days, 12 hours, 0 minutes, 15 seconds ]",
        "[ 30 days, 12 hours, 0 minutes, 30 seconds ]",
    ] {
        rig.master.process().runtime.insert("runtime", Some(uptime));
        rig.poll().await;
    }
    step_clock(&rig, 30 * DAY);
    rig.kill();
    rig.master.process().runtime.insert(
        "runtime",
        Some("[ 30 days, 12 hours, 0 minutes, 45 seconds ]"),
    );
    rig.master.process().gets = 5_000;
    rig.poll().await;
    assert_eq!(rig.day(MONDAY).get, Some(5_000));
}

#[tokio::test]
async fn a_jump_is_believed_when_the_broker_agrees_or_when_it_has_lasted_ten_minutes() {
    let mut rig = Rig::watching(V5).await;
    step_clock(&rig, DAY);
    poll_with(&mut rig, 0, 4).await;
    assert_eq!(rig.day(MONDAY + DAY).put, Some(4));

    step_clock(&rig, DAY);
    for _ in 0..42 {
        rig.poll().await;
    }
    rig.master.process().gets = 9;
    rig.poll().await;
    assert_eq!(rig.day(MONDAY + 2 * DAY).get, Some(9));
}

/// Polls a broker that gives its uptime, and whose clock is right while ours is `error` seconds out.
async fn poll_with_uptime(rig: &mut Rig, error: i64, messages: u64) {
    let seconds = rig.now() - error + 15 - BOOT_MS / 1_000;
    let [days, hours, minutes] = [seconds / DAY, seconds % DAY / HOUR, seconds % HOUR / MINUTE];
    let seconds = seconds % MINUTE;
    let uptime = format!("[ {days} days, {hours} hours, {minutes} minutes, {seconds} seconds ]");
    (rig.master.process().runtime).insert("runtime", Some(uptime.leak()));
    poll_with(rig, error, messages).await;
}

#[tokio::test]
async fn a_clock_that_was_wrong_from_the_start_is_believed_once_it_agrees_with_the_brokers() {
    for error in [5 * MINUTE, -5 * MINUTE, -DAY] {
        let mut rig = Rig::new(V5);
        for messages in [0, 4, 2] {
            poll_with_uptime(&mut rig, error, messages).await;
        }
        step_clock(&rig, -error);
        for messages in [1, 3] {
            poll_with_uptime(&mut rig, 0, messages).await;
        }
        let last_poll = rig.node("broker-a", 0).last_poll;
        assert_eq!(last_poll.map(|it| it.unix_seconds()), Some(rig.now()));
        let notes = rig.store.health().notes.concat();
        assert!(!notes.contains("in doubt") && !notes.contains("differs"));
        assert_eq!(rig.puts(), 10, "{error}");
    }
}

#[tokio::test]
async fn a_restart_after_one_poll_does_not_follow_a_brokers_clock_that_is_behind() {
    let (mut rig, error) = (Rig::new(V5), 400);
    poll_with_uptime(&mut rig, error, 0).await;
    rig.clock.advance(span(10 * MINUTE));
    rig.kill();
    for messages in [0, 7] {
        poll_with_uptime(&mut rig, error, messages).await;
    }
    let last_poll = rig.node("broker-a", 0).last_poll;
    assert_eq!(last_poll.map(|it| it.unix_seconds()), Some(rig.now()));
}
