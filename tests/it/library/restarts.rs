//! What survives a stop, clean or not.

use brokerstats::{Baseline, ErrorKind, Reader, Step};

use super::*;

fn lifetime(reader: &Reader) -> u64 {
    let windows = reader.windows(PUTS, "orders", &Query::new()).unwrap();
    windows.total.value.unwrap()
}

fn figures(put: Baseline) -> [u64; 5] {
    [
        put.yesterday,
        put.today,
        put.yesterday_morning,
        put.today_morning,
        put.now,
    ]
}

#[test]
fn a_file_reads_the_same_in_process_beside_its_writer_killed_and_closed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, killed) = (folder.path().join("live"), folder.path().join("killed"));
    let store = Store::builder(&path).open().unwrap();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 32, 1);
    store.flush(PATIENCE).unwrap();
    assert_eq!(lifetime(&store.reader()), 32);
    let beside = Reader::open(&path).unwrap();
    assert_eq!(lifetime(&beside), 32);
    assert_eq!(
        Store::builder(&path).open().unwrap_err().kind(),
        ErrorKind::InUse
    );

    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&killed, &bytes).unwrap();
    assert_eq!(lifetime(&Reader::open(&killed).unwrap()), 32);
    assert!(
        std::fs::read(&killed).unwrap() == bytes,
        "reading changed the file"
    );
    assert_eq!(
        lifetime(&Store::builder(&killed).open().unwrap().reader()),
        32
    );

    broker.put("orders", 8, 1);
    store.close(PATIENCE).unwrap();
    store.close(PATIENCE).unwrap();
    assert_eq!((lifetime(&store.reader()), lifetime(&beside)), (40, 40));
    assert_eq!(
        lifetime(&Store::builder(&path).open().unwrap().reader()),
        40
    );
}

#[test]
fn yesterday_and_today_survive_a_kill() {
    let host = Host::new("Asia/Shanghai", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    (0..700).for_each(|_| broker.put("orders", 1, 100));
    host.clock.advance(DAY);
    (0..300).for_each(|_| broker.put("orders", 1, 100));
    store.flush(PATIENCE).unwrap();
    host.kill(store);

    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    (0..50).for_each(|_| broker.put("orders", 1, 100));
    store.flush(PATIENCE).unwrap();
    assert_eq!(figures(broker.baselines().put), [700, 350, 0, 700, 1_050]);
    assert_eq!(
        store.reader().baselines(&Query::new()).unwrap(),
        broker.baselines()
    );
}

#[test]
fn restarts_without_traffic_add_nothing() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    store.broker("broker-a").unwrap().put("orders", 500, 0);
    drop(store);
    for restart in 1..=20 {
        host.clock.advance(10 * MINUTE);
        let store = host.open();
        let broker = store.broker("broker-a").unwrap();
        host.clock.advance(20 * SECOND);
        let reader = store.reader();
        let windows = reader.windows(PUTS, "orders", &Query::new()).unwrap();
        assert_eq!(windows.minute.unwrap().sum, 0);
        assert_eq!(
            windows.hour.unwrap().sum,
            if restart <= 6 { 500 } else { 0 }
        );
        assert_eq!(windows.day.unwrap().sum, if restart >= 6 { 500 } else { 0 });
        assert_eq!((lifetime(&reader), broker.baselines().put.now), (500, 500));
        let history = reader
            .history(PUTS, &Query::new().step(Step::Minute))
            .unwrap();
        let busy = history
            .points
            .iter()
            .filter(|point| point.figure.value != Some(0));
        let busy: Vec<_> = busy
            .map(|point| (point.start.into(), point.figure.value))
            .collect();
        assert_eq!(busy, [(utc("2024-03-04T10:00:00Z"), Some(500))]);
    }
}

#[test]
fn a_clean_stop_loses_nothing() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    store.broker("broker-a").unwrap().put("orders", 123, 0);
    store.close(PATIENCE).unwrap();
    assert_eq!(lifetime(&host.open().reader()), 123);
}

/// 100 messages on Monday, a stop at 23:50, and 5 more after `down`.
fn stopped_on_monday_night(down: Duration) -> (Host, Store, Baseline) {
    let host = Host::new("UTC", "2024-03-04T23:00:00Z");
    let store = host.open();
    store.broker("broker-a").unwrap().put("orders", 100, 0);
    host.clock.advance(50 * MINUTE);
    drop(store);
    host.clock.advance(down);
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 5, 0);
    store.flush(PATIENCE).unwrap();
    (host, store, broker.baselines().put)
}

#[test]
fn the_day_turns_while_the_broker_is_down() {
    let (_host, _store, put) = stopped_on_monday_night(20 * MINUTE);
    assert_eq!(figures(put), [100, 5, 0, 100, 105]);
}

#[test]
fn days_spent_down_are_zero_and_unobserved() {
    let (_host, store, put) = stopped_on_monday_night(2 * DAY + 20 * MINUTE);
    assert_eq!(figures(put), [0, 5, 100, 100, 105]);
    let daily = store
        .reader()
        .daily(&days("2024-03-04", "2024-03-06"))
        .unwrap();
    let found = daily
        .days
        .iter()
        .map(|day| (day.put, day.coverage.observed_seconds));
    assert_eq!(
        found.collect::<Vec<_>>(),
        [(Some(100), 3_000), (Some(0), 0), (Some(0), 0)]
    );
}

#[test]
fn a_clock_jump_loses_nothing_and_is_not_observed() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 100, 0);
    host.clock.advance(MINUTE);
    host.clock.set(host.clock.now() + 200 * DAY);
    broker.put("orders", 5, 0);
    host.clock.advance(2 * MINUTE);
    // The writer looks for upkeep after the first, and has done so before the second returns.
    store.flush(PATIENCE).unwrap();
    store.flush(PATIENCE).unwrap();
    let between = store
        .reader()
        .daily(&days("2024-03-05", "2024-09-19"))
        .unwrap();
    assert_eq!(between.days.len(), 199);
    assert!(
        between
            .days
            .iter()
            .all(|day| day.coverage.observed_seconds == 0)
    );

    host.clock.set(host.clock.now() - 200 * DAY);
    broker.put("orders", 20, 0);
    store.flush(PATIENCE).unwrap();
    assert_eq!(lifetime(&store.reader()), 125);
    assert_eq!(figures(broker.baselines().put), [0, 120, 0, 0, 120]);
    assert_eq!(
        store.reader().baselines(&Query::new()).unwrap(),
        broker.baselines()
    );
    let minutes = store
        .reader()
        .history(PUTS, &Query::new().step(Step::Minute));
    assert_eq!(minutes.unwrap().total.value, Some(120));
    let health = store.health();
    assert_eq!(health.clock_jumps, 2);
    assert!(
        health.notes[0].contains("jumped by -17280000 seconds"),
        "{health:?}"
    );
}

#[test]
fn the_zone_and_the_limits_stay_unless_named() {
    let host = Host::new("Asia/Shanghai", "2024-03-04T10:00:00Z");
    drop(host.builder().keep_minutes(90 * DAY).open().unwrap());
    drop(Store::builder(host.path()).open().unwrap());
    let bytes = std::fs::read(host.path()).unwrap();

    let refusal = host
        .builder()
        .keep_minutes(Duration::ZERO)
        .open()
        .unwrap_err();
    assert!(
        refusal.to_string().contains("at least 2 hours"),
        "{refusal}"
    );
    let refusal = host.builder().zone("Europe/Berlin").open().unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("Asia/Shanghai, not Europe/Berlin"),
        "{refusal}"
    );
    assert!(
        std::fs::read(host.path()).unwrap() == bytes,
        "a refusal changed the file"
    );
    let info = Reader::open(host.path()).unwrap().info().unwrap();
    assert_eq!(
        (info.keep_minutes, &*info.zone),
        (Some(90 * DAY), "Asia/Shanghai")
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_is_moved_or_replaced_takes_no_commit_until_it_is_back() {
    let folder = tempfile::tempdir().unwrap();
    let [path, aside] = ["stats.redb", "aside"].map(|name| folder.path().join(name));
    let store = Store::builder(&path).open().unwrap();
    let broker = store.broker("broker-a").unwrap();
    store.flush(PATIENCE).unwrap();
    std::fs::rename(&path, &aside).unwrap();
    broker.put("orders", 5, 0);
    assert!(store.flush(PATIENCE).is_err());
    std::fs::copy(&aside, &path).unwrap();
    assert!(
        store
            .flush(PATIENCE)
            .unwrap_err()
            .to_string()
            .contains("replaced")
    );
    assert!(store.health().cause.is_some());
    std::fs::rename(&aside, &path).unwrap();
    store.close(PATIENCE).unwrap();
    let baselines = Reader::open(&path)
        .unwrap()
        .baselines(&Query::new())
        .unwrap();
    assert_eq!(baselines.put.now, 5);
}
