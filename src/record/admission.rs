//! The terms on which a new series enters memory: which limit applies, why the series may be
//! refused, and what then stands in for it.

use crate::model::names::{INVALID, OVERFLOW};
use crate::model::stats::KeyShape;
use crate::model::{BrokerName, Kind};

/// Why a series was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    InvalidStat,
    InvalidKey,
    WrongKind,
    TooManyStats,
    TooManySeries,
}

/// Whether `name` is one of the stand-ins that take the counts of refused names.
pub(super) fn is_fold(name: &str) -> bool {
    name == OVERFLOW || name == INVALID
}

/// The stat and key that take the counts of a refused series, or `None` if its counts must be
/// dropped.
pub(crate) fn fold(refusal: Refusal, stat: &str, kind: Kind) -> Option<(&str, &'static str)> {
    match (refusal, kind) {
        (Refusal::InvalidKey, _) => Some((stat, INVALID)),
        (Refusal::TooManySeries, _) => Some((stat, OVERFLOW)),
        (Refusal::InvalidStat, Kind::Counter) => Some((INVALID, INVALID)),
        (Refusal::TooManyStats, Kind::Counter) => Some((OVERFLOW, OVERFLOW)),
        // The peak of unrelated gauges would mean nothing.
        _ => None,
    }
}

/// Which limit a series in memory counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pool {
    /// `max_series`, for the recorder and events, whose keys anyone can make up.
    Live,
    /// The far larger limit of the collector, whose keys exist on a broker.
    Collected,
}

/// How many new series a record or a write needs room for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NewSeriesCount {
    pub(super) series: usize,
    pub(super) per_queue: usize,
}

impl NewSeriesCount {
    /// Adds `count` series with this key. The broker's own totals, and the keys that stand in for
    /// others, exist whatever the limit.
    pub fn add(&mut self, broker: &BrokerName, shape: KeyShape, key: &str, count: usize) {
        if !(is_fold(key) || (shape == KeyShape::Cluster && key == broker.cluster())) {
            self.series += count;
            self.per_queue += if shape.is_per_queue() { count } else { 0 };
        }
    }
}
