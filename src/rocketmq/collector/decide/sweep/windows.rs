//! Reads the minute windows of one slice of a node's topics and groups, between two of its ticks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::Quality;
use crate::model::stats::{GET, GROUP_ACK_NUMS, PUT, SNDBCK_PUT_NUMS};
use crate::record::Tally;
use crate::rocketmq::collector::decide::index::all;
use crate::rocketmq::collector::decide::readings::{ListedNames, Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::decide::ticks::{STEP_MS, TICK_MS, Tick, WINDOW_MS};
use crate::rocketmq::collector::decide::totals::Totals;
use crate::rocketmq::collector::decide::{Context, LIGHT_QUEUE, split_key, total};
use crate::rocketmq::collector::replies::{Clients, Filter, GroupOffsets};
use crate::rocketmq::collector::request::{Answer, Name, Order, Request, optional};
use crate::rocketmq::collector::state::{BrokerState, QueueCursor};

/// Bounds the search for deliveries that no known group explains.
const MOST_GUESSES: usize = 1_000;

/// The groups of a slice on each of their topics, by `topic@group`. One that is online comes with
/// its clients and its filter.
pub type GroupKeys<'a> = BTreeMap<Name, Option<(&'a Clients, &'a Filter)>>;

pub struct SliceReadings<'a> {
    pub topics: ListedNames<'a>,
    pub keys: GroupKeys<'a>,
    /// Estimated if this release of the broker can leave messages out of a window.
    pub quality: Quality,
    pub windows: Result<SliceWindows, Unread>,
}

#[derive(Debug, Default)]
pub struct SliceWindows {
    /// Calls and bytes, by topic.
    pub puts: Vec<(Name, Tally)>,
    /// Calls, messages and bytes, for each key that the node has counted since it started.
    pub gets: BTreeMap<Name, Tally>,
    pub send_backs: Vec<(Name, u64)>,
    /// For keys that are not among `gets`.
    pub acks: BTreeMap<Name, u64>,
    /// The gets of all slices, and whether any of them belong to no key that was found.
    pub all_gets: u64,
    pub has_unexplained: bool,
    /// The node's get counter afterwards.
    pub counter: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Failed,
    /// The reading may not have come at the same time after the tick as the others.
    Mistimed,
    /// The reading took until the next tick.
    TooSlow,
    /// A tick came when none was expected, by this time of the steady clock.
    Ticked(Duration),
}

pub struct WindowReader<'r, 'a> {
    pub tick: Tick,
    pub now_ms: i64,
    pub state: &'r BrokerState,
    pub context: &'r Context<'r>,
    pub ask: &'r Lookup<'a>,
    pub report: &'r NodeReport,
}

impl<'a> WindowReader<'_, 'a> {
    pub fn read(&self, offsets: &GroupOffsets) -> Result<Answer<SliceReadings<'a>>, Pending> {
        let Self { tick, ask, .. } = self;
        ask.urgently_from(tick.after(STEP_MS));
        let before = Totals::read(self.context, ask, Order::Before);
        ask.wait()?;
        let (topics, groups) = (
            ask.list(Request::Topics),
            optional(ask.list(Request::Groups)),
        );
        ask.wait()?;
        let (topics, groups) = match (topics, groups) {
            (Ok(topics), Ok(groups)) => (topics, groups.unwrap_or_default()),
            (Err(failure), _) | (_, Err(failure)) => return Ok(Err(failure)),
        };
        let mut keys = self.keys(offsets, &groups)?;

        ask.urgently_from(tick.after(2 * STEP_MS));
        let windows = match before {
            Ok(before) if !self.is_on_time(&before) => Err(Unread::Mistimed),
            Ok(before) => self.windows(&topics, &groups, &mut keys, before)?,
            Err(_) => Err(Unread::Failed),
        };
        ask.without_hurry();
        keys.retain(|key, _| {
            split_key(key).is_some_and(|(topic, _)| self.context.counts_topic(topic))
        });
        Ok(Ok(SliceReadings {
            topics,
            keys,
            quality: match self.report.release.has_whole_windows() {
                true => Quality::Observed,
                false => Quality::Estimated,
            },
            windows,
        }))
    }

    /// Two windows are known to meet only if both sweeps were under way in the same second after
    /// their ticks. The true tick can come just after that second, and a sweep that begins later
    /// would then get the next window, which overlaps the one after it.
    fn is_on_time(&self, first: &Totals) -> bool {
        self.tick.is_precise && first.arrival <= self.tick.after(2 * STEP_MS)
    }

    /// Committed offsets name most keys. A group that broadcasts, or has only just started, shows
    /// in its clients' subscriptions.
    fn keys(
        &self,
        offsets: &GroupOffsets,
        groups: &ListedNames<'a>,
    ) -> Result<GroupKeys<'a>, Pending> {
        let slice = self.tick.slice;
        let known = offsets
            .keys()
            .chain(self.state.deliveries.keys())
            .filter_map(counted_key);
        let is_ours = |key: &Name| split_key(key).is_some_and(|(_, group)| slice.holds(group));
        let mut keys = GroupKeys::from_iter(known.filter(is_ours).map(|key| (key, None)));
        for group in groups.names.keys().filter(|group| slice.holds(group)) {
            if let Ok(Some(clients)) = self.ask.clients(group) {
                for (topic, filter) in &clients.filters {
                    let key = counted_key(&format!("{topic}@{group}").into());
                    keys.extend(key.map(|key| (key, Some((clients, filter)))));
                }
            }
        }
        self.ask.wait().map(|()| keys)
    }

    fn windows(
        &self,
        topics: &ListedNames<'_>,
        groups: &ListedNames<'_>,
        keys: &mut GroupKeys<'a>,
        before: Totals,
    ) -> Result<Result<SliceWindows, Unread>, Pending> {
        let mut windows = SliceWindows {
            all_gets: before.gets(),
            ..SliceWindows::default()
        };
        let mut outcome = self
            .read_puts(topics, &mut windows)
            .and(self.read_gets(keys.keys(), &mut windows));
        self.ask.wait()?;
        // The total is sampled a moment apart from its keys, so a little of it can be missing.
        let is_short = |windows: &SliceWindows| {
            let missing = windows
                .all_gets
                .saturating_sub(total(windows.gets.values().map(|it| it.amount)));
            self.tick.slice.count == 1 && missing > windows.all_gets / 100
        };
        if outcome.is_ok() && is_short(&windows) {
            outcome = self.read_gets(self.guesses(topics, groups, keys).iter(), &mut windows);
            self.ask.wait()?;
            for (key, _) in windows.gets.iter().filter(|(_, tally)| tally.amount > 0) {
                keys.entry(key.clone()).or_default();
            }
            windows.has_unexplained = is_short(&windows);
        }
        if outcome.is_err() {
            return Ok(Err(Unread::Failed));
        }

        self.ask.urgently_from(self.tick.after(3 * STEP_MS));
        let after = Totals::read(self.context, self.ask, Order::After);
        let table = self.ask.runtime(Order::After);
        self.ask.wait()?;
        windows.counter = table.ok().and_then(|table| NodeReport::of(table).gets);
        let end = self.ask.time_of(&Request::Runtime(Order::After));
        Ok(match after.map(|after| after.sums != before.sums) {
            Err(_) => Err(Unread::Failed),
            _ if end >= self.tick.after(TICK_MS - STEP_MS) => Err(Unread::TooSlow),
            Ok(true) if end >= self.tick.after(TICK_MS / 2) => Err(Unread::TooSlow),
            Ok(true) => Err(Unread::Ticked(end)),
            Ok(false) => Ok(windows),
        })
    }

    fn read_puts(&self, topics: &ListedNames<'_>, windows: &mut SliceWindows) -> Answer<()> {
        let is_ours = |topic: &&Name| {
            self.context.is_master()
                && self.tick.slice.holds(topic)
                && self.context.counts_topic(topic)
        };
        // One that has just been deleted may still have its window.
        let unlisted = self
            .state
            .topics
            .iter()
            .filter(|(topic, _)| !topics.names.contains_key(topic));
        let has_just_gone = |queue: &QueueCursor| {
            queue
                .missing_since_ms
                .is_none_or(|ms| ms > self.now_ms - self.context.interval_ms() - 3 * WINDOW_MS)
        };
        let deleted = unlisted.filter(|(_, cursor)| cursor.queues.iter().any(has_just_gone));
        let names = topics
            .names
            .keys()
            .copied()
            .chain(deleted.map(|(topic, _)| topic));
        all(names.filter(is_ours).map(|topic| {
            let window = self
                .ask
                .window(PUT.size, topic, Order::Before)?
                .filter(|it| it.sum > 0);
            windows
                .puts
                .extend(window.map(|it| (topic.clone(), Tally::new(it.calls, 0, it.sum))));
            Ok(())
        }))
        .map(drop)
    }

    fn read_gets<'k>(
        &self,
        keys: impl Iterator<Item = &'k Name>,
        windows: &mut SliceWindows,
    ) -> Answer<()> {
        all(keys.map(|key| self.read_key(key, windows))).map(drop)
    }

    fn read_key(&self, key: &Name, windows: &mut SliceWindows) -> Answer<()> {
        let read = |stat| self.ask.window(stat, key, Order::Before);
        let cursor = self.state.deliveries.get(key);
        let messages = read(GET.nums)?;
        // A group can send back only what it has been delivered, by whichever node.
        let holds_messages = cursor
            .is_some_and(|it| it.was_delivered_to || it.uncommitted > 0 || it.from_slaves > 0);
        let is_busy = holds_messages || messages.is_some_and(|it| it.sum > 0);
        let send_backs = if is_busy {
            read(SNDBCK_PUT_NUMS)
        } else {
            Ok(None)
        };
        match messages {
            Some(messages) => {
                let bytes = read(GET.size)?.unwrap_or_default();
                windows.gets.insert(
                    key.clone(),
                    Tally::new(messages.calls, messages.sum, bytes.sum),
                );
            }
            None if self.report.release.may_not_count_pop() => {
                windows
                    .acks
                    .extend(read(GROUP_ACK_NUMS)?.map(|it| (key.clone(), it.sum)));
            }
            None => {}
        }
        windows
            .send_backs
            .extend(send_backs?.map(|it| (key.clone(), it.sum)));
        Ok(())
    }

    /// The `topic@group` keys that may explain deliveries which no known key does, likeliest first.
    /// A pull consumer that commits nothing leaves no other trace.
    fn guesses(
        &self,
        topics: &ListedNames<'_>,
        groups: &ListedNames<'_>,
        keys: &GroupKeys<'_>,
    ) -> Vec<Name> {
        let known = BTreeSet::from_iter(keys.keys().filter_map(|key| Some(split_key(key)?.1)));
        let (known, unknown): (Vec<&&Name>, Vec<_>) = groups
            .names
            .keys()
            .partition(|group| known.contains(&****group));
        let topics = Vec::from_iter(
            topics
                .names
                .keys()
                .filter(|topic| self.context.counts_topic(topic) && !topic.starts_with('%')),
        );
        let pairs = unknown
            .into_iter()
            .chain(known)
            .flat_map(|group| topics.iter().map(move |topic| format!("{topic}@{group}")));
        pairs
            .filter(|key| !keys.contains_key(key.as_str()))
            .take(MOST_GUESSES)
            .map(Name::from)
            .collect()
    }
}

/// Turns the key under which a broker keeps a group's offsets into the key under which it counts
/// the deliveries.
fn counted_key(key: &Name) -> Option<Name> {
    let (topic, group) = key.split_once('@')?;
    let (parent, group) = match (
        topic.strip_prefix(LIGHT_QUEUE),
        group.strip_suffix("@broadcast"),
    ) {
        (None, None) => return split_key(key).map(|_| key.clone()),
        (None, Some(group)) => (topic, group),
        // A lite topic is named `%LMQ%$parent$child`.
        (Some(name), _) => (name.strip_prefix('$')?.split('$').next()?, group),
    };
    Some(Name::from(format!("{parent}@{group}"))).filter(|key| split_key(key).is_some())
}
