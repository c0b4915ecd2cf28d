//! The runtime table of a broker that embeds the store.

use brokerstats::{Broker, ErrorKind, Reader, Step};

use super::*;

const QUEUE: &str = "sendThreadPoolQueueSize";

fn host() -> Host {
    Host::new("UTC", "2024-03-08T03:10:00Z")
}

#[track_caller]
fn assert_shows(broker: &Broker, expected: &[(&str, &str)]) {
    let table = broker.runtime().table;
    for (key, value) in expected {
        assert_eq!(table.get(*key).map(String::as_str), Some(*value), "{key}");
    }
}

/// Each minute's peak, from 03:10 on.
fn peaks(store: &Store, key: &str) -> Vec<Option<u64>> {
    store.flush(PATIENCE).unwrap();
    let query = Query::new()
        .key(key)
        .step(Step::Minute)
        .from(utc("2024-03-08T03:10:00Z"));
    let points = store.reader().history("RUNTIME", &query).unwrap().points;
    points.iter().map(|point| point.figure.value).collect()
}

fn buckets(counts: [u64; 13]) -> String {
    let labels =
        "<=0ms 0~10ms 10~50ms 50~100ms 100~200ms 200~500ms 500ms~1s 1~2s 2~3s 3~4s 4~5s 5~10s 10s~";
    labels
        .split(' ')
        .zip(counts)
        .map(|(label, count)| format!("[{label}]:{count} "))
        .collect()
}

#[test]
fn a_fresh_broker_shows_numbers_and_no_blanks() {
    let host = host();
    let store = host.open();
    let idle = "0.0 0.0 0.0";
    assert_shows(
        &store.broker("broker-a").unwrap(),
        &[
            ("bootTimestamp", "1709867400000"),
            ("runtime", "[ 0 days, 0 hours, 0 minutes, 0 seconds ]"),
            ("putTps", idle),
            ("getTotalTps", idle),
            ("getTransferedTps", idle),
            ("getTransferredTps", idle),
            ("putMessageTimesTotal", "0"),
            ("putMessageAverageSize", "0.0"),
            ("putLatency99", "0.00"),
            ("putMessageDistributeTime", &buckets([0; 13])),
            ("msgGetTotalTodayNow", "0"),
        ],
    );
}

#[test]
fn rates_cover_ten_sixty_and_six_hundred_seconds_whatever_the_wall_clock_does() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 30, 900);
    host.clock.advance(5 * SECOND);
    assert_shows(&broker, &[("putTps", "6.0 6.0 6.0")]);

    host.clock.advance(DAY + HOUR);
    broker.put("orders", 600, 0);
    host.clock.advance(30 * SECOND);
    broker.put("SCHEDULE_TOPIC_XXXX", 120, 2_475);
    (0..6).for_each(|_| broker.get("orders", "billing", 50, 1));
    (0..24).for_each(|_| broker.get_miss());
    host.clock.advance(10 * SECOND);
    let expected = [
        ("putTps", "12.0 12.0 1.2"),
        ("getFoundTps", "0.6 0.1 0.01"),
        ("getMissTps", "2.4 0.4 0.04"),
        ("getTotalTps", "3.0 0.5 0.05"),
        ("getTransferredTps", "30.0 5.0 0.5"),
        ("getTransferedTps", "30.0 5.0 0.5"),
        ("putMessageTimesTotal", "750"),
        ("putMessageSizeTotal", "3375"),
        ("putMessageAverageSize", "4.5"),
        ("runtime", "[ 1 days, 1 hours, 0 minutes, 45 seconds ]"),
    ];
    assert_shows(&broker, &expected);
    host.clock.set(host.clock.now() - HOUR);
    assert_shows(&broker, &expected);
    host.clock.advance(SECOND);
    assert_shows(&broker, &[("putTps", "0.0 12.0 1.2")]);
    host.clock.advance(10 * MINUTE);
    assert_shows(&broker, &[("putTps", "0.0 0.0 0.0")]);
}

#[test]
fn put_times_fall_on_the_right_side_of_every_edge_from_any_thread() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    std::thread::scope(|threads| {
        for edge in [
            1, 10, 50, 100, 200, 500, 1_000, 2_000, 3_000, 4_000, 5_000, 10_000,
        ] {
            let (broker, edge) = (&broker, Duration::from_millis(edge));
            threads.spawn(move || {
                broker.put_time(edge - Duration::from_nanos(1));
                (0..2).for_each(|_| broker.put_time(edge));
            });
        }
    });
    broker.put_time(Duration::MAX);
    let mut counts = [3; 13];
    counts[0] = 1;
    assert_shows(&broker, &[("putMessageDistributeTime", &buckets(counts))]);
}

#[test]
fn percentiles_are_the_last_whole_minutes_and_are_kept_under_that_minute() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    for (count, micros) in [(980, 200), (15, 4_500), (5, 72_000)] {
        (0..count).for_each(|_| broker.put_time(Duration::from_micros(micros)));
    }
    host.clock.advance(MINUTE);
    broker.put_time(Duration::from_millis(2));
    // The 990th is the 10th of 15 from 4 to 5 ms, and the 999th the 4th of 5 from 70 to 72 ms.
    assert_shows(
        &broker,
        &[("putLatency99", "4.67"), ("putLatency999", "71.60")],
    );
    host.clock.advance(MINUTE);
    assert_shows(
        &broker,
        &[("putLatency99", "2.00"), ("putMessageEntireTimeMax", "72")],
    );
    host.clock.advance(MINUTE + SECOND);
    assert_shows(&broker, &[("putMessageDistributeTime", &buckets([0; 13]))]);
    assert_eq!(
        peaks(&store, "putLatency99_milli"),
        [Some(4_670), Some(2_000), None, None]
    );
}

#[test]
fn the_hosts_values_win_except_for_the_daily_totals() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    for messages in [100, 20, 3] {
        host.clock.advance(DAY);
        broker.put("orders", messages, 0);
        broker.get("orders", "billing", 2 * messages, 0);
    }
    broker.set_runtime([("msgPutTotalTodayNow", "9"), ("bootTimestamp", "7")]);
    broker.set_runtime([("getTransferedTps", "1.0 2.0 3.0")]);
    store.flush(PATIENCE).unwrap();
    assert_shows(
        &broker,
        &[
            ("msgPutTotalYesterdayMorning", "100"),
            ("msgPutTotalTodayMorning", "120"),
            ("msgPutTotalTodayNow", "123"),
            ("msgGetTotalYesterdayMorning", "200"),
            ("msgGetTotalTodayMorning", "240"),
            ("msgGetTotalTodayNow", "246"),
            ("bootTimestamp", "7"),
            ("getTransferredTps", "1.0 2.0 3.0"),
        ],
    );
    assert_eq!(
        store.reader().runtime(&Query::new()).unwrap(),
        broker.runtime()
    );
}

#[test]
fn a_spike_is_its_minutes_peak_and_a_value_that_stands_is_in_every_minute() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.set_runtime([(QUEUE, 2)]);
    host.clock.advance(MINUTE + 20 * SECOND);
    broker.set_runtime([(QUEUE, 9_000)]);
    broker.set_runtime([(QUEUE, 3)]);
    broker.put("orders", 500, 0);
    (0..11).for_each(|_| host.clock.advance(10 * SECOND));
    assert_eq!(peaks(&store, QUEUE), [2, 9_000, 3, 3].map(Some));
    assert_eq!(
        peaks(&store, "putTps_milli"),
        [Some(0), Some(50_000), Some(0), None]
    );
    assert_eq!(broker.gauges("RUNTIME")[QUEUE], 3);
}

#[test]
fn a_host_that_only_counts_messages_gets_no_runtime_series() {
    let host = host();
    let store = host.open();
    store.broker("broker-a").unwrap().put("orders", 1, 1);
    (0..20).for_each(|_| host.clock.advance(10 * SECOND));
    store.close(PATIENCE).unwrap();
    assert_eq!(
        store
            .reader()
            .series("RUNTIME", &Query::new())
            .unwrap()
            .series,
        []
    );
}

#[test]
fn pairs_past_the_limits_are_refused_and_counted() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    let computed = broker.runtime().table.len();
    broker.set_runtime([("", "1"), ("a\nb", "1"), ("long", &"x".repeat(1_025))]);
    broker.set_runtime((0..600).map(|n| (format!("key{n}"), n)));
    broker.set_runtime([("key0", "changed")]);
    assert_eq!(broker.runtime().table.len(), computed + 512);
    assert_eq!(store.health().refused_records, 3 + 88);
    store.close(PATIENCE).unwrap();
    broker.set_runtime([("key0", "too late")]);
    assert_shows(&broker, &[("key0", "changed")]);
    assert_eq!(
        store.reader().runtime(&Query::new()).unwrap().table.len(),
        computed + 512
    );
}

#[test]
fn the_table_of_the_last_minute_outlives_a_kill_and_the_last_one_a_close() {
    let host = host();
    let stored = || {
        let runtime = Reader::open(host.path())
            .unwrap()
            .runtime(&Query::new())
            .unwrap();
        let [queue, total] = [QUEUE, "msgPutTotalTodayNow"].map(|key| &runtime.table[key]);
        format!("{queue} {total} {}", runtime.at.unwrap())
    };
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.set_runtime([(QUEUE, 1)]);
    host.clock.advance(MINUTE);
    broker.set_runtime([(QUEUE, 2)]);
    broker.put("orders", 5, 0);
    store.flush(PATIENCE).unwrap();
    host.kill(store);
    assert_eq!(stored(), "1 5 2024-03-08T03:11:00+00:00");

    let store = host.open();
    store.broker("broker-a").unwrap().set_runtime([(QUEUE, 3)]);
    host.clock.advance(SECOND);
    store.close(PATIENCE).unwrap();
    assert_eq!(stored(), "3 5 2024-03-08T03:11:01+00:00");
}

#[test]
fn the_broker_must_be_named_only_among_several() {
    let host = host();
    let store = host.open();
    let empty = store.reader().runtime(&Query::new()).unwrap();
    assert_eq!(empty.table.values().collect::<Vec<_>>(), ["0"; 6]);
    for name in ["a", "b"] {
        store.broker(name).unwrap().set_runtime([("name", name)]);
    }
    store.flush(PATIENCE).unwrap();
    let unnamed = store.reader().runtime(&Query::new()).unwrap_err();
    assert_eq!(unnamed.kind(), ErrorKind::Invalid);
    assert_eq!(
        store
            .reader()
            .runtime(&Query::new().broker("b"))
            .unwrap()
            .table["name"],
        "b"
    );
}

#[test]
fn a_real_directory_is_measured_and_a_missing_one_is_left_out() {
    let host = host();
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.set_commit_log_dir(host.folder.path()).unwrap();
    let deadline = std::time::Instant::now() + PATIENCE;
    while !broker.runtime().table.contains_key("commitLogDiskRatio") {
        assert!(std::time::Instant::now() < deadline, "never measured");
        std::thread::yield_now();
    }
    let table = broker.runtime().table;
    assert!((0.0..=1.0).contains(&table["commitLogDiskRatio"].parse::<f64>().unwrap()));
    assert!(
        table["commitLogDirCapacity"].contains("iB, Free : "),
        "{table:?}"
    );
    broker
        .set_commit_log_dir(host.folder.path().join("missing"))
        .unwrap();
    assert!(!broker.runtime().table.contains_key("commitLogDirCapacity"));
}

#[test]
fn runtime_values_of_two_brokers_are_never_added() {
    let store = brokerstats::Store::in_memory().unwrap();
    for (name, depth) in [("broker-a", 3), ("broker-b", 4)] {
        store.broker(name).unwrap().gauge("RUNTIME", "depth", depth);
    }
    store.flush(PATIENCE).unwrap();
    let query = Query::new().key("depth");
    let refused = store.reader().history("RUNTIME", &query).unwrap_err();
    assert!(
        refused.to_string().contains("name one `broker`"),
        "{refused}"
    );
    let one = store.reader().history("RUNTIME", &query.broker("broker-b"));
    assert_eq!(one.unwrap().total.value, Some(4));
}
