//! Counts a master's puts from the max offsets of its queues, and says how well they are known.

use super::rises::{CountedTopic, RiseCounter, source_of};
use super::topics::TopicReadings;
use crate::error::Quoted;
use crate::model::{HappeningKind, MASTER, Quality, Source};
use crate::rocketmq::collector::decide::changes::{Changes, edit};
use crate::rocketmq::collector::decide::expiry::RetainedMessages;
use crate::rocketmq::collector::decide::readings::{Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::{MOST_UNINDEXED_BYTES, NodeReport};
use crate::rocketmq::collector::decide::ticks::WINDOW_MS;
use crate::rocketmq::collector::decide::{Context, total};
use crate::rocketmq::collector::request::{Answer, Failure, Name};
use crate::rocketmq::collector::state::{BrokerState, Since, TopicCursor};

/// Returns why some topics could not be counted, if so. They catch up at a later poll.
pub fn count(
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    report: &NodeReport,
    topics: &TopicReadings<'_>,
    changes: &mut Changes,
) -> Result<Option<Failure>, Pending> {
    let counter = RiseCounter::new(state, context, ask, report, topics, changes);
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
    let has_unread = outcomes.iter().any(|(_, it)| !matches!(it, Ok(Some(_))));
    let counted = || {
        outcomes
            .iter()
            .filter(|(_, outcome)| matches!(outcome, Ok(Some(_))))
    };
    let mut whole_from_ms = i64::MIN;
    if counter.since.is_backfill {
        let queues = counted()
            .filter_map(|(name, _)| Some((*name, &topics.read.get(name)?.as_ref().ok()?[..])));
        let holdings = RetainedMessages::read(&counter.index, report, queues, &counter.timeline);
        whole_from_ms = holdings.whole_from_ms().max(holdings.existed_from_ms());
    }
    ask.wait()?;
    // If no topic could be read, this counts as a missed poll, and the cursors stay as they are.
    if topics.is_whole && failure.is_some() && outcomes.iter().all(|(_, outcome)| outcome.is_err())
    {
        return Ok(failure);
    }

    // A slave that merely stands in may lag behind a master that is out of sight.
    let mut is_exact = context.node == MASTER || report.is_active;
    // If a queue or a master has gone, its puts since the last poll have gone too. Only the
    // broker's own put counter shows whether there were any.
    let mut has_removal = false;
    let mut found = state.progress.head.explained_puts;
    let is_noteworthy = context.node == MASTER && !counter.since.is_backfill;
    for (name, outcome) in outcomes {
        let stored = state.topics.get(name);
        let cursor = match outcome {
            Ok(Some(counted)) => {
                is_exact &= counted.is_exact && stored.is_none_or(|stored| stored.behind.is_none());
                has_removal |= counted.jump < 0 || has_lost_queue(stored, &counted);
                found = found.saturating_add(total(counted.messages.iter().copied()));
                if counted.has_old_messages {
                    forget_group_offsets(state, name, changes);
                }
                if counted.has_doubtful_cut {
                    whole_from_ms = i64::MAX;
                }
                counter.record(name, stored, &counted, report, changes);
                if is_noteworthy {
                    note_changes(name, stored, &counted, changes);
                }
                counted.cursor
            }
            unread => {
                is_exact = false;
                changes.wants_poll |= unread.is_ok();
                let mut cursor = stored.cloned().unwrap_or_default();
                cursor.behind.get_or_insert(Since {
                    at_ms: counter.read_ms,
                    ..counter.since
                });
                cursor
            }
        };
        store(state, name, cursor, changes);
    }
    for (name, stored) in state
        .topics
        .iter()
        .filter(|(name, _)| !topics.listed.names.contains_key(name))
    {
        if let Ok(counted) = counter.count_topic(name, Some(stored), &[]) {
            has_removal |= has_lost_queue(Some(stored), &counted);
            if is_noteworthy {
                note_changes(name, Some(stored), &counted, changes);
            }
            store(state, name, counted.cursor, changes);
        }
    }

    let mut timeline = counter.timeline;
    // Puts that race with a poll blur the comparison. A removal is rare, so any doubt counts then.
    let (puts, slack) = match has_removal {
        true => (topics.puts_after, 0),
        false => (report.puts, state.run.raced_puts),
    };
    let is_short =
        topics.is_same_master && puts.is_none_or(|puts| puts > found.saturating_add(slack));
    let has_lost_puts = is_short && (has_removal || !counter.is_same_list);
    let is_unindexed = topics.unindexed_bytes > MOST_UNINDEXED_BYTES;
    let held_since_ms = state.progress.head.unindexed_since_ms;
    // The last poll may have missed the start of this, if its second request 28 failed.
    let new_since_ms = is_unindexed.then_some(counter.read_ms - context.interval_ms() - WINDOW_MS);
    changes.progress.head.unindexed_since_ms = held_since_ms
        .filter(|_| is_unindexed || has_unread)
        .or(new_since_ms);
    if is_noteworthy && (has_removal || has_lost_puts) {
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
    let are_late = is_unindexed || held_since_ms.is_some();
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

fn store(state: &BrokerState, name: &Name, cursor: TopicCursor, changes: &mut Changes) {
    let cursor = (cursor != TopicCursor::default()).then_some(cursor);
    edit(&mut changes.topics, &state.topics, name, cursor);
}

/// The groups' offsets have jumped with their topic's, so no estimate may start from the old ones.
fn forget_group_offsets(state: &BrokerState, topic: &str, changes: &mut Changes) {
    let prefix = Name::from(format!("{topic}@"));
    let later = state.deliveries.range(prefix.clone()..);
    for (key, cursor) in later.take_while(|(key, _)| key.starts_with(&*prefix)) {
        let mut cursor = cursor.clone();
        cursor.offsets = [].into();
        changes.deliveries.insert(key.clone(), Some(cursor));
    }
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

fn has_lost_queue(stored: Option<&TopicCursor>, counted: &CountedTopic) -> bool {
    stored.is_some_and(|stored| stored.listed().count() > counted.cursor.listed().count())
}

fn note_changes(
    name: &str,
    stored: Option<&TopicCursor>,
    counted: &CountedTopic,
    changes: &mut Changes,
) {
    let is_backfill = stored
        .and_then(|stored| stored.behind)
        .is_some_and(|since| since.is_backfill);
    let (kind, size) = match (stored.is_some_and(is_listed), is_listed(&counted.cursor)) {
        (false, true) if !is_backfill => (HappeningKind::Created, None),
        (true, false) => (HappeningKind::Deleted, None),
        (true, true) if counted.jump != 0 => (HappeningKind::OffsetJump, Some(counted.jump)),
        _ => return,
    };
    changes.note(kind, name, size);
}

fn move_head(report: &NodeReport, topics: &TopicReadings<'_>, changes: &mut Changes) {
    let (head, run) = (&mut changes.progress.head, &mut changes.run);
    head.topics_ms = Some(changes.now_ms);
    head.master = Some(topics.master.clone());
    head.topics_version = topics.listed.version.cloned();
    head.explained_puts = head.explained_puts.saturating_add(topics.rise);
    run.partial_polls = run.partial_polls.map(|polls| polls + 1);
    if topics.is_whole {
        // Puts that the queues do not show yet must still support a later rise.
        if !(topics.unindexed_bytes > 0 && topics.is_same_master)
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
