//! Why a name is refused, and what stands in for it.

use crate::model::Kind;
use crate::model::names::{INVALID, OVERFLOW};

/// Why a series was not admitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    InvalidStat,
    InvalidKey,
    WrongKind,
    TooManyStats,
    TooManySeries,
}

pub(super) fn is_fold(name: &str) -> bool {
    name == OVERFLOW || name == INVALID
}

/// The stat and key that take the counts of a refused series.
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
