//! Puts, from the max offsets of a master's queues.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::books::Books;
use super::client::Answer;
use super::position::{Offset, Position, Row, Since, Topic};
use super::replies::{Queue, Queues};
use super::timeline::{Moment, Piece, Timeline};
use crate::error::Result;
use crate::model::stats::PUT;
use crate::model::{MASTER, Origin, Quality, Source};
use crate::record::{self, Shape};
use crate::time::HOUR;

/// A message this much older than the last poll is not new, whatever the two clocks make of it.
const SKEW_MS: i64 = HOUR * 1_000;

/// What request 202 said of every topic that the broker has, system topics aside.
pub(super) type Topics = BTreeMap<String, Answer<Queues>>;

/// From when each topic is counted in this poll.
pub(super) struct Plan<'a> {
    moment: &'a Moment,
    /// Of the topics that are not behind.
    since: Since,
    timeline: Timeline,
}

/// How to find the offset from which a queue is counted.
#[derive(Clone, Copy, Debug)]
enum Base {
    Cursor(u64),
    /// It was there before the collector, or its offset has fallen.
    AsOf(i64),
    /// It is counted from 0, unless it proves to be an old queue that was hidden.
    New {
        before_ms: i64,
        may_have_expired: bool,
    },
    /// It is either the queue that vanished, or a new one that has outgrown it.
    Returned {
        cursor: u64,
        vanished_ms: i64,
    },
}

impl Base {
    fn of(cursor: Option<&Offset>, queue: &Queue, since: Since, now_ms: i64) -> Self {
        let Some(&Offset {
            offset,
            vanished_ms,
        }) = cursor
        else {
            return match since.is_backfill {
                true => Self::AsOf(since.at_ms),
                false => Self::New {
                    before_ms: since.at_ms.saturating_sub(SKEW_MS),
                    may_have_expired: now_ms.saturating_sub(since.at_ms) > SKEW_MS,
                },
            };
        };
        match vanished_ms {
            _ if queue.max_offset < offset => Self::AsOf(vanished_ms.unwrap_or(since.at_ms)),
            Some(vanished_ms) => Self::Returned {
                cursor: offset,
                vanished_ms,
            },
            None => Self::Cursor(offset),
        }
    }

    fn question(self) -> Option<i64> {
        match self {
            Self::Cursor(_) => None,
            Self::AsOf(at_ms)
            | Self::New {
                before_ms: at_ms, ..
            }
            | Self::Returned {
                vanished_ms: at_ms, ..
            } => Some(at_ms),
        }
    }

    fn offset(self, queue: &Queue) -> u64 {
        let found = self.question().and_then(|at_ms| queue.offset_at(at_ms));
        match (self, found) {
            (Self::AsOf(_), found) => found.unwrap_or(queue.max_offset),
            // After a long gap, a new queue can have lost its first messages.
            (
                Self::New {
                    may_have_expired: true,
                    ..
                },
                Some(found),
            ) if found <= queue.min_offset => 0,
            (Self::New { .. }, found) => found.unwrap_or(0),
            (Self::Returned { .. }, Some(0)) => 0,
            (Self::Cursor(cursor) | Self::Returned { cursor, .. }, _) => cursor,
        }
    }
}

impl<'a> Plan<'a> {
    pub fn new(position: &Position, moment: &'a Moment) -> Self {
        let since = moment.since(position.head.topics_ms);
        Self {
            moment,
            since,
            timeline: moment.of_topic(since),
        }
    }

    fn of(&self, cursor: Option<&Topic>) -> (Since, Cow<'_, Timeline>) {
        match cursor.and_then(|cursor| cursor.behind) {
            Some(since) => (since, Cow::Owned(self.moment.of_topic(since))),
            None => (self.since, Cow::Borrowed(&self.timeline)),
        }
    }

    /// The queues and times for which a topic needs request 29. Between ordinary polls, none.
    pub fn questions(&self, cursor: Option<&Topic>, queues: &Queues) -> Vec<(u32, i64)> {
        let (since, timeline) = self.of(cursor);
        let mut questions = Vec::new();
        for (id, queue) in queues {
            let base = Base::of(
                cursor.and_then(|topic| topic.queues.0.get(id)),
                queue,
                since,
                self.moment.now_ms,
            );
            if !matches!(base, Base::Cursor(offset) if offset == queue.max_offset) {
                let times = base.question().into_iter().chain(timeline.cuts());
                let times = times.filter(|at_ms| queue.has_message_since(*at_ms));
                questions.extend(times.map(|at_ms| (*id, at_ms)));
            }
        }
        questions
    }

    /// `earliest_ms` is the time of the oldest message on the broker's disk, if it says.
    pub fn account(
        &self,
        position: &mut Position,
        topics: &Topics,
        (earliest_ms, boot_ms): (Option<i64>, Option<i64>),
        books: &mut Books<'_>,
    ) -> Result<()> {
        let now_ms = self.moment.now_ms;
        let unlisted = position
            .topics
            .keys()
            .filter(|name| !topics.contains_key(*name));
        let unlisted: Vec<_> = unlisted.cloned().collect();
        let (vanished, unknown) = (Ok(Queues::new()), Topic::default());
        let mut quality = self.timeline.quality;
        for (name, answer) in topics
            .iter()
            .chain(unlisted.iter().map(|name| (name, &vanished)))
        {
            let cursor = position.topics.get(name).unwrap_or(&unknown);
            if answer.is_err() || cursor.behind.is_some() {
                quality = Quality::Estimated;
            }
            let moved = match answer {
                Ok(queues) => {
                    self.count(name, cursor, queues, earliest_ms, books)?;
                    let seen = queues.iter().map(|(id, queue)| (*id, queue.max_offset));
                    Topic {
                        behind: None,
                        queues: cursor.queues.moved_to(seen, now_ms),
                    }
                }
                Err(_) => Topic {
                    behind: cursor.behind.or(Some(self.since)),
                    queues: cursor.queues.clone(),
                },
            };
            let moved = (moved != unknown).then_some(moved);
            books.move_cursor(&mut position.topics, (Row::Topic, name), moved)?;
        }
        let (source, from_ms) = match self.since.is_backfill {
            true => (
                Source::Backfill,
                self.vouched_from(topics, earliest_ms)
                    .max(self.existed_from(topics, earliest_ms, boot_ms)),
            ),
            false => (Source::QueueOffsets, i64::MIN),
        };
        for Piece { ms, .. } in self.timeline.pieces.iter().filter(|piece| !piece.is_taken) {
            books.cover(MASTER, source, quality, &(ms.start.max(from_ms)..ms.end));
        }
        position.head.topics_ms = Some(now_ms);
        Ok(())
    }

    fn count(
        &self,
        topic: &str,
        cursor: &Topic,
        queues: &Queues,
        earliest_ms: Option<i64>,
        books: &mut Books<'_>,
    ) -> Result<()> {
        let (since, timeline) = self.of(Some(cursor));
        let mut sums = vec![0_u64; timeline.pieces.len()];
        for (id, queue) in queues {
            let base =
                Base::of(cursor.queues.0.get(id), queue, since, self.moment.now_ms).offset(queue);
            let shares = timeline.share(base, queue.max_offset, |cut| queue.offset_at(cut));
            for (sum, share) in sums.iter_mut().zip(shares) {
                *sum = sum.saturating_add(share);
            }
        }
        books.write.batch.origin = if since.is_backfill {
            Origin::Imported
        } else {
            Origin::Current
        };

        for (piece, messages) in timeline.pieces.iter().zip(sums) {
            let mut piece = piece.clone();
            // What a backfill finds is on the disk, and so no older than the oldest there.
            let earliest_ms = earliest_ms.filter(|ms| since.is_backfill && piece.ms.contains(ms));
            piece.ms.start = earliest_ms.unwrap_or(piece.ms.start);
            let messages = books
                .posted
                .remainder(PUT.nums, topic, piece.day_start, messages);
            let row = record::Row::new(Shape::Put, topic, "");
            books.count(
                (Source::QueueOffsets, row),
                &piece,
                timeline.quality,
                messages,
            )?;
        }
        books.write.batch.origin = Origin::Current;
        Ok(())
    }

    /// The time before which the broker shows no sign of having existed: it had not booted, and has no
    /// message from then. A new broker must not change what is known of the time before it.
    fn existed_from(&self, topics: &Topics, earliest_ms: Option<i64>, boot_ms: Option<i64>) -> i64 {
        let queues = || topics.values().flatten().flat_map(Queues::values);
        let had_messages = |at_ms| queues().any(|queue| queue.offset_at(at_ms) != Some(0));
        let mut pieces = self.timeline.pieces.iter().map(|piece| &piece.ms);
        let first_message_ms = pieces
            .find(|ms| {
                had_messages(if ms.end < self.moment.now_ms {
                    ms.end
                } else {
                    i64::MAX
                })
            })
            .map(|ms| {
                earliest_ms
                    .filter(|earliest| ms.contains(earliest) && !had_messages(ms.start))
                    .unwrap_or(ms.start)
            });
        boot_ms.map_or(i64::MIN, |boot_ms| {
            boot_ms.min(first_message_ms.unwrap_or(boot_ms))
        })
    }

    /// The time from which no message can have expired. All queues share one log, which expires
    /// from its start, so any message that is still there vouches for all later ones.
    fn vouched_from(&self, topics: &Topics, earliest_ms: Option<i64>) -> i64 {
        let queues = || topics.values().flatten().flat_map(Queues::values);
        if queues().any(|queue| queue.offset_at(self.since.at_ms).is_none()) {
            return i64::MAX;
        }
        let holds_older = |queue: &Queue, at_ms| queue.offset_at(at_ms) > Some(queue.min_offset);
        let is_intact = queues().all(|queue| queue.min_offset == 0);
        let mut starts = self.timeline.pieces.iter().map(|piece| piece.ms.start);
        let proven =
            starts.find(|at_ms| is_intact || queues().any(|queue| holds_older(queue, *at_ms)));
        proven
            .into_iter()
            .chain(earliest_ms)
            .min()
            .unwrap_or(i64::MAX)
    }
}
