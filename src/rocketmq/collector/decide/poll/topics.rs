//! Reads the queues of those topics that a poll needs.
//!
//! To answer for a topic, a broker reads its log once for each queue. So idle topics are read only
//! now and then, or when the broker has counted puts that the busy ones do not explain.

use std::collections::{BTreeMap, BTreeSet};

use crate::rocketmq::collector::clock::Evidence;
use crate::rocketmq::collector::decide::readings::{ListedNames, Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::decide::{Context, split_key, total};
use crate::rocketmq::collector::replies::{GroupOffsets, Offsets, QueueRange};
use crate::rocketmq::collector::request::{Answer, Cause, Name, Order};
use crate::rocketmq::collector::state::{
    BrokerState, ProcessId, QueueCursor, TopicCursor, offset_in,
};

/// A topic is idle once it has taken no message for this long.
const IDLE_AFTER_MS: i64 = 10 * 60_000;
/// Idle topics are left out of at most this many polls in a row.
const MOST_PARTIAL_POLLS: u32 = 3;

pub struct TopicReadings<'a> {
    /// All that are counted, whether or not they were read.
    pub listed: ListedNames<'a>,
    pub read: BTreeMap<&'a Name, Answer<Vec<QueueRange>>>,
    /// Whether the idle ones were read too.
    pub is_whole: bool,
    pub master: ProcessId,
    /// Whether the last poll read the same process.
    pub is_same_master: bool,
    /// How far the max offsets have risen, in the queues that were in sight at the last poll.
    pub rise: u64,
    /// The broker's count of puts, taken after the queues were read.
    pub puts_after: Option<u64>,
    /// How much of its log the queues did not show, before or after they were read.
    pub unindexed_bytes: u64,
}

impl<'a> TopicReadings<'a> {
    pub fn read(
        state: &BrokerState,
        context: &Context<'_>,
        ask: &Lookup<'a>,
        report: &NodeReport,
        mut listed: ListedNames<'a>,
        groups: Option<&GroupOffsets>,
        now_ms: i64,
    ) -> Result<Answer<Self>, Pending> {
        let head = &state.progress.head;
        listed.names.retain(|topic, _| context.counts_topic(topic));
        let known = head
            .master
            .as_ref()
            .filter(|it| it.address == *context.address);
        let master = ProcessId {
            address: context.address.clone(),
            boot_ms: report.boot_ms.or(known.and_then(|it| it.boot_ms)),
        };
        let is_same_master = head.master.as_ref() == Some(&master);
        // Reading all at the turn of each minute keeps every put in its true minute.
        let is_whole = !is_same_master
            || head.unindexed_since_ms.is_some()
            || head.topics_version.as_ref() != listed.version
            || head.all_topics_ms.map(|ms| ms / 60_000) != Some(now_ms / 60_000)
            || state
                .run
                .partial_polls
                .is_none_or(|polls| polls >= MOST_PARTIAL_POLLS);
        let mut topics = Self {
            listed,
            read: BTreeMap::new(),
            is_whole,
            master,
            is_same_master,
            rise: 0,
            puts_after: report.puts,
            unindexed_bytes: report.unindexed_bytes,
        };

        if !topics.is_whole {
            let consumed = consumed_topics(state, groups);
            let busy_since_ms = now_ms + state.progress.clock.skew() - IDLE_AFTER_MS;
            topics.read_some(state, context, ask, |name, cursor| {
                consumed.contains(name) || cursor.is_none_or(|it| is_busy(it, busy_since_ms))
            })?;
            let explained = total([head.explained_puts, topics.rise, state.run.raced_puts]);
            topics.is_whole = report
                .puts
                .is_none_or(|puts| !(head.explained_puts..=explained).contains(&puts));
        }
        if topics.is_whole {
            topics.read_some(state, context, ask, |_, _| true)?;
        }
        let mut failures = topics
            .read
            .values()
            .filter_map(|answer| answer.as_ref().err());
        if let Some(failure) = failures.find(|failure| failure.cause == Cause::WrongBroker) {
            return Ok(Err(failure.clone()));
        }
        if report
            .puts
            .is_some_and(|puts| topics.rise > 0 || puts != head.explained_puts)
        {
            let after = ask.runtime(Order::After);
            ask.wait()?;
            let after = after.map_or(*report, NodeReport::of);
            topics.puts_after = after.puts.or(report.puts);
            topics.unindexed_bytes = after.unindexed_bytes.max(report.unindexed_bytes);
        }
        Ok(Ok(topics))
    }

    fn read_some(
        &mut self,
        state: &BrokerState,
        context: &Context<'_>,
        ask: &Lookup<'a>,
        is_wanted: impl Fn(&str, Option<&TopicCursor>) -> bool,
    ) -> Result<(), Pending> {
        for (name, readable) in &self.listed.names {
            let cursor = state.topics.get(*name);
            if !self.read.contains_key(name) && is_wanted(name, cursor) {
                let answer = ask.queues(&context.listing.name, name, *readable);
                let cursor = cursor.filter(|cursor| cursor.behind.is_none());
                for queue in answer.iter().flatten() {
                    let stored = cursor
                        .and_then(|it| it.queue(queue.id))
                        .filter(|it| it.missing_since_ms.is_none());
                    let rise = stored.map_or(0, |stored| queue.max.saturating_sub(stored.counted));
                    self.rise = self.rise.saturating_add(rise);
                }
                self.read.insert(name, answer);
            }
        }
        ask.wait()
    }

    /// What the store times of the newest messages show of the broker's clock.
    pub fn evidence(&self, state: &BrokerState) -> Evidence {
        let mut evidence = Evidence::default();
        for (name, answer) in &self.read {
            let cursor = state
                .topics
                .get(*name)
                .filter(|cursor| cursor.behind.is_none());
            for queue in answer.iter().flatten() {
                evidence.newest_ms = evidence.newest_ms.max(queue.newest_ms);
                let stored = cursor.and_then(|cursor| cursor.queue(queue.id));
                if stored.is_some_and(|stored| {
                    stored.counted < queue.max && stored.newest_ms < queue.newest_ms
                }) {
                    evidence.risen_ms = evidence.risen_ms.max(queue.newest_ms);
                }
            }
        }
        // Old messages that reappear in a queue say nothing about the broker's clock.
        let is_old = |ms: &mut i64| !self.is_same_master || Some(*ms) < evidence.newest_ms;
        evidence.risen_ms.take_if(is_old);
        evidence
    }
}

fn is_busy(cursor: &TopicCursor, since_ms: i64) -> bool {
    let has_fallen =
        |stored: &QueueCursor| stored.stored.is_some() && stored.missing_since_ms.is_some();
    cursor.behind.is_some()
        || (cursor.queues.iter())
            .any(|queue| queue.newest_ms >= Some(since_ms) || has_fallen(queue))
}

/// The topics in which a group's offset has moved. Their lag needs the queues as they are now.
fn consumed_topics<'g>(state: &BrokerState, groups: Option<&'g GroupOffsets>) -> BTreeSet<&'g str> {
    let has_moved = |(key, offsets): &(&Name, &Offsets)| {
        let stored = state.groups.get(*key).map_or(&[][..], |stored| stored);
        (offsets.iter())
            .any(|(queue, offset)| offset_in(stored, *queue).is_none_or(|stored| stored < *offset))
    };
    let moved = groups.into_iter().flatten().filter(has_moved);
    moved
        .filter_map(|(key, _)| Some(split_key(key)?.0))
        .collect()
}
