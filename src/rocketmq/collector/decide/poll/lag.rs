//! What committed offsets show at a poll: lag, resets, and messages that expired unread.

use std::collections::BTreeSet;

use super::counter::ProcessChange;
use super::topics::TopicReadings;
use crate::model::stats::GROUP_LAG;
use crate::model::{HappeningKind, MASTER, Quality, Source};
use crate::rocketmq::collector::decide::changes::{Changes, edit};
use crate::rocketmq::collector::decide::readings::{Lookup, Pending};
use crate::rocketmq::collector::decide::{Context, signed, split_key};
use crate::rocketmq::collector::replies::{GroupOffsets, Offsets};
use crate::rocketmq::collector::request::{Name, Request};
use crate::rocketmq::collector::state::{BrokerState, TopicCursor, lag_of, offset_in};

/// What became of one group on one topic.
#[derive(Default)]
struct OffsetMovement {
    offsets: Vec<(u32, u64)>,
    expired_unread: u64,
    /// Messages that have expired, and that its offsets have passed since the last poll.
    expired_and_passed: u64,
    reset_back: u64,
    past_the_end: u64,
}

pub fn read(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    topics: &TopicReadings<'_>,
    groups: &GroupOffsets,
    process_change: ProcessChange,
    changes: &mut Changes,
) -> Result<(), Pending> {
    let mut live = Vec::from_iter(groups.iter().filter_map(|(key, committed)| {
        let (topic, group) = split_key(key)?;
        let (topic, _) = topics.listed.names.get_key_value(&Name::from(topic))?;
        Some((key, committed, *topic, group))
    }));
    // Before 5.0 a deleted group's offsets stay, so the list of groups decides.
    if !live.is_empty()
        && (topics.is_whole
            || live
                .iter()
                .any(|(key, ..)| !state.groups.contains_key(*key)))
    {
        let configured = ask.list(Request::Groups);
        ask.wait()?;
        match configured {
            Ok(listed) => {
                let names = BTreeSet::from_iter(listed.names.keys().map(|name| &***name));
                live.retain(|(.., group)| names.contains(group));
            }
            Err(failure) if failure.is_lasting() => {}
            Err(_) => live.retain(|(key, ..)| state.groups.contains_key(*key)),
        }
    }

    let last_ms = state.progress.head.groups_ms;
    let is_noteworthy = last_ms.is_some() && context.node == MASTER;
    for (key, committed, topic, _) in &live {
        let cursor = changes
            .topics
            .get(*topic)
            .map_or(state.topics.get(*topic), Option::as_ref);
        let Some(cursor) = cursor.filter(|cursor| cursor.behind.is_none()) else {
            continue;
        };
        let stored = state.groups.get(*key);
        let (lag, movement) = (
            lag_of(cursor.listed(), committed),
            follow(cursor, stored, committed),
        );
        changes.gauges.push((GROUP_LAG, (*key).clone(), Some(lag)));
        if is_noteworthy {
            note(
                key,
                stored.is_none(),
                &movement,
                topics.is_same_master.then_some(process_change.gets),
                changes,
            );
        }
        edit(
            &mut changes.groups,
            &state.groups,
            key,
            Some(movement.offsets.into()),
        );
    }
    for key in state.groups.keys() {
        if live
            .binary_search_by(|(live, ..)| (*live).cmp(key))
            .is_err()
        {
            changes.groups.insert(key.clone(), None);
            changes.gauges.push((GROUP_LAG, key.clone(), None));
            if is_noteworthy {
                changes.note(HappeningKind::Deleted, key, None);
            }
        }
    }

    let since_last = last_ms.map(|ms| ms..changes.now_ms);
    if let Some(ms) = since_last.filter(|ms| context.is_on_schedule(ms)) {
        changes
            .covered
            .push((MASTER, Source::Gauges, Quality::Observed, ms));
    }
    (changes.progress.head.groups_ms, changes.run.has_ended_lags) = (Some(changes.now_ms), false);
    Ok(())
}

fn follow(topic: &TopicCursor, stored: Option<&Offsets>, committed: &Offsets) -> OffsetMovement {
    let mut movement = OffsetMovement::default();
    for queue in topic.listed() {
        let raw = offset_in(committed, queue.id).unwrap_or(0);
        let offset = raw.max(queue.min);
        movement.offsets.push((queue.id, offset));
        let has_fallen = topic
            .queue(queue.id)
            .is_some_and(|it| it.missing_since_ms.is_some());
        let Some(before) = stored
            .and_then(|stored| offset_in(stored, queue.id))
            .filter(|_| !has_fallen)
        else {
            continue;
        };
        let mut add = |sum: fn(&mut OffsetMovement) -> &mut u64, count: u64| {
            let sum = sum(&mut movement);
            *sum = sum.saturating_add(count);
        };
        add(
            |it| &mut it.expired_unread,
            queue.min.saturating_sub(before.max(raw)),
        );
        if raw >= queue.min {
            add(
                |it| &mut it.expired_and_passed,
                queue.min.saturating_sub(before),
            );
        }
        if before <= queue.max {
            add(|it| &mut it.reset_back, before.saturating_sub(offset));
            if offset > queue.max {
                add(|it| &mut it.past_the_end, offset - before);
            }
        }
    }
    movement
}

/// Records the happenings in a group's offsets. `gets` is all that the master delivered since the
/// last poll, or `None` if it has restarted or changed.
fn note(
    key: &str,
    is_new: bool,
    movement: &OffsetMovement,
    gets: Option<u64>,
    changes: &mut Changes,
) {
    if is_new {
        changes.note(HappeningKind::Created, key, None);
    }
    // The group may have read those messages before they expired, but no more of them than the
    // broker delivered.
    let skipped = gets.map_or(0, |gets| movement.expired_and_passed.saturating_sub(gets));
    let lost = movement.expired_unread.saturating_add(skipped);
    if lost > 0 {
        changes.note(HappeningKind::Lost, key, Some(signed(lost)));
    }
    // A broker that is killed forgets its last commits, which is no reset.
    if movement.reset_back > 0 && gets.is_some() {
        changes.note(
            HappeningKind::Reset,
            key,
            Some(-signed(movement.reset_back)),
        );
    }
    if movement.past_the_end > 0 {
        let happening = changes.note(
            HappeningKind::Reset,
            key,
            Some(signed(movement.past_the_end)),
        );
        "past the end of a queue".clone_into(&mut happening.detail);
    }
}
