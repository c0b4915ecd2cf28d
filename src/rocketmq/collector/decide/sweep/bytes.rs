//! The bytes of puts in one sweep of a master.

use super::minute::{SweptMinute, TICK_ERROR_MS, was_only_master};
use super::windows::SliceReadings;
use crate::model::{MASTER, Quality, Source};
use crate::rocketmq::collector::decide::Context;
use crate::rocketmq::collector::decide::changes::{Changes, Subject};
use crate::rocketmq::collector::decide::ticks::{TICK_DOUBT_MS, Tick, WINDOW_MS};
use crate::rocketmq::collector::state::{ByteGap, Since, SliceCursor};

/// If gaps come faster than they can be filled, the oldest stay unknown.
const MOST_BYTE_GAPS: usize = 64;

/// Counts the topics' bytes, and leaves the time before the window to a refill. Returns where the
/// next sweep goes on.
pub fn count_bytes(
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
