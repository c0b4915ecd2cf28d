//! How long a store stays open, and what its handles show of themselves.

use brokerstats::{Reader, Status};

use super::*;

fn stored_puts(host: &Host) -> u64 {
    let page = Reader::open(host.path())
        .unwrap()
        .series(PUTS, &Query::new())
        .unwrap();
    page.series
        .iter()
        .filter_map(|series| series.figure.value)
        .sum()
}

#[test]
fn any_handle_keeps_the_store_open_and_the_last_one_flushes_it() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let broker = host.open().broker("broker-a").unwrap();
    (0..1_000).for_each(|_| broker.put("orders", 1, 0));
    let topic = broker.topic("orders");
    drop(broker);
    topic.put(5, 0);
    assert!(host.builder().open().is_err(), "the file is still held");
    drop(topic);
    assert_eq!(stored_puts(&host), 1_005);
    host.open();
}

#[test]
fn closing_releases_the_file_although_handles_remain() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    broker.put("orders", 3, 0);
    store.close(PATIENCE).unwrap();
    broker.put("orders", 40, 0);
    drop(host.open());
    assert_eq!((stored_puts(&host), store.health().refused_records), (3, 1));
}

#[test]
fn every_record_by_handle_is_stored_or_counted_as_refused() {
    const THREADS: u64 = 40;
    const RECORDS: u64 = 2_000;
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let topic = store.broker("broker-a").unwrap().topic("orders");
    // More threads than have tallies of their own, and later ones that take those over.
    for closes in [false, true] {
        let halfway = std::sync::Barrier::new(THREADS as usize + 1);
        std::thread::scope(|scope| {
            let record = || (0..RECORDS / 2).for_each(|_| topic.put(1, 10));
            for _ in 0..THREADS {
                let halfway = &halfway;
                scope.spawn(move || (record(), halfway.wait(), record()));
            }
            halfway.wait();
            store.flush(PATIENCE).unwrap();
            if closes {
                store.close(PATIENCE).unwrap();
            }
        });
    }
    topic.put(1, 10);
    let (stored, refused) = (stored_puts(&host), store.health().refused_records);
    assert!(stored >= 3 * THREADS * RECORDS / 2 && refused > 0);
    assert_eq!(stored + refused, 2 * THREADS * RECORDS + 1);
}

#[test]
fn huge_amounts_by_handle_saturate_and_do_not_wrap() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let topic = host.open().broker("broker-a").unwrap().topic("orders");
    for messages in [1, 1 << 63, 1 << 63, 1] {
        topic.put(messages, 0);
    }
    drop(topic);
    assert_eq!(stored_puts(&host), u64::MAX);
}

#[cfg(unix)]
#[test]
fn in_a_fork_health_says_that_nothing_is_saved_and_no_call_hangs() {
    const CHILD: &str = "BROKERSTATS_TEST_FORK";
    // A fork copies one thread alone, so it is made in a process that runs no other test.
    if std::env::var_os(CHILD).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone
            .args(["in_a_fork_health_says", "--nocapture"])
            .env(CHILD, "1")
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(
            output.status.success() && printed.contains("1 passed"),
            "{output:?}"
        );
    }
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    store.flush(PATIENCE).unwrap();
    match fork::fork().unwrap() {
        fork::Fork::Child => {
            broker.put("orders", 50, 0);
            let health = store.health();
            let tells = health.status == Status::Degraded
                && health.cause.is_some_and(|cause| cause.contains("forked"));
            std::process::exit(i32::from(
                !(tells && store.flush(PATIENCE).is_err() && store.close(PATIENCE).is_err()),
            ));
        }
        fork::Fork::Parent(child) => assert_eq!(fork::waitpid(child).unwrap(), 0),
    }
    broker.put("orders", 7, 0);
    assert_eq!(store.health().status, Status::Ok);
    store.close(PATIENCE).unwrap();
    assert_eq!(stored_puts(&host), 7);
}

#[test]
fn debug_output_is_one_short_line_without_other_keys() {
    let (_clock, store, broker) = start(1_000);
    (0..100).for_each(|n| broker.put(&format!("private-{n}"), 1, 0));
    store.flush(PATIENCE).unwrap();
    let mut report = store.reader().report(PUTS, &Query::new()).unwrap();
    report.next();
    let group = broker.group("orders", "billing");
    assert_eq!(
        format!("{group:?}"),
        "Group(DefaultCluster/broker-a, `orders@billing`)"
    );
    let handles: [&dyn std::fmt::Debug; 6] = [
        &store,
        &broker,
        &broker.topic("orders"),
        &broker.queue("orders", 1),
        &store.reader(),
        &report,
    ];
    for line in handles.map(|handle| format!("{handle:?}")) {
        assert!(
            line.len() < 100 && !line.contains("private"),
            "{} bytes",
            line.len()
        );
    }
}
