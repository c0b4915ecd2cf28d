//! A made-up shop's traffic, as a function of time alone, so that the past and the present agree.

use std::f64::consts::TAU;
use std::ops::Range;
use std::time::Duration;

use crate::model::stats::redelivery_group;
use crate::model::teams::Team;
use crate::time::{DAY, HOUR, MINUTE};

pub(super) const BROKERS: [&str; 2] = ["broker-a", "broker-b"];

/// The messages a second of the topic whose group replays it.
pub(super) const CATALOG_RATE: f64 = 24.0;
/// The topic whose group has a stuck queue.
pub(super) const STUCK_TOPIC: &str = "refunds";
/// How long before the demo the retired topic was shut down. The alert rules compare a Saturday with
/// the Sunday before, so with fewer days a demo that starts on a Saturday would call the topic silent.
const RETIRED_FOR: i64 = 6 * DAY;

/// The shop's incidents repeat after this long. It is no whole day, or they would count as usual.
pub(super) const CYCLE: i64 = 19 * HOUR;
/// The part of a cycle in which a bad deployment loses most page views and searches.
pub(super) const BAD_DEPLOYMENT: Range<i64> = 0..25 * MINUTE;
/// The part of a cycle in which the second broker restarts.
pub(super) const RESTART: Range<i64> = 7 * HOUR..7 * HOUR + 2 * MINUTE;

/// How a topic's traffic varies over the day and the week.
#[derive(Clone, Copy, Debug)]
enum DailyPattern {
    /// Follows the customers: busy at noon, busier in the evening.
    Shopping,
    /// Follows the staff, who rest at the weekend.
    Office,
    /// A batch job in the small hours.
    Nightly,
    Steady,
    /// Steady, until its producer and its group were shut down; see [`RETIRED_FOR`].
    Retired,
}

/// A group's name, and how the group keeps up.
#[derive(Clone, Copy, Debug)]
pub(super) enum DemoGroup {
    Healthy(&'static str),
    Stuck(&'static str),
    Replaying(&'static str),
}

impl DemoGroup {
    pub fn name(self) -> &'static str {
        let (Self::Healthy(name) | Self::Stuck(name) | Self::Replaying(name)) = self;
        name
    }
}

#[derive(Debug)]
pub(super) struct DemoTopic {
    pub name: &'static str,
    /// Messages a second at the busiest hour, on each of [`BROKERS`].
    peaks: [f64; 2],
    pub message_bytes: u64,
    /// Messages in a send.
    pub batch: u64,
    pattern: DailyPattern,
    pub groups: &'static [DemoGroup],
}

const fn topic(
    name: &'static str,
    peaks: [f64; 2],
    message_bytes: u64,
    batch: u64,
    pattern: DailyPattern,
    groups: &'static [DemoGroup],
) -> DemoTopic {
    DemoTopic {
        name,
        peaks,
        message_bytes,
        batch,
        pattern,
        groups,
    }
}

#[rustfmt::skip]
const TOPICS: [DemoTopic; 15] = {
    use DailyPattern::*;
    use DemoGroup::*;
    [
        topic("page-views",          [420.0, 380.0],   310, 16, Shopping, &[Healthy("analytics")]),
        topic("orders",              [ 90.0,  85.0], 1_150,  1, Shopping, &[Healthy("billing"), Healthy("fulfilment")]),
        topic("search-queries",      [  0.0, 240.0],   180,  8, Shopping, &[Healthy("analytics")]),
        topic("payments",            [ 70.0,   0.0],   640,  1, Shopping, &[Healthy("ledger")]),
        topic("inventory",           [  0.0, 110.0],   260,  4, Office,   &[Healthy("storefront")]),
        topic("shipments",           [ 45.0,   0.0],   820,  1, Office,   &[Healthy("tracking")]),
        topic("notifications",       [  0.0,  60.0],   450,  2, Shopping, &[Healthy("mailer")]),
        topic("device-heartbeats",   [ 35.0,   0.0],    90,  4, Steady,   &[]),
        topic("settlements",         [  0.0,  80.0], 2_300, 32, Nightly,  &[Healthy("ledger")]),
        topic("audit",               [  8.0,   0.0],   700,  1, Office,   &[]),
        topic("%RETRY%billing",      [  1.2,   0.0], 1_250,  1, Shopping, &[Healthy("billing")]),
        topic("RMQ_SYS_TRACE_TOPIC", [ 20.0,   0.0], 1_900,  8, Shopping, &[]),
        topic(STUCK_TOPIC,           [  4.0,   0.0],   560,  1, Steady,   &[Stuck("refund-worker")]),
        topic("catalog-updates", [CATALOG_RATE, 0.0],  950,  4, Steady,   &[Replaying("search-indexer")]),
        topic("autumn-sale",         [  0.0,   6.0],   380,  1, Retired,  &[Healthy("sale-mailer")]),
    ]
};

/// The shop's teams. Nobody has claimed `audit` or `device-heartbeats`.
pub(super) fn teams() -> [Team; 4] {
    let team = |name: &str, topics: &[&str], groups: &[&str]| {
        Team::new(name)
            .topics(topics.iter().copied())
            .groups(groups.iter().copied())
    };
    [
        team(
            "payments",
            &["payments", "refunds", "settlements"],
            &["billing", "ledger", "refund-*"],
        ),
        team(
            "shop",
            &["orders", "inventory", "shipments"],
            &["fulfilment", "storefront", "tracking"],
        ),
        team("search", &["search-*", "catalog-*"], &["search-*"]),
        team(
            "marketing",
            &["page-views", "notifications", "*-sale"],
            &["analytics", "*mailer"],
        ),
    ]
}

/// One topic on one broker.
#[derive(Clone, Copy, Debug)]
pub(super) struct TopicTraffic {
    pub topic: &'static DemoTopic,
    broker: usize,
    pub peak: f64,
    seed: u64,
}

/// A Unix second, and the same on the store's wall clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub unix: i64,
    pub wall: i64,
    /// The seconds since the queue got stuck, which was shortly before the demo first ran on this
    /// file. Before that they are negative.
    pub stuck_for: i64,
}

/// The streams of the broker at this place in [`BROKERS`].
pub(super) fn streams(broker: usize) -> impl Iterator<Item = TopicTraffic> {
    TOPICS.iter().zip(0..).filter_map(move |(topic, index)| {
        let peak = *topic.peaks.get(broker).filter(|peak| **peak > 0.0)?;
        Some(TopicTraffic {
            topic,
            broker,
            peak,
            seed: 2 * index + broker as u64,
        })
    })
}

/// The sends that wait for a thread, on the broker at this place in [`BROKERS`].
pub(super) fn waiting_sends(broker: usize, at: Moment) -> u64 {
    (12.0 * noise(1_000 + broker as u64, at.unix).powi(4)) as u64
}

impl TopicTraffic {
    /// How long the second's `call`th send took: mostly under a millisecond, with a long tail.
    pub fn put_time(self, at: Moment, call: u64) -> Duration {
        let slowness = noise(self.seed + 100 * (call + 20), at.unix).powi(40);
        Duration::from_micros(300 + (25_000.0 * slowness) as u64)
    }

    /// The topic and group whose failures fill this topic, if it holds retries.
    pub fn retries_of(self) -> Option<(&'static str, &'static str)> {
        redelivery_group(self.topic.name).map(|group| ("orders", group))
    }

    /// The messages put in `seconds` from `at`, which lie within one minute.
    pub fn put(self, at: Moment, seconds: i64) -> u64 {
        let expected = self.rate(at) * seconds as f64;
        // Rounding at random keeps a slow topic's rate true second by second.
        (expected + noise(self.seed + 100, at.unix)) as u64
    }

    /// How many seconds the group at this place in the topic's list is behind while it is healthy.
    pub fn usual_delay(self, group: usize, at: Moment) -> f64 {
        let seed = self.seed + 200 * (group as u64 + 1);
        // Now and then a group slows down for part of an hour.
        let is_slow = noise(seed, at.unix / HOUR) > 0.97;
        let slow_for = if is_slow {
            (at.unix % HOUR).min(HOUR - at.unix % HOUR)
        } else {
            0
        };
        0.2 + noise(seed, at.unix / 10) + slow_for as f64 / 40.0
    }

    pub fn is_retired(self, at: Moment) -> bool {
        matches!(self.topic.pattern, DailyPattern::Retired) && at.stuck_for > -RETIRED_FOR
    }

    /// Messages a second.
    pub fn rate(self, at: Moment) -> f64 {
        let hour = (at.wall % DAY) as f64 / HOUR as f64;
        let around = |peak: f64, sharpness: f64| {
            (sharpness * (((hour - peak) / 24.0 * TAU).cos() - 1.0)).exp()
        };
        // The Unix epoch fell on a Thursday.
        let is_weekend = matches!(at.wall / DAY % 7, 2 | 3);
        let level = match self.topic.pattern {
            DailyPattern::Shopping => {
                0.08 + (0.6 * around(12.0, 5.0) + 0.8 * around(20.5, 7.0))
                    * if is_weekend { 1.25 } else { 1.0 }
            }
            DailyPattern::Office => 0.05 + around(13.5, 4.0) * if is_weekend { 0.2 } else { 0.95 },
            DailyPattern::Nightly => (1.1 * around(2.5, 40.0) - 0.1).max(0.0),
            DailyPattern::Retired if self.is_retired(at) => 0.0,
            DailyPattern::Steady | DailyPattern::Retired => 1.0,
        };
        let by_day = 0.9 + 0.2 * noise(self.seed, at.wall / DAY);
        let by_minute = 0.94 + 0.12 * noise(self.seed, at.unix / MINUTE);
        let in_cycle = at.unix.rem_euclid(CYCLE);
        let share = match (self.broker, self.topic.name) {
            (1, _) if RESTART.contains(&in_cycle) => 0.0,
            (_, "page-views" | "search-queries") if BAD_DEPLOYMENT.contains(&in_cycle) => 0.1,
            _ => 1.0,
        };
        self.peak * level * by_day * by_minute * share
    }
}

/// A number from 0 to 1 that depends only on the arguments (SplitMix64's finaliser).
fn noise(seed: u64, step: i64) -> f64 {
    let mut bits = ((seed << 40) ^ step as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
