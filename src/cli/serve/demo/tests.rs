#![allow(clippy::unwrap_used)]

use super::{Scenario, past};
use crate::query::Query;
use crate::store::Store;
use crate::store::tests::{MONDAY, time};
use crate::time::{DAY, HOUR, ManualClock};

/// What `status` finds wrong in a demo that starts at `now`.
fn problems_at(now: i64) -> Vec<String> {
    let clock = ManualClock::new(time(now));
    let builder = Store::builder_in_memory().zone("UTC").clock(&clock);
    let store = builder.open().unwrap();
    let scenario = Scenario::of(&store, "DefaultCluster").unwrap();
    let _brokers = past::fill(&store, &scenario).unwrap();
    let problems = store.reader().status(&Query::new()).unwrap().problems;
    Vec::from_iter((problems.iter()).map(|it| format!("{} {}", it.kind, it.subject)))
}

/// The topic rules compare a Monday with Friday, a Saturday with Sunday, and any other day with the
/// day before.
#[test]
fn the_stuck_queue_is_the_only_problem_whatever_the_weekday() {
    for weekday in [0, 5, 6] {
        assert_eq!(
            problems_at(MONDAY + weekday * DAY + 12 * HOUR),
            ["stalled refunds@refund-worker"],
            "{weekday} days after Monday"
        );
    }
}
