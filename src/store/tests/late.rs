//! Events for time that is over.

use super::*;

#[test]
fn an_event_for_a_sealed_minute_raises_every_level() {
    let minute = MONDAY - 7 * DAY + 10 * HOUR + 5 * MINUTE;
    let host = Host::new(minute);
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 10, 0);
    host.clock.advance(span(7 * DAY));
    store.engine.flush_and_seal().unwrap();
    let reader = store.reader();
    let check = |sum| {
        for step in [Step::Minute, Step::Hour, Step::Day] {
            let history = reader.history(PUTS, &between(minute, minute + 1).step(step));
            assert_eq!(history.unwrap().total.value, Some(sum), "by {step}");
        }
        let windows = reader.windows(PUTS, "orders", &Query::new()).unwrap();
        assert_eq!(
            (windows.total.value, broker.baselines().put.now),
            (Some(sum), sum)
        );
    };
    check(10);
    put_at(&store, minute + 30, 7);
    check(17);
    store.engine.flush_and_seal().unwrap();
    check(17);
}

fn read_at(store: &Store, at: i64, value: u64) {
    let gauge = Operation::Gauge {
        stat: "GROUP_LAG".into(),
        key: "orders@billing".into(),
        value,
    };
    store
        .engine
        .ingest(&[event("broker-a", at, gauge)], None)
        .unwrap();
}

#[test]
fn a_late_reading_counts_but_is_not_the_last() {
    let host = Host::new(MONDAY);
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    for value in [5, 90, 7] {
        broker.gauge("GROUP_LAG", "orders@billing", value);
        host.clock.advance(span(MINUTE));
    }
    read_at(&store, MONDAY, 40);
    assert_eq!(broker.gauges("GROUP_LAG")["orders@billing"], 7);
    for _open_then_sealed in 0..2 {
        let reader = store.reader();
        for step in [Step::Hour, Step::Day] {
            let history = reader.history("GROUP_LAG", &between(MONDAY, MONDAY + 1).step(step));
            let figure = history.unwrap().points[0].figure;
            assert_eq!(
                (figure.value, figure.times),
                (Some(90), Some(4)),
                "by {step}"
            );
        }
        let page = reader.series("GROUP_LAG", &Query::new()).unwrap();
        assert_eq!(page.series[0].last, Some(7));
        host.clock.advance(span(40 * DAY));
        store.engine.flush_and_seal().unwrap();
        host.clock.set(time(MONDAY + HOUR));
    }
}

#[test]
fn an_old_reading_does_not_pass_for_a_current_one() {
    let store = Host::new(MONDAY).open();
    read_at(&store, MONDAY - DAY, 40);
    assert!(
        store
            .broker("broker-a")
            .unwrap()
            .gauges("GROUP_LAG")
            .is_empty()
    );
}

#[test]
fn the_minute_window_is_whole_for_a_series_that_began_with_an_old_event() {
    let host = Host::new(MONDAY);
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    host.clock.advance(span(HOUR));
    put_at(&store, MONDAY, 1);
    broker.put("orders", 60, 0);
    host.clock.advance(span(10));
    assert_eq!(broker.minute(PUTS, "orders").unwrap().tps, 1.0);
}

#[test]
fn only_a_current_event_starts_the_observing_of_its_broker() {
    let host = Host::new(MONDAY + HOUR);
    let store = host.open();
    put_at(&store, MONDAY, 3);
    host.clock.advance(span(HOUR));
    put_at(&store, MONDAY + 2 * HOUR, 4);
    host.clock.advance(span(100));
    store.flush(PATIENCE).unwrap();
    let today = store
        .reader()
        .daily(&Query::new())
        .unwrap()
        .days
        .pop()
        .unwrap();
    assert_eq!((today.put, today.coverage.observed_seconds), (Some(7), 100));
}

#[test]
fn late_events_in_distant_tiles_leave_the_tiles_between_them_in_reach() {
    let store = Host::new(MONDAY + DAY).open();
    let add = |keys: &[u64], at| {
        let events = keys.iter().map(|n| {
            let (stat, key) = ("WIDE".into(), n.to_string().into());
            event(
                "broker-a",
                at,
                Operation::Add {
                    stat,
                    key,
                    sum: (1 << 50) + n,
                    times: 1 << 40,
                },
            )
        });
        store
            .engine
            .ingest(&events.collect::<Vec<_>>(), None)
            .unwrap();
        store.engine.flush_and_seal().unwrap();
    };
    add(&Vec::from_iter(0..1_000), MONDAY);
    // The first tile overflows, and what is left of it must not join the last.
    let late = Vec::from_iter((0..100).chain([999]));
    add(&late, MONDAY + 7 * MINUTE);
    for n in 0..1_000 {
        let query = between(MONDAY, MONDAY + HOUR).key(n.to_string());
        let found = store.reader().history("WIDE", &query).unwrap().total.value;
        let records = 1 + u64::from(late.contains(&n));
        assert_eq!(found, Some(records * ((1 << 50) + n)), "key {n}");
    }
}

#[test]
fn current_events_feed_the_runtime_rates_and_back_dated_ones_do_not() {
    let host = Host::new(MONDAY + HOUR);
    let store = host.open();
    put_at(&store, MONDAY + HOUR, 30);
    put_at(&store, MONDAY, 1_000);
    host.clock.advance(span(10));
    let table = store.reader().runtime(&Query::new()).unwrap().table;
    assert_eq!(table["putTps"], "3.0 3.0 3.0");
    assert_eq!(table["msgPutTotalTodayNow"], "1030");
}

#[test]
fn a_key_can_lead_on_the_minutes_at_the_end_of_a_range_but_not_on_those_beside_it() {
    let host = Host::new(MONDAY + 5 * HOUR);
    let store = host.open();
    let traffic = [
        ("steady", 90, 10),
        ("small", 90, 1),
        ("just-inside", 125, 20),
        ("just-outside", 135, 99),
    ];
    let events = traffic.map(|(topic, minute, messages)| {
        event(
            "broker-a",
            MONDAY + minute * MINUTE,
            Operation::Put {
                topic: topic.into(),
                messages,
                bytes: 0,
            },
        )
    });
    store.engine.ingest(&events, None).unwrap();
    store.engine.flush_and_seal().unwrap();
    let range = between(MONDAY + 30 * MINUTE, MONDAY + 130 * MINUTE);
    let leaders = |limit| {
        let keys = store
            .reader()
            .top(PUTS, &range.clone().limit(limit))
            .unwrap()
            .keys;
        keys.into_iter().map(|it| it.key).collect::<Vec<_>>()
    };
    assert_eq!(leaders(1), ["just-inside"]);
    assert_eq!(leaders(3), ["just-inside", "steady", "small"]);
}
