//! Finds when a node really ticks, by reading its totals each second until they change.
//!
//! A broker starts to tick before it takes its boot time, and a slow one many seconds before. Windows
//! meet all the same. But an estimate takes over at the time at which a window is thought to end,
//! and would count the seconds in between twice or never.

use std::ops::Range;
use std::time::Duration;

use super::changes::Changes;
use super::readings::{Lookup, Pending};
use super::runtime::NodeReport;
use super::ticks::{STEP_MS, TICK_MS, WINDOW_MS, next_sweep};
use super::totals::Totals;
use super::{Context, Task};
use crate::rocketmq::collector::request::Order;
use crate::rocketmq::collector::state::{BrokerState, ProcessId, TickSearch, WindowCursor};
use crate::time::length_ms;

/// Enough to span a tick.
const READINGS: u8 = 12;
/// A search begins this long before a sweep's tick, which it may bring forward.
const LEAD_MS: i64 = 2 * TICK_MS;
/// Sweeps go by a time this long after the tick that was seen, since the next run of the collector
/// may place them a little earlier.
const MARGIN_MS: i64 = 500;
/// An error of less than this is left alone.
const LEAST_SHIFT_MS: i64 = 2_000;
/// A tick that comes sooner than this after the supposed one may have fallen within earlier sweeps,
/// so it is not known which window they read.
const SWEEP_MS: i64 = 3 * STEP_MS;

/// The next sweep of the node at `address`, or the search that goes before it, and when that begins
/// on the steady clock.
pub fn next_window_task(
    state: &BrokerState,
    address: &str,
    steady: Duration,
) -> Option<(Duration, Task)> {
    let tick = next_sweep(state, address, steady)?;
    let windows = state.progress.processes.get(address)?.windows.as_ref()?;
    let has_time = length_ms(steady) <= tick.steady_ms - LEAD_MS + STEP_MS
        || !can_meet(windows, tick.uptime_ms);
    let is_wanted = tick.is_precise && !state.run.tick_searches.contains_key(address);
    Some(match is_wanted && has_time {
        true => (tick.after(-LEAD_MS).max(steady), Task::FindTick),
        false => (tick.start(), Task::Sweep(tick)),
    })
}

/// Whether a window that ends at this uptime, or later, can start where an earlier one ended.
fn can_meet(windows: &WindowCursor, uptime_ms: i64) -> bool {
    (windows.ends.values()).any(|end_ms| end_ms + WINDOW_MS >= uptime_ms)
}

pub fn find_tick(
    context: &Context<'_>,
    ask: &Lookup<'_>,
    changes: &mut Changes,
) -> Result<(), Pending> {
    let mut outcome = TickSearch::Failed;
    let process = changes.progress.processes.get(context.address);
    let may_be_busy =
        context.is_master() || process.is_some_and(|it| it.risen_ms > changes.now_ms - WINDOW_MS);
    if may_be_busy && let Some(steady_ms) = watch_totals(context, ask)? {
        let table = ask.runtime(Order::After);
        ask.wait()?;
        if let Ok(table) = table {
            let id = ProcessId {
                address: context.address.clone(),
                boot_ms: NodeReport::of(table).boot_ms,
            };
            outcome = move_ticks(&id, steady_ms, changes).map_or(outcome, |()| TickSearch::Done);
        }
    }
    (changes.run.tick_searches).insert(context.address.clone(), outcome);
    Ok(())
}

/// The times of the steady clock between which the node ticked. `None` if it was idle or slow.
fn watch_totals(context: &Context<'_>, ask: &Lookup<'_>) -> Result<Option<Range<i64>>, Pending> {
    let mut first = None;
    for number in 0..READINGS {
        let due = context.start.steady + Duration::from_millis(STEP_MS as u64) * number.into();
        ask.urgently_from(due);
        let read = Totals::read(context, ask, Order::Nth(number));
        ask.wait()?;
        let due_ms = length_ms(due);
        let is_prompt = |it: &Totals| length_ms(it.arrival) <= due_ms + STEP_MS;
        let Some(read) = read.ok().filter(is_prompt) else {
            break;
        };
        match first.get_or_insert_with(|| read.sums.clone()) {
            first if *first != read.sums => {
                return Ok(Some(due_ms - STEP_MS..length_ms(read.arrival)));
            }
            first if first.iter().all(|(sum, _)| *sum == 0) => break,
            _ => {}
        }
    }
    Ok(None)
}

/// Brings the sweeps of a process forward to a tick within `steady_ms`. The windows that have been
/// read ended that much earlier too. `None` if a poll has yet to see this process.
fn move_ticks(id: &ProcessId, steady_ms: Range<i64>, changes: &mut Changes) -> Option<()> {
    let offset = changes.run.uptimes.get(&id.address)?;
    let process = changes.progress.processes.get_mut(&id.address);
    let windows = (process.filter(|it| it.boot_ms == id.boot_ms)?.windows).as_mut()?;
    let uptime_ms = steady_ms.start + offset.ms;
    let after_supposed_ms = (uptime_ms - windows.phase_ms).rem_euclid(TICK_MS);
    let shift_ms = TICK_MS - after_supposed_ms - (steady_ms.end - steady_ms.start) - MARGIN_MS;
    let are_ends_known = after_supposed_ms >= SWEEP_MS;
    if shift_ms < LEAST_SHIFT_MS || (!are_ends_known && can_meet(windows, uptime_ms)) {
        return Some(());
    }
    windows.phase_ms -= shift_ms;
    for (index, end_ms) in windows.ends.iter_mut().filter(|_| are_ends_known) {
        *end_ms -= shift_ms;
        let slice = changes.progress.sweeps.slices.get_mut(usize::from(*index));
        if let Some(slice) = slice.filter(|it| it.master == *id) {
            slice.deliveries_ms -= shift_ms;
            slice.bytes.at_ms = slice.bytes.at_ms.min(slice.deliveries_ms);
        }
    }
    Some(())
}
