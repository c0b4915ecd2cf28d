//! Where groups stand, now or at a past minute.
//!
//! [`shares`] reads each broker's part of every group, cheaply enough to rank them all, and
//! [`standings`] joins the brokers of a cluster. [`details`] reads the rest, for the few groups that
//! an answer shows.

mod bursts;
pub(crate) mod details;
mod gauges;
mod judge;
pub(crate) mod shares;

use std::cmp::Reverse;

use foldhash::HashMap;

pub(crate) use self::gauges::{JUDGED_SECONDS, LagTime, fresh_readings, fresh_seconds};
use self::shares::BrokerShare;
use super::coverage::Known;
use super::found::KeySearch;
use super::scope::Scope;
use crate::error::Result;
use crate::model::stats::{LAG, topic_and_group};
use crate::model::{GroupStatus, Kind, limits};
use crate::query::Caveat;
use crate::storage::BrokerEntry;

/// One group on one topic, with the brokers of a cluster together.
#[derive(Debug)]
pub(crate) struct Standing<'a> {
    pub cluster: &'a str,
    /// `topic@group`.
    pub key: Box<str>,
    pub lag: Option<u64>,
    pub lag_seconds: Option<u64>,
    /// Whether a broker that has the key gives no fresh reading of it.
    pub is_partial: bool,
    /// The worst among the fresh readings.
    worst: Option<GroupStatus>,
}

impl Standing<'_> {
    pub fn topic_and_group(&self) -> (&str, &str) {
        topic_and_group(&self.key).unwrap_or((&self.key, ""))
    }

    /// Trouble on one broker shows even while another is out of sight, but `ok` needs them all.
    pub fn status(&self) -> GroupStatus {
        let unseen = self.is_partial.then_some(GroupStatus::Unknown);
        self.worst.max(unseen).unwrap_or(GroupStatus::Unknown)
    }

    fn add(&mut self, share: BrokerShare) {
        match share {
            BrokerShare::Fresh(read) => {
                self.lag = Some(self.lag.unwrap_or(0).saturating_add(read.lag));
                // One broker's age says nothing of the oldest while another's is unknown.
                let is_first = self.worst.is_none();
                let ages = self.lag_seconds.zip(read.lag_seconds);
                self.lag_seconds = ages
                    .map(|(a, b)| a.max(b))
                    .or(read.lag_seconds.filter(|_| is_first));
                self.worst = self.worst.max(Some(read.status));
            }
            BrokerShare::Missed => self.is_partial = true,
            BrokerShare::Unread => {}
        }
    }
}

/// Every group and topic that the search finds and `is_wanted` accepts, in no order. The query's
/// filters are not applied.
pub(crate) fn standings<'a>(
    scope: &Scope<'a>,
    time: LagTime,
    search: KeySearch<'_>,
    is_wanted: impl Fn(&BrokerEntry, &str) -> bool,
) -> Result<Vec<Standing<'a>>> {
    let mut clusters = HashMap::<&str, HashMap<Box<str>, Standing<'a>>>::default();
    for broker in &scope.brokers {
        let cluster = broker.name().cluster();
        let known = clusters.entry(cluster).or_default();
        shares::each_share(
            scope,
            broker,
            time,
            search,
            |key| is_wanted(broker, key),
            |key, share| match known.get_mut(key) {
                Some(standing) => standing.add(share),
                None => known
                    .entry(key.into())
                    .or_insert(Standing {
                        cluster,
                        key: Box::default(),
                        lag: None,
                        lag_seconds: None,
                        is_partial: false,
                        worst: None,
                    })
                    .add(share),
            },
        )?;
        if clusters.values().map(HashMap::len).sum::<usize>() > limits::LISTED_KEYS {
            return Err(limits::too_many_listed_keys());
        }
    }
    let all = clusters.into_values().flatten();
    Ok(all
        .map(|(key, standing)| Standing { key, ..standing })
        .collect())
}

/// Whether groups may be missing from the standings at `time`: `Unknown` if no source gave the lag of
/// any of `brokers` then, and `Partial` if some had none. `has_readings` says whether any is fresh.
pub(crate) fn lag_caveat<'b>(
    scope: &Scope<'_>,
    brokers: impl IntoIterator<Item = &'b BrokerEntry>,
    time: LagTime,
    has_readings: bool,
) -> Result<Option<Caveat>> {
    let seconds = match time {
        LagTime::Now => scope.now() - 1..scope.now() + 1,
        LagTime::Minute(start) => start..time.second(scope) + 1,
    };
    let load = |broker: &'b BrokerEntry| Ok((scope.spans_of(broker, &seconds)?, &broker.facts));
    let loaded = brokers.into_iter().map(load).collect::<Result<Vec<_>>>()?;
    let sources = loaded.iter().map(|(spans, facts)| (spans, *facts));
    let catalog = &scope.snapshot.catalog;
    let known = Known::new(sources, &[LAG.messages], Kind::Gauge, catalog, scope.now());
    let caveat = known.over(&seconds).caveat(has_readings);
    // The last readings stand until the next ones are overdue.
    Ok(caveat.filter(|it| matches!(it, Caveat::Unknown | Caveat::Partial)))
}

pub(crate) fn sort_worst_first(standings: &mut [Standing<'_>]) {
    // A lag whose age is unknown must not rank below no lag at all, whose age is 0.
    let rank = |it: &Standing<'_>| Reverse((it.status(), it.lag_seconds.unwrap_or(0), it.lag));
    standings
        .sort_unstable_by(|a, b| (rank(a), a.cluster, &a.key).cmp(&(rank(b), b.cluster, &b.key)));
}
