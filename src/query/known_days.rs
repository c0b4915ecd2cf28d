//! Today's and yesterday's totals for exporters, which must leave out a day that nobody watched.

use std::ops::Range;

use super::baselines::of_scope;
use super::scope::Scope;
use super::{Baseline, Query};
use crate::error::Result;
use crate::model::stats::{GET, PUT};
use crate::storage::{BrokerEntry, Snapshot};

/// A broker's puts and gets, each of today and of yesterday, where any source could tell.
pub(crate) fn known_days(
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    now: i64,
) -> Result<[[Option<u64>; 2]; 2]> {
    let scope = Scope {
        snapshot,
        query: &Query::new(),
        now_ms: now * 1_000,
        brokers: vec![broker],
    };
    let today = scope.calendar().day_at(now);
    let yesterday = scope.calendar().day_at(today.start - 1);
    let (baselines, lanes) = (of_scope(&scope, today.date)?, snapshot.lanes(broker.id)?);
    let known = |stat: &str, day: Range<i64>, messages: u64| -> Result<Option<u64>> {
        let mut is_known = messages > 0;
        for (lane, _) in lanes.iter().filter(|(lane, _)| lane.source.supplies(stat)) {
            let spans = snapshot.spans(*lane, &day)?;
            is_known |= spans
                .iter()
                .any(|span| span.start < day.end && span.end > day.start);
        }
        Ok(is_known.then_some(messages))
    };
    let both = |stat, baseline: Baseline| -> Result<_> {
        Ok([
            known(stat, today.start..today.end, baseline.today)?,
            known(stat, yesterday.start..yesterday.end, baseline.yesterday)?,
        ])
    };
    Ok([
        both(PUT.counted, baselines.put)?,
        both(GET.counted, baselines.get)?,
    ])
}
