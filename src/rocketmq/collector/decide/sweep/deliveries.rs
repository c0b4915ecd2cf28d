//! Compares each group's deliveries with its committed offsets, at every sweep of a master.
//!
//! While each window starts where the last one ended, the comparison only detects resets and keeps
//! the cursors up to date. After a gap, or where the broker does not count a group's deliveries,
//! they are estimated from the offsets.

use std::collections::BTreeMap;

use super::estimate::{self, Claim};
use super::group::GroupProgress;
use super::windows::SliceReadings;
use crate::model::{HappeningKind, Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::decide::changes::{Changes, edit};
use crate::rocketmq::collector::decide::index::{Index, Stretch, Volume};
use crate::rocketmq::collector::decide::readings::Pending;
use crate::rocketmq::collector::decide::{Context, signed, split_key, total};
use crate::rocketmq::collector::replies::{Filter, GroupOffsets};
use crate::rocketmq::collector::request::{Name, Request};
use crate::rocketmq::collector::state::{BrokerState, Slice, SliceCursor, offset_in};

pub struct Deliveries<'d, 'a> {
    pub state: &'d BrokerState,
    pub context: &'d Context<'d>,
    pub index: Index<'d, 'a>,
    pub slice: Slice,
    pub last: &'d SliceCursor,
    pub next: &'d SliceCursor,
    pub offsets: &'d GroupOffsets,
    pub readings: &'d SliceReadings<'a>,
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
        // An old release leaves a key's first seconds out of its window.
        let may_be_short = |group: &GroupProgress<'_>| {
            !self.index.release.has_whole_windows() && !group.stored.was_delivered_to
        };
        match gap_end_ms {
            Some(end_ms) => self.estimate(&groups, |_| true, end_ms, changes)?,
            None if groups.iter().any(may_be_short) => {
                self.estimate(&groups, may_be_short, self.next.deliveries_ms, changes)?;
            }
            None => {}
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
            let is_checked =
                gap_end_ms.is_none() && !uncounted.contains_key(key) && !may_be_short(&group);
            let skipped = group.skipped().saturating_sub(after_tick);
            let is_reset = is_checked
                && skipped > 0
                && group.stored.was_behind
                && !group.is_filtered()
                && !self.may_slaves_deliver();
            if is_reset {
                changes.note(HappeningKind::Reset, key, Some(signed(group.skipped())));
            }
            let estimated = uncounted.get(key).copied().unwrap_or(0);
            let cursor =
                group.next_cursor(is_checked && !is_reset, gap_end_ms.is_some(), estimated);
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

    fn group(&self, key: &'d Name, is_gap: bool) -> Option<GroupProgress<'d>> {
        let topic = Name::from(split_key(key)?.0);
        let window = self
            .readings
            .windows
            .as_ref()
            .ok()
            .and_then(|it| it.gets.get(key));
        let mut stored = self.state.deliveries.get(key).cloned().unwrap_or_default();
        if let Some(Some((clients, filter))) = self.readings.keys.get(key) {
            stored.filter = (*filter).clone();
            stored.broadcast_clients = if clients.is_broadcasting {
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
        let mut group = GroupProgress {
            key,
            committed: self.offsets.get(key).map_or(&[], |offsets| offsets),
            delivered: window.map_or(Volume::default(), |it| Volume {
                messages: it.amount,
                bytes: it.extra,
            }),
            queues: polled.collect(),
            stored,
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
            || (is_gap && (*group.committed != *group.stored.offsets || group.is_broadcasting()))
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
        groups: &[GroupProgress<'d>],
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
                Some(acks) => popped.push((group, acks.saturating_sub(group.stored.uncommitted))),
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
            changes.count_deliveries(group.key, &timeline, tally);
            changes.count_daily_gets(&timeline, *messages);
        }
        if !claims.is_empty() {
            changes.cover(Source::Deliveries, &timeline);
            changes.cover(Source::GetCounter, &timeline);
        }
        let unacked =
            |(group, messages): &(&GroupProgress<'d>, u64)| match windows.acks.get(group.key) {
                Some(acks) => (group.key, group.stored.uncommitted.saturating_sub(*acks)),
                None => (
                    group.key,
                    group.stored.uncommitted.saturating_add(*messages),
                ),
            };
        Ok(popped.iter().map(unacked).collect())
    }

    /// A group that broadcasts commits no offsets. It is taken to have kept up with its topic.
    fn claim<'g>(&self, group: &'g GroupProgress<'_>) -> Claim<'g> {
        let mut claim = group.claim();
        if group.is_broadcasting() && group.stored.filter != Filter::Expression {
            for queue in &group.queues {
                let times = [self.last.deliveries_ms, self.next.deliveries_ms];
                let offsets =
                    times.map(|ms| self.index.offset_at(&group.topic, queue, ms).ok()?.offset());
                if let [Some(start), Some(end)] = offsets {
                    let stretch = Stretch::new(&group.topic, queue, start.min(end)..end);
                    claim.stretches.push(stretch);
                }
            }
        }
        claim
    }

    /// Counts what the offsets of the wanted groups show to be missing from their windows.
    fn estimate(
        &self,
        groups: &[GroupProgress<'d>],
        is_wanted: impl Fn(&GroupProgress<'_>) -> bool,
        end_ms: i64,
        changes: &mut Changes,
    ) -> Result<(), Pending> {
        let is_acked = |group: &&GroupProgress<'_>| {
            self.readings
                .windows
                .as_ref()
                .is_ok_and(|it| it.acks.contains_key(group.key))
        };
        let in_window = total(groups.iter().map(|group| group.delivered.messages));
        let groups = Vec::from_iter(
            groups
                .iter()
                .filter(|group| is_wanted(group) && !is_acked(group)),
        );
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
            changes.count_deliveries(group.key, &timeline, tally);
        }
        changes.cover(Source::Deliveries, &timeline);
        let sweeps = &mut changes.progress.sweeps;

        if let Some(lost) = sweeps.lost_gets.as_mut().filter(|_| !is_counter_whole) {
            // Where nothing is missing, a slave's deliveries may be from before the last sweep.
            let passed = groups
                .iter()
                .zip(&missing)
                .filter(|(_, it)| it.1.messages > 0);
            let passed =
                passed.map(|(group, it)| it.1.messages.saturating_add(group.stored.from_slaves));
            let all = total(passed.chain([in_window]));
            // Each slice sees the counters rise for all of them.
            let uncounted = signed(all).saturating_sub(counter_rise / i64::from(self.slice.count));
            lost.messages = lost.messages.saturating_add(uncounted);
        }
        Ok(())
    }
}
