//! Decides what a broker did, from what it answered. Nothing here touches a socket, a clock or the
//! file, so a simulation can drive it.
//!
//! [`decide`] is called with the readings so far. It either asks for more, and is then called again
//! from the start, or returns the [`Changes`]. These are committed together with the cursors that
//! they lead to, so that whatever fails, nothing is counted twice.
//!
//! | task | when | gives |
//! |---|---|---|
//! | [`poll`] | each interval | puts, daily gets, lag, clients and the runtime table |
//! | [`tick_search`] | before each sweep, until it succeeds | when the windows really end |
//! | [`sweep`] | each minute of the node's uptime | deliveries and bytes, from its minute windows |
//! | [`refill`] | after a gap between windows | bytes, from the queues' indexes |
//! | [`review`] | each interval | the end of what has gone |

mod changes;
mod expiry;
mod index;
mod overlap;
mod poll;
mod readings;
mod refill;
mod review;
mod runtime;
mod sweep;
mod tick_search;
mod ticks;
mod timeline;
mod totals;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

pub use self::changes::{Changes, Count, Subject};
pub use self::readings::Readings;
use self::readings::{Lookup, Pending};
pub use self::tick_search::next_window_task;
pub use self::ticks::Tick;
pub use self::timeline::LONGEST_GAP_MS;
use super::request::{Name, Request};
use super::state::BrokerState;
use crate::model::Profile;
use crate::time::{Calendar, Instants};

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Poll,
    FindTick,
    Sweep(Tick),
    Refill,
    Review,
}

/// A broker as the name servers list it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// The names that the broker itself uses, which an alias does not change.
    pub cluster: Name,
    pub name: Name,
    /// By broker id. It is empty for a broker that has gone.
    pub addresses: BTreeMap<u64, Name>,
}

/// What a task knows besides the cursors and the readings.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    pub listing: &'a Listing,
    /// The broker id of the node that is asked.
    pub node: u64,
    pub address: &'a Name,
    /// When the task began.
    pub start: Instants,
    pub interval: Duration,
    pub limits: TaskLimits,
    pub collected_by: &'a str,
    pub calendar: &'a Calendar,
    pub profile: &'a Profile,
    pub counted_time: &'a CountedTime,
}

/// The time that the store has counted already.
#[derive(Clone, Debug, Default)]
pub struct CountedTime {
    /// The milliseconds of logs and hosts, each with the node that they speak for.
    pub spans: Vec<(u64, Range<i64>)>,
    /// Where collecting last ended. It matters only if the cursors have been lost since.
    pub collected_until_ms: i64,
}

/// Bounds on the work of one task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskLimits {
    /// Searches by time. What is left over waits for the next task, which follows at once.
    pub searches: usize,
    /// A broker with more topics and groups than this is swept in six slices.
    pub keys_per_sweep: usize,
    /// Requests for index entries, beyond one for each stretch of a queue.
    pub index_requests: usize,
    /// Queues that are searched for the time of a group's oldest unread message. If more need it,
    /// they take turns.
    pub searched_backlogs: usize,
}

impl Default for TaskLimits {
    fn default() -> Self {
        Self {
            searches: 20_000,
            keys_per_sweep: 1_500,
            index_requests: 1_000,
            searched_backlogs: 2_000,
        }
    }
}

#[derive(Debug)]
pub enum Decision {
    Ask {
        requests: Vec<Request>,
        /// On the steady clock.
        not_before: Duration,
        /// Whether they must be answered before the broker's next tick.
        is_urgent: bool,
    },
    Done(Box<Changes>),
}

pub fn decide(
    task: Task,
    state: &BrokerState,
    context: &Context<'_>,
    readings: &Readings,
) -> Decision {
    let ask = Lookup::new(readings);
    let mut changes = Changes::new(state, context);
    let outcome = match task {
        Task::Poll => poll::poll(state, context, &ask, &mut changes),
        Task::FindTick => tick_search::find_tick(context, &ask, &mut changes),
        Task::Sweep(tick) => sweep::sweep(tick, state, context, &ask, &mut changes),
        Task::Refill => refill::refill(state, context, &ask, &mut changes),
        Task::Review => {
            review::review(state, context, &mut changes);
            Ok(())
        }
    };
    match outcome.and_then(|()| ask.wait()) {
        Ok(()) => Decision::Done(Box::new(changes)),
        Err(Pending) => ask.into_step(),
    }
}

impl Listing {
    /// Whether offsets are read from this node. With no master listed, the first slave stands in.
    pub fn is_master(&self, node: u64) -> bool {
        self.addresses.keys().next() == Some(&node)
    }

    pub fn node_at(&self, address: &str) -> Option<u64> {
        let mut nodes = self.addresses.iter();
        nodes
            .find(|(_, listed)| ***listed == *address)
            .map(|(id, _)| *id)
    }
}

impl Context<'_> {
    fn is_master(&self) -> bool {
        self.listing.is_master(self.node)
    }

    fn interval_ms(&self) -> i64 {
        crate::time::length_ms(self.interval)
    }

    /// Whether a topic gets series. Light message queues come and go by the million, and their
    /// messages count in their parent topics.
    fn counts_topic(&self, topic: &str) -> bool {
        !self.profile.is_system_topic(topic) && !topic.starts_with(LIGHT_QUEUE)
    }
}

const LIGHT_QUEUE: &str = "%LMQ%";

/// The topic and the group of a key that is worth a series of its own.
fn split_key(key: &str) -> Option<(&str, &str)> {
    let (topic, group) = key.split_once('@')?;
    (!group.contains('@') && !group.starts_with(LIGHT_QUEUE)).then_some((topic, group))
}

/// A difference of counts as a happening's size.
fn signed(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// No figure from a broker can make a sum overflow.
fn total(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}
