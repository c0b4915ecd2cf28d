//! What happened on a broker and is not traffic, so that a chart can explain itself.

use serde::{Deserialize, Serialize};

/// The order of the variants is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum HappeningKind {
    /// The subject is a node's address.
    Restart,
    /// The subject is the address of the new master.
    Failover,
    /// The subject is a node's address.
    Upgrade,
    /// The subject is a topic, or `topic@group`.
    Created,
    /// The subject is a topic, or `topic@group`.
    Deleted,
    /// A group's offsets moved without deliveries. The subject is `topic@group`, and the size is
    /// negative if they moved back.
    Reset,
    /// Messages expired before a group had read them. The subject is `topic@group`.
    Lost,
    /// A topic's offsets moved without puts. The size is negative if they fell.
    OffsetJump,
}

/// A row of the table `happenings`. The order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Happening {
    pub at_ms: i64,
    pub kind: HappeningKind,
    pub subject: String,
    /// In messages, for the kinds that have one.
    pub size: Option<i64>,
    /// Such as the versions of an upgrade. It may be empty.
    pub detail: String,
}
