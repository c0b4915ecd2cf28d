//! A broker that is no RocketMQ.

use brokerstats::{BrokerOptions, Grouping, Team, Topics, stats};

use super::*;

fn mqtt(store: &Store) -> Broker {
    store
        .broker_with("mqtt-1", BrokerOptions::generic())
        .unwrap()
}

fn puts(store: &Store, query: Query) -> Vec<(String, u64)> {
    store.flush(PATIENCE).unwrap();
    let topics = store.reader().topics(&query).unwrap().topics;
    Vec::from_iter(
        topics
            .into_iter()
            .map(|it| (it.topic, it.traffic.put.unwrap().unsigned_abs())),
    )
}

#[test]
fn no_name_is_special_and_the_store_remembers_that() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let names = [
        "orders",
        "BenchmarkTest",
        "mqtt-1",
        "rmq_sys_a",
        "%DLQ%billing",
    ];
    let store = host.open();
    mqtt(&store).put("orders", 500, 0);
    drop(store);

    let store = host.open();
    let broker = store.broker("mqtt-1").unwrap();
    names[1..]
        .iter()
        .zip([200, 30, 20, 10])
        .for_each(|(topic, messages)| broker.put(topic, messages, 0));
    broker.gauge(
        stats::GROUP_LAG,
        &broker.group_key("%DLQ%billing", "TOOLS_CONSUMER"),
        0,
    );
    store
        .set_teams([Team::new("accounts").groups(["billing"])])
        .unwrap();
    host.clock.advance(SECOND);
    let listed = puts(&store, Query::new().team("(unassigned)"));
    assert_eq!(Vec::from_iter(listed.iter().map(|it| &it.0)), names);
    assert_eq!(broker.baselines().put.today, 760);
    let reader = store.reader();
    let business = reader.history(PUTS, &Query::new().topics(Topics::Business));
    assert_eq!(business.unwrap().total.value, Some(760));
    assert_eq!(
        reader.groups(&Query::new()).unwrap().groups[0].group,
        "TOOLS_CONSUMER"
    );
    let bill = reader.usage(&Query::new().by(Grouping::Team)).unwrap();
    assert_eq!(
        Vec::from_iter(bill.rows.iter().map(|it| &it.name)),
        ["(unassigned)"]
    );
}

#[test]
fn each_topic_and_group_is_counted_under_its_own_name() {
    let (clock, store, _) = start(1_000);
    let broker = mqtt(&store);
    let pairs = [
        ("user@home/temp", "phone"),
        ("user", "home/temp@phone"),
        ("a @@ b", "@"),
        ("温度", "c"),
    ];
    for ((topic, group), n) in pairs.into_iter().zip(1..) {
        broker.put(topic, n, 0);
        broker.get(topic, group, 10 * n, 0);
        broker.queue(topic, 7).put(n, 0);
        broker.gauge(stats::GROUP_LAG, &broker.group_key(topic, group), n);
    }
    clock.advance(SECOND);
    let (reader, all) = (store.reader(), Query::new());
    for ((topic, group), n) in pairs.into_iter().zip(1..) {
        assert_eq!(total(&store, PUTS, topic), (n, 1));
        let detail = reader.topic(topic, &all).unwrap();
        assert_eq!(
            (detail.traffic.put, detail.traffic.get, detail.lag),
            (Some(n as i64), Some(10 * n as i64), Some(n))
        );
        assert_eq!(
            Vec::from_iter(detail.groups.iter().map(|it| &it.group)),
            [group]
        );
        assert_eq!(detail.queues.unwrap()[0].queue, 7);
        assert_eq!(
            reader.group(group, &all).unwrap().topics[0].standing.topic,
            topic
        );
        let gets = reader.history("gets", &Query::new().group(group)).unwrap();
        assert_eq!(gets.total.value, Some(10 * n));
    }
    assert_eq!(total(&store, "gets", "user@home/temp @@ phone"), (10, 1));
    assert_eq!(store.health().folded_records, 0);
    broker.delete_topic("user@home/temp");
    assert_eq!(broker.gauges(stats::GROUP_LAG).len(), 3);
}

#[test]
fn a_name_that_no_key_can_hold_is_spelled_out_or_cut_and_stays_apart() {
    let (_, store, _) = start(1_000);
    let (broker, long) = (mqtt(&store), "温".repeat(20_000));
    for (topic, n) in ["", "a\nb", &format!("{long}1"), &format!("{long}2")]
        .into_iter()
        .zip(1..)
    {
        broker.put(topic, n, 0);
        broker.dead_letter(topic, topic);
    }
    let listed = puts(&store, Query::new());
    assert_eq!(
        listed[2..],
        [(r"a\nb".to_owned(), 2), ("(empty)".to_owned(), 1)]
    );
    assert!(
        listed[..2]
            .iter()
            .all(|(name, _)| name.len() <= 232 && name.starts_with("温温"))
    );
    assert_eq!(
        (listed[0].1, listed[1].1, store.health().folded_records),
        (4, 3, 0)
    );
}

#[test]
fn under_follows_the_levels_of_a_topic_tree() {
    let (clock, store, _) = start(1_000);
    let broker = mqtt(&store);
    for (topic, n) in [
        ("home", 1),
        ("home/hall", 2),
        ("home/hall/lamp", 4),
        ("homework", 8),
        ("/home", 16),
    ] {
        broker.put(topic, n, 0);
        broker.get(topic, "phone", n, 0);
    }
    clock.advance(SECOND);
    for (root, expected) in [
        ("home", 7),
        ("home/", 7),
        ("home/hall/#", 6),
        ("/", 16),
        ("#", 31),
        ("ho", 0),
    ] {
        let (reader, query) = (store.reader(), Query::new().under(root));
        let listed: u64 = puts(&store, query.clone()).iter().map(|it| it.1).sum();
        let gets = reader.history("gets", &query).unwrap().total.value.unwrap();
        let top = reader.top(PUTS, &query).unwrap().keys;
        let ranked: u64 = top.iter().filter_map(|it| it.figure.value).sum();
        let billed = reader
            .usage(&query)
            .unwrap()
            .rows
            .iter()
            .filter_map(|it| it.traffic.put)
            .sum::<i64>()
            .unsigned_abs();
        assert_eq!([listed, gets, ranked, billed], [expected; 4], "{root}");
    }
}

#[test]
fn what_is_added_by_a_stats_name_still_adds_up_to_the_broker() {
    let (_, store, broker) = start(1_000);
    broker.put("orders", 1, 0);
    broker.add(stats::TOPIC_PUT_NUMS, "orders", 20, 2);
    broker.add(stats::TOPIC_PUT_NUMS, "TBW102", 300, 1);
    broker.add(stats::GROUP_GET_FROM_DISK_SIZE, "orders@billing", 7, 1);
    broker.add(stats::BROKER_PUT_NUMS, "DefaultCluster", 4_000, 0);
    let of_broker = |stat| total(&store, stat, "DefaultCluster").0;
    let totals = [
        stats::BROKER_PUT_NUMS,
        stats::BROKER_PUT_COUNTED,
        stats::BROKER_GET_FROM_DISK_SIZE,
    ];
    assert_eq!(totals.map(of_broker), [321, 21, 7]);
    assert_eq!(total(&store, stats::TOPIC_PUT_SIZE, "orders"), (0, 1));
    assert_eq!(store.health().refused_records, 1);
}

#[test]
fn a_read_after_the_clock_has_moved_shows_all_that_was_recorded() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let (broker, reader) = (mqtt(&store.clone()), store.reader());
    for count in 1..=50 {
        broker.put("orders", 1, 0);
        host.clock.advance(SECOND);
        let read = match count % 2 {
            0 => broker.baselines().put.now,
            _ => reader
                .history(PUTS, &Query::new())
                .unwrap()
                .total
                .value
                .unwrap(),
        };
        assert_eq!(read, count);
    }
}

#[test]
fn a_broker_becomes_generic_only_while_its_totals_would_stay_the_same() {
    let (_, store, broker) = start(100);
    let as_generic = |name| store.broker_with(name, BrokerOptions::generic());
    broker.get("TBW102", "group", 1, 1);
    let refusal = as_generic("broker-a").unwrap_err().to_string();
    assert!(refusal.contains("has counted TBW102"), "{refusal}");
    store.broker("broker-b").unwrap().put("orders", 1, 1);
    assert!(as_generic("broker-b").is_ok());
}

#[test]
fn long_runs_of_the_separator_and_very_long_names_are_counted() {
    let (_, store, _) = start(100);
    let broker = mqtt(&store);
    for name in ["@".repeat(230), "x".repeat(60_000)] {
        broker.get(&name, &name, 1, 1);
        broker.get(&name, &name, 2, 1);
        assert_eq!(
            total(&store, "GROUP_GET_NUMS", &broker.group_key(&name, &name)),
            (3, 2)
        );
    }
    assert_eq!(store.health().folded_records, 0);
}

#[test]
fn a_system_topic_that_is_folded_stays_out_of_the_daily_totals() {
    let (_, store, broker) = start(2);
    (0..10).for_each(|n| broker.add("TOPIC_PUT_NUMS", &format!("topic-{n}"), 1, 1));
    broker.add("TOPIC_PUT_NUMS", "TBW102", 100, 1);
    store.flush(PATIENCE).unwrap();
    assert_eq!(broker.baselines().put.now, 10);
}

#[test]
fn a_name_is_not_made_special_by_a_rocketmq_broker_in_the_same_store() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    mqtt(&store).put("%DLQ%billing", 5, 0);
    store.broker("broker-a").unwrap().put("%DLQ%ledger", 3, 0);
    store
        .set_teams([Team::new("accounts").groups(["billing", "ledger"])])
        .unwrap();
    host.clock.advance(SECOND);
    let of = |team| puts(&store, Query::new().topics(Topics::All).team(team));
    assert_eq!(of("(unassigned)"), [("%DLQ%billing".to_owned(), 5)]);
    assert_eq!(of("accounts"), [("%DLQ%ledger".to_owned(), 3)]);
}
