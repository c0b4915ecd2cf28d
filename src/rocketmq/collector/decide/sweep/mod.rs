//! One sweep of one node: counts deliveries and bytes from its minute windows, and notes any time
//! that the windows leave out, so that it can be estimated.

mod bytes;
mod deliveries;
mod estimate;
mod group;
mod minute;
mod slave;
mod windows;

use self::bytes::count_bytes;
use self::deliveries::Deliveries;
use self::minute::{SweptMinute, was_only_master};
use self::slave::{count_slave, is_quiet};
use self::windows::{SliceReadings, SliceWindows, Unread, WindowReader};
use crate::model::{Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::decide::changes::{Changes, Subject};
use crate::rocketmq::collector::decide::index::Index;
use crate::rocketmq::collector::decide::readings::{Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::{MOST_UNINDEXED_BYTES, NodeReport};
use crate::rocketmq::collector::decide::ticks::{STEP_MS, Tick, WINDOW_MS};
use crate::rocketmq::collector::decide::{Context, split_key, total};
use crate::rocketmq::collector::replies::GroupOffsets;
use crate::rocketmq::collector::request::{Name, Order, optional};
use crate::rocketmq::collector::state::{
    BrokerState, DeliveryCursor, ProcessId, Since, SliceCursor, TickSearch, WindowCursor, lag_of,
};
use crate::time::length_ms;

const SLICES: usize = 6;
/// If a sweep of no more keys than this is slow, the broker is stalling, and slices would not help.
const FEWEST_KEYS_TO_SLICE: usize = 50;

/// Creates the first sweep cursor. A store that was upgraded from format 1 starts from its last
/// stored poll. Otherwise deliveries start now, and bytes at the start of the backfill.
pub fn begin(state: &BrokerState, context: &Context<'_>, changes: &mut Changes) {
    if !changes.progress.sweeps.slices.is_empty() {
        return;
    }
    let head = &state.progress.head;
    let bytes = head.topics_ms.map(|at_ms| Since {
        at_ms,
        is_backfill: false,
    });
    let master = head
        .master
        .as_ref()
        .or(changes.progress.head.master.as_ref());
    let slice = SliceCursor {
        master: master.cloned().unwrap_or_default(),
        deliveries_ms: head.groups_ms.unwrap_or(changes.now_ms),
        estimated_until_ms: 0,
        bytes: bytes.unwrap_or_else(|| context.backfill_since(changes.now_ms)),
        gets: if head.groups_ms.is_some() {
            0
        } else {
            changes.progress.sweeps.gets
        },
    };
    changes.progress.sweeps.slices.push(slice);

    let now = changes
        .groups
        .iter()
        .filter_map(|(key, offsets)| Some((key, offsets.as_ref()?)));
    for (key, offsets) in now
        .filter(|_| head.groups_ms.is_none())
        .chain(&state.groups)
    {
        let topic = split_key(key).and_then(|(topic, _)| changes.topics.get(topic)?.as_ref());
        let cursor = DeliveryCursor {
            offsets: offsets.clone(),
            was_behind: topic.is_some_and(|topic| lag_of(topic.listed(), offsets) > 0),
            ..DeliveryCursor::default()
        };
        changes.deliveries.insert(key.clone(), Some(cursor));
    }
    if changes.topics.len() + changes.deliveries.len() > context.limits.keys_per_sweep {
        use_slices(changes);
    }
}

/// From now on a sixth of the keys are read at each tick, since all would not fit between two.
fn use_slices(changes: &mut Changes) {
    let progress = &mut changes.progress;
    if let [only] = &progress.sweeps.slices[..] {
        progress.sweeps.slices = vec![only.clone(); SLICES];
        for windows in progress
            .processes
            .values_mut()
            .filter_map(|it| it.windows.as_mut())
        {
            if let Some(end_ms) = windows.ends.get(&0).copied() {
                windows
                    .ends
                    .extend((0..SLICES as u8).map(|index| (index, end_ms)));
            }
        }
    }
}

pub fn sweep(
    tick: Tick,
    state: &BrokerState,
    context: &Context<'_>,
    ask: &Lookup<'_>,
    changes: &mut Changes,
) -> Result<(), Pending> {
    let no_offsets = GroupOffsets::new();
    let offsets = match context.is_master() {
        true => optional(ask.group_offsets()).map(|offsets| offsets.unwrap_or(&no_offsets)),
        false => {
            ask.urgently_from(tick.after(STEP_MS));
            Ok(&no_offsets)
        }
    };
    ask.wait()?;
    let table = ask.runtime(Order::Before);
    ask.wait()?;
    let (Ok(offsets), Ok(table)) = (offsets, table) else {
        return Ok(());
    };
    let (report, progress) = (NodeReport::of(table), &state.progress);
    let id = ProcessId {
        address: context.address.clone(),
        boot_ms: report.boot_ms.or(tick.boot_ms),
    };
    let process = progress
        .processes
        .get(context.address)
        .filter(|it| it.boot_ms == id.boot_ms);
    let is_known_master = !context.is_master() || progress.head.master.as_ref() == Some(&id);
    let Some((process, cursor)) = process
        .and_then(|it| Some((it, it.windows.as_ref()?)))
        .filter(|_| is_known_master)
    else {
        // Only a poll takes note of a restart or a failover.
        changes.wants_poll = true;
        return Ok(());
    };
    let slice = progress.sweeps.slices.get(usize::from(tick.slice.index));
    let Some(slice) = slice.filter(|_| {
        progress.sweeps.slices.len() == usize::from(tick.slice.count) && tick.boot_ms == id.boot_ms
    }) else {
        return Ok(());
    };

    // A poll reads the uptime again, and the next one may be an hour away.
    changes.wants_poll |= !tick.is_precise;
    let minute = SweptMinute::of(
        tick,
        cursor,
        changes.now_ms + tick.steady_ms - length_ms(context.start.steady),
    );
    changes.now_ms = minute.ms.end;
    if !context.is_master() && is_quiet(process, &report, minute.unread_since_ms) {
        end_window(tick, context, changes);
        return Ok(());
    }
    let reader = WindowReader {
        tick,
        now_ms: minute.ms.end,
        state,
        context,
        ask,
        report: &report,
    };
    let Ok(mut readings) = reader.read(offsets)? else {
        return Ok(());
    };
    let unread = readings.windows.as_ref().err().copied();
    note_unexpected_tick(tick, context, unread, changes);
    if may_try_next_tick(tick, context, unread, changes) {
        return Ok(());
    }
    let mut quality = readings.quality;
    if let Ok(windows) = &mut readings.windows {
        if minute.gap_ms.is_none() {
            leave_out_earlier_gets(state, offsets, cursor, windows);
        }
        if windows.has_unexplained {
            quality = Quality::Estimated;
        }
    }

    if context.is_master() {
        let gets = progress
            .sweeps
            .gets
            .saturating_add(report.gets.unwrap_or(process.gets))
            .saturating_sub(process.gets);
        let next = SliceCursor {
            master: id,
            deliveries_ms: minute.ms.end,
            estimated_until_ms: slice.estimated_until_ms,
            bytes: Since {
                at_ms: minute.ms.end,
                is_backfill: false,
            },
            gets,
        };
        let gap_end_ms = count_windows(context, &minute, slice, &next, &readings, quality, changes);
        let bytes = count_bytes(tick, context, &minute, slice, &next, &readings, changes);
        let index = Index::new(ask, &report, progress.clock.skew());
        let deliveries = Deliveries {
            state,
            context,
            index,
            slice: tick.slice,
            last: slice,
            next: &next,
            offsets,
            readings: &readings,
        };
        deliveries.follow(gap_end_ms, changes)?;
        // If the node has stopped answering, or is rebuilding its queues, the estimate lacks its
        // evidence. The gap then stays open.
        let is_sound = |table| NodeReport::of(table).unindexed_bytes <= MOST_UNINDEXED_BYTES;
        if gap_end_ms.is_some() && !ask.runtime(Order::Last).is_ok_and(is_sound) {
            *changes = Changes::new(state, context);
            return Ok(());
        }
        if let Some(slice) = changes
            .progress
            .sweeps
            .slices
            .get_mut(usize::from(tick.slice.index))
        {
            let estimated_until_ms = gap_end_ms.map_or(next.estimated_until_ms, |_| minute.ms.end);
            *slice = SliceCursor {
                estimated_until_ms,
                bytes,
                ..next
            };
        }
        settle_lost_gets(context, changes);
    } else {
        count_slave(state, context, &minute, slice, &readings, quality, changes);
    }
    end_window(tick, context, changes);
    let keys = state.topics.len() + state.deliveries.len();
    if keys > context.limits.keys_per_sweep
        || (unread == Some(Unread::TooSlow) && keys > FEWEST_KEYS_TO_SLICE)
    {
        use_slices(changes);
    }
    Ok(())
}

/// A node's first window can include up to 10 s of gets from before collecting began. The excess is
/// the window's gets less the rise of the node's get counter since then. Groups whose committed
/// offsets are unchanged are taken to be its cause: their gets are left out, but only if together
/// they do not exceed it.
fn leave_out_earlier_gets(
    state: &BrokerState,
    offsets: &GroupOffsets,
    cursor: &WindowCursor,
    windows: &mut SliceWindows,
) {
    let Some(counter) = windows.counter.filter(|_| cursor.gets_before > 0) else {
        return;
    };
    let earlier = (windows.all_gets).saturating_sub(counter.saturating_sub(cursor.gets_before));
    let is_unmoved = |key: &Name| {
        let both = state.deliveries.get(key).zip(offsets.get(key));
        both.is_some_and(|(stored, now)| now.iter().all(|pair| stored.offsets.contains(pair)))
    };
    let unmoved = windows.gets.iter().filter(|(key, _)| is_unmoved(key));
    let messages = total(unmoved.map(|(_, tally)| tally.amount));
    if messages <= earlier {
        windows.all_gets -= messages;
        let unmoved = windows.gets.iter_mut().filter(|(key, _)| is_unmoved(key));
        unmoved.for_each(|(_, tally)| *tally = Tally::default());
    }
}

/// Counts a master's deliveries and send-backs. Returns `None` if they follow on from the last
/// sweep's, and otherwise the end of the time that is left to estimate.
fn count_windows(
    context: &Context<'_>,
    minute: &SweptMinute,
    last: &SliceCursor,
    next: &SliceCursor,
    readings: &SliceReadings<'_>,
    quality: Quality,
    changes: &mut Changes,
) -> Option<i64> {
    let Ok(windows) = &readings.windows else {
        return Some(minute.ms.end);
    };
    let has_met = minute.meets(last, next);
    let start_ms = if has_met {
        last.deliveries_ms
    } else {
        minute.ms.start.max(last.deliveries_ms)
    };
    let ms = start_ms.min(minute.ms.end)..minute.ms.end;
    let timeline = context.of_window(ms.clone(), quality);
    for (key, tally) in windows
        .gets
        .iter()
        .filter(|(key, _)| readings.keys.contains_key(*key))
    {
        changes.count_deliveries(key, &timeline, *tally);
    }
    changes.cover(Source::Deliveries, &timeline);
    let timeline = context.of_window(ms, readings.quality);
    for (key, messages) in windows
        .send_backs
        .iter()
        .filter(|(key, _)| readings.keys.contains_key(key))
    {
        let tally = Tally::new(*messages, *messages, 0);
        changes.count_evenly(
            Source::SendBacks,
            &Subject::SendBacks(key.clone()),
            &timeline,
            tally,
        );
    }
    changes.cover(Source::SendBacks, &timeline);
    // Another master may have delivered during this window too.
    let is_alone = was_only_master(context, last, next) && start_ms > last.deliveries_ms;
    (!has_met).then_some(if is_alone { start_ms } else { minute.ms.end })
}

/// Adds to the daily total the gets that the old master served after its last poll. They are known
/// once every slice has been swept on the new master.
fn settle_lost_gets(context: &Context<'_>, changes: &mut Changes) {
    let (master, sweeps) = (&changes.progress.head.master, &mut changes.progress.sweeps);
    let is_complete = sweeps
        .slices
        .iter()
        .all(|slice| Some(&slice.master) == master.as_ref());
    if let Some(lost) = sweeps.lost_gets.take_if(|_| is_complete) {
        let timeline = context.timeline(lost.ms, Quality::Estimated);
        changes.count_daily_gets(&timeline, lost.messages.max(0).unsigned_abs());
        changes.cover(Source::GetCounter, &timeline);
    }
}

fn note_unexpected_tick(
    tick: Tick,
    context: &Context<'_>,
    unread: Option<Unread>,
    changes: &mut Changes,
) {
    if let (Some(Unread::Ticked(steady)), Some(cursor)) = (unread, window_cursor(context, changes))
    {
        cursor.phase_ms = tick.uptime_ms + length_ms(steady) - tick.steady_ms;
    }
}

/// A sweep that was out of step with its tick counts nothing, because its offsets may include
/// deliveries that the next window has too. The window of the next tick leaves only 10 s to estimate.
/// After a minute of such sweeps, estimates are better than nothing.
fn may_try_next_tick(
    tick: Tick,
    context: &Context<'_>,
    unread: Option<Unread>,
    changes: &mut Changes,
) -> bool {
    let key = (context.address.clone(), tick.slice.index);
    let mistimed = &mut changes.run.mistimed_since_ms;
    if !matches!(unread, Some(Unread::Mistimed | Unread::Ticked(_))) {
        mistimed.remove(&key);
        return false;
    }
    tick.steady_ms - *mistimed.entry(key).or_insert(tick.steady_ms) < WINDOW_MS
}

fn end_window(tick: Tick, context: &Context<'_>, changes: &mut Changes) {
    changes.is_answered = true;
    let searches = &mut changes.run.tick_searches;
    if searches.get(context.address) == Some(&TickSearch::Failed) {
        searches.remove(context.address);
    }
    if let Some(cursor) = window_cursor(context, changes) {
        cursor.ends.insert(tick.slice.index, tick.uptime_ms);
    }
}

fn window_cursor<'c>(
    context: &Context<'_>,
    changes: &'c mut Changes,
) -> Option<&'c mut WindowCursor> {
    let process = changes.progress.processes.get_mut(context.address)?;
    process.windows.as_mut()
}
