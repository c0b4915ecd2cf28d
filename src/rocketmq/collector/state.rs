//! All that the collector remembers of one broker. The types that derive `Serialize` are stored
//! field by field, as `docs/format.md` specifies, so do not reorder their fields. Times are Unix
//! milliseconds on the collector's clock, unless a field says otherwise.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::{ClockRecord, PollClock};
use super::replies::{Filter, Offsets, QueueRange};
use super::request::Name;
use crate::model::Node;
use crate::model::inventory::Listed;
pub(super) use crate::model::inventory::{QueueCursor, Since, TopicCursor};
use crate::model::lag::LagCursor;
use crate::time::DAY;

/// How long the cursor of a vanished queue or address waits for it to come back.
pub(super) const KEPT_MS: i64 = 7 * DAY * 1_000;

#[derive(Clone, Debug, Default)]
pub(super) struct BrokerState {
    pub progress: BrokerCursors,
    pub run: RunState,
    pub topics: BTreeMap<Name, TopicCursor>,
    /// By `topic@group`: where it stood in each queue at the last poll.
    pub groups: BTreeMap<Name, Offsets>,
    /// By `topic@group`.
    pub deliveries: BTreeMap<Name, DeliveryCursor>,
    /// By `topic@group`.
    pub lags: BTreeMap<Name, LagCursor>,
    pub listed_topics: BTreeMap<Name, Listed>,
    pub listed_groups: BTreeMap<Name, Listed>,
}

/// The cursors of a broker as a whole and of its nodes. They are few, so each task works on a copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct BrokerCursors {
    pub head: HeadCursor,
    pub clock: ClockRecord,
    pub sweeps: Sweeps,
    /// By address, which stays with a process when a failover changes its broker id.
    pub processes: BTreeMap<Name, Process>,
    pub nodes: BTreeMap<u64, Node>,
}

/// What the collector knows only during one run. It means nothing after a restart, or can be found
/// out again.
#[derive(Clone, Debug, Default)]
pub(super) struct RunState {
    pub clock: PollClock,
    /// Whether a poll of the master has ended, well or badly.
    pub has_tried_master: bool,
    /// By address.
    pub uptimes: BTreeMap<Name, UptimeOffset>,
    /// By address. A node that is not here is searched before its next sweep.
    pub tick_searches: BTreeMap<Name, TickSearch>,
    /// By address and slice: the tick, on the steady clock, since which every sweep has been out of
    /// step with its tick.
    pub mistimed_since_ms: BTreeMap<(Name, u8), i64>,
    /// Polls since the idle topics were read, or `None` if this run has not read them.
    pub partial_polls: Option<u32>,
    /// Puts that arrived during the last reading of all topics, which the offsets may or may not
    /// have shown. Later polls allow this much slack.
    pub raced_puts: u64,
    /// By broker id: the keys of `RUNTIME` that have a current reading.
    pub runtime_keys: BTreeMap<u64, Arc<BTreeSet<String>>>,
    pub has_ended_lags: bool,
    /// When the store was last told that the broker is listed but failing.
    pub failing_ms: Option<i64>,
}

/// A process's uptime less our steady clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UptimeOffset {
    pub ms: i64,
    /// Whether it comes from an answer that arrived promptly. A slow one makes it too low.
    pub is_precise: bool,
}

/// How the last search for a process's tick ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TickSearch {
    Done,
    /// It is tried again after the next sweep.
    Failed,
}

/// The times and the master that all of a broker's topic cursors refer to. They are kept here so
/// that the cursor of an idle topic need not be rewritten at each poll.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct HeadCursor {
    pub collected_by: String,
    /// The names that the name servers last gave it.
    pub cluster: Name,
    pub name: Name,
    /// When a node first answered.
    pub first_ms: Option<i64>,
    /// The last poll that counted puts.
    pub topics_ms: Option<i64>,
    /// The last poll that read the groups' offsets.
    pub groups_ms: Option<i64>,
    /// The last poll that read the idle topics too.
    pub all_topics_ms: Option<i64>,
    /// The process that the offsets were read from.
    pub master: Option<ProcessId>,
    /// The version of the broker's list of topics at the last poll.
    pub topics_version: Option<Name>,
    /// How much of that process's own count of puts the offsets have accounted for.
    pub explained_puts: u64,
    /// Set while much of the broker's log is not indexed in its queues: a time before that began.
    /// Messages that were stored since then may still be hidden.
    pub unindexed_since_ms: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ProcessId {
    pub address: Name,
    /// On the broker's clock.
    pub boot_ms: Option<i64>,
}

/// One run of a master or a slave, from a boot to its end.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Process {
    /// On the broker's clock.
    pub boot_ms: Option<i64>,
    /// The highest get counter since that boot.
    pub gets: u64,
    pub read_ms: i64,
    /// The last poll that found new gets at this address, in this run of the process or an earlier
    /// one. It is 0 if there has been none.
    pub risen_ms: i64,
    /// `None` only in a record that format 1 wrote.
    pub windows: Option<WindowCursor>,
}

/// How far a process's minute windows have been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct WindowCursor {
    /// When counting began, and the get counter then.
    pub since_ms: i64,
    pub gets_before: u64,
    /// The uptime from which windows are read. An earlier one would hold gets from more than a
    /// tick before counting began.
    pub first_end_ms: Option<i64>,
    /// For each slice that has been read, the uptime in milliseconds at which its window ended.
    pub ends: BTreeMap<u8, i64>,
    /// The node's uptime at one known tick. All other ticks are a multiple of 10 s from it.
    pub phase_ms: i64,
    /// How far steps of the broker's clock have moved the uptime that it reports.
    pub stepped_ms: i64,
}

/// How far the broker's deliveries and bytes have been counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sweeps {
    /// A small broker has one slice and a large one six. There is none before the first poll.
    pub slices: Vec<SliceCursor>,
    /// The rises of all nodes' get counters so far.
    pub gets: u64,
    pub lost_gets: Option<LostGets>,

    /// The time from which the backfill of puts was complete.
    pub backfill_whole_from_ms: i64,
    pub byte_gaps: Vec<ByteGap>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SliceCursor {
    /// The master at its last sweep.
    pub master: ProcessId,
    /// Deliveries are counted up to here.
    pub deliveries_ms: i64,
    /// The end of the last time for which its deliveries were estimated from offsets.
    pub estimated_until_ms: i64,
    /// Bytes are counted up to here, or are in a [`ByteGap`]. After a window that gave no bytes,
    /// this is a few seconds before `deliveries_ms`, since the next window may hold those seconds.
    pub bytes: Since,
    /// All nodes' gets when its groups' offsets were read.
    pub gets: u64,
}

/// What a master delivered between its last poll and its end. It is worked out slice by slice.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LostGets {
    pub ms: Range<i64>,
    pub messages: i64,
}

/// A time for which no window gave the topics' bytes, so that the queues' indexes must.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ByteGap {
    pub ms: Range<i64>,
    pub is_backfill: bool,
    pub slice: Slice,
    /// The topics up to this one have been done.
    pub done_through: Name,
    /// From this time on, all messages of the topics that are done were still on the disk.
    pub whole_from_ms: i64,
    /// The bytes by topic of the window that starts at its end, if that window may reach into it.
    pub next_window: Option<BTreeMap<Name, u64>>,
}

/// The topics and groups whose windows are read at the same tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Slice {
    pub index: u8,
    pub count: u8,
}

/// What an estimate of a group's deliveries would start from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct DeliveryCursor {
    /// Its committed offsets at the last sweep.
    pub offsets: Offsets,
    /// Deliveries that have been counted, and that those offsets did not include yet.
    pub uncommitted: u64,
    /// What slaves have been counted as delivering since.
    pub from_slaves: u64,
    /// Whether it had a backlog, which a reset could skip.
    pub was_behind: bool,
    /// Whether the last sweep counted any delivery to it.
    pub was_delivered_to: bool,
    /// Its recent deliveries, and how far its offsets moved meanwhile.
    pub recent_deliveries: u64,
    pub recent_progress: u64,
    /// As it was when the group was last online.
    pub filter: Filter,
    /// The number of clients, if each gets every message.
    pub broadcast_clients: u32,
}

impl Slice {
    /// Whether this topic or group is in this slice, by a hash of its name. For a `topic@group`
    /// key, pass the group.
    pub fn holds(self, topic_or_group: &str) -> bool {
        self.count <= 1
            || crc32fast::hash(topic_or_group.as_bytes()) % u32::from(self.count)
                == u32::from(self.index)
    }
}

/// A queue's offset among `offsets`.
pub(super) fn offset_in(offsets: &[(u32, u64)], queue: u32) -> Option<u64> {
    let place = offsets.binary_search_by_key(&queue, |(id, _)| *id).ok()?;
    offsets.get(place).map(|(_, offset)| *offset)
}

/// The messages that the queues still hold beyond a group's offsets. Where it has committed
/// nothing, that is all of them.
pub(super) fn lag_of(
    queues: impl IntoIterator<Item = QueueRange>,
    committed: &[(u32, u64)],
) -> u64 {
    let lags = queues.into_iter().map(|queue| {
        let offset = offset_in(committed, queue.id).unwrap_or(0);
        queue.max.saturating_sub(offset.max(queue.min))
    });
    lags.fold(0, u64::saturating_add)
}
