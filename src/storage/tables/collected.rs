//! The names of the collector's cursors. The collector decides what they hold.

use super::snapshot::Snapshot;
use crate::error::Result;
use crate::model::{BrokerName, CursorKey};

pub(crate) const OWNER: &str = "collect";

/// What a cursor is about. The numbers are stored.
#[derive(Clone, Copy, Debug)]
pub(crate) enum CursorKind {
    Head = 0,
    Process = 1,
    Topic = 2,
    Group = 3,
    Clock = 4,
    Sweeps = 5,
    Delivery = 6,
}

/// The key of a cursor. `subject` is the topic, group or node that the row is about, if any.
pub(crate) fn key(broker: &BrokerName, row: CursorKind, subject: &str) -> CursorKey {
    let (cluster, name) = (broker.cluster().as_bytes(), broker.name().as_bytes());
    CursorKey {
        owner: OWNER,
        name: [cluster, &[0], name, &[0, row as u8], subject.as_bytes()].concat(),
    }
}

impl Snapshot {
    /// Whether the collector follows this topic's offsets on this broker.
    pub fn is_topic_collected(&self, broker: &BrokerName, topic: &str) -> Result<bool> {
        Ok(self
            .cursor(OWNER, &key(broker, CursorKind::Topic, topic).name)?
            .is_some())
    }
}
