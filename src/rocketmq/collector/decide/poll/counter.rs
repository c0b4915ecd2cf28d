//! Daily gets, from each process's own counter.

use crate::model::{Quality, Source};
use crate::rocketmq::collector::decide::Context;
use crate::rocketmq::collector::decide::changes::Changes;
use crate::rocketmq::collector::decide::runtime::NodeReport;
use crate::rocketmq::collector::request::Name;
use crate::rocketmq::collector::state::{KEPT_MS, Process, WindowCursor};

/// How long before its last poll a process's unread window can have begun.
const WINDOW_REACH_MS: i64 = 70_000;

/// What a poll found of a process.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessChange {
    /// Whether it has started since the collector last looked.
    pub is_new: bool,
    pub gets: u64,
}

pub fn count_gets(
    context: &Context<'_>,
    report: &NodeReport,
    changes: &mut Changes,
) -> ProcessChange {
    let now_ms = changes.now_ms;
    let address =
        former_address(context, report, changes).unwrap_or_else(|| context.address.clone());
    let stored = changes.progress.processes.remove(&address);
    let boot_ms = report.boot_ms.map(|ms| ms - changes.progress.clock.skew());
    let risen_ms = stored.as_ref().map_or(0, |stored| stored.risen_ms);
    let starting_at = |read_ms, gets| Process {
        boot_ms: report.boot_ms,
        gets,
        read_ms,
        risen_ms: if gets > 0 { read_ms } else { risen_ms },
        windows: None,
    };
    let first_ms = changes.progress.head.first_ms;
    let (mut process, is_new) = match (stored, boot_ms) {
        (Some(stored), Some(boot_ms))
            if stored.boot_ms.is_some() && stored.boot_ms != report.boot_ms =>
        {
            let start_ms = Some(boot_ms).filter(|ms| (stored.read_ms..now_ms).contains(ms));
            if !context.is_master() {
                mark_unread_end(
                    context,
                    context.node,
                    &stored,
                    start_ms.unwrap_or(now_ms),
                    changes,
                );
            }
            (starting_at(start_ms.unwrap_or(stored.read_ms), 0), true)
        }
        (Some(mut stored), _) => {
            let after_format_1 = || WindowCursor::after(stored.read_ms, stored.gets);
            stored.windows.get_or_insert_with(after_format_1);
            (stored, false)
        }
        // A process that booted after collecting began, and has no cursor, has not been counted at
        // all.
        (None, Some(boot_ms)) if first_ms.is_some_and(|ms| boot_ms > ms.max(now_ms - KEPT_MS)) => {
            (starting_at(boot_ms.min(now_ms), 0), true)
        }
        (None, _) => match report.gets {
            Some(gets) => (starting_at(now_ms, gets), false),
            None => return ProcessChange::default(),
        },
    };
    process.windows.get_or_insert_with(|| WindowCursor {
        since_ms: process.read_ms,
        gets_before: process.gets,
        ..WindowCursor::default()
    });
    process.boot_ms = report.boot_ms.or(process.boot_ms);

    let rise = report
        .gets
        .map_or(0, |gets| gets.saturating_sub(process.gets));
    if report.gets.is_some() {
        let mut timeline = context.between_polls(process.read_ms..now_ms);
        // If the poll at a midnight was missed, the gets can only be split by time.
        if timeline.pieces.len() > 1 && rise > 0 {
            timeline.quality = Quality::Estimated;
        }
        changes.count_daily_gets(&timeline, rise);
        if context.is_master() {
            changes.cover(Source::GetCounter, &timeline);
        } else if timeline.quality == Quality::Estimated && rise > 0 {
            changes.mark_slave_estimated(context.node, Source::GetCounter, timeline.ms());
        }
        (process.gets, process.read_ms) = (process.gets + rise, now_ms);
    }
    if rise > 0 {
        process.risen_ms = now_ms;
    }
    let progress = &mut changes.progress;
    progress.sweeps.gets = progress.sweeps.gets.saturating_add(rise);
    progress.processes.insert(context.address.clone(), process);
    ProcessChange { is_new, gets: rise }
}

/// Marks as estimated the time between a slave's last reading and its end, in which it may have
/// served gets. If it had never served any, only one interval is marked.
pub fn mark_unread_end(
    context: &Context<'_>,
    node: u64,
    process: &Process,
    end_ms: i64,
    changes: &mut Changes,
) {
    let end_ms = match process.risen_ms {
        0 => end_ms.min(process.read_ms + context.interval_ms()),
        _ => end_ms,
    };
    changes.mark_slave_estimated(node, Source::GetCounter, process.read_ms..end_ms);
    changes.mark_slave_estimated(
        node,
        Source::Deliveries,
        process.read_ms - WINDOW_REACH_MS..end_ms,
    );
}

/// The address that the same process had until it began to advertise this one.
fn former_address(context: &Context<'_>, report: &NodeReport, changes: &Changes) -> Option<Name> {
    let processes = &changes.progress.processes;
    let is_same = |stored: &Process| stored.boot_ms.is_some() && stored.boot_ms == report.boot_ms;
    if processes.get(context.address).is_some_and(is_same) {
        return None;
    }
    let mut unlisted = processes
        .iter()
        .filter(|(address, _)| context.listing.node_at(address).is_none());
    unlisted
        .find(|(_, stored)| is_same(stored))
        .map(|(address, _)| address.clone())
}
