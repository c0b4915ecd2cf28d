//! The values that series hold, and how they combine.

use serde::Serialize;

/// Whether a stat accumulates or is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Values add up.
    Counter,
    /// The largest reading stands for its period.
    Gauge,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
        })
    }
}

/// What one series got in one stretch of time.
///
/// For a gauge, `sum` is the peak and `times` the number of readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Point {
    pub sum: u64,
    pub times: u64,
}

impl Point {
    pub const fn new(sum: u64, times: u64) -> Self {
        Self { sum, times }
    }

    pub fn is_idle(self) -> bool {
        self == Self::default()
    }

    /// Takes in more of the same series.
    pub fn merge(&mut self, other: Self, kind: Kind) {
        self.times = self.times.saturating_add(other.times);
        self.sum = match kind {
            Kind::Counter => self.sum.saturating_add(other.sum),
            Kind::Gauge => self.sum.max(other.sum),
        };
    }

    /// Takes in another series. Peaks add too, which makes the result an upper bound.
    pub fn add(&mut self, other: Self) {
        self.merge(other, Kind::Counter);
    }
}

/// A gauge's value, and when it was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reading {
    pub value: u64,
    pub at_ms: i64,
}

impl Reading {
    /// The later reading wins, except that one from the future was taken under a wrong clock and
    /// must not stand until that time comes.
    pub fn supersedes(self, held: Self, now_ms: i64) -> bool {
        self.at_ms >= held.at_ms || held.at_ms > now_ms
    }
}
