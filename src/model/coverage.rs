//! The sources of figures, and what each of them can supply.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::BrokerName;
use super::stats::{self, GET, GROUP_LAG, PUT, RUNTIME, SNDBCK_PUT_NUMS};

/// A sender of events is observed for this many seconds after each word from it.
pub(crate) const SENDER_LEASE: i64 = 120;

/// Where the figures of a span of time came from. The collector is several sources, because its
/// requests succeed and fail separately. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    /// A host that records through a `Broker`.
    Recorder = 0,
    /// An imported `stats.log`.
    Log = 1,
    /// The collector's readings of the queues' max offsets.
    QueueOffsets = 2,
    /// The messages that were on a broker's disk when the collector first saw it.
    Backfill = 3,
    /// A sender of HTTP events, while it is known to be running.
    Sender = 4,
    /// The minutes for which events came late. Nothing says that all of them came.
    DatedEvents = 5,
    /// An imported log whose lines have no averages, from which calls would follow.
    LogWithoutCalls = 6,
    /// The collector's readings of a node's own count of gets.
    GetCounter = 7,
    /// The offsets that groups commit, which stood in for their deliveries in format 1.
    GroupOffsets = 8,
    /// The collector's readings of gauges, while it polled on schedule.
    Gauges = 9,
    /// The collector's readings of the bytes that each topic took.
    PutBytes = 10,
    /// The bytes of the messages of a `Backfill`.
    BackfillBytes = 11,
    /// The collector's readings of what each group was delivered.
    Deliveries = 12,
    /// The collector's readings of the messages that groups sent back.
    SendBacks = 13,
}

impl Source {
    pub const ALL: [Self; 14] = [
        Self::Recorder,
        Self::Log,
        Self::QueueOffsets,
        Self::Backfill,
        Self::Sender,
        Self::DatedEvents,
        Self::LogWithoutCalls,
        Self::GetCounter,
        Self::GroupOffsets,
        Self::Gauges,
        Self::PutBytes,
        Self::BackfillBytes,
        Self::Deliveries,
        Self::SendBacks,
    ];

    pub fn is_log(self) -> bool {
        matches!(self, Self::Log | Self::LogWithoutCalls)
    }

    pub fn is_events(self) -> bool {
        matches!(self, Self::Sender | Self::DatedEvents)
    }

    pub fn is_collector(self) -> bool {
        !(self == Self::Recorder || self.is_log() || self.is_events())
    }

    pub fn is_backfill(self) -> bool {
        matches!(self, Self::Backfill | Self::BackfillBytes)
    }

    /// Whether it tells in how many calls the messages of `stat` moved. Offsets do not.
    pub fn counts_calls(self, stat: &str) -> bool {
        match self {
            Self::Recorder | Self::Log | Self::Sender | Self::Deliveries | Self::SendBacks => {
                self.supplies(stat)
            }
            // The same calls moved the messages, which are counted from offsets.
            Self::PutBytes => [PUT.size, PUT.nums].contains(&stat),
            _ => false,
        }
    }

    /// Whether a source of this kind can supply `stat`, so that its zero means that nothing
    /// happened. [`SourceFacts::can_supply`] narrows this for one broker.
    pub fn supplies(self, stat: &str) -> bool {
        let is_collected_gauge = [GROUP_LAG, RUNTIME].contains(&stat);
        match self {
            Self::Recorder | Self::Sender => true,
            Self::Log | Self::LogWithoutCalls => !is_collected_gauge,
            Self::QueueOffsets | Self::Backfill => {
                [PUT.nums, PUT.broker, PUT.counted].contains(&stat)
            }
            Self::GetCounter => stat == GET.counted,
            Self::GroupOffsets => stat == GET.nums,
            Self::Gauges => is_collected_gauge,
            Self::PutBytes | Self::BackfillBytes => stat == PUT.size,
            Self::Deliveries => [GET.nums, GET.size].contains(&stat),
            Self::SendBacks => stat == SNDBCK_PUT_NUMS,
            Self::DatedEvents => false,
        }
    }

    /// Whether any of the collector's sources supplies `stat`.
    pub fn collector_supplies(stat: &str) -> bool {
        (Self::ALL.iter()).any(|source| source.is_collector() && source.supplies(stat))
    }
}

/// Whether counts lie in the minute in which they happened. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quality {
    Observed = 0,
    Estimated = 1,
}

/// Names one list of spans of time. Spans merge only with those of the same node, source and
/// quality.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CoverageKey {
    pub broker: BrokerName,
    /// RocketMQ's broker id; 0 is the master.
    pub node: u64,
    pub source: Source,
    pub quality: Quality,
}

impl CoverageKey {
    /// The time that `source` observed on a broker's master.
    pub fn observed(broker: &BrokerName, source: Source) -> Self {
        Self {
            broker: broker.clone(),
            node: 0,
            source,
            quality: Quality::Observed,
        }
    }
}

/// What must be known of a broker's sources, besides their spans, to tell what they vouch for. It
/// is a row of the table `sources`, and the order of the fields is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SourceFacts {
    /// The stats that events have fed, each with the Unix second at which the first one came.
    pub sent_since: BTreeMap<String, i64>,
    /// The collector's latest interval, in seconds, if the broker has been collected.
    pub poll_seconds: Option<u32>,
    /// The last Unix second, to within an hour, at which a name server listed it although it could
    /// not be polled.
    pub failing_at: Option<i64>,
}

impl SourceFacts {
    /// Whether `source` can supply `stat` for this broker.
    pub fn can_supply(&self, source: Source, stat: &str) -> bool {
        let was_sent = || self.sent_since.contains_key(stat);
        match source {
            Source::Sender => was_sent(),
            // RocketMQ cannot have logged a stat that the sender made up.
            _ if source.is_log() && stats::known(stat).is_none() => !was_sent(),
            _ => source.supplies(stat),
        }
    }

    pub fn merge(&mut self, later: &Self) {
        for (stat, since) in &later.sent_since {
            let held = self.sent_since.entry(stat.clone()).or_insert(*since);
            *held = (*held).min(*since);
        }
        self.poll_seconds = later.poll_seconds.or(self.poll_seconds);
        self.failing_at = later.failing_at.or(self.failing_at);
    }
}
