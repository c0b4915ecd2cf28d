//! Names, stats, brokers and idempotency keys leave the file once nothing needs them.

use super::*;
use crate::model::limits;
use crate::storage::repair::Meter;
use crate::storage::{Outcome, Receipt};

fn open(host: &Host) -> Store {
    let keep = |builder: Builder| {
        builder
            .keep_minutes(span(2 * HOUR))
            .keep_hours(span(2 * DAY))
            .keep_days(span(2 * DAY))
    };
    host.try_open(keep).unwrap()
}

/// Lives until this month's days have expired, with one message for `orders` on each day.
fn outlive_the_month(host: &Host, store: &Store) {
    let broker = store.broker("broker-a").unwrap();
    for _ in 0..35 {
        broker.put("orders", 1, 0);
        host.clock.advance(span(DAY));
        store.flush(PATIENCE).unwrap();
    }
    store.engine.flush_and_seal().unwrap();
    let found = store
        .engine
        .access
        .read(|snapshot| snapshot.verify(&mut Meter::silent()));
    assert_eq!(found.unwrap().damage, []);
}

fn totals(store: &Store, stat: &str) -> Vec<(String, u64)> {
    let series = store.reader().series(stat, &Query::new()).unwrap().series;
    series
        .into_iter()
        .map(|it| (it.key, it.figure.value.unwrap()))
        .collect()
}

fn add(stat: &str) -> Operation<'static> {
    Operation::Add {
        stat: stat.to_owned().into(),
        key: "key".into(),
        sum: 1,
        times: 1,
    }
}

#[test]
fn short_lived_names_give_their_space_and_their_numbers_back_and_change_no_total() {
    let names: u64 = std::env::var("BROKERSTATS_NAMES").map_or(3_000, |it| it.parse().unwrap());
    let host = Host::new(MONDAY);
    drop(host.try_open(|builder| builder.max_size(64 << 20)).unwrap());
    let (store, mut sizes) = (open(&host), Vec::new());
    let broker = store.broker("broker-a").unwrap();
    for month in 1..=3 {
        for n in 1..=names {
            broker.put(&format!("reply-{month}-{n}"), 2, 0);
            // The names must leave memory before they fill the limit on live series.
            for _ in (0..3).filter(|_| n % 100_000 == 0) {
                host.clock.advance(limits::IDLE_AFTER);
                store.flush(PATIENCE).unwrap();
            }
        }
        outlive_the_month(&host, &store);
        let expected = [
            ("__expired__".to_owned(), month * 2 * names),
            ("orders".to_owned(), month * 35),
        ];
        assert_eq!(totals(&store, PUTS), expected);
        assert_eq!(
            (broker.baselines().put.now, store.health().series),
            (month * (2 * names + 35), 6)
        );
        let used = store.engine.access.read(|snapshot| {
            let family = snapshot
                .catalog
                .family(&broker_name("broker-a"), PUTS)
                .unwrap();
            assert!(u64::from(snapshot.series_count(family)?) <= names + 2);
            snapshot.used_bytes()
        });
        sizes.push(used.unwrap());
    }
    // Even 3,000 names take over 300 KB.
    assert!(sizes.iter().all(|bytes| *bytes < 150_000), "{sizes:?}");
}

#[test]
fn a_retired_broker_leaves_and_its_keys_keep_their_totals() {
    let host = Host::new(MONDAY);
    let store = open(&host);
    let retired = store.broker("broker-b").unwrap();
    retired.put("orders", 500, 0);
    retired.put("refunds", 7, 0);
    store.close(PATIENCE).unwrap();
    let store = open(&host);
    outlive_the_month(&host, &store);
    let reader = store.reader();
    assert_eq!(reader.info().unwrap().brokers, 1);
    assert_eq!(
        totals(&store, PUTS),
        [("__expired__".to_owned(), 7), ("orders".to_owned(), 535)]
    );
    let stats = reader.stats(&Query::new()).unwrap();
    assert_eq!(stats.iter().find(|it| it.stat == PUTS).unwrap().keys, 2);
    let lifetime = |query: Query| reader.baselines(&query).unwrap().put.now;
    assert_eq!(lifetime(Query::new()), 542);
    assert_eq!(lifetime(Query::new().cluster("DefaultCluster")), 542);
    assert_eq!(lifetime(Query::new().broker("broker-a")), 35);
}

#[test]
fn churn_does_not_fill_the_limits_on_stats_and_brokers() {
    let stats = (4..limits::STATS).map(|n| event("pod-0", MONDAY, add(&format!("STAT_{n}"))));
    let brokers =
        (1..limits::BROKERS).map(|n| event(&format!("pod-{n}"), MONDAY, Operation::Alive));
    for (churn, one_more) in [
        (Vec::from_iter(stats), "broker-a"),
        (Vec::from_iter(brokers), "one-more"),
    ] {
        let host = Host::new(MONDAY);
        let store = open(&host);
        store.broker("broker-a").unwrap().put("orders", 1, 0);
        store.flush(PATIENCE).unwrap();
        let send = |at| {
            store
                .engine
                .ingest(&[event(one_more, at, add("ONE_MORE"))], None)
        };
        store.engine.ingest(&churn, None).unwrap();
        assert!(send(MONDAY).is_err());
        outlive_the_month(&host, &store);
        let catalog = store.engine.catalog();
        let names = Vec::from_iter(catalog.brokers.iter().map(|it| it.name().name()));
        assert_eq!((names, catalog.stats.len()), (vec!["broker-a"], 4));
        send(MONDAY + 35 * DAY).unwrap();
        store.broker("another").unwrap().gauge("STAT_9", "key", 1);
        store.flush(PATIENCE).unwrap();
        assert_eq!(totals(&store, "STAT_9"), [("key".to_owned(), 1)]);
    }
}

#[test]
fn idempotency_keys_take_only_their_share_of_the_budget_and_expire_without_newer_ones() {
    let host = Host::new(MONDAY);
    let store = host.try_open(|builder| builder.max_size(1 << 20)).unwrap();
    let receipts = || {
        store
            .engine
            .access
            .read(|snapshot| snapshot.receipts(0))
            .unwrap()
            .0
    };
    for n in 0..300 {
        let receipt = Receipt {
            key: format!("{n:0>128}"),
            digest: [0; 16],
            outcome: Outcome::default(),
        };
        store
            .engine
            .ingest(&[event("broker-a", MONDAY, add("CALLS"))], Some(receipt))
            .unwrap();
    }
    store.engine.flush_and_seal().unwrap();
    assert_eq!(receipts(), 131);
    assert!(
        store
            .health()
            .notes
            .iter()
            .any(|note| note.contains("the last 131 idempotency keys"))
    );
    host.clock.advance(span(DAY + HOUR));
    store.engine.flush_and_seal().unwrap();
    assert_eq!((receipts(), store.health().notes), (0, vec![]));
}
