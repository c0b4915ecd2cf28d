//! Where a sweep's window lies, and whether it starts where the last one ended.

use std::ops::Range;

use crate::rocketmq::collector::decide::Context;
use crate::rocketmq::collector::decide::ticks::{Tick, WINDOW_MS};
use crate::rocketmq::collector::state::{SliceCursor, WindowCursor};

/// Two runs can date the same tick differently, but by less than this.
pub const TICK_ERROR_MS: i64 = 3_000;

/// The window that a sweep reads.
pub struct SweptMinute {
    /// On our clock. It starts no earlier than the process did.
    pub ms: Range<i64>,
    /// How long after the end of the node's last window it starts, by the node's uptime.
    pub gap_ms: Option<i64>,
    /// From when the node's deliveries have not been counted.
    pub unread_since_ms: i64,
}

impl SweptMinute {
    pub fn of(tick: Tick, cursor: &WindowCursor, end_ms: i64) -> Self {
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
    pub fn meets(&self, last: &SliceCursor, next: &SliceCursor) -> bool {
        let after_last_ms = self.ms.start - last.deliveries_ms;
        last.master == next.master
            && match self.gap_ms {
                Some(gap_ms) => gap_ms == 0 && after_last_ms.abs() <= TICK_ERROR_MS,
                None => after_last_ms <= 0,
            }
    }
}

/// Whether no other node can have been the master since the last sweep.
pub fn was_only_master(context: &Context<'_>, last: &SliceCursor, next: &SliceCursor) -> bool {
    last.master == next.master
        || (last.master.address == next.master.address && context.listing.addresses.len() == 1)
}
