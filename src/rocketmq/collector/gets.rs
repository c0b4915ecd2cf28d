//! Gets: the daily total from each process's counter, and each group's committed progress.

use super::books::Books;
use super::discovery::Addresses;
use super::position::{KEPT_MS, Offsets, Position, Process, Row};
use super::puts::Topics;
use super::replies::GroupOffsets;
use super::timeline::Moment;
use crate::error::Result;
use crate::model::stats::{GET, GROUP_LAG};
use crate::model::{MASTER, Quality, Reading, Source};
use crate::record::{self, Shape};

/// What one node's runtime table says of its process. Either figure can be missing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter<'a> {
    pub node: u64,
    pub address: &'a str,
    pub boot_ms: Option<i64>,
    pub gets: Option<u64>,
}

/// Returns whether the process has started since the collector last looked.
pub(super) fn account_counter(
    position: &mut Position,
    counter: Counter<'_>,
    listed: &Addresses,
    moment: &Moment,
    books: &mut Books<'_>,
) -> Result<bool> {
    let (boot_ms, now_ms) = (counter.boot_ms, moment.now_ms);
    let born = |read_ms| Process {
        boot_ms,
        gets: 0,
        read_ms,
    };
    let mut held = position.processes.get(counter.address).copied();
    if let Some(former) = former_address(position, counter, listed) {
        held = position.processes.get(&former).copied();
        books.move_cursor(&mut position.processes, (Row::Process, &former), None)?;
    }
    let (held, is_new) = match (held, boot_ms) {
        (Some(held), Some(boot_ms)) if held.boot_ms.is_some_and(|known| known != boot_ms) => {
            let is_between = (held.read_ms..now_ms).contains(&boot_ms);
            (
                Some(born(if is_between { boot_ms } else { held.read_ms })),
                true,
            )
        }
        // Had any of its gets been counted, its cursor would still be there.
        (None, Some(boot_ms))
            if position
                .head
                .first_ms
                .is_some_and(|first_ms| boot_ms > first_ms.max(now_ms - KEPT_MS)) =>
        {
            (Some(born(boot_ms)), true)
        }
        (held, _) => (held, false),
    };
    let moved = match (held, counter.gets) {
        (Some(held), Some(gets)) => {
            let timeline = moment.of_node(counter.node, held.read_ms);
            let rise = gets.saturating_sub(held.gets);
            let row = record::Row::new(Shape::Counter, GET.counted, books.broker.cluster());
            let is_collected = |key: &str| {
                key.split('@')
                    .next()
                    .is_some_and(|topic| position.topics.contains_key(topic))
            };
            for (piece, found) in timeline
                .pieces
                .iter()
                .zip(timeline.share(0, rise, |_| None))
            {
                let posted = books.posted.total(GET.nums, piece.day_start, is_collected);
                let messages =
                    found.saturating_sub(if counter.node == MASTER { posted } else { 0 });
                books.count((Source::GetCounter, row), piece, timeline.quality, messages)?;
            }
            books.cover_timeline(counter.node, Source::GetCounter, &timeline, rise);
            Some(Process {
                boot_ms: boot_ms.or(held.boot_ms),
                gets: gets.max(held.gets),
                read_ms: now_ms,
            })
        }
        (None, Some(gets)) => Some(Process {
            gets,
            ..born(now_ms)
        }),
        (held, None) => held,
    };
    books.move_cursor(
        &mut position.processes,
        (Row::Process, counter.address),
        moved,
    )?;
    Ok(is_new)
}

/// The address that the same process had until it began to advertise this one.
fn former_address(position: &Position, counter: Counter<'_>, listed: &Addresses) -> Option<String> {
    let boot_ms = Some(counter.boot_ms?);
    let held = position.processes.get(counter.address);
    if held.is_some_and(|held| held.boot_ms == boot_ms) {
        return None;
    }
    let mut processes = position.processes.iter();
    let former =
        processes.find(|(address, held)| held.boot_ms == boot_ms && !is_listed(address, listed));
    former.map(|(address, _)| address.clone())
}

fn is_listed(address: &str, listed: &Addresses) -> bool {
    listed.values().any(|other| other == address)
}

pub(super) fn forget_processes(
    position: &mut Position,
    listed: &Addresses,
    now_ms: i64,
    books: &mut Books<'_>,
) -> Result<()> {
    for (address, held) in position.processes.clone() {
        if !is_listed(&address, listed) && now_ms.saturating_sub(held.read_ms) >= KEPT_MS {
            books.move_cursor(&mut position.processes, (Row::Process, &address), None)?;
        }
    }
    Ok(())
}

/// A group can start anywhere in a queue, so its first offset there is only a base.
pub(super) fn account_groups(
    position: &mut Position,
    groups: &GroupOffsets,
    moment: &Moment,
    books: &mut Books<'_>,
) -> Result<()> {
    let now_ms = moment.now_ms;
    let timeline = moment.of_node(MASTER, position.head.groups_ms.unwrap_or(now_ms));
    let unlisted = position
        .groups
        .keys()
        .filter(|key| !groups.contains_key(*key));
    let unlisted: Vec<_> = unlisted.cloned().collect();
    let (vanished, unknown) = (Default::default(), Offsets::default());
    for (key, committed) in groups
        .iter()
        .chain(unlisted.iter().map(|key| (key, &vanished)))
    {
        let cursor = position.groups.get(key).unwrap_or(&unknown);
        let seen = || committed.iter().map(|(queue, offset)| (*queue, *offset));
        let rises =
            seen().filter_map(|(queue, offset)| offset.checked_sub(cursor.0.get(&queue)?.offset));
        let row = record::Row::new(Shape::Counter, GET.nums, key);
        let shares = timeline.share(0, rises.fold(0, u64::saturating_add), |_| None);
        for (piece, found) in timeline.pieces.iter().zip(shares) {
            let messages = books
                .posted
                .remainder(GET.nums, key, piece.day_start, found);
            books.count(
                (Source::GroupOffsets, row),
                piece,
                timeline.quality,
                messages,
            )?;
        }
        let moved = Some(cursor.moved_to(seen(), now_ms)).filter(|moved| *moved != unknown);
        books.move_cursor(&mut position.groups, (Row::Group, key), moved)?;
    }
    books.cover_timeline(MASTER, Source::GroupOffsets, &timeline, 0);
    if let Some(ms) = position
        .head
        .groups_ms
        .and_then(|read_ms| moment.on_schedule_since(read_ms))
    {
        books.cover(MASTER, Source::Gauges, Quality::Observed, &ms);
    }
    position.head.groups_ms = Some(now_ms);
    Ok(())
}

/// Over the queues in which the group has committed an offset.
pub(super) fn read_lags(
    groups: &GroupOffsets,
    topics: &Topics,
    at_ms: i64,
    books: &mut Books<'_>,
) -> Result<()> {
    for (key, committed) in groups {
        let Some(Ok(queues)) = key.split_once('@').and_then(|(topic, _)| topics.get(topic)) else {
            continue;
        };
        let lags = committed.iter().filter_map(|(queue, offset)| {
            Some(queues.get(queue)?.max_offset.saturating_sub(*offset))
        });
        if let Some(value) = lags.reduce(u64::saturating_add) {
            books.read(GROUP_LAG, key, Reading { value, at_ms })?;
        }
    }
    Ok(())
}
