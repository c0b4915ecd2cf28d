//! What a record feeds, what it costs, and what becomes of one that breaks a rule.

use std::cell::RefCell;

use brokerstats::BrokerOptions;

use super::*;

#[test]
fn a_batch_counts_its_messages_once_and_as_one_call() {
    let (_, store, broker) = start(100);
    for _ in 0..3 {
        broker.put("orders", 32, 3_200);
        broker.get("orders", "billing", 16, 1_600);
    }
    assert_eq!(total(&store, PUTS, "orders"), (96, 3));
    assert_eq!(total(&store, "TOPIC_PUT_SIZE", "orders"), (9_600, 3));
    assert_eq!(total(&store, "BROKER_PUT_NUMS", "DefaultCluster"), (96, 0));
    assert_eq!(total(&store, "GROUP_GET_NUMS", "orders@billing"), (48, 3));
    assert_eq!(
        total(&store, "GROUP_GET_SIZE", "orders@billing"),
        (4_800, 3)
    );
    assert_eq!(total(&store, "BROKER_GET_NUMS", "DefaultCluster"), (48, 0));
}

#[test]
fn system_topics_are_not_in_the_daily_total() {
    let (_, store, broker) = start(100);
    broker.put("orders", 1, 0);
    broker.put("rmq_sys_REVIVE_LOG_c", 2, 0);
    assert_eq!(total(&store, "BROKER_PUT_NUMS", "DefaultCluster").0, 3);
    assert_eq!(broker.baselines().put.today, 1);
}

#[test]
fn a_topic_named_a_system_topic_stays_one_after_a_restart() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    store.broker("broker-a").unwrap().put("probe", 1, 0);
    let options = BrokerOptions::new().system_topic("probe");
    store
        .broker_with("broker-a", options)
        .unwrap()
        .put("probe", 10, 0);
    drop(store);
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("probe", 100, 0);
    assert_eq!(
        (total(&store, PUTS, "probe").0, broker.baselines().put.today),
        (111, 1)
    );
}

#[test]
fn a_handle_outlives_the_eviction_of_its_series() {
    let (clock, store, broker) = start(100);
    let orders = broker.topic("orders");
    orders.put(5, 0);
    store.flush(PATIENCE).unwrap();
    for _ in 0..11 {
        clock.advance(MINUTE);
        store.flush(PATIENCE).unwrap();
    }
    assert_eq!(store.health().live_series, 0);
    orders.put(2, 0);
    assert_eq!(total(&store, PUTS, "orders"), (7, 2));
}

#[test]
fn a_million_topics_past_the_limit_are_counted_in_flat_memory() {
    let (_, store, broker) = start(10_000);
    let put = |n: u32| broker.put(&n.to_string(), 1, 0);
    (0..10_000).for_each(put);
    let grown = allocation_counter::measure(|| (10_000..1_000_000).for_each(put));
    assert!(grown.bytes_max < 1_000, "{grown:?}");
    broker.put("rmq_sys_late", 7, 0);

    // A topic is two series: its messages and its bytes.
    assert_eq!(total(&store, PUTS, "__overflow__").0, 995_007);
    assert_eq!(
        total(&store, "BROKER_PUT_NUMS", "DefaultCluster").0,
        1_000_007
    );
    assert_eq!(broker.baselines().put.today, 1_000_000);
    let health = store.health();
    assert_eq!(
        (health.live_series, health.folded_records),
        (10_004, 995_001)
    );
}

#[test]
fn queues_take_half_of_the_limit_at_most() {
    let (_, store, broker) = start(10);
    (0..8).for_each(|queue| broker.add("QUEUE_PUT_NUMS", &format!("orders@{queue}"), 1, 1));
    broker.put("orders", 4, 0);
    assert_eq!(total(&store, "QUEUE_PUT_NUMS", "__overflow__"), (3, 3));
    assert_eq!(total(&store, PUTS, "orders"), (4, 1));
}

#[test]
fn bad_names_are_folded_and_wrong_or_late_records_refused() {
    let (_, store, broker) = start(100);
    for topic in ["", "a@b", "line\nbreak", &"x".repeat(513)] {
        broker.put(topic, 2, 0);
    }
    broker.get(&"t".repeat(300), &"g".repeat(300), 3, 0);
    broker.add("no spaces", "key", 5, 1);
    assert_eq!(total(&store, PUTS, "__invalid__"), (8, 4));
    assert_eq!(total(&store, "GROUP_GET_NUMS", "__invalid__"), (3, 1));
    assert_eq!(total(&store, "__invalid__", "__invalid__"), (5, 1));
    assert_eq!(broker.baselines().put.today, 8);

    broker.gauge(PUTS, "orders", 1);
    broker.gauge("DEPTH", "queue", 1);
    broker.add("DEPTH", "queue", 1, 1);
    broker.put("orders", 1, 0);
    store.close(PATIENCE).unwrap();
    broker.put("orders", 1, 0);
    let health = store.health();
    assert_eq!((health.folded_records, health.refused_records), (6, 3));
    assert_eq!(total(&store, PUTS, "orders"), (1, 1));
}

#[test]
fn sums_saturate_at_every_level() {
    let (clock, store, broker) = start(100);
    for _ in 0..3 {
        (0..2).for_each(|_| broker.put("orders", u64::MAX, u64::MAX));
        clock.advance(DAY);
    }
    assert_eq!(total(&store, PUTS, "orders"), (u64::MAX, 6));
    assert_eq!(broker.baselines().put.now, u64::MAX);
}

#[test]
fn recording_a_known_series_allocates_nothing() {
    let (clock, _store, broker) = start(100);
    let (topic, group) = (broker.topic("orders"), broker.group("orders", "billing"));
    let record = || {
        broker.put("orders", 1, 1);
        broker.get("orders", "billing", 1, 1);
        broker.add("THROTTLED_NUMS", "orders", 1, 1);
        broker.gauge("GROUP_LAG", "orders@billing", 1);
        topic.put(1, 1);
        group.get(1, 1);
    };
    assert!(allocation_counter::measure(record).count_total > 0);
    clock.advance(SECOND);
    assert_eq!(allocation_counter::measure(record).count_total, 0);
}

#[test]
fn a_thread_local_destructor_can_record() {
    struct Farewell(Broker);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.put("orders", 2, 0);
            self.0.put("farewells", 1, 0);
        }
    }
    thread_local!(static FAREWELL: RefCell<Option<Farewell>> = const { RefCell::new(None) });

    let (_, store, broker) = start(100);
    let thread = std::thread::spawn(move || {
        // Set first, so that it is destroyed after whatever recording keeps for the thread.
        FAREWELL.set(Some(Farewell(broker.clone())));
        broker.put("orders", 1, 0);
    });
    thread.join().unwrap();
    assert_eq!(total(&store, PUTS, "orders"), (3, 2));
    assert_eq!(total(&store, PUTS, "farewells"), (1, 1));
}

#[test]
fn a_dropped_handle_keeps_its_counts_and_hands_on_an_empty_place() {
    let store = brokerstats::Store::in_memory().unwrap();
    let broker = store.broker("broker-a").unwrap();
    for (topic, messages) in [("orders", 5), ("payments", 2), ("orders", 1)] {
        let handle = broker.topic(topic);
        handle.clone().put(messages, 0);
        handle.put(messages, 0);
    }
    let kept = broker.topic("audit");
    kept.put(1, 0);
    store.close(PATIENCE).unwrap();
    kept.put(100, 0);
    let series = store
        .reader()
        .series("TOPIC_PUT_NUMS", &Query::new())
        .unwrap()
        .series;
    let sums: Vec<_> = series
        .iter()
        .map(|it| (it.key.as_str(), it.figure.value))
        .collect();
    assert_eq!(
        sums,
        [
            ("audit", Some(1)),
            ("orders", Some(12)),
            ("payments", Some(4))
        ]
    );
    assert_eq!(store.health().refused_records, 1);
}
