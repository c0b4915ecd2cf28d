//! What expires, and what must not.

use super::*;
use crate::ErrorKind;
use crate::storage::Level;
use crate::storage::repair::Meter;

fn shortest(builder: Builder) -> Builder {
    builder
        .keep_minutes(span(2 * HOUR))
        .keep_hours(span(2 * DAY))
}

/// Where the history since Monday begins at `step`, and its sum.
fn kept(store: &Store, step: Step) -> (i64, u64) {
    let query = Query::new().from(time(MONDAY)).step(step);
    let history = store.reader().history(PUTS, &query).unwrap();
    (
        history.from.unix_seconds() - MONDAY,
        history.total.value.unwrap(),
    )
}

/// Records one message at the start of each of `count` periods.
fn run(host: &Host, store: &Store, count: usize, period: i64) {
    let broker = store.broker("broker-a").unwrap();
    for _ in 0..count {
        broker.put("orders", 1, 0);
        host.clock.advance(span(period));
        store.flush(PATIENCE).unwrap();
    }
    store.engine.flush_and_seal().unwrap();
}

#[test]
fn each_level_expires_at_its_own_limit_and_the_total_stays() {
    let host = Host::new(MONDAY);
    let store = host
        .try_open(|builder| shortest(builder).keep_days(span(10 * DAY)))
        .unwrap();
    run(&host, &store, 40, DAY);
    assert_eq!(kept(&store, Step::Minute), (39 * DAY + HOUR, 0));
    assert_eq!(kept(&store, Step::Hour), (38 * DAY, 2));
    // Days go a month at a time, and April began 28 days after that Monday.
    assert_eq!(kept(&store, Step::Day), (28 * DAY, 12));

    let reader = store.reader();
    assert_eq!(reader.baselines(&Query::new()).unwrap().put.now, 40);
    let old = reader.windows(
        PUTS,
        "orders",
        &Query::new().at(time(MONDAY + DAY + 2 * HOUR)),
    );
    let old = old.unwrap();
    assert_eq!((old.day, old.total.value), (None, Some(40)));
    let baselines = reader.baselines(&Query::new().date(time(MONDAY)));
    assert_eq!(baselines.unwrap_err().kind(), ErrorKind::NotFound);
    let compared = reader.top(PUTS, &Query::new().compare(30));
    assert!(compared.unwrap_err().to_string().contains("has expired"));
}

#[test]
fn a_long_shutdown_expires_nothing_until_the_limit_has_been_lived_again() {
    let host = Host::new(MONDAY);
    run(&host, &host.try_open(shortest).unwrap(), 1, HOUR);
    host.clock.advance(span(20 * DAY));
    let store = host.open();
    run(&host, &store, 1, HOUR);
    assert_eq!(kept(&store, Step::Minute), (0, 2));
    run(&host, &store, 1, HOUR);
    assert_eq!(kept(&store, Step::Minute), (HOUR, 2));
    assert_eq!(kept(&store, Step::Hour), (0, 3));
}

#[test]
fn a_wrong_clock_expires_nothing() {
    let host = Host::new(MONDAY);
    let store = host.try_open(shortest).unwrap();
    run(&host, &store, 1, MINUTE);
    host.clock.set(time(MONDAY + 900 * DAY));
    run(&host, &store, 1, MINUTE);
    host.clock.set(time(MONDAY + MINUTE));
    run(&host, &store, 1, MINUTE);
    assert_eq!(kept(&store, Step::Minute), (0, 2));
}

#[test]
fn a_write_into_expired_minutes_feeds_only_the_coarser_levels() {
    let host = Host::new(MONDAY);
    let store = host.try_open(shortest).unwrap();
    run(&host, &store, 5, HOUR);
    put_at(&store, MONDAY + MINUTE, 100);
    for _open_then_sealed in 0..2 {
        assert_eq!(kept(&store, Step::Minute), (3 * HOUR, 2));
        assert_eq!(kept(&store, Step::Hour), (0, 105));
        assert_eq!(kept(&store, Step::Day), (0, 105));
        store.engine.flush_and_seal().unwrap();
    }
    let chosen = store.reader().history(PUTS, &Query::new()).unwrap().step;
    assert_eq!(chosen, Step::Hour);
}

#[test]
fn shortening_a_limit_over_data_needs_consent() {
    let host = Host::new(MONDAY);
    run(&host, &host.open(), 5, HOUR);
    drop(
        host.try_open(|builder| builder.keep_minutes(span(DAY)))
            .unwrap(),
    );
    let refusal = host.try_open(shortest).unwrap_err();
    assert!(refusal.to_string().contains("--allow-drop"), "{refusal}");
    let store = host
        .try_open(|builder| shortest(builder).allow_drop(true))
        .unwrap();
    store.engine.flush_and_seal().unwrap();
    assert_eq!(kept(&store, Step::Minute), (3 * HOUR, 2));
}

#[test]
fn limits_that_the_windows_or_a_finer_level_outlast_are_refused() {
    for (minutes, hours, days, cause) in [
        (2 * HOUR - 1, 2 * DAY, 2 * DAY, "at least 2 hours"),
        (2 * HOUR, 2 * DAY - 1, 2 * DAY, "at least 2 days"),
        (3 * DAY, 2 * DAY, 3 * DAY, "as long as minutes"),
        (2 * HOUR, 3 * DAY, 2 * DAY, "as long as hours"),
    ] {
        let opened = Host::new(MONDAY).try_open(|builder| {
            builder
                .keep_minutes(span(minutes))
                .keep_hours(span(hours))
                .keep_days(span(days))
        });
        let refusal = opened.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn three_a_minute_for_two_days_add_up_at_every_level_and_outlive_the_minutes() {
    let host = Host::new(MONDAY + 2 * DAY);
    let store = host.open();
    let put = Operation::Put {
        topic: "orders".into(),
        messages: 3,
        bytes: 0,
    };
    let minutes = (0..48 * 60).map(|n| event("broker-a", MONDAY + n * MINUTE, put.clone()));
    store
        .engine
        .ingest(&minutes.collect::<Vec<_>>(), None)
        .unwrap();
    for _open_then_sealed in 0..2 {
        for step in [Step::Minute, Step::Hour, Step::Day] {
            assert_eq!(kept(&store, step), (0, 8_640), "by {step}");
        }
        store.engine.flush_and_seal().unwrap();
    }
    store.broker("broker-a").unwrap();
    host.clock.advance(span(15 * DAY));
    store.engine.flush_and_seal().unwrap();
    assert_eq!(kept(&store, Step::Minute), (2 * DAY, 0));
    assert_eq!(
        [Step::Hour, Step::Day].map(|step| kept(&store, step)),
        [(0, 8_640); 2]
    );
}

#[test]
fn a_comparison_says_which_earlier_range_it_used_and_how_much_of_it_is_known() {
    let host = Host::new(MONDAY + 30 * MINUTE);
    let store = host
        .try_open(|builder| builder.keep_minutes(span(2 * HOUR)))
        .unwrap();
    store.broker("broker-a").unwrap().put("orders", 1, 0);
    host.clock.advance(span(HOUR));
    store.broker("broker-a").unwrap().put("orders", 1, 0);
    host.clock.advance(span(DAY - 20 * MINUTE));
    store.engine.flush_and_seal().unwrap();
    let compared = store
        .reader()
        .top(PUTS, &Query::new().compare(1))
        .unwrap()
        .compared
        .unwrap();
    assert_eq!(
        [compared.from, compared.to].map(|at| at.unix_seconds()),
        [MONDAY, MONDAY + HOUR]
    );
    assert_eq!(compared.coverage.observed_seconds, 30 * 60);
}

#[test]
fn a_minute_under_a_clock_that_is_weeks_ahead_ages_no_level_by_more_than_that_minute() {
    let host = Host::new(MONDAY + 27 * DAY);
    let store = host
        .try_open(|builder| shortest(builder).keep_days(span(10 * DAY)))
        .unwrap();
    run(&host, &store, 110, MINUTE);
    for days in [40, 50, 400] {
        host.clock
            .set(time(MONDAY + days * DAY + 23 * HOUR + 50 * MINUTE));
        run(&host, &store, 1, MINUTE);
    }
    assert!(
        Level::ALL
            .iter()
            .all(|level| store.engine.catalog().dropped(*level).is_empty())
    );
}

#[test]
fn minutes_are_kept_again_when_true_time_reaches_those_that_expired_under_a_wrong_clock() {
    let host = Host::new(MONDAY + 5 * HOUR);
    let store = host.try_open(shortest).unwrap();
    run(&host, &store, 4, HOUR);
    host.clock.set(time(MONDAY + 4 * HOUR));
    run(&host, &store, 13, 10 * MINUTE);
    let hour = between(MONDAY + 5 * HOUR + MINUTE, MONDAY + 6 * HOUR).step(Step::Minute);
    assert_eq!(
        store.reader().history(PUTS, &hour).unwrap().total.value,
        Some(5)
    );
    let verified = store
        .engine
        .access
        .read(|snapshot| snapshot.verify(&mut Meter::silent()));
    assert!(verified.unwrap().is_sound());
}
