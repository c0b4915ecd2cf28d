//! Holds each group's deliveries against its committed offsets, at every sweep of a master.
//!
//! While the windows meet, that only shows resets, and keeps what an estimate would start from.
//! Where they do not, or the broker does not count a group's deliveries, the offsets stand in.

use std::collections::BTreeMap;

use super::super::replies::{Filter, GroupOffsets, Offsets, Queue};
use super::super::request::{Name, QueueName, Request};
use super::super::state::{DeliveryCursor, Slice, SliceCursor, State, offset_in};
use super::changes::{Changes, Subject, edit};
use super::estimate::{self, Claim, Doubt};
use super::index::{Index, Stretch, Volume, scale};
use super::lag::lag_of;
use super::readings::Pending;
use super::windows::SliceReadings;
use super::{Context, signed, split_key, total};
use crate::model::{HappeningKind, Quality, Source};
use crate::record::Tally;

/// Fewer messages than this say little about how many of them a group's filter lets through.
const FEWEST_TO_LEARN_FROM: u64 = 100;

pub(super) struct Deliveries<'d, 'a> {
    pub state: &'d State,
    pub context: &'d Context<'d>,
    pub index: Index<'d, 'a>,
    pub slice: Slice,
    pub last: &'d SliceCursor,
    pub next: &'d SliceCursor,
    pub offsets: &'d GroupOffsets,
    pub readings: &'d SliceReadings<'a>,
}

/// One group on one topic, between two sweeps.
struct Group<'d> {
    key: &'d Name,
    topic: Name,
    held: DeliveryCursor,
    committed: &'d [(u32, u64)],
    /// What this sweep's window has counted.
    delivered: Volume,
    /// As they are now if that matters, and otherwise as of the last poll.
    queues: Vec<Queue>,
}

impl<'d> Deliveries<'d, '_> {
    /// `gap_end_ms` is set if there is a time since the last sweep that no window covers.
    pub fn follow(&self, gap_end_ms: Option<i64>, changes: &mut Changes) -> Result<(), Pending> {
        let groups = Vec::from_iter(
            self.readings
                .keys
                .keys()
                .filter_map(|key| self.group(key, gap_end_ms.is_some())),
        );
        self.index.ask.wait()?;
        let uncounted = self.count_pop(&groups, changes)?;
        if let Some(end_ms) = gap_end_ms {
            self.estimate_gap(&groups, end_ms, changes)?;
        }
        // Deliveries that came after the tick and before the offsets were read.
        let in_window = total(groups.iter().map(|group| group.delivered.messages));
        let in_window = self
            .readings
            .windows
            .as_ref()
            .map_or(0, |it| it.all_gets)
            .max(in_window);
        let after_tick = self
            .next
            .gets
            .saturating_sub(self.last.gets)
            .saturating_sub(in_window);
        for group in groups {
            let (key, is_listed) = (
                group.key,
                !group.committed.is_empty() || group.delivered.messages > 0,
            );
            let is_checked = gap_end_ms.is_none() && !uncounted.contains_key(key);
            let skipped = group.skipped().saturating_sub(after_tick);
            let is_reset = is_checked
                && skipped > 0
                && group.held.was_behind
                && !group.is_filtered()
                && !self.may_slaves_deliver();
            if is_reset {
                changes.note(HappeningKind::Reset, key, Some(signed(group.skipped())));
            }
            let estimated = uncounted.get(key).copied().unwrap_or(0);
            let cursor = group.moved(is_checked && !is_reset, gap_end_ms.is_some(), estimated);
            let is_kept = is_listed || self.is_online(key);
            edit(
                &mut changes.deliveries,
                &self.state.deliveries,
                key,
                is_kept.then_some(cursor),
            );
        }
        Ok(())
    }

    fn is_online(&self, key: &Name) -> bool {
        self.readings.keys.get(key).is_some_and(Option::is_some)
    }

    /// A slave's window ends at another time, so offsets can move for deliveries that are yet to be
    /// counted.
    fn may_slaves_deliver(&self) -> bool {
        let mut others = self
            .state
            .progress
            .processes
            .iter()
            .filter(|(address, _)| *address != self.context.address);
        others.any(|(_, process)| process.risen_ms > self.last.deliveries_ms - 60_000)
    }

    fn group(&self, key: &'d Name, is_gap: bool) -> Option<Group<'d>> {
        let topic = Name::from(split_key(key)?.0);
        let window = self
            .readings
            .windows
            .as_ref()
            .ok()
            .and_then(|it| it.gets.get(key));
        let mut held = self.state.deliveries.get(key).cloned().unwrap_or_default();
        if let Some(Some((clients, filter))) = self.readings.keys.get(key) {
            held.filter = (*filter).clone();
            held.broadcast_clients = if clients.is_broadcasting {
                clients.count
            } else {
                0
            };
        }
        let polled = self
            .state
            .topics
            .get(&topic)
            .into_iter()
            .flat_map(|it| it.listed());
        let mut group = Group {
            key,
            committed: self.offsets.get(key).map_or(&[], |offsets| offsets),
            delivered: window.map_or(Volume::default(), |it| Volume {
                messages: it.amount,
                bytes: it.extra,
            }),
            queues: polled.collect(),
            held,
            topic,
        };
        let has_acks = self
            .readings
            .windows
            .as_ref()
            .is_ok_and(|it| it.acks.get(key).is_some_and(|acks| *acks > 0));
        let raw_progress = group.raw_progress();
        let is_unexplained =
            raw_progress > group.counted() && !(group.is_filtered() && window.is_some());
        if has_acks
            || is_unexplained
            || (is_gap && (*group.committed != *group.held.offsets || group.is_broadcasting()))
        {
            let readable = self
                .readings
                .topics
                .names
                .get(&group.topic)
                .copied()
                .unwrap_or(0);
            let queues = self
                .index
                .ask
                .queues(&self.context.listing.name, &group.topic, readable);
            group.queues = queues.unwrap_or_default();
        } else {
            // The last poll may be older than these offsets.
            for queue in &mut group.queues {
                queue.max = queue
                    .max
                    .max(offset_in(group.committed, queue.id).unwrap_or(0));
            }
        }
        Some(group)
    }

    /// Under `popConsumerKVServiceEnable` a broker counts acks, but no deliveries, not even in its
    /// total. Returns the messages that were counted for such groups.
    fn count_pop(
        &self,
        groups: &[Group<'d>],
        changes: &mut Changes,
    ) -> Result<BTreeMap<&'d Name, u64>, Pending> {
        let windows = self.readings.windows.as_ref().ok();
        let Some(windows) = windows.filter(|_| self.index.release.may_not_count_pop()) else {
            return Ok(BTreeMap::new());
        };
        let mut popped = Vec::new();
        for group in groups
            .iter()
            .filter(|group| !windows.gets.contains_key(group.key))
        {
            let is_popping = || {
                self.index
                    .ask
                    .names(Request::PopGroups)
                    .is_ok_and(|keys| keys.contains(group.key))
            };
            match windows.acks.get(group.key) {
                Some(acks) => popped.push((group, acks.saturating_sub(group.held.uncommitted))),
                // It has not acked anything yet, so its offsets are all that there is.
                None if group.progress() > 0
                    && self.last.master == self.next.master
                    && is_popping() =>
                {
                    popped.push((group, group.progress()))
                }
                None => {}
            }
        }
        self.index.ask.wait()?;
        let busy = || popped.iter().filter(|(_, messages)| *messages > 0);
        let claims = Vec::from_iter(busy().map(|(group, messages)| group.latest(*messages)));
        let volumes = estimate::measure(&self.index, self.context.limits, &claims)?;
        let timeline = self.context.timeline(
            self.last.deliveries_ms..self.next.deliveries_ms,
            Quality::Estimated,
        );
        for ((group, messages), volume) in busy().zip(volumes) {
            let tally = Tally::new(0, *messages, volume.resized(*messages).bytes);
            changes.count_evenly(
                Source::Deliveries,
                &Subject::Gets(group.key.clone()),
                &timeline,
                tally,
            );
            changes.count_evenly(Source::GetCounter, &Subject::DailyGets, &timeline, tally);
        }
        if !claims.is_empty() {
            changes.cover(Source::Deliveries, &timeline);
            changes.cover(Source::GetCounter, &timeline);
        }
        let unacked = |(group, messages): &(&Group<'d>, u64)| match windows.acks.get(group.key) {
            Some(acks) => (group.key, group.held.uncommitted.saturating_sub(*acks)),
            None => (group.key, group.held.uncommitted.saturating_add(*messages)),
        };
        Ok(popped.iter().map(unacked).collect())
    }

    /// A group that broadcasts commits no offsets. It is taken to have kept up with its topic.
    fn claim<'g>(&self, group: &'g Group<'_>) -> Claim<'g> {
        let mut claim = group.claim();
        if group.is_broadcasting() && group.held.filter != Filter::Expression {
            for queue in &group.queues {
                let times = [self.last.deliveries_ms, self.next.deliveries_ms];
                let offsets =
                    times.map(|ms| self.index.offset_at(&group.topic, queue, ms).ok()?.offset());
                if let [Some(start), Some(end)] = offsets {
                    let queue = QueueName {
                        topic: group.topic.clone(),
                        id: queue.id,
                    };
                    claim.stretches.push(Stretch {
                        queue,
                        offsets: start.min(end)..end,
                    });
                }
            }
        }
        claim
    }

    fn estimate_gap(
        &self,
        groups: &[Group<'d>],
        end_ms: i64,
        changes: &mut Changes,
    ) -> Result<(), Pending> {
        let is_acked = |group: &&Group<'_>| {
            self.readings
                .windows
                .as_ref()
                .is_ok_and(|it| it.acks.contains_key(group.key))
        };
        let groups = Vec::from_iter(groups.iter().filter(|group| !is_acked(group)));
        let claims = Vec::from_iter(groups.iter().map(|group| self.claim(group)));
        self.index.ask.wait()?;
        let volumes = estimate::measure(&self.index, self.context.limits, &claims)?;
        let mut missing = Vec::from_iter(
            groups
                .iter()
                .zip(&claims)
                .zip(volumes)
                .map(|((group, claim), volume)| (claim.doubt, group.missing(volume))),
        );

        let counter_rise = signed(self.next.gets) - signed(self.last.gets);
        let in_window = total(groups.iter().map(|group| group.delivered.messages));
        let is_counter_whole = self.last.master == self.next.master;
        estimate::limit(
            &mut missing,
            counter_rise.max(0).unsigned_abs().saturating_sub(in_window),
            is_counter_whole,
        );

        let timeline = self.context.timeline(
            self.last.deliveries_ms.min(end_ms)..end_ms,
            Quality::Estimated,
        );
        for (group, (_, volume)) in groups.iter().zip(&missing) {
            let tally = Tally::new(0, volume.messages, volume.bytes);
            changes.count_evenly(
                Source::Deliveries,
                &Subject::Gets(group.key.clone()),
                &timeline,
                tally,
            );
        }
        changes.cover(Source::Deliveries, &timeline);
        let sweeps = &mut changes.progress.sweeps;

        if let Some(lost) = sweeps.lost_gets.as_mut().filter(|_| !is_counter_whole) {
            let from_slaves = groups.iter().map(|group| group.held.from_slaves);
            let all = total(
                missing
                    .iter()
                    .map(|(_, volume)| volume.messages)
                    .chain(from_slaves)
                    .chain([in_window]),
            );
            // Each slice sees the counters rise for all of them.
            let uncounted = signed(all).saturating_sub(counter_rise / i64::from(self.slice.count));
            lost.messages = lost.messages.saturating_add(uncounted);
        }
        Ok(())
    }
}

impl Group<'_> {
    /// The deliveries that have been counted, and that the last sweep's offsets did not include.
    fn counted(&self) -> u64 {
        total([
            self.held.uncommitted,
            self.held.from_slaves,
            self.delivered.messages,
        ])
    }

    fn is_broadcasting(&self) -> bool {
        self.held.broadcast_clients > 0 && self.committed.is_empty()
    }

    fn raw_progress(&self) -> u64 {
        let moved = |(queue, offset): &(u32, u64)| {
            offset.checked_sub(offset_in(&self.held.offsets, *queue)?)
        };
        total(self.committed.iter().filter_map(moved))
    }

    /// The messages that its offsets have passed and that the queues still hold, each with whether
    /// the start is known. An offset past the end of its queue is no evidence.
    fn passed(&self) -> impl Iterator<Item = (Stretch, bool)> {
        self.queues.iter().filter_map(|queue| {
            let end = offset_in(self.committed, queue.id).filter(|end| *end <= queue.max)?;
            let start = offset_in(&self.held.offsets, queue.id);
            let offsets = start.unwrap_or(0).max(queue.min)..end;
            let queue = QueueName {
                topic: self.topic.clone(),
                id: queue.id,
            };
            (!offsets.is_empty()).then_some((Stretch { queue, offsets }, start.is_some()))
        })
    }

    fn progress(&self) -> u64 {
        let known = self.passed().filter(|(_, is_known)| *is_known);
        total(known.map(|(stretch, _)| stretch.offsets.end - stretch.offsets.start))
    }

    fn skipped(&self) -> u64 {
        self.progress().saturating_sub(self.counted())
    }

    /// Whether it has been seen to be delivered far fewer messages than its offsets pass.
    fn has_hidden_filter(&self) -> bool {
        let DeliveryCursor {
            recent_deliveries,
            recent_progress,
            ..
        } = self.held;
        recent_progress >= FEWEST_TO_LEARN_FROM && recent_deliveries < scale(recent_progress, 4, 5)
    }

    fn is_filtered(&self) -> bool {
        self.held.filter != Filter::All || self.has_hidden_filter()
    }

    fn claim(&self) -> Claim<'_> {
        let has_unknown_start = self.passed().any(|(_, is_known)| !is_known);
        Claim {
            stretches: self.passed().map(|(stretch, _)| stretch).collect(),
            filter: &self.held.filter,
            recent_share: (self.held.recent_deliveries, self.held.recent_progress),
            doubt: match self.held.was_behind {
                _ if has_unknown_start => Doubt::UnknownStart,
                true => Doubt::MaybeReset,
                false => Doubt::None,
            },
        }
    }

    /// About so many messages that end at its offsets, to take an average size from.
    fn latest(&self, messages: u64) -> Claim<'_> {
        let each = messages.div_ceil(self.queues.len().max(1) as u64);
        let stretch = |queue: &Queue| {
            let end = offset_in(self.committed, queue.id)
                .filter(|end| *end > queue.min)
                .map_or(queue.max, |end| end.min(queue.max));
            let offsets = end.saturating_sub(each).max(queue.min)..end;
            Stretch {
                queue: QueueName {
                    topic: self.topic.clone(),
                    id: queue.id,
                },
                offsets,
            }
        };
        Claim {
            stretches: self.queues.iter().map(stretch).collect(),
            filter: &self.held.filter,
            recent_share: (self.held.recent_deliveries, self.held.recent_progress),
            doubt: Doubt::None,
        }
    }

    /// What has not been counted of `passed`, the messages that its offsets have passed.
    fn missing(&self, mut passed: Volume) -> Volume {
        if !matches!(self.held.filter, Filter::Tags(_)) && self.has_hidden_filter() {
            passed = passed.resized(scale(
                passed.messages,
                self.held.recent_deliveries,
                self.held.recent_progress,
            ));
        }
        if self.is_broadcasting() {
            passed = passed.resized(
                passed
                    .messages
                    .saturating_mul(self.held.broadcast_clients.into()),
            );
        }
        let earlier = (self.held.uncommitted - self.still_uncommitted())
            .saturating_add(self.held.from_slaves);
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
        self.held.uncommitted.min(self.lag())
    }

    fn lag(&self) -> u64 {
        lag_of(self.queues.iter().copied(), self.committed)
    }

    /// `unacked` is set for a group whose deliveries the broker does not count.
    fn moved(self, is_typical: bool, is_gap: bool, unacked: u64) -> DeliveryCursor {
        let (progress, lag) = (self.progress(), self.lag());
        let delivered = self
            .delivered
            .messages
            .saturating_add(self.held.from_slaves);
        let uncommitted = match is_gap {
            _ if self.committed.is_empty() && self.held.broadcast_clients > 0 => 0,
            true => self.still_uncommitted(),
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
            true => Some((pair.0, offset_in(&self.held.offsets, pair.0)?)),
            false => Some(*pair),
        };
        let recent = |held: u64, new: u64| match is_typical && (progress > 0 || delivered > 0) {
            true => (held - held / 8).saturating_add(new),
            false => held,
        };
        DeliveryCursor {
            offsets: Offsets::from_iter(self.committed.iter().filter_map(believed)),
            uncommitted: uncommitted.max(unacked),
            from_slaves: 0,
            was_behind: lag > uncommitted.saturating_add(delivered),
            was_delivered_to: delivered > 0,
            recent_deliveries: recent(self.held.recent_deliveries, delivered),
            recent_progress: recent(self.held.recent_progress, progress),
            ..self.held
        }
    }
}
