//! Stats whose keys take more memory than a question may hold at once.

use brokerstats::{BrokerOptions, ErrorKind, Maintenance};

use super::*;

/// More than a report reads from one commit.
const KEYS: u64 = 7_000;

fn key(n: u64) -> String {
    format!("{n:05}").repeat(100)
}

#[test]
fn a_report_in_parts_has_each_key_once_by_cluster_with_its_brokers_added() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = |cluster, name| {
        let options = BrokerOptions::new().cluster(cluster);
        store.broker_with(name, options).unwrap()
    };
    let [west, east, other] =
        [("west", "a"), ("east", "a"), ("east", "b")].map(|(c, b)| broker(c, b));
    for n in (0..KEYS).rev() {
        east.gauge("DEPTH", &key(n), n);
        west.gauge("DEPTH", &key(n), 7);
    }
    other.gauge("DEPTH", &key(KEYS - 1), 1);
    store.flush(PATIENCE).unwrap();
    host.clock.advance(DAY);
    west.gauge("DEPTH", &key(3), 9);
    store.flush(PATIENCE).unwrap();

    let in_east = (0..KEYS).map(|n| ("2024-03-04", "east", n, n + u64::from(n == KEYS - 1)));
    let in_west = (0..KEYS).map(|n| ("2024-03-04", "west", n, 7));
    let mut rows = store.reader().report("DEPTH", &Query::new()).unwrap();
    for (day, cluster, n, peak) in in_east.chain(in_west).chain([("2024-03-05", "west", 3, 9)]) {
        let row = rows.next().unwrap().unwrap();
        assert_eq!(
            (&*row.period, &*row.cluster, row.key, row.figure.value),
            (day, cluster, key(n), Some(peak))
        );
    }
    assert!(rows.next().is_none());
}

#[test]
fn a_period_that_expires_halfway_through_its_rows_ends_the_report_with_an_error() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let brief = host.builder().keep_minutes(2 * DAY).keep_hours(2 * DAY);
    let store = brief.keep_days(2 * DAY).open().unwrap();
    let broker = store.broker("a").unwrap();
    (0..KEYS).for_each(|n| broker.add("S", &key(n), 1, 1));
    store.flush(PATIENCE).unwrap();
    let mut rows = store.reader().report("S", &Query::new()).unwrap();
    assert_eq!(rows.next().unwrap().unwrap().key, key(0));

    for _ in 0..5 {
        host.clock.advance(31 * DAY);
        broker.add("S", "later", 1, 1);
        store.flush(PATIENCE).unwrap();
    }
    store.close(PATIENCE).unwrap();
    Maintenance::new(host.path()).compact().unwrap();
    let error = rows.find_map(Result::err).unwrap();
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    assert!(error.to_string().contains("2024-03-04 has expired"));
    assert!(rows.next().is_none());
}
