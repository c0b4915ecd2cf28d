//! Messages and bytes, put and got, side by side, and whom they belong to.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, Known};
use super::found::KeySearch;
use super::grid;
use super::scope::{Scope, Spans};
use crate::error::Result;
use crate::model::inventory::{Listed, TopicCursor};
use crate::model::names::{DELAYED, EXPIRED, INVALID, OVERFLOW, TRANSACTIONAL};
use crate::model::stats::{self, FLOWS, GET, KeyShape, PUT, dead_letter_topic};
use crate::model::{Kind, Point};
use crate::query::Caveat;
use crate::storage::BrokerEntry;
use crate::storage::collected::CursorKind;

/// The stats of a [`TrafficFigures`], in the order of its fields.
pub(crate) const TRAFFIC_STATS: [&str; 4] = [PUT.nums, PUT.size, GET.nums, GET.size];

/// The keys that take the traffic whose real topic is not known.
const STAND_INS: [&str; 5] = [OVERFLOW, INVALID, EXPIRED, DELAYED, TRANSACTIONAL];

/// Messages and bytes in both directions. A figure is `None` if nothing is known of it, and is
/// negative only in the `(unattributed)` row of a bill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TrafficFigures {
    /// Messages received.
    pub put: Option<i64>,
    /// Their bytes.
    pub put_bytes: Option<i64>,
    /// Messages delivered.
    pub get: Option<i64>,
    /// Their bytes.
    pub get_bytes: Option<i64>,
    /// `None` if `put` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub put_caveat: Option<Caveat>,
    /// `None` if `put_bytes` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub put_bytes_caveat: Option<Caveat>,
    /// `None` if `get` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub get_caveat: Option<Caveat>,
    /// `None` if `get_bytes` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub get_bytes_caveat: Option<Caveat>,
}

impl TrafficFigures {
    /// A sum whose caveat says that nothing is known of it becomes `None`.
    pub(crate) fn new(sums: [i128; 4], caveats: [Option<Caveat>; 4]) -> Self {
        let [put, put_bytes, get, get_bytes] = std::array::from_fn(|place| {
            let is_known = !matches!(caveats[place], Some(Caveat::Unknown | Caveat::Pending));
            is_known.then_some(sums[place].clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        });
        let [put_caveat, put_bytes_caveat, get_caveat, get_bytes_caveat] = caveats;
        Self {
            put,
            put_bytes,
            get,
            get_bytes,
            put_caveat,
            put_bytes_caveat,
            get_caveat,
            get_bytes_caveat,
        }
    }
}

/// What is known of four stats that stand side by side.
#[derive(Clone)]
pub(crate) struct KnownTraffic([Known; 4]);

impl KnownTraffic {
    pub fn new(stats: [&str; 4], known: impl Fn(&[&str]) -> Known) -> Self {
        Self(stats.map(|stat| known(&[stat])))
    }

    /// Whether some keys may be unknown where their stat is known.
    pub fn goes_by_key(&self) -> bool {
        self.0.iter().any(Known::goes_by_key)
    }

    /// What is known of the sum of some keys of each stat.
    pub fn of_keys(&self, keys: &[Vec<String>; 4]) -> Self {
        Self(std::array::from_fn(|place| {
            self.0[place]
                .of_keys(keys[place].iter().map(String::as_str))
                .into_owned()
        }))
    }

    /// What is known of one topic's part of [`TRAFFIC_STATS`].
    pub fn of_topic(&self, scope: &Scope<'_>, topic: &str) -> Result<Cow<'_, Self>> {
        if !self.goes_by_key() {
            return Ok(Cow::Borrowed(self));
        }
        let [put, put_bytes, get, get_bytes] =
            TRAFFIC_STATS.map(|stat| scope.keys_of_topic(stat, topic));
        Ok(Cow::Owned(
            self.of_keys(&[put?, put_bytes?, get?, get_bytes?]),
        ))
    }

    /// The caveat on each stat, given whether it has any record in `seconds`.
    pub fn caveats(&self, seconds: &Range<i64>, has_records: [bool; 4]) -> [Option<Caveat>; 4] {
        std::array::from_fn(|place| self.0[place].over(seconds).caveat(has_records[place]))
    }
}

impl Spans<'_> {
    /// What is known of puts or of gets, which is the coverage that `daily` shows.
    pub fn known_of_traffic(&self) -> Known {
        self.known(&FLOWS.map(|flow| flow.counted), Kind::Counter, None)
    }

    pub fn traffic_coverage(&self, seconds: &Range<i64>) -> Coverage {
        self.known_of_traffic().over(seconds).coverage
    }
}

/// The topic of a key of puts or of gets, and for gets the group. It is `None` for a key that
/// stands in for traffic whose topic is not known.
pub(crate) fn split_key(shape: KeyShape, key: &str) -> Option<(&str, Option<&str>)> {
    let (topic, group) = (shape.topic(key)?, shape.group(key));
    let is_whole = group.is_some() == shape.has_group();
    (is_whole && !STAND_INS.contains(&topic)).then_some((topic, group))
}

impl Scope<'_> {
    /// The group whose retries or dead letters a topic holds, if it is such a topic.
    ///
    /// A POP group's retries may be in `%RETRY%group_topic`, and both names may have underscores of
    /// their own. So each way to split the name is tried against what the brokers have.
    pub fn owning_group<'t>(&self, topic: &'t str) -> Result<Option<&'t str>> {
        let whole = (self.brokers.iter()).find_map(|it| it.profile.redelivery_group(topic));
        if whole.is_some() && self.is_only_on_generic_brokers(topic)? {
            return Ok(None);
        }
        let is_ambiguous = |name: &&str| {
            name.contains('_') && !topic.contains('+') && topic != dead_letter_topic(name)
        };
        let Some(name) = whole.filter(is_ambiguous) else {
            return Ok(whole);
        };
        if self.is_group_listed(name)? || self.has_read(name, topic)? {
            return Ok(whole);
        }
        let splits = || {
            name.rmatch_indices('_')
                .map(|(at, _)| (&name[..at], &name[at + 1..]))
        };
        for (group, source) in splits() {
            if self.has_read(group, source)? || self.has_read(group, topic)? {
                return Ok(Some(group));
            }
        }
        for (group, _) in splits() {
            if self.is_group_listed(group)? {
                return Ok(Some(group));
            }
        }
        Ok(whole)
    }

    /// Whether a topic has puts on brokers where no name is special, and on no others.
    fn is_only_on_generic_brokers(&self, topic: &str) -> Result<bool> {
        let has_puts = |is_generic: bool| -> Result<bool> {
            for broker in (self.brokers.iter()).filter(|it| it.profile.is_generic == is_generic) {
                if self.has_key(broker, PUT.nums, topic)? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        Ok(has_puts(true)? && !has_puts(false)?)
    }

    fn is_group_listed(&self, group: &str) -> Result<bool> {
        for broker in self.brokers.iter().filter(|it| it.is_collected()) {
            let listed: Option<Listed> =
                (self.snapshot).collected(broker.name(), CursorKind::ListedGroup, group)?;
            if listed.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_read(&self, group: &str, topic: &str) -> Result<bool> {
        let Some(key) = KeyShape::TopicGroup.join(topic, group, 0) else {
            return Ok(false);
        };
        for broker in &self.brokers {
            if self.has_key(broker, GET.nums, &key)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_key(&self, broker: &BrokerEntry, stat: &str, key: &str) -> Result<bool> {
        match self.catalog().family(broker.name(), stat) {
            Some(family) => Ok(self.snapshot.name(family, key)?.is_some()),
            None => Ok(false),
        }
    }
}

/// What one topic got in a range, on one broker or several.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TopicTraffic {
    /// Those of [`TRAFFIC_STATS`].
    pub points: [Point; 4],
    /// The last put and the last get at any time, as Unix seconds.
    pub last: [Option<i64>; 2],
    /// Whether the topic has any series of traffic at all.
    pub has_series: bool,
}

impl TopicTraffic {
    pub fn add(&mut self, other: &Self) {
        (self.points.iter_mut().zip(other.points)).for_each(|(point, other)| point.add(other));
        self.last = [0, 1].map(|flow| self.last[flow].max(other.last[flow]));
        self.has_series |= other.has_series;
    }

    pub fn figures(&self, known: &KnownTraffic, seconds: &Range<i64>) -> TrafficFigures {
        let caveats = known.caveats(seconds, self.points.map(|point| !point.is_idle()));
        TrafficFigures::new(self.points.map(|point| point.sum.into()), caveats)
    }
}

/// The Unix second at which a topic's newest message was stored, on its broker's clock.
pub(crate) fn newest_stored(cursor: &TopicCursor) -> Option<i64> {
    let newest_ms = cursor
        .queues
        .iter()
        .filter_map(|queue| queue.newest_ms)
        .max();
    newest_ms.filter(|ms| *ms > 0).map(|ms| ms / 1_000)
}

impl Scope<'_> {
    /// Today, or the range that the query asks for, as far as the kept history can answer it.
    pub fn range_or_today(&self) -> Result<Range<i64>> {
        let day_at = |unix| self.calendar().day_at(unix);
        let asked = self.range(day_at(self.now()).end, |end| day_at(end - 1).start)?;
        Ok(grid::answerable(self.catalog(), &asked))
    }

    /// The `topic@group` keys of `topics` in one of a broker's stats.
    pub fn group_keys(
        &self,
        broker: &BrokerEntry,
        stat: &str,
        topics: &[&str],
    ) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        for topic in topics {
            let found = self.find(broker, stat, KeySearch::Topic(topic), |_| true)?;
            keys.extend(found.keys().map(str::to_owned));
        }
        Ok(keys)
    }

    /// A topic's keys in `stat`, to be held against what was forgotten. Keys that are wholly forgotten
    /// cannot be listed, so the topic without a group stands for those that a pattern took together.
    pub fn keys_of_topic(&self, stat: &str, topic: &str) -> Result<Vec<String>> {
        if stats::shape_of(stat) == KeyShape::Topic {
            return Ok(vec![topic.to_owned()]);
        }
        let mut keys = vec![stats::join_parts(&[topic, ""])];
        for broker in &self.brokers {
            keys.extend(self.group_keys(broker, stat, &[topic])?);
        }
        Ok(keys)
    }

    /// What each of `topics` got on one broker. Its cost does not depend on the other topics.
    pub fn topic_traffic(
        &self,
        broker: &BrokerEntry,
        topics: &[&str],
        seconds: &Range<i64>,
    ) -> Result<Vec<TopicTraffic>> {
        let mut all = vec![TopicTraffic::default(); topics.len()];
        let positions = HashMap::<&str, usize>::from_iter(topics.iter().copied().zip(0..));
        let pairs = self.group_keys(broker, GET.nums, topics)?;
        let pairs = Vec::from_iter(pairs.iter().map(String::as_str));
        for (place, stat) in TRAFFIC_STATS.into_iter().enumerate() {
            let (flow, shape) = (place / 2, stats::shape_of(stat));
            let found = self.find(
                broker,
                stat,
                KeySearch::Among([topics, &pairs][flow]),
                |_| true,
            )?;
            let last = match stat == FLOWS[flow].nums {
                true => found.last_active(self.now())?,
                false => Vec::new(),
            };
            for (index, (key, point)) in found.keys().zip(found.points(seconds)?).enumerate() {
                if let Some(position) = shape.topic(key).and_then(|topic| positions.get(topic)) {
                    let traffic = &mut all[*position];
                    traffic.points[place].add(point);
                    traffic.last[flow] = traffic.last[flow].max(last.get(index).copied().flatten());
                    traffic.has_series = true;
                }
            }
        }
        for (topic, traffic) in topics.iter().zip(&mut all) {
            let cursor = (self.snapshot).collected(broker.name(), CursorKind::Topic, topic)?;
            let newest = cursor.as_ref().and_then(newest_stored);
            traffic.last[0] = last_put(traffic.last[0], newest, self.now());
        }
        Ok(all)
    }
}

/// The time of a topic's last put, from the last minute with a count and from its newest message. A
/// broker's clock may be ahead, but no put is in the future.
pub(crate) fn last_put(counted: Option<i64>, stored: Option<i64>, now: i64) -> Option<i64> {
    counted.max(stored).map(|unix| unix.min(now))
}
