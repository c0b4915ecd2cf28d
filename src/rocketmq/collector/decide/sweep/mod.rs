//! One sweep of one node: counts deliveries and bytes from its minute windows, and notes any time
//! that the windows leave out, so that it can be estimated.

mod deliveries;
mod estimate;
mod group;
mod windows;

use std::ops::Range;

use self::deliveries::Deliveries;
use self::windows::{STEP_MS, SliceReadings, SliceWindows, Unread, WindowReader};
use crate::model::{MASTER, Quality, Source};
use crate::record::Tally;
use crate::rocketmq::collector::decide::changes::{Changes, Subject};
use crate::rocketmq::collector::decide::index::{Index, scale};
use crate::rocketmq::collector::decide::readings::{Lookup, Pending};
use crate::rocketmq::collector::decide::runtime::{MOST_UNINDEXED_BYTES, NodeReport};
use crate::rocketmq::collector::decide::ticks::{TICK_DOUBT_MS, TICK_MS, Tick, WINDOW_MS};
use crate::rocketmq::collector::decide::{Context, split_key, total};
use crate::rocketmq::collector::replies::GroupOffsets;
use crate::rocketmq::collector::request::{Name, Order, optional};
use crate::rocketmq::collector::state::{
    BrokerState, ByteGap, DeliveryCursor, Process, ProcessId, Since, SliceCursor, WindowCursor,
    lag_of,
};
use crate::time::length_ms;

const SLICES: usize = 6;
/// If a sweep of no more keys than this is slow, the broker is stalling, and slices would not help.
const FEWEST_KEYS_TO_SLICE: usize = 50;
/// Two runs can date the same tick differently, but by less than this.
const TICK_ERROR_MS: i64 = 3_000;
/// If gaps come faster than they can be filled, the oldest stay unknown.
const MOST_BYTE_GAPS: usize = 64;

/// The window that a sweep reads.
struct SweptMinute {
    /// On our clock. It starts no earlier than the process did.
    ms: Range<i64>,
    /// How long after the end of the node's last window it starts, by the node's uptime.
    gap_ms: Option<i64>,
    /// From when the node's deliveries have not been counted.
    unread_since_ms: i64,
}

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
        end_window(tick, context, None, changes);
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
    let unread = readings.windows.err();
    end_window(tick, context, unread, changes);
    let keys = state.topics.len() + state.deliveries.len();
    if keys > context.limits.keys_per_sweep
        || (unread == Some(Unread::TooSlow) && keys > FEWEST_KEYS_TO_SLICE)
    {
        use_slices(changes);
    }
    Ok(())
}

impl SweptMinute {
    fn of(tick: Tick, cursor: &WindowCursor, end_ms: i64) -> Self {
        let last_ms = cursor.ends.get(&tick.slice.index);
        let ms = end_ms - tick.uptime_ms.clamp(0, WINDOW_MS)..end_ms;
        let gap_ms = last_ms.map(|last_ms| tick.uptime_ms - WINDOW_MS - last_ms);
        Self {
            unread_since_ms: gap_ms.map_or(cursor.since_ms, |gap_ms| ms.start - gap_ms),
            ms,
            gap_ms,
        }
    }

    /// Whether this window starts no later than where `last` ended, so that no time is missing
    /// between them.
    fn meets(&self, last: &SliceCursor, next: &SliceCursor) -> bool {
        let after_last_ms = self.ms.start - last.deliveries_ms;
        last.master == next.master
            && match self.gap_ms {
                Some(gap_ms) => gap_ms == 0 && after_last_ms.abs() <= TICK_ERROR_MS,
                None => after_last_ms <= 0,
            }
    }
}

/// Whether no other node can have been the master since the last sweep.
fn was_only_master(context: &Context<'_>, last: &SliceCursor, next: &SliceCursor) -> bool {
    last.master == next.master
        || (last.master.address == next.master.address && context.listing.addresses.len() == 1)
}

/// Whether a slave's get counter has not risen since a tick before `since_ms`. Its windows then
/// need not be read.
fn is_quiet(process: &Process, report: &NodeReport, since_ms: i64) -> bool {
    report.gets == Some(process.gets) && process.risen_ms < since_ms - TICK_MS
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

fn scaled(tally: Tally, numerator: u64, denominator: u64) -> Tally {
    let of = |value| scale(value, numerator, denominator);
    Tally::new(of(tally.calls), of(tally.amount), of(tally.extra))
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

/// Counts the topics' bytes, and leaves the time before the window to a refill. Returns where the
/// next sweep goes on.
fn count_bytes(
    tick: Tick,
    context: &Context<'_>,
    minute: &SweptMinute,
    last: &SliceCursor,
    next: &SliceCursor,
    readings: &SliceReadings<'_>,
    changes: &mut Changes,
) -> Since {
    let mut from_ms = last.bytes.at_ms;
    let held_back_ms = (last.deliveries_ms - from_ms).clamp(0, TICK_DOUBT_MS);
    // The node's uptime says how long the gap really was, whatever our clock has done.
    let is_same_process = minute.gap_ms.is_some() && last.master == next.master;
    let by_uptime_ms = minute.unread_since_ms - held_back_ms;
    if is_same_process && (by_uptime_ms - from_ms).abs() > TICK_ERROR_MS {
        from_ms = by_uptime_ms;
    }
    // A slave's window lacks the puts that it copied from its master, whether it stands in for that
    // master or has replaced it. A refill then does all of the time.
    let is_whole = context.node == MASTER
        && was_only_master(context, last, next)
        && minute.ms.start >= from_ms - TICK_ERROR_MS;
    // Without a window, the last seconds wait for the next one, which may hold them.
    let mut gap = from_ms..from_ms.max(minute.ms.end - TICK_DOUBT_MS);
    let (mut until_ms, mut next_window) = (gap.end.min(minute.ms.end), None);
    if let Some(windows) = readings.windows.as_ref().ok().filter(|_| is_whole) {
        let has_met = minute.gap_ms == Some(0) && last.master == next.master;
        gap.end = if has_met {
            from_ms + held_back_ms
        } else {
            minute.ms.start.max(from_ms)
        };
        let timeline = context.of_window(gap.end..minute.ms.end, readings.quality);
        for (topic, tally) in &windows.puts {
            changes.count_evenly(
                Source::PutBytes,
                &Subject::Puts(topic.clone()),
                &timeline,
                *tally,
            );
        }
        changes.cover(Source::PutBytes, &timeline);
        until_ms = minute.ms.end;
        // A window that starts with its process can hold nothing from before that.
        if !gap.is_empty() && tick.uptime_ms > WINDOW_MS {
            let puts = windows.puts.iter();
            next_window = Some(puts.map(|(topic, it)| (topic.clone(), it.extra)).collect());
        }
    }
    if !gap.is_empty() {
        if tick.slice.count > 1 {
            // Other slices' windows cover the ends of the gap, which must not pass for observed.
            let first = gap.start..gap.end.min(gap.start + WINDOW_MS);
            let ends = [first, gap.start.max(gap.end - WINDOW_MS)..gap.end];
            for ms in ends.into_iter().skip(last.bytes.is_backfill.into()) {
                changes.cover(Source::PutBytes, &context.timeline(ms, Quality::Estimated));
            }
        }
        let gaps = &mut changes.progress.sweeps.byte_gaps;
        gaps.push(ByteGap {
            ms: gap,
            is_backfill: last.bytes.is_backfill,
            slice: tick.slice,
            done_through: "".into(),
            whole_from_ms: i64::MIN,
            next_window,
        });
        gaps.drain(..gaps.len().saturating_sub(MOST_BYTE_GAPS));
    }
    Since {
        at_ms: until_ms,
        is_backfill: false,
    }
}

fn count_slave(
    state: &BrokerState,
    context: &Context<'_>,
    minute: &SweptMinute,
    slice: &SliceCursor,
    readings: &SliceReadings<'_>,
    quality: Quality,
    changes: &mut Changes,
) {
    let (since_ms, end_ms) = (minute.unread_since_ms, minute.ms.end);
    // An estimate from offsets has included what slaves delivered up to its end.
    let start_ms = minute.ms.start.max(slice.estimated_until_ms).min(end_ms);
    if readings.windows.is_err()
        || quality == Quality::Estimated
        || start_ms > since_ms.max(minute.ms.start)
        || minute.ms.start > since_ms
    {
        changes.mark_slave_estimated(
            context.node,
            Source::Deliveries,
            since_ms.min(start_ms)..end_ms,
        );
    }
    let timeline = context.of_window(start_ms..end_ms, Quality::Observed);
    let gets = readings.windows.iter().flat_map(|windows| &windows.gets);
    for (key, tally) in
        gets.filter(|(key, tally)| tally.amount > 0 && readings.keys.contains_key(*key))
    {
        let tally = scaled(
            *tally,
            end_ms.abs_diff(start_ms),
            end_ms.abs_diff(minute.ms.start),
        );
        changes.count_deliveries(key, &timeline, tally);
        let mut stored = state.deliveries.get(key).cloned().unwrap_or_default();
        stored.from_slaves = stored.from_slaves.saturating_add(tally.amount);
        changes.deliveries.insert(key.clone(), Some(stored));
    }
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

fn end_window(tick: Tick, context: &Context<'_>, unread: Option<Unread>, changes: &mut Changes) {
    changes.is_answered = true;
    let process = changes.progress.processes.get_mut(context.address);
    if let Some(cursor) = process.and_then(|it| it.windows.as_mut()) {
        cursor.ends.insert(tick.slice.index, tick.uptime_ms);
        if let Some(Unread::Ticked(steady)) = unread {
            cursor.phase_ms = tick.uptime_ms + length_ms(steady) - tick.steady_ms;
        }
    }
}
