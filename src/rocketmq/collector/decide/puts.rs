//! Puts, from the max offsets of a master's queues.
//!
//! An offset is a claim. A rise is counted as it stands only if the process and its list of topics
//! are those of the last poll, and the process has itself counted that many puts. Any other change
//! is dated first: the queue is searched for the messages that were stored since the last poll.

use std::borrow::Cow;

use super::super::clock::TOLERANCE_MS;
use super::super::replies::Queue;
use super::super::request::{Answer, Failure, Name};
use super::super::state::{KEPT_MS, QueueCursor, Since, State, TopicCursor};
use super::changes::{Changes, Subject, edit};
use super::expiry::Holdings;
use super::index::{Found, Index, all};
use super::readings::{Pending, Questions};
use super::runtime::Report;
use super::ticks::WINDOW_MS;
use super::timeline::Timeline;
use super::topics::Topics;
use super::{Context, signed, total};
use crate::error::Quoted;
use crate::model::{HappeningKind, MASTER, Quality, Source};
use crate::record::Tally;
use crate::time::HOUR;

/// The broker's clock is known to within this, once its uptime has been seen to run.
const CLOCK_ERROR_MS: i64 = 4_000;
/// Only after an absence of this length can messages have come and expired unseen.
const SHORTEST_LIFE_MS: i64 = HOUR * 1_000;

/// A busy broker's queues are always a little behind its log, but not by this much.
const MOST_UNINDEXED_BYTES: u64 = 16 << 20;

struct Counter<'c, 'q, 'a> {
    context: &'c Context<'c>,
    index: Index<'q, 'a>,
    now_ms: i64,
    /// From when the topics that are not behind are counted, and that time in pieces.
    since: Since,
    timeline: Timeline,
    /// The last poll that is sure to have read such a topic, even an idle one.
    read_ms: i64,
    clock_error_ms: i64,
    /// Whether the broker's own count of puts covers the rises.
    is_supported: bool,
    /// Whether no topic can have been deleted and made again since the last poll.
    is_same_list: bool,
}

/// What one topic took.
struct Counted {
    cursor: TopicCursor,
    /// For each piece of its timeline.
    messages: Vec<u64>,
    /// How far its offsets moved without puts.
    jump: i64,
    is_exact: bool,
    has_doubtful_cut: bool,
}

/// The offset from which a queue's messages are new.
#[derive(Clone, Copy)]
struct Base {
    offset: u64,
    is_exact: bool,
}

/// Returns why some topics could not be counted, if so. They catch up at a later poll.
pub(super) fn count(
    state: &State,
    context: &Context<'_>,
    ask: &Questions<'_>,
    report: &Report,
    topics: &Topics<'_>,
    changes: &mut Changes,
) -> Result<Option<Failure>, Pending> {
    let counter = Counter::new(state, context, ask, report, topics, changes);
    let mut searches_left = context.limits.searches;
    let mut outcomes = Vec::with_capacity(topics.read.len());
    for (name, answer) in &topics.read {
        let cursor = state.topics.get(*name);
        let outcome = answer.as_ref().map_err(Failure::clone).and_then(|queues| {
            let searches = counter.searches(cursor, queues);
            if searches > 0 && searches_left == 0 {
                return Ok(None);
            }
            searches_left = searches_left.saturating_sub(searches);
            counter.count_topic(name, cursor, queues).map(Some)
        });
        outcomes.push((*name, outcome));
    }
    let failure = first_failure(&outcomes);
    let counted = || {
        outcomes
            .iter()
            .filter(|(_, outcome)| matches!(outcome, Ok(Some(_))))
    };
    let mut whole_from_ms = i64::MIN;
    if counter.since.is_backfill {
        let queues = counted()
            .filter_map(|(name, _)| Some((*name, &topics.read.get(name)?.as_ref().ok()?[..])));
        let holdings = Holdings::read(&counter.index, report, queues, &counter.timeline);
        whole_from_ms = holdings.whole_from_ms().max(holdings.existed_from_ms());
    }
    ask.wait()?;
    // With no topic read, this is a missed poll, and no cursor need say that it is behind.
    if topics.is_whole && failure.is_some() && outcomes.iter().all(|(_, outcome)| outcome.is_err())
    {
        return Ok(failure);
    }

    // A slave that merely stands in may lag behind a master that is out of sight.
    let mut is_exact = context.node == MASTER || report.is_active;
    // Puts since the last poll are lost with a queue or a master, and only the counter can tell.
    let mut has_removal = false;
    let mut found = state
        .progress
        .head
        .explained_puts
        .saturating_add(state.run.raced_puts);
    let is_news = context.node == MASTER && !counter.since.is_backfill;
    for (name, outcome) in outcomes {
        let held = state.topics.get(name);
        let cursor = match outcome {
            Ok(Some(counted)) => {
                is_exact &= counted.is_exact && held.is_none_or(|held| held.behind.is_none());
                has_removal |= counted.jump < 0 || is_deleted(held, &counted);
                found = found.saturating_add(total(counted.messages.iter().copied()));
                if counted.has_doubtful_cut {
                    whole_from_ms = i64::MAX;
                }
                counter.record(name, held, &counted, report, changes);
                if is_news {
                    note_changes(name, held, &counted, changes);
                }
                counted.cursor
            }
            unread => {
                is_exact = false;
                changes.wants_poll |= unread.is_ok();
                let mut cursor = held.cloned().unwrap_or_default();
                cursor.behind.get_or_insert(Since {
                    at_ms: counter.read_ms,
                    ..counter.since
                });
                cursor
            }
        };
        store(state, name, cursor, changes);
    }
    for (name, held) in state
        .topics
        .iter()
        .filter(|(name, _)| !topics.listed.names.contains_key(name))
    {
        if let Ok(counted) = counter.count_topic(name, Some(held), &[]) {
            has_removal |= is_deleted(Some(held), &counted);
            if is_news {
                note_changes(name, Some(held), &counted, changes);
            }
            store(state, name, counted.cursor, changes);
        }
    }

    let mut timeline = counter.timeline;
    let is_short = topics.is_same_master && report.puts.is_none_or(|puts| puts > found);
    let has_lost_puts = is_short && (has_removal || !counter.is_same_list);
    changes.run.has_late_puts = report.unindexed_bytes > MOST_UNINDEXED_BYTES;
    if is_news && (has_removal || has_lost_puts) {
        // Some releases drop a topic's windows with it.
        let ms = counter.read_ms - WINDOW_MS..counter.now_ms;
        let ms = ms
            .start
            .max(state.progress.head.first_ms.unwrap_or(ms.start))..ms.end;
        let sources = [Source::PutBytes, Source::Deliveries];
        changes
            .covered
            .extend(sources.map(|source| (MASTER, source, Quality::Estimated, ms.clone())));
    }
    let are_late = changes.run.has_late_puts || state.run.has_late_puts;
    if !is_exact || !topics.is_same_master || has_lost_puts || are_late {
        timeline.quality = Quality::Estimated;
    }
    changes.cover_from(source_of(counter.since), &timeline, whole_from_ms);
    if counter.since.is_backfill {
        changes.progress.sweeps.backfill_whole_from_ms = whole_from_ms;
    }
    move_head(report, topics, changes);
    Ok(failure)
}

/// Where counting starts at the first sight of a broker.
pub(super) fn backfill_since(context: &Context<'_>, now_ms: i64) -> Since {
    let yesterday = context.day_at(context.day_at(now_ms).start - 1);
    let at_ms = yesterday
        .start
        .max(context.taken.collected_until_ms.min(now_ms));
    Since {
        at_ms,
        is_backfill: true,
    }
}

fn source_of(since: Since) -> Source {
    match since.is_backfill {
        true => Source::Backfill,
        false => Source::QueueOffsets,
    }
}

fn store(state: &State, name: &Name, cursor: TopicCursor, changes: &mut Changes) {
    let cursor = (cursor != TopicCursor::default()).then_some(cursor);
    edit(&mut changes.topics, &state.topics, name, cursor);
}

fn first_failure<T>(outcomes: &[(&Name, Answer<T>)]) -> Option<Failure> {
    let mut unread = outcomes
        .iter()
        .filter_map(|(name, outcome)| Some((name, outcome.as_ref().err()?)));
    let (name, Failure { cause, reason }) = unread.next()?;
    let (count, all, name) = (unread.count() + 1, outcomes.len(), Quoted(name));
    Some(Failure::new(
        *cause,
        format_args!("{count} of {all} topics could not be read, such as {name}: {reason}"),
    ))
}

fn is_listed(cursor: &TopicCursor) -> bool {
    cursor.listed().next().is_some()
}

fn is_deleted(held: Option<&TopicCursor>, counted: &Counted) -> bool {
    held.is_some_and(is_listed) && !is_listed(&counted.cursor)
}

fn note_changes(name: &str, held: Option<&TopicCursor>, counted: &Counted, changes: &mut Changes) {
    let is_backfill = held
        .and_then(|held| held.behind)
        .is_some_and(|since| since.is_backfill);
    let (kind, size) = match (held.is_some_and(is_listed), is_listed(&counted.cursor)) {
        (false, true) if !is_backfill => (HappeningKind::Created, None),
        (true, false) => (HappeningKind::Deleted, None),
        (true, true) if counted.jump != 0 => (HappeningKind::OffsetJump, Some(counted.jump)),
        _ => return,
    };
    changes.note(kind, name, size);
}

fn move_head(report: &Report, topics: &Topics<'_>, changes: &mut Changes) {
    let (head, run) = (&mut changes.progress.head, &mut changes.run);
    head.topics_ms = Some(changes.now_ms);
    head.master = Some(topics.master.clone());
    head.topics_version = topics.listed.version.cloned();
    head.explained_puts = head.explained_puts.saturating_add(topics.rise);
    run.partial_polls = run.partial_polls.map(|polls| polls + 1);
    if topics.is_whole {
        // Puts that the queues do not show yet must still support a later rise.
        if !(report.unindexed_bytes > 0 && topics.is_same_master)
            || Some(head.explained_puts) > report.puts
        {
            head.explained_puts = report.puts.unwrap_or(0);
        }
        run.raced_puts = topics
            .puts_after
            .unwrap_or(0)
            .saturating_sub(head.explained_puts);
        (head.all_topics_ms, run.partial_polls) = (Some(changes.now_ms), Some(0));
    }
}

impl<'c, 'q, 'a> Counter<'c, 'q, 'a> {
    fn new(
        state: &State,
        context: &'c Context<'c>,
        ask: &'q Questions<'a>,
        report: &Report,
        topics: &Topics<'_>,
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
            None => backfill_since(context, now_ms),
        };
        let needed = head.explained_puts.saturating_add(topics.rise);
        Self {
            context,
            index: Index {
                ask,
                release: report.release,
                skew_ms: clock.skew(),
            },
            now_ms,
            since,
            timeline: timeline_since(context, since, now_ms),
            read_ms: head.all_topics_ms.unwrap_or(since.at_ms).min(since.at_ms),
            clock_error_ms: if clock.skew_ms.is_some() {
                CLOCK_ERROR_MS
            } else {
                TOLERANCE_MS
            },
            is_supported: topics.is_same_master
                && topics.puts_after.is_some_and(|puts| puts >= needed),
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
    fn is_plain(&self, topic: Option<&TopicCursor>, held: &QueueCursor, queue: &Queue) -> bool {
        let is_unchanged = queue.max == held.counted
            && queue.newest_ms.is_none_or(|ms| Some(ms) == held.newest_ms);
        let is_trusted =
            self.is_supported && self.is_same_list && topic.is_some_and(|it| it.behind.is_none());
        is_unchanged || (is_trusted && queue.max >= held.counted && held.missing_since_ms.is_none())
    }

    /// About how many searches a topic needs. Between ordinary polls, none.
    fn searches(&self, cursor: Option<&TopicCursor>, queues: &[Queue]) -> usize {
        let (since, timeline) = self.span_of(cursor);
        let of_queue = |queue: &Queue| {
            let held = cursor.and_then(|cursor| cursor.queue(queue.id));
            let is_dated = held.is_none_or(|held| !self.is_plain(cursor, held, queue));
            let times = timeline.cuts().chain(is_dated.then_some(since.at_ms));
            times
                .filter(|at_ms| queue.newest_ms >= Some(at_ms + self.index.skew_ms))
                .count()
        };
        queues.iter().map(of_queue).sum()
    }

    fn count_topic(
        &self,
        name: &Name,
        cursor: Option<&TopicCursor>,
        queues: &[Queue],
    ) -> Answer<Counted> {
        let (since, timeline) = self.span_of(cursor);
        let read_ms = cursor
            .and_then(|it| it.behind)
            .map_or(self.read_ms, |it| it.at_ms);
        let held = |queue: &Queue| cursor.and_then(|cursor| cursor.queue(queue.id));
        let found = all(queues.iter().map(|queue| {
            let at_cuts = self.index.at_cuts(name, queue, &timeline);
            let base = match held(queue) {
                Some(held) if self.is_plain(cursor, held, queue) => Ok(Base::exactly(held.counted)),
                Some(held) => self.date(name, cursor, held, queue, read_ms),
                None => self.date_new(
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

        let mut counted = Counted {
            cursor: TopicCursor::default(),
            messages: vec![0; timeline.pieces.len()],
            jump: 0,
            is_exact: true,
            has_doubtful_cut: false,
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
            let is_back = held(queue)
                .is_some_and(|held| held.missing_since_ms.is_some() && base_offset >= held.counted);
            counted.is_exact &= base.is_exact && !(is_back && base_offset < queue.max);
            counted.has_doubtful_cut |= at_cuts.contains(&Found::Doubtful);
            if let Some(before) = held(queue).and_then(|held| held.held.as_ref()) {
                counted.jump = counted
                    .jump
                    .saturating_add(signed(base_offset) - signed(before.end));
            }
            cursors.push(self.moved(held(queue), queue, base_offset, read_ms));
        }
        let is_listed = |held: &&QueueCursor| {
            queues
                .binary_search_by_key(&held.id, |queue| queue.id)
                .is_ok()
        };
        for held in cursor
            .iter()
            .flat_map(|it| &it.queues)
            .filter(|held| !is_listed(held))
        {
            let since_ms = held.missing_since_ms.unwrap_or(read_ms);
            cursors.extend(
                (self.now_ms - since_ms < KEPT_MS || held.held.is_some()).then(|| QueueCursor {
                    held: None,
                    missing_since_ms: Some(since_ms),
                    ..held.clone()
                }),
            );
        }
        cursors.sort_by_key(|queue| queue.id);
        counted.cursor.queues = cursors.into();
        Ok(counted)
    }

    /// A queue that has fallen and has nothing new may only be out of sight, so its cursor waits.
    fn moved(
        &self,
        held: Option<&QueueCursor>,
        queue: &Queue,
        base: u64,
        read_ms: i64,
    ) -> QueueCursor {
        let waiting = held.filter(|held| queue.max < held.counted && base == queue.max);
        let waiting = waiting.map(|held| (held, held.missing_since_ms.unwrap_or(read_ms)));
        let waiting = waiting.filter(|(_, since_ms)| self.now_ms - since_ms < KEPT_MS);
        let newest_ms = held.and_then(|held| held.newest_ms);
        QueueCursor {
            id: queue.id,
            counted: waiting.map_or(queue.max, |(held, _)| held.counted),
            newest_ms: match waiting {
                // Without its own time, an earlier message's would pass for that of the last.
                None if queue.newest_ms.is_none() && base < queue.max => None,
                None => queue.newest_ms.or(newest_ms),
                Some(_) => newest_ms,
            },
            held: Some(queue.min..queue.max),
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

    /// A queue without a cursor counts from 0, unless it proves to be an old one that was hidden.
    fn date_new(&self, topic: &Name, queue: &Queue, since: Since) -> Answer<Base> {
        if since.is_backfill {
            let found = self.index.offset_at(topic, queue, since.at_ms)?;
            return Ok(Base::about(found.offset().unwrap_or(queue.max)));
        }
        Ok(
            match self
                .index
                .search(topic, queue, self.seen_before(since.at_ms), Some(0))?
            {
                Found::Offset(offset)
                    if offset <= queue.min && self.may_have_expired_unseen(since.at_ms) =>
                {
                    Base::exactly(0)
                }
                Found::Offset(offset) => self.searched(queue, offset),
                Found::Refused => Base::about(queue.min),
                Found::Doubtful => Base::about(queue.max),
            },
        )
    }

    fn date(
        &self,
        topic: &Name,
        cursor: Option<&TopicCursor>,
        held: &QueueCursor,
        queue: &Queue,
        read_ms: i64,
    ) -> Answer<Base> {
        let read_ms = held.missing_since_ms.unwrap_or(read_ms);
        let (seen_ms, counted) = (self.seen_before(read_ms), held.counted);
        // A store time that is still to come was stamped by a clock that has since stepped back.
        let latest_ms = self.now_ms + self.index.skew_ms + TOLERANCE_MS;
        let newest_ms = held.newest_ms.filter(|ms| *ms < latest_ms);
        let uncounted_ms = newest_ms.map_or(seen_ms, |ms| seen_ms.max(ms + 1));
        let has_fallen = queue.max < counted;
        let search = |broker_ms| {
            self.index
                .search(topic, queue, broker_ms, Some(counted))
                .map(Found::offset)
        };

        let Some(first_new) = search(uncounted_ms)? else {
            return Ok(Base::about(if has_fallen { queue.max } else { counted }));
        };
        // The queue was made again, or this master was behind the last.
        if has_fallen || (first_new + self.index.error() < counted && newest_ms.is_some()) {
            // The nearest message may be the last old one. If so, a later time finds another.
            let later_ms = read_ms + self.index.skew_ms;
            let is_unsure =
                self.index.error() > 0 && first_new > queue.min && later_ms > uncounted_ms;
            let is_old = is_unsure && search(later_ms)? > Some(first_new);
            return Ok(self.searched(queue, first_new + u64::from(is_old)));
        }
        let is_supported = self.is_supported
            && held.missing_since_ms.is_none()
            && cursor.is_some_and(|it| it.behind.is_none());
        if first_new <= counted || is_supported {
            return Ok(Base::exactly(counted));
        }
        // Messages that the last poll would have seen, had they been in this queue then, are not new.
        Ok(match search(seen_ms)? {
            Some(offset) if offset <= queue.min && self.may_have_expired_unseen(read_ms) => {
                Base::exactly(counted)
            }
            Some(offset) if offset > counted => self.searched(queue, offset),
            Some(_) => Base::exactly(counted),
            None => Base::about(first_new),
        })
    }

    fn searched(&self, queue: &Queue, offset: u64) -> Base {
        let is_exact = self.index.error() == 0 || offset == 0 || offset == queue.max;
        Base { offset, is_exact }
    }

    fn record(
        &self,
        name: &Name,
        held: Option<&TopicCursor>,
        counted: &Counted,
        report: &Report,
        changes: &mut Changes,
    ) {
        if total(counted.messages.iter().copied()) == 0 {
            return;
        }
        let (since, timeline) = self.span_of(held);
        let subject = Subject::Puts(name.clone());
        for (piece, messages) in timeline.pieces.iter().zip(&counted.messages) {
            let mut piece = piece.clone();
            // What a backfill finds is on the disk, and so no older than the oldest there.
            let earliest_ms = report.earliest_ms.map(|ms| ms - self.index.skew_ms);
            piece.ms.start = earliest_ms
                .filter(|ms| since.is_backfill && piece.ms.contains(ms))
                .unwrap_or(piece.ms.start);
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

impl Base {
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
