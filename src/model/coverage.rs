//! How a stretch of time came to be known.

use super::BrokerName;
use super::stats::{self, GET, PUT};

/// Where the figures of a span came from. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Live = 0,
    Log = 1,
    Collected = 2,
    Backfill = 3,
}

impl Source {
    pub const ALL: [Self; 4] = [Self::Live, Self::Log, Self::Collected, Self::Backfill];

    /// Offsets tell how many messages moved, but not in how many calls.
    pub fn counts_calls(self) -> bool {
        matches!(self, Self::Live | Self::Log)
    }

    /// Whether a zero in `stat` means that nothing happened, and not that nobody could tell.
    pub fn supplies(self, stat: &str) -> bool {
        let puts = [PUT.nums, PUT.broker, PUT.counted].contains(&stat);
        let gets = [GET.nums, GET.counted].contains(&stat);
        let from_events = stats::known(stat).is_none();
        match self {
            Self::Live | Self::Log => true,
            Self::Collected => puts || gets || from_events,
            Self::Backfill => puts || from_events,
        }
    }
}

/// Whether counts lie in the minute in which they happened. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quality {
    Observed = 0,
    Estimated = 1,
}

/// Spans merge only within one lane: the same node, source and quality.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane {
    pub broker: BrokerName,
    /// RocketMQ's broker id; 0 is the master.
    pub node: u64,
    pub source: Source,
    pub quality: Quality,
}

impl Lane {
    /// The lane of a broker that records into this store.
    pub fn live(broker: BrokerName) -> Self {
        Self {
            broker,
            node: 0,
            source: Source::Live,
            quality: Quality::Observed,
        }
    }
}
