//! What a queue's index can tell: the offset at a time, and the sizes and tags of messages.

use std::ops::Range;

use super::readings::Lookup;
use super::runtime::{NodeReport, Release};
use super::timeline::Timeline;
use super::total;
use crate::rocketmq::collector::replies::{Filter, QueueRange};
use crate::rocketmq::collector::request::{Answer, Failure, Name, QueueName, Request, optional};

/// About 70 KB of reply.
const ENTRIES_AT_ONCE: u64 = 1_000;
const FEWEST_ENTRIES: u64 = 16;

/// The queues of one node.
#[derive(Clone, Copy)]
pub struct Index<'q, 'a> {
    pub ask: &'q Lookup<'a>,
    pub release: Release,
    /// The broker's clock less ours.
    pub skew_ms: i64,
    /// The node's average size of a message, for when its index cannot be read.
    pub average_bytes: u64,
}

/// What a search by time gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SearchResult {
    Offset(u64),
    /// The account may not search.
    Refused,
    /// The broker may have searched the wrong index file, so the answer cannot be used.
    Doubtful,
}

/// Consecutive messages of one queue.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub queue: QueueName,
    pub offsets: Range<u64>,
}

/// A number of messages and their stored size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub messages: u64,
    pub bytes: u64,
}

/// How much of each stretch is read. A longer one is estimated from evenly placed samples.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    requests: u64,
    entries: u64,
}

impl Stretch {
    pub fn new(topic: &Name, queue: &QueueRange, offsets: Range<u64>) -> Self {
        let queue = QueueName::new(topic, queue.id);
        Self { queue, offsets }
    }
}

impl SearchResult {
    pub fn offset(self) -> Option<u64> {
        match self {
            Self::Offset(offset) => Some(offset),
            Self::Refused | Self::Doubtful => None,
        }
    }
}

impl Sampling {
    /// Shares `requests` full replies among so many stretches.
    pub fn new(stretches: usize, requests: usize) -> Self {
        let entries_each = requests as u64 * ENTRIES_AT_ONCE / stretches.max(1) as u64;
        Self {
            requests: (entries_each / ENTRIES_AT_ONCE).clamp(1, 64),
            entries: entries_each.clamp(FEWEST_ENTRIES, ENTRIES_AT_ONCE),
        }
    }
}

impl Volume {
    pub fn add(&mut self, other: Self) {
        self.messages = self.messages.saturating_add(other.messages);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }

    /// So many messages of the same average size.
    pub fn resized(self, messages: u64) -> Self {
        let bytes = scale(self.bytes, messages, self.messages);
        Self { messages, bytes }
    }
}

/// `value` times `numerator` over `denominator`, or 0 if that is 0.
pub fn scale(value: u64, numerator: u64, denominator: u64) -> u64 {
    let scaled = (u128::from(value) * u128::from(numerator)).checked_div(denominator.into());
    u64::try_from(scaled.unwrap_or(0)).unwrap_or(u64::MAX)
}

impl<'q, 'a> Index<'q, 'a> {
    pub fn new(ask: &'q Lookup<'a>, report: &NodeReport, skew_ms: i64) -> Self {
        Self {
            ask,
            release: report.release,
            skew_ms,
            average_bytes: report.average_bytes,
        }
    }

    /// The offset that a queue had reached at a time of our clock.
    pub fn offset_at(&self, topic: &Name, queue: &QueueRange, at_ms: i64) -> Answer<SearchResult> {
        self.search(topic, queue, at_ms + self.skew_ms, None)
    }

    /// As [`Self::offset_at`], on the broker's clock. An answer near `expected` needs no check.
    pub fn search(
        &self,
        topic: &Name,
        queue: &QueueRange,
        broker_ms: i64,
        expected: Option<u64>,
    ) -> Answer<SearchResult> {
        // Asked about a time after the last message, older releases would name that message.
        if queue.min == queue.max || queue.newest_ms.is_some_and(|ms| ms < broker_ms) {
            return Ok(SearchResult::Offset(queue.max));
        }
        let name = QueueName::new(topic, queue.id);
        let Some(offset) = optional(self.ask.offset(Request::OffsetAt(name.clone(), broker_ms)))?
        else {
            return Ok(SearchResult::Refused);
        };
        let offset = offset.clamp(queue.min, queue.max);
        // A queue that has vanished since it was read answers 0, as if all its messages were new.
        if expected.is_some_and(|expected| offset + self.error() < expected)
            && optional(self.ask.offset(Request::MaxOffset(name.clone())))?
                .is_some_and(|max| max < queue.max)
        {
            return Err(Failure::trouble("a queue changed while it was being read"));
        }
        if queue.newest_ms.is_none() && offset + self.error() >= queue.max {
            return Ok(SearchResult::Offset(queue.max));
        }
        if self.release.searches_by_file_time() && expected.is_none_or(|it| it.abs_diff(offset) > 1)
        {
            // A search in the wrong file ends at that file's edge, and so does a list of entries.
            let around = offset.saturating_sub(1).max(queue.min)..(offset + 2).min(queue.max);
            let count = around.end - around.start;
            let entries = optional(self.ask.entries(&name, around.start, count))?;
            if entries.is_some_and(|entries| (1..count).contains(&(entries.len() as u64))) {
                return Ok(SearchResult::Doubtful);
            }
        }
        Ok(SearchResult::Offset(offset))
    }

    /// By how many messages the result of a search can be too low.
    pub fn error(&self) -> u64 {
        self.release.finds_nearest_message().into()
    }

    /// A queue's offsets at the cuts of a timeline.
    pub fn at_cuts(
        &self,
        topic: &Name,
        queue: &QueueRange,
        timeline: &Timeline,
    ) -> Answer<Vec<SearchResult>> {
        all(timeline.cuts().map(|cut| self.offset_at(topic, queue, cut)))
    }

    /// The messages of a stretch that pass `filter`. `None` if the index cannot be read.
    pub fn volume(
        &self,
        stretch: &Stretch,
        filter: &Filter,
        sampling: Sampling,
    ) -> Answer<Option<Volume>> {
        let Stretch { queue, offsets } = stretch;
        let length = offsets.end.saturating_sub(offsets.start);
        let samples = length.div_ceil(sampling.entries).min(sampling.requests);
        let sample = |number| {
            let [start, end] =
                [number, number + 1].map(|it| offsets.start + scale(length, it, samples));
            self.read(queue, start..end.min(start + sampling.entries), filter)
        };
        let Some(samples) = optional(all((0..samples).map(sample)))? else {
            return Ok(None);
        };
        let read = total(samples.iter().map(|(read, _)| *read));
        let mut passed = Volume::default();
        samples
            .into_iter()
            .for_each(|(_, volume)| passed.add(volume));
        Ok((read > 0 || length == 0).then(|| Volume {
            messages: scale(passed.messages, length, read),
            bytes: scale(passed.bytes, length, read),
        }))
    }

    /// The number of entries that could be read, and those among them that pass.
    fn read(
        &self,
        queue: &QueueName,
        offsets: Range<u64>,
        filter: &Filter,
    ) -> Answer<(u64, Volume)> {
        let (mut next, mut passed) = (offsets.start, Volume::default());
        while next < offsets.end {
            let entries = self.ask.entries(queue, next, offsets.end - next)?;
            if entries.is_empty() {
                break;
            }
            for entry in entries {
                if !matches!(filter, Filter::Tags(tags) if !tags.contains(&entry.tag)) {
                    passed.add(Volume {
                        messages: 1,
                        bytes: entry.bytes.into(),
                    });
                }
            }
            next += entries.len() as u64;
        }
        Ok((next - offsets.start, passed))
    }
}

/// Like `collect`, but it goes on after a failure, so that everything is asked in one pass.
pub fn all<T>(answers: impl IntoIterator<Item = Answer<T>>) -> Answer<Vec<T>> {
    Vec::from_iter(answers).into_iter().collect()
}
