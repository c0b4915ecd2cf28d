//! Checks the rise of a queue's max offset before it is counted as puts.
//!
//! An offset can move without puts, for example when a queue is rebuilt. So a rise is counted as it
//! stands only if the process and its list of topics are those of the last poll, and the process has
//! itself counted that many puts. Any other change is dated first: the queue is searched for the
//! messages that were stored since the last poll.

use std::borrow::Cow;

use super::topics::TopicReadings;
use crate::model::{Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::clock::TOLERANCE_MS;
use crate::rocketmq::collector::decide::changes::{Changes, Subject};
use crate::rocketmq::collector::decide::index::{Index, SearchResult, all};
use crate::rocketmq::collector::decide::readings::Lookup;
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::decide::timeline::Timeline;
use crate::rocketmq::collector::decide::{Context, signed, total};
use crate::rocketmq::collector::replies::QueueRange;
use crate::rocketmq::collector::request::{Answer, Name};
use crate::rocketmq::collector::state::{BrokerState, KEPT_MS, QueueCursor, Since, TopicCursor};
use crate::time::HOUR;

/// Once the broker's uptime has been seen to advance, its clock is known to within this.
const CLOCK_ERROR_MS: i64 = 4_000;
/// Only after an absence of this length can messages have come and expired unseen.
const SHORTEST_LIFE_MS: i64 = HOUR * 1_000;

/// Counts the rises of one poll's queues.
pub struct RiseCounter<'c, 'q, 'a> {
    context: &'c Context<'c>,
    pub index: Index<'q, 'a>,
    pub now_ms: i64,
    /// The time from which up-to-date topics are counted. `timeline` is the time since then.
    pub since: Since,
    pub timeline: Timeline,
    /// The last poll that saw every message of the up-to-date topics, idle ones included.
    pub read_ms: i64,
    clock_error_ms: i64,
    /// Whether the master is the same process as at the last poll, and its put counter is high
    /// enough to explain the rise of the offsets.
    is_supported: bool,
    /// The puts that the process has counted beyond that rise.
    spare_puts: u64,
    /// Whether no topic can have been deleted and made again since the last poll.
    pub is_same_list: bool,
}

/// The puts that this poll counted for one topic, and the topic's next cursor.
pub struct CountedTopic {
    pub cursor: TopicCursor,
    /// The puts in each piece of the topic's timeline.
    pub messages: Vec<u64>,
    /// How far its offsets moved without puts.
    pub jump: i64,
    pub is_exact: bool,
    /// Whether a search for the offset at a cut of the timeline, such as a midnight, gave an answer
    /// that cannot be trusted.
    pub has_doubtful_cut: bool,
    /// Whether a queue has gained messages that are not new.
    pub has_old_messages: bool,
}

/// The offset from which a queue's messages are new.
#[derive(Clone, Copy)]
struct FirstNew {
    offset: u64,
    is_exact: bool,
}

impl<'c, 'q, 'a> RiseCounter<'c, 'q, 'a> {
    pub fn new(
        state: &BrokerState,
        context: &'c Context<'c>,
        ask: &'q Lookup<'a>,
        report: &NodeReport,
        topics: &TopicReadings<'_>,
        changes: &Changes,
    ) -> Self {
        let (head, clock, now_ms) = (
            &state.progress.head,
            &changes.progress.clock,
            changes.now_ms,
        );
        let since = match head.topics_ms {
            Some(at_ms) => Since {
                at_ms,
                is_backfill: false,
            },
            None => context.backfill_since(now_ms),
        };
        let needed = head.explained_puts.saturating_add(topics.rise);
        Self {
            context,
            index: Index::new(ask, report, clock.skew()),
            now_ms,
            since,
            timeline: timeline_since(context, since, now_ms),
            read_ms: (head.unindexed_since_ms.or(head.all_topics_ms))
                .map_or(since.at_ms, |ms| ms.min(since.at_ms)),
            clock_error_ms: if clock.skew_ms.is_some() {
                CLOCK_ERROR_MS
            } else {
                TOLERANCE_MS
            },
            is_supported: topics.is_same_master
                && topics.puts_after.is_some_and(|puts| puts >= needed),
            spare_puts: topics.puts_after.unwrap_or(0).saturating_sub(needed),
            is_same_list: head.topics_version.as_ref() == topics.listed.version,
        }
    }

    fn span_of(&self, cursor: Option<&TopicCursor>) -> (Since, Cow<'_, Timeline>) {
        match cursor.and_then(|cursor| cursor.behind) {
            Some(since) => (
                since,
                Cow::Owned(timeline_since(self.context, since, self.now_ms)),
            ),
            None => (self.since, Cow::Borrowed(&self.timeline)),
        }
    }

    /// Whether a queue can be counted from its cursor without a search.
    fn needs_no_search(
        &self,
        topic: Option<&TopicCursor>,
        stored: &QueueCursor,
        queue: &QueueRange,
    ) -> bool {
        let is_unchanged = queue.max == stored.counted
            && queue
                .newest_ms
                .is_none_or(|ms| Some(ms) == stored.newest_ms);
        let is_trusted =
            self.is_supported && self.is_same_list && topic.is_some_and(|it| it.behind.is_none());
        is_unchanged
            || (is_trusted && queue.max >= stored.counted && stored.missing_since_ms.is_none())
    }

    /// About how many searches a topic needs. Between ordinary polls, none.
    pub fn searches(&self, cursor: Option<&TopicCursor>, queues: &[QueueRange]) -> usize {
        let (since, timeline) = self.span_of(cursor);
        let of_queue = |queue: &QueueRange| {
            let stored = cursor.and_then(|cursor| cursor.queue(queue.id));
            let is_dated = stored.is_none_or(|stored| !self.needs_no_search(cursor, stored, queue));
            let times = timeline.cuts().chain(is_dated.then_some(since.at_ms));
            times
                .filter(|at_ms| queue.newest_ms >= Some(at_ms + self.index.skew_ms))
                .count()
        };
        queues.iter().map(of_queue).sum()
    }

    pub fn count_topic(
        &self,
        name: &Name,
        cursor: Option<&TopicCursor>,
        queues: &[QueueRange],
    ) -> Answer<CountedTopic> {
        let (since, timeline) = self.span_of(cursor);
        let read_ms = cursor
            .and_then(|it| it.behind)
            .map_or(self.read_ms, |it| it.at_ms);
        let stored = |queue: &QueueRange| cursor.and_then(|cursor| cursor.queue(queue.id));
        let found = all(queues.iter().map(|queue| {
            let at_cuts = self.index.at_cuts(name, queue, &timeline);
            let base = match stored(queue) {
                Some(stored) if self.needs_no_search(cursor, stored, queue) => {
                    Ok(FirstNew::exactly(stored.counted))
                }
                Some(stored) => self.find_first_new(name, cursor, stored, queue, read_ms),
                None => self.find_first_new_without_cursor(
                    name,
                    queue,
                    Since {
                        at_ms: read_ms,
                        ..since
                    },
                ),
            };
            Ok((base?, at_cuts?))
        }))?;

        let mut counted = CountedTopic {
            cursor: TopicCursor::default(),
            messages: vec![0; timeline.pieces.len()],
            jump: 0,
            is_exact: true,
            has_doubtful_cut: false,
            has_old_messages: false,
        };
        let mut cursors = Vec::with_capacity(queues.len());
        for (queue, (base, at_cuts)) in queues.iter().zip(found) {
            let base_offset = base.offset.min(queue.max);
            let offsets = Vec::from_iter(at_cuts.iter().map(|found| found.offset()));
            for (sum, part) in counted
                .messages
                .iter_mut()
                .zip(timeline.split(base_offset..queue.max, &offsets))
            {
                *sum = sum.saturating_add(part.end - part.start);
            }
            // A queue that is back in sight may have taken its new messages at any time since.
            let is_back = stored(queue).is_some_and(|stored| {
                stored.missing_since_ms.is_some() && base_offset >= stored.counted
            });
            counted.is_exact &= base.is_exact && !(is_back && base_offset < queue.max);
            counted.has_old_messages |= stored(queue)
                .is_some_and(|stored| base_offset > stored.counted + self.index.error());
            counted.has_doubtful_cut |= at_cuts.contains(&SearchResult::Doubtful);
            if let Some(before) = stored(queue).and_then(|stored| stored.stored.as_ref()) {
                counted.jump = counted
                    .jump
                    .saturating_add(signed(base_offset) - signed(before.end));
            }
            cursors.push(self.next_cursor(stored(queue), queue, base_offset, read_ms));
        }
        let is_listed = |stored: &&QueueCursor| {
            queues
                .binary_search_by_key(&stored.id, |queue| queue.id)
                .is_ok()
        };
        for stored in cursor
            .iter()
            .flat_map(|it| &it.queues)
            .filter(|stored| !is_listed(stored))
        {
            let since_ms = stored.missing_since_ms.unwrap_or(read_ms);
            cursors.extend(
                (self.now_ms - since_ms < KEPT_MS || stored.stored.is_some()).then(|| {
                    QueueCursor {
                        stored: None,
                        missing_since_ms: Some(since_ms),
                        ..stored.clone()
                    }
                }),
            );
        }
        cursors.sort_by_key(|queue| queue.id);
        counted.cursor.queues = cursors.into();
        Ok(counted)
    }

    /// A queue's next cursor. If its max offset has fallen and it has no new message, it may only
    /// be hidden while it is rebuilt, so the cursor keeps the old offset.
    fn next_cursor(
        &self,
        stored: Option<&QueueCursor>,
        queue: &QueueRange,
        base: u64,
        read_ms: i64,
    ) -> QueueCursor {
        let waiting = stored.filter(|stored| queue.max < stored.counted && base == queue.max);
        let waiting = waiting.map(|stored| (stored, stored.missing_since_ms.unwrap_or(read_ms)));
        let waiting = waiting.filter(|(_, since_ms)| self.now_ms - since_ms < KEPT_MS);
        let newest_ms = stored.and_then(|stored| stored.newest_ms);
        QueueCursor {
            id: queue.id,
            counted: waiting.map_or(queue.max, |(stored, _)| stored.counted),
            newest_ms: match waiting {
                // The broker gave no store time for the newest message, and the one in the cursor
                // is now out of date.
                None if queue.newest_ms.is_none() && base < queue.max => None,
                None => queue.newest_ms.or(newest_ms),
                Some(_) => newest_ms,
            },
            stored: Some(queue.min..queue.max),
            missing_since_ms: waiting.map(|(_, since_ms)| since_ms),
        }
    }

    /// The time, on the broker's clock, before which a poll at `read_ms` saw every message.
    fn seen_before(&self, read_ms: i64) -> i64 {
        read_ms + self.index.skew_ms - self.clock_error_ms
    }

    fn may_have_expired_unseen(&self, read_ms: i64) -> bool {
        self.now_ms - read_ms > SHORTEST_LIFE_MS
    }

    /// Finds the first new message of a queue that has no cursor. That is offset 0, unless the
    /// queue proves to be an old one that was hidden.
    fn find_first_new_without_cursor(
        &self,
        topic: &Name,
        queue: &QueueRange,
        since: Since,
    ) -> Answer<FirstNew> {
        if since.is_backfill {
            let found = self.index.offset_at(topic, queue, since.at_ms)?;
            return Ok(FirstNew::about(found.offset().unwrap_or(queue.max)));
        }
        Ok(
            match self
                .index
                .search(topic, queue, self.seen_before(since.at_ms), Some(0))?
            {
                SearchResult::Offset(offset)
                    if offset <= queue.min && self.may_have_expired_unseen(since.at_ms) =>
                {
                    FirstNew::exactly(0)
                }
                SearchResult::Offset(offset) => self.searched(queue, offset),
                SearchResult::Refused => FirstNew::about(queue.min),
                SearchResult::Doubtful => FirstNew::about(queue.max),
            },
        )
    }

    /// Finds the first new message of a queue whose change cannot be trusted, by searching it by
    /// time.
    fn find_first_new(
        &self,
        topic: &Name,
        cursor: Option<&TopicCursor>,
        stored: &QueueCursor,
        queue: &QueueRange,
        read_ms: i64,
    ) -> Answer<FirstNew> {
        let read_ms = stored.missing_since_ms.unwrap_or(read_ms);
        let (seen_ms, counted) = (self.seen_before(read_ms), stored.counted);
        // A store time that is still to come was stamped by a clock that has since stepped back.
        let latest_ms = self.now_ms + self.index.skew_ms + TOLERANCE_MS;
        let newest_ms = stored.newest_ms.filter(|ms| *ms < latest_ms);
        let uncounted_ms = newest_ms.map_or(seen_ms, |ms| seen_ms.max(ms + 1));
        let has_fallen = queue.max < counted;
        let search = |broker_ms| {
            self.index
                .search(topic, queue, broker_ms, Some(counted))
                .map(SearchResult::offset)
        };

        let Some(first_new) = search(uncounted_ms)? else {
            return Ok(FirstNew::about(if has_fallen {
                queue.max
            } else {
                counted
            }));
        };
        let is_supported = self.is_supported
            && stored.missing_since_ms.is_none()
            && cursor.is_some_and(|it| it.behind.is_none());
        // A queue that is hidden at the moment of the search makes all its messages seem new. Messages
        // that are really new have been counted by the process too.
        let below_cursor = counted.saturating_sub(first_new + self.index.error());
        let is_rewritten = below_cursor > 0
            && newest_ms.is_some()
            && !(is_supported && below_cursor > self.spare_puts);
        // The queue was made again, or this master was behind the last.
        if has_fallen || is_rewritten {
            // The nearest message may be the last old one. If so, a later time finds another.
            let later_ms = read_ms + self.index.skew_ms;
            let is_unsure =
                self.index.error() > 0 && first_new > queue.min && later_ms > uncounted_ms;
            let is_old = is_unsure && search(later_ms)? > Some(first_new);
            return Ok(self.searched(queue, first_new + u64::from(is_old)));
        }
        if first_new <= counted || is_supported {
            return Ok(FirstNew::exactly(counted));
        }
        // Messages that the last poll would have seen, had they been in this queue then, are not new.
        Ok(match search(seen_ms)? {
            Some(offset) if offset <= queue.min && self.may_have_expired_unseen(read_ms) => {
                FirstNew::exactly(counted)
            }
            Some(offset) if offset > counted => self.searched(queue, offset),
            Some(_) => FirstNew::exactly(counted),
            None => FirstNew::about(first_new),
        })
    }

    fn searched(&self, queue: &QueueRange, offset: u64) -> FirstNew {
        let is_exact = self.index.error() == 0 || offset == 0 || offset == queue.max;
        FirstNew { offset, is_exact }
    }

    pub fn record(
        &self,
        name: &Name,
        stored: Option<&TopicCursor>,
        counted: &CountedTopic,
        report: &NodeReport,
        changes: &mut Changes,
    ) {
        if total(counted.messages.iter().copied()) == 0 {
            return;
        }
        let (since, timeline) = self.span_of(stored);
        let subject = Subject::Puts(name.clone());
        let written = counted
            .cursor
            .queues
            .iter()
            .filter(|queue| queue.counted > 0);
        let stored_ms: Option<Vec<_>> = written.map(|queue| queue.newest_ms).collect();
        let newest_ms = stored_ms
            .into_iter()
            .flatten()
            .max()
            .map(|ms| ms - self.index.skew_ms);
        for (piece, messages) in timeline.pieces.iter().zip(&counted.messages) {
            let mut piece = piece.clone();
            // What a backfill finds is on the disk, and so no older than the oldest there.
            let earliest_ms = report.earliest_ms.map(|ms| ms - self.index.skew_ms);
            piece.ms.start = earliest_ms
                .filter(|ms| since.is_backfill && piece.ms.contains(ms))
                .unwrap_or(piece.ms.start);
            // Nothing is spread past the topic's newest message.
            piece.ms.end = newest_ms
                .filter(|ms| timeline.quality == Quality::Estimated && piece.ms.contains(ms))
                .map_or(piece.ms.end, |ms| ms + 1);
            changes.count(
                source_of(since),
                &subject,
                &piece,
                timeline.quality,
                Tally::new(0, *messages, 0),
            );
        }
    }
}

fn timeline_since(context: &Context<'_>, since: Since, now_ms: i64) -> Timeline {
    match since.is_backfill {
        true => context.timeline(since.at_ms..now_ms, Quality::Estimated),
        false => context.between_polls(since.at_ms..now_ms),
    }
}

impl FirstNew {
    fn exactly(offset: u64) -> Self {
        Self {
            offset,
            is_exact: true,
        }
    }

    fn about(offset: u64) -> Self {
        Self {
            offset,
            is_exact: false,
        }
    }
}

pub fn source_of(since: Since) -> Source {
    match since.is_backfill {
        true => Source::Backfill,
        false => Source::QueueOffsets,
    }
}
