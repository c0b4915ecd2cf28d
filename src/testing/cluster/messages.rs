//! What a broker keeps on disk. Its nodes share it, as slaves that have caught up would.

use std::collections::{BTreeMap, BTreeSet};

use super::Version;

/// The stored size of a message that is given none.
pub const BYTES: u32 = 250;

#[derive(Debug, Default)]
pub struct Messages {
    pub topics: BTreeMap<String, Topic>,
    /// It changes with every change to the topics.
    pub version: u64,
    pub groups: BTreeSet<String>,
    /// Committed offsets by `topic@group` and queue.
    pub committed: BTreeMap<String, BTreeMap<usize, u64>>,
    /// The groups that are online.
    pub clients: BTreeMap<String, Clients>,
    /// The keys of the groups that consume by POP.
    pub popping: BTreeSet<(String, String)>,
    /// Beyond those that every broker has.
    pub system_topics: Vec<String>,
    /// Every message ever sent.
    pub acknowledged: u64,
    /// The entries in an index file, if few enough to matter. Every file then has a modification
    /// time of just now, as after a copy.
    pub entries_per_file: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Clients {
    pub count: u32,
    pub is_broadcasting: bool,
    /// The codes of the tags that it wants of each topic. None means all.
    pub tags: BTreeMap<String, Vec<i64>>,
}

#[derive(Debug, Default)]
pub struct Topic {
    /// A topic that shrinks hides its last queues but keeps their messages.
    pub readable: usize,
    pub writable: usize,
    pub is_static: bool,
    pub queues: Vec<Queue>,
}

#[derive(Debug, Default)]
pub struct Queue {
    pub min_offset: u64,
    pub max_offset: u64,
    /// Set while its index is being rebuilt, and reaches only this far.
    pub indexed: Option<u64>,
    /// Those that have not expired, each with its first offset.
    sends: Vec<(u64, Send)>,
}

/// Messages that were stored together.
#[derive(Clone, Copy, Debug)]
pub struct Send {
    pub count: u64,
    pub at_ms: i64,
    pub bytes_each: u32,
    pub tag: i64,
}

impl Messages {
    /// Creates a topic, or resizes it.
    pub fn set_queues(&mut self, topic: &str, width: usize) {
        let topic = self.topics.entry(topic.to_owned()).or_default();
        self.version += u64::from((topic.readable, topic.writable) != (width, width));
        (topic.readable, topic.writable) = (width, width);
        let kept = width.max(topic.queues.len());
        topic.queues.resize_with(kept, Queue::default);
    }

    /// The offsets of its groups stay, as in 4.9.
    pub fn delete(&mut self, topic: &str) {
        self.topics.remove(topic).unwrap();
        self.version += 1;
    }

    pub fn queue(&mut self, topic: &str, queue: usize) -> &mut Queue {
        &mut self.topics.get_mut(topic).unwrap().queues[queue]
    }

    pub fn send(&mut self, topic: &str, queue: usize, count: u64, at_ms: i64) {
        self.store(
            topic,
            queue,
            Send {
                count,
                at_ms,
                bytes_each: BYTES,
                tag: 0,
            },
        );
    }

    pub fn store(&mut self, topic: &str, queue: usize, send: Send) {
        let topic = self.topics.get_mut(topic).unwrap();
        let queue = &mut topic.queues[..topic.readable][queue];
        assert!(
            send.count > 0
                && queue
                    .sends
                    .last()
                    .is_none_or(|last| last.1.at_ms <= send.at_ms)
        );
        queue.sends.push((queue.max_offset, send));
        queue.max_offset += send.count;
        self.acknowledged += send.count;
    }

    pub fn commit(&mut self, topic: &str, group: &str, queue: usize, offset: u64) {
        self.groups.insert(group.to_owned());
        let offsets = self.committed.entry(format!("{topic}@{group}"));
        offsets.or_default().insert(queue, offset);
    }

    /// Brings a group online with one more subscription.
    pub fn subscribe(&mut self, topic: &str, group: &str, tags: &[i64]) -> &mut Clients {
        self.groups.insert(group.to_owned());
        let clients = self.clients.entry(group.to_owned()).or_default();
        clients.count = clients.count.max(1);
        clients.tags.insert(topic.to_owned(), tags.to_vec());
        clients
    }

    pub fn expire(&mut self, before_ms: i64) {
        for queue in self.topics.values_mut().flat_map(|topic| &mut topic.queues) {
            queue.sends.retain(|(_, send)| send.at_ms >= before_ms);
            queue.min_offset = queue.sends.first().map_or(queue.max_offset, |send| send.0);
        }
    }

    /// The answer to a search by time.
    pub fn offset_at(&self, topic: &str, queue: usize, time_ms: i64, version: Version) -> u64 {
        let queue = self
            .topics
            .get(topic)
            .and_then(|topic| topic.queues.get(queue));
        let offset = queue.map_or(0, |queue| queue.offset_at(time_ms, version));
        let first_file = self.entries_per_file.filter(|_| version == Version::V4);
        first_file.map_or(offset, |entries| offset.min(entries - 1))
    }

    /// The size and the tag of each message in a list of index entries.
    pub fn entries(&self, topic: &str, queue: usize, first: u64, count: u64) -> Vec<(u32, i64)> {
        let queue = self
            .topics
            .get(topic)
            .and_then(|topic| topic.queues.get(queue));
        let Some(queue) = queue.filter(|queue| first >= queue.min_offset) else {
            return Vec::new();
        };
        let file_end = self
            .entries_per_file
            .map_or(u64::MAX, |entries| (first / entries + 1) * entries);
        let sends = queue.between(first, (first + count).min(file_end).min(queue.shown().end));
        sends
            .flat_map(|send| (0..send.count).map(move |_| (send.bytes_each, send.tag)))
            .collect()
    }
}

impl Topic {
    /// The queues that request 202 lists.
    pub fn listed(&self, version: Version) -> &[Queue] {
        match version {
            Version::V4 => &self.queues[..self.writable],
            Version::V5 => &self.queues[..self.readable],
        }
    }
}

impl Queue {
    /// Its min and max offsets, as its index has them.
    pub fn shown(&self) -> std::ops::Range<u64> {
        let max = self.indexed.unwrap_or(u64::MAX).min(self.max_offset);
        self.min_offset.min(max)..max
    }

    fn shown_sends(&self) -> &[(u64, Send)] {
        &self.sends[..self.sends.partition_point(|send| send.0 < self.shown().end)]
    }

    pub fn last_update_ms(&self) -> i64 {
        self.shown_sends().last().map_or(0, |(_, send)| send.at_ms)
    }

    /// The parts of its sends that lie between two offsets.
    pub fn between(&self, first: u64, end: u64) -> impl Iterator<Item = Send> {
        let sends = &self.sends[self
            .sends
            .partition_point(|(start, send)| start + send.count <= first)..];
        let part = move |(start, send): &(u64, Send)| Send {
            count: (start + send.count).min(end) - first.max(*start),
            ..*send
        };
        sends
            .iter()
            .take_while(move |(start, _)| first.max(*start) < end)
            .map(part)
    }

    /// Loses the messages that were stored from a time on.
    pub fn truncate(&mut self, from_ms: i64) {
        let kept = self.sends.partition_point(|(_, send)| send.at_ms < from_ms);
        self.max_offset = self.sends.get(kept).map_or(self.max_offset, |send| send.0);
        self.sends.truncate(kept);
    }

    /// 5.x answers with the first message at or after the time, and 4.9 with the nearest.
    fn offset_at(&self, time_ms: i64, version: Version) -> u64 {
        let sends = self.shown_sends();
        let (before, after) = sends.split_at(sends.partition_point(|send| send.1.at_ms < time_ms));
        let first = after.first().map_or(self.shown().end, |send| send.0);
        let earlier_is_nearer = before.last().is_some_and(|(_, earlier)| {
            (after.first())
                .is_none_or(|(_, later)| time_ms - earlier.at_ms <= later.at_ms - time_ms)
        });
        first - u64::from(version == Version::V4 && earlier_is_nearer)
    }
}
