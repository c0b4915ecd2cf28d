//! Where a day begins and ends.

use brokerstats::Step;

use super::*;

/// Sends one message for each second of `duration`, a minute's worth at a time.
fn one_a_second(host: &Host, duration: Duration) -> Store {
    let store = host.open();
    let orders = store.broker("broker-a").unwrap().topic("orders");
    for _ in 0..duration.as_secs() / 60 {
        (0..60).for_each(|_| orders.put(1, 0));
        host.clock.advance(MINUTE);
    }
    store.flush(PATIENCE).unwrap();
    store
}

/// Each day's messages, length and observed seconds.
fn daily(store: &Store, from: &str, to: &str) -> Vec<[u64; 3]> {
    let days = store
        .reader()
        .daily(&days(from, to))
        .unwrap()
        .days
        .into_iter();
    days.map(|day| {
        [
            day.put.unwrap(),
            day.coverage.seconds,
            day.coverage.observed_seconds,
        ]
    })
    .collect()
}

#[test]
fn today_starts_at_midnight_but_the_day_window_rolls() {
    let host = Host::new("Asia/Shanghai", "2024-03-03T22:00:00Z");
    let check = |store: Store| {
        let put = store.broker("broker-a").unwrap().baselines().put;
        assert_eq!((put.today, put.yesterday), (21_600, 86_400));
        let windows = store
            .reader()
            .windows(PUTS, "orders", &Query::new())
            .unwrap();
        assert_eq!(
            windows.day.map(|day| (day.sum, day.tps)),
            Some((86_400, 1.0))
        );
    };
    check(one_a_second(&host, 2 * DAY));
    check(host.open());
}

#[test]
fn berlin_has_a_day_of_23_hours_and_one_of_25() {
    for (start, date, hours) in [
        ("2024-03-30T22:00:00Z", "2024-03-31", 23),
        ("2024-10-26T21:00:00Z", "2024-10-27", 25),
    ] {
        let store = one_a_second(&Host::new("Europe/Berlin", start), 27 * HOUR);
        assert_eq!(daily(&store, date, date), [[hours as u64 * 3_600; 3]]);
        let history = store
            .reader()
            .history(PUTS, &days(date, date).step(Step::Hour));
        let sums = history
            .unwrap()
            .points
            .into_iter()
            .map(|hour| hour.figure.value);
        assert_eq!(sums.collect::<Vec<_>>(), vec![Some(3_600); hours]);
    }
}

#[test]
fn a_day_without_a_midnight_turns_once() {
    let host = Host::new("America/Santiago", "2024-09-08T03:00:00Z");
    let store = one_a_second(&host, 25 * HOUR);
    let edge = [3_600, 86_400, 3_600];
    assert_eq!(
        daily(&store, "2024-09-07", "2024-09-09"),
        [edge, [82_800; 3], edge]
    );
    let put = store.broker("broker-a").unwrap().baselines().put;
    assert_eq!((put.yesterday_morning, put.today_morning), (3_600, 86_400));
}

#[test]
fn the_day_turns_at_the_stores_midnight() {
    for (zone, last_second) in [
        ("Asia/Shanghai", "2024-03-04T15:59:59Z"),
        ("Asia/Kathmandu", "2024-03-04T18:14:59Z"),
    ] {
        let host = Host::new(zone, last_second);
        let store = host.open();
        let broker = store.broker("broker-a").unwrap();
        broker.put("orders", 1, 0);
        host.clock.advance(SECOND);
        broker.put("orders", 2, 0);
        store.flush(PATIENCE).unwrap();
        assert_eq!(
            daily(&store, "2024-03-04", "2024-03-05"),
            [[1, 86_400, 1], [2, 86_400, 0]]
        );
    }
}
