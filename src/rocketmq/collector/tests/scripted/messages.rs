//! What a broker keeps on disk. Its nodes share it, as slaves that have caught up would.

use std::collections::BTreeMap;

use super::Version;

#[derive(Debug, Default)]
pub struct Messages {
    pub(super) topics: BTreeMap<String, Topic>,
    /// Committed offsets by `topic@group` and queue.
    pub(super) committed: BTreeMap<String, BTreeMap<usize, u64>>,
    /// Beyond those that every broker has.
    pub system_topics: Vec<String>,
    /// Every message ever sent.
    pub acknowledged: u64,
}

#[derive(Debug, Default)]
pub(super) struct Topic {
    /// A topic that shrinks hides its last queues but keeps their messages.
    pub width: usize,
    pub queues: Vec<Queue>,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    pub min_offset: u64,
    pub max_offset: u64,
    /// The first offset and the store time of each send that has not expired.
    sends: Vec<(u64, i64)>,
}

impl Messages {
    /// Creates a topic, or resizes it.
    pub fn set_queues(&mut self, topic: &str, width: usize) {
        let topic = self.topics.entry(topic.to_owned()).or_default();
        topic.width = width;
        let kept = width.max(topic.queues.len());
        topic.queues.resize_with(kept, Queue::default);
    }

    /// The offsets of its groups stay, as in 4.9.
    pub fn delete(&mut self, topic: &str) {
        self.topics.remove(topic).unwrap();
    }

    pub fn send(&mut self, topic: &str, queue: usize, count: u64, at_ms: i64) {
        let topic = self.topics.get_mut(topic).unwrap();
        let queue = &mut topic.queues[..topic.width][queue];
        assert!(count > 0 && at_ms >= queue.last_update_ms());
        queue.sends.push((queue.max_offset, at_ms));
        queue.max_offset += count;
        self.acknowledged += count;
    }

    pub fn commit(&mut self, topic: &str, group: &str, queue: usize, offset: u64) {
        let offsets = self.committed.entry(format!("{topic}@{group}"));
        offsets.or_default().insert(queue, offset);
    }

    pub fn expire(&mut self, before_ms: i64) {
        for queue in self.topics.values_mut().flat_map(|topic| &mut topic.queues) {
            queue.sends.retain(|(_, at_ms)| *at_ms >= before_ms);
            queue.min_offset = queue.sends.first().map_or(queue.max_offset, |send| send.0);
        }
    }
}

impl Queue {
    pub fn last_update_ms(&self) -> i64 {
        self.sends.last().map_or(0, |(_, at_ms)| *at_ms)
    }

    /// 5.x answers with the first message at or after the time, and 4.9 with the nearest.
    pub fn offset_at(&self, time_ms: i64, version: Version) -> u64 {
        let (before, after) = (self.sends).split_at(self.sends.partition_point(|s| s.1 < time_ms));
        let first = after.first().map_or(self.max_offset, |send| send.0);
        let earlier_is_nearer = before.last().is_some_and(|earlier| {
            (after.first()).is_none_or(|later| time_ms - earlier.1 <= later.1 - time_ms)
        });
        first - u64::from(version == Version::V4 && earlier_is_nearer)
    }
}
