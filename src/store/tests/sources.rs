//! Zero, estimated and unknown differ.

use super::*;
use crate::model::stats::PUT;
use crate::model::{Batch, CoverageKey, Kind, Point, Quality, Source};
use crate::storage::Submission;

/// A store whose Monday is known only from `source`, which found 40 puts in it.
fn known_from(source: Source, quality: Quality) -> Store {
    let store = Host::new(MONDAY + DAY).open();
    let (broker, mut batch) = (broker_name("broker-a"), Batch::default());
    for (stat, key) in [(PUT.nums, "orders"), (PUT.counted, "DefaultCluster")] {
        let series = store
            .engine
            .registry
            .admit(&broker, stat, Kind::Counter, key);
        batch.count(&series.unwrap(), MONDAY * 1_000, Point::new(40, 0));
    }
    batch.cover(
        CoverageKey {
            broker,
            node: 0,
            source,
            quality,
        },
        MONDAY..MONDAY + DAY,
    );
    store
        .engine
        .submit(Submission {
            batch,
            ..Submission::default()
        })
        .unwrap();
    store
}

fn monday(store: &Store, stat: &str) -> (Option<u64>, Option<u64>) {
    let history = store.reader().history(stat, &between(MONDAY, MONDAY + DAY));
    let total = history.unwrap().total;
    (total.value, total.times)
}

#[test]
fn a_collected_day_has_messages_but_neither_bytes_nor_calls() {
    let store = known_from(Source::QueueOffsets, Quality::Observed);
    assert_eq!(monday(&store, PUT.nums), (Some(40), None));
    assert_eq!(monday(&store, PUT.broker), (Some(0), None));
    assert_eq!(monday(&store, PUT.size), (None, None));
    let windows = store.reader().windows(PUTS, "orders", &Query::new());
    let day = windows.unwrap().day.unwrap();
    assert_eq!((day.sum, day.times, day.avgpt), (40, None, None));
}

#[test]
fn a_backfilled_day_is_estimated_and_has_no_gets_but_its_baselines_are_numbers() {
    let reader = known_from(Source::Backfill, Quality::Estimated).reader();
    let day = &reader.daily(&between(MONDAY, MONDAY + DAY)).unwrap().days[0];
    assert_eq!((day.put, day.get), (Some(40), None));
    assert_eq!(
        (
            day.coverage.observed_seconds,
            day.coverage.estimated_seconds
        ),
        (0, 86_400)
    );
    let baselines = reader.baselines(&Query::new()).unwrap();
    assert_eq!((baselines.put.yesterday, baselines.get.yesterday), (40, 0));
}

#[test]
fn a_logged_day_without_bytes_had_none() {
    let store = known_from(Source::Log, Quality::Observed);
    assert_eq!(monday(&store, PUT.size), (Some(0), Some(0)));
}
