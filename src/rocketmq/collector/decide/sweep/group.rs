//! What one group's committed offsets say of its deliveries between two sweeps.

use super::estimate::{Claim, Doubt};
use crate::rocketmq::collector::decide::index::{Stretch, Volume, scale};
use crate::rocketmq::collector::decide::total;
use crate::rocketmq::collector::replies::{Filter, Offsets, QueueRange};
use crate::rocketmq::collector::request::Name;
use crate::rocketmq::collector::state::{DeliveryCursor, lag_of, offset_in};

/// Fewer messages than this say little about how many of them a group's filter lets through.
const FEWEST_TO_LEARN_FROM: u64 = 100;

/// One group on one topic, between two sweeps.
pub struct GroupProgress<'d> {
    pub key: &'d Name,
    pub topic: Name,
    pub stored: DeliveryCursor,
    pub committed: &'d [(u32, u64)],
    /// What this sweep's window has counted.
    pub delivered: Volume,
    /// The topic's queues. They are read afresh if an estimate needs them, and are otherwise those
    /// of the last poll.
    pub queues: Vec<QueueRange>,
}

impl GroupProgress<'_> {
    /// The deliveries that have been counted, and that the last sweep's offsets did not include.
    pub fn counted(&self) -> u64 {
        total([
            self.stored.uncommitted,
            self.stored.from_slaves,
            self.delivered.messages,
        ])
    }

    pub fn is_broadcasting(&self) -> bool {
        self.stored.broadcast_clients > 0 && self.committed.is_empty()
    }

    pub fn raw_progress(&self) -> u64 {
        let advance = |(queue, offset): &(u32, u64)| {
            offset.checked_sub(offset_in(&self.stored.offsets, *queue)?)
        };
        total(self.committed.iter().filter_map(advance))
    }

    /// The messages that its offsets have passed and that the queues still hold, each with whether
    /// the start is known. An offset past the end of its queue is no evidence.
    fn passed(&self) -> impl Iterator<Item = (Stretch, bool)> {
        self.queues.iter().filter_map(|queue| {
            let end = offset_in(self.committed, queue.id).filter(|end| *end <= queue.max)?;
            let start = offset_in(&self.stored.offsets, queue.id);
            let offsets = start.unwrap_or(0).max(queue.min)..end;
            (!offsets.is_empty())
                .then(|| (Stretch::new(&self.topic, queue, offsets), start.is_some()))
        })
    }

    pub fn progress(&self) -> u64 {
        let known = self.passed().filter(|(_, is_known)| *is_known);
        total(known.map(|(stretch, _)| stretch.offsets.end - stretch.offsets.start))
    }

    pub fn skipped(&self) -> u64 {
        self.progress().saturating_sub(self.counted())
    }

    /// Whether it has been seen to be delivered far fewer messages than its offsets pass.
    fn has_hidden_filter(&self) -> bool {
        let DeliveryCursor {
            recent_deliveries,
            recent_progress,
            ..
        } = self.stored;
        recent_progress >= FEWEST_TO_LEARN_FROM && recent_deliveries < scale(recent_progress, 4, 5)
    }

    pub fn is_filtered(&self) -> bool {
        self.stored.filter != Filter::All || self.has_hidden_filter()
    }

    pub fn claim(&self) -> Claim<'_> {
        let has_unknown_start = self.passed().any(|(_, is_known)| !is_known);
        Claim {
            stretches: self.passed().map(|(stretch, _)| stretch).collect(),
            filter: &self.stored.filter,
            recent_share: (self.stored.recent_deliveries, self.stored.recent_progress),
            doubt: match self.stored.was_behind {
                _ if has_unknown_start => Doubt::UnknownStart,
                true => Doubt::MaybeReset,
                false => Doubt::None,
            },
        }
    }

    /// A claim for about this many messages just before the group's offsets, from which to take an
    /// average size.
    pub fn latest(&self, messages: u64) -> Claim<'_> {
        let each = messages.div_ceil(self.queues.len().max(1) as u64);
        let stretch = |queue: &QueueRange| {
            let end = offset_in(self.committed, queue.id)
                .filter(|end| *end > queue.min)
                .map_or(queue.max, |end| end.min(queue.max));
            let offsets = end.saturating_sub(each).max(queue.min)..end;
            Stretch::new(&self.topic, queue, offsets)
        };
        Claim {
            stretches: self.queues.iter().map(stretch).collect(),
            filter: &self.stored.filter,
            recent_share: (self.stored.recent_deliveries, self.stored.recent_progress),
            doubt: Doubt::None,
        }
    }

    /// The part of `passed`, the messages that the group's offsets have moved over, that has not
    /// been counted yet.
    pub fn missing(&self, mut passed: Volume) -> Volume {
        if !matches!(self.stored.filter, Filter::Tags(_)) && self.has_hidden_filter() {
            passed = passed.resized(scale(
                passed.messages,
                self.stored.recent_deliveries,
                self.stored.recent_progress,
            ));
        }
        if self.is_broadcasting() {
            passed = passed.resized(
                passed
                    .messages
                    .saturating_mul(self.stored.broadcast_clients.into()),
            );
        }
        let earlier = (self.stored.uncommitted - self.still_uncommitted())
            .saturating_add(self.stored.from_slaves);
        let mut counted = passed.resized(earlier);
        counted.add(self.delivered);
        match passed.messages.saturating_sub(counted.messages) {
            0 => Volume::default(),
            messages => Volume {
                messages,
                bytes: passed.bytes.saturating_sub(counted.bytes),
            },
        }
    }

    /// After a gap, a group that is still behind is taken to hold as many messages as before.
    fn still_uncommitted(&self) -> u64 {
        self.stored.uncommitted.min(self.lag())
    }

    fn lag(&self) -> u64 {
        lag_of(self.queues.iter().copied(), self.committed)
    }

    /// The group's next cursor. `is_typical` says whether to learn the group's filter rate from
    /// this sweep. `unacked` is for a POP group: the deliveries that were counted before their acks
    /// came.
    pub fn next_cursor(self, is_typical: bool, is_gap: bool, unacked: u64) -> DeliveryCursor {
        let (progress, lag) = (self.progress(), self.lag());
        let delivered = self
            .delivered
            .messages
            .saturating_add(self.stored.from_slaves);
        let uncommitted = match is_gap {
            _ if self.committed.is_empty() && self.stored.broadcast_clients > 0 => 0,
            // If more was counted than the offsets have passed, the next gap must not count it again.
            true => {
                (self.counted().saturating_sub(progress).min(lag)).max(self.still_uncommitted())
            }
            false => self
                .counted()
                .saturating_sub(progress)
                .min(lag.saturating_add(delivered)),
        };
        let wild = |(queue, offset): &(u32, u64)| {
            self.queues
                .iter()
                .any(|it| it.id == *queue && it.max < *offset)
        };
        let believed = |pair: &(u32, u64)| match wild(pair) {
            true => Some((pair.0, offset_in(&self.stored.offsets, pair.0)?)),
            false => Some(*pair),
        };
        let recent = |stored: u64, new: u64| match is_typical && (progress > 0 || delivered > 0) {
            true => (stored - stored / 8).saturating_add(new),
            false => stored,
        };
        DeliveryCursor {
            offsets: Offsets::from_iter(self.committed.iter().filter_map(believed)),
            uncommitted: uncommitted.max(unacked),
            from_slaves: 0,
            was_behind: lag > uncommitted.saturating_add(delivered),
            was_delivered_to: delivered > 0,
            recent_deliveries: recent(self.stored.recent_deliveries, delivered),
            recent_progress: recent(self.stored.recent_progress, progress),
            ..self.stored
        }
    }
}
