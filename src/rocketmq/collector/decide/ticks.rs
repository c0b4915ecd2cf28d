//! When a node's minute windows move, and so when to read them.
//!
//! A node samples its counters every 10 seconds from its start, and a window is the last six of
//! those periods. Readings that are taken after ticks a minute apart therefore meet exactly.

use std::time::Duration;

use super::Context;
use super::changes::Changes;
use super::runtime::NodeReport;
use crate::rocketmq::collector::state::{BrokerState, Slice, UptimeOffset, WindowCursor};
use crate::time::length_ms;

pub const TICK_MS: i64 = 10_000;
pub const WINDOW_MS: i64 = 60_000;
/// A sweep reads the node's totals this long after the tick, the windows a step later, and the totals
/// again a step after that. If a tick falls between them after all, the two totals differ and the
/// sweep is discarded.
pub const STEP_MS: i64 = 1_000;
/// How long before a [`Tick`] the node's true tick can be. A sweep sees that none comes in the
/// third second after it, which leaves seven seconds, and the clocks can differ by one more.
pub const TICK_DOUBT_MS: i64 = 8_000;
/// A sweep begins this long before its tick, so that the offsets it reads are those of the tick.
const LEAD_MS: i64 = 1_000;
/// A sweep that begins up to this long after its tick still has time.
const LATEST_START_MS: i64 = 500;
/// An uptime is rounded down to this.
const UPTIME_UNIT_MS: i64 = 1_000;
/// An uptime that is out by more than this, besides the time that it took to arrive, shows a step of
/// the broker's clock.
const UPTIME_ERROR_MS: i64 = 2_500;

/// The tick after which one slice of a node's windows is to be read.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub slice: Slice,
    pub boot_ms: Option<i64>,
    pub uptime_ms: i64,
    pub steady_ms: i64,
    /// Whether another run of the collector would place it within a second or so.
    pub is_precise: bool,
}

impl Tick {
    /// When its sweep begins, on the steady clock.
    pub fn start(&self) -> Duration {
        self.after(-LEAD_MS)
    }

    pub fn after(&self, ms: i64) -> Duration {
        Duration::from_millis((self.steady_ms + ms).max(0).unsigned_abs())
    }
}

impl WindowCursor {
    /// For a process whose gets up to `counted_ms` have been counted, so that no window may reach
    /// back before that.
    pub fn after(counted_ms: i64, gets_before: u64) -> Self {
        Self {
            since_ms: counted_ms + TICK_MS,
            gets_before,
            ..Self::default()
        }
    }
}

/// The next sweep of the node at `address`, once it has been polled.
pub fn next_sweep(state: &BrokerState, address: &str, steady: Duration) -> Option<Tick> {
    let process = state.progress.processes.get(address)?;
    let (windows, offset) = (process.windows.as_ref()?, state.run.uptimes.get(address)?);
    let count = u8::try_from(state.progress.sweeps.slices.len()).ok()?;
    let tick_from = |ms: i64| ms + (windows.phase_ms - ms).rem_euclid(TICK_MS);
    let soonest_ms = length_ms(steady) + offset.ms - LATEST_START_MS;
    let mut soonest_ms = tick_from(soonest_ms.max(windows.first_end_ms.unwrap_or(0)));
    // A sweep has just run into this tick, so it is too late to read the offsets that go with it.
    if windows.phase_ms > 0 && soonest_ms == windows.phase_ms {
        soonest_ms += TICK_MS;
    }
    // A slice whose next window would start where its last one ended goes before a slice that has a
    // gap anyway.
    let due = (0..count).map(|index| {
        let meeting_ms = windows.ends.get(&index).map(|end_ms| end_ms + WINDOW_MS);
        let uptime_ms = meeting_ms.map_or(soonest_ms, |ms| tick_from(ms).max(soonest_ms));
        (uptime_ms, meeting_ms != Some(uptime_ms), meeting_ms, index)
    });
    let (uptime_ms, _, _, index) = due.min()?;
    Some(Tick {
        slice: Slice { index, count },
        boot_ms: process.boot_ms,
        uptime_ms,
        steady_ms: uptime_ms - offset.ms,
        is_precise: offset.is_precise,
    })
}

/// Notes how a process's uptime relates to our steady clock. Its ticks then stay predictable even
/// if its wall clock is set.
pub fn follow_uptime(
    context: &Context<'_>,
    report: &NodeReport,
    is_new: bool,
    steady: Duration,
    changes: &mut Changes,
) {
    if is_new {
        changes.run.tick_searches.remove(context.address);
    }
    let now_ms = changes.now_ms;
    let since_boot_ms = now_ms + changes.progress.clock.skew() - report.boot_ms.unwrap_or(0);
    let took_ms = length_ms(steady.saturating_sub(context.start.steady));
    let since_boot_ms = since_boot_ms + took_ms;
    let Some(process) = changes.progress.processes.get_mut(context.address) else {
        return;
    };
    let Some(windows) = &mut process.windows else {
        return;
    };
    let uptime_ms = report.uptime_ms.unwrap_or(since_boot_ms) - windows.stepped_ms;
    let seen = UptimeOffset {
        ms: uptime_ms - length_ms(steady),
        is_precise: took_ms <= UPTIME_UNIT_MS,
    };
    match changes
        .run
        .uptimes
        .get_mut(context.address)
        .filter(|_| !is_new)
    {
        Some(held) if !held.is_precise => *held = seen,
        Some(held) => match seen.ms - held.ms {
            // The uptime is rounded down, so the highest reading is the best. A larger correction
            // could move the sweeps to the other side of the true tick.
            0..UPTIME_UNIT_MS => held.ms = seen.ms,
            ms if (-UPTIME_ERROR_MS - took_ms..=UPTIME_ERROR_MS).contains(&ms) => {}
            ms => windows.stepped_ms += ms,
        },
        None => {
            // Its clock stepped back while the collector was away, so the ticks are found anew.
            if windows
                .ends
                .values()
                .any(|end_ms| *end_ms > uptime_ms + UPTIME_ERROR_MS)
            {
                *windows = WindowCursor::after(now_ms, process.gets);
            }
            changes.run.uptimes.insert(context.address.clone(), seen);
        }
    }
    if windows.gets_before > 0 && windows.ends.is_empty() {
        let since_ms = seen.ms + length_ms(context.start.steady) - (now_ms - windows.since_ms);
        let first_end_ms = since_ms + WINDOW_MS - TICK_MS + 1;
        windows.first_end_ms.get_or_insert(first_end_ms);
    }
}
