//! How far a broker has been counted. `docs/format.md` specifies these records, and the order
//! of their fields is stored.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::clock::ClockRecord;
use crate::error::Result;
use crate::model::{Batch, BrokerName, Node};
pub(super) use crate::storage::collected::Row;
use crate::storage::collected::{self, OWNER};
use crate::storage::{Snapshot, record};
use crate::time::DAY;

/// How long the cursor of a vanished queue or address waits for it to come back.
pub(super) const KEPT_MS: i64 = 7 * DAY * 1_000;

#[derive(Debug, Default)]
pub(super) struct Position {
    pub head: Head,
    pub clock: ClockRecord,
    /// By address, which stays with a process when a failover changes its broker id.
    pub processes: BTreeMap<String, Process>,
    pub topics: BTreeMap<String, Topic>,
    /// By `topic@group`.
    pub groups: BTreeMap<String, Offsets>,
    pub nodes: BTreeMap<u64, Node>,
}

/// The times that all of a broker's cursors share, so that an idle one need not be rewritten.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    pub collected_by: String,
    /// When a node first answered.
    pub first_ms: Option<i64>,
    pub topics_ms: Option<i64>,
    pub groups_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Process {
    pub boot_ms: Option<i64>,
    /// The highest get counter since that boot.
    pub gets: u64,
    pub read_ms: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Topic {
    /// Set while the topic could not be read, and so is not as of the head's time.
    pub behind: Option<Since>,
    pub queues: Offsets,
}

/// From when a topic's messages are still to be counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Since {
    pub at_ms: i64,
    /// Whether the topic was there before the collector, so that its offsets of then are unknown.
    pub is_backfill: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Offsets(pub BTreeMap<u32, Offset>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Offset {
    pub offset: u64,
    /// The poll that first missed the queue.
    pub vanished_ms: Option<i64>,
}

impl Offsets {
    /// What follows from a reply that lists exactly the queues in `seen`.
    pub fn moved_to(&self, seen: impl Iterator<Item = (u32, u64)>, now_ms: i64) -> Self {
        let missed = self.0.iter().filter_map(|(queue, held)| {
            let since_ms = held.vanished_ms.unwrap_or(now_ms);
            let kept = Offset {
                vanished_ms: Some(since_ms),
                ..*held
            };
            (now_ms.saturating_sub(since_ms) < KEPT_MS).then_some((*queue, kept))
        });
        let mut queues: BTreeMap<_, _> = missed.collect();
        queues.extend(seen.map(|(queue, offset)| {
            (
                queue,
                Offset {
                    offset,
                    vanished_ms: None,
                },
            )
        }));
        Self(queues)
    }
}

impl Head {
    pub fn load(snapshot: &Snapshot, broker: &BrokerName) -> Result<Option<Self>> {
        let bytes = snapshot.cursor(OWNER, &name(broker, Row::Head, ""))?;
        bytes.as_deref().map(record::decode).transpose()
    }
}

impl Position {
    pub fn load(snapshot: &Snapshot, broker: &BrokerName) -> Result<Self> {
        let entry = snapshot.catalog.broker(broker);
        let nodes = entry.map(|entry| snapshot.nodes(entry.id)).transpose()?;
        Ok(Self {
            head: Head::load(snapshot, broker)?.unwrap_or_default(),
            clock: rows(snapshot, broker, Row::Clock)?
                .remove("")
                .unwrap_or_default(),
            processes: rows(snapshot, broker, Row::Process)?,
            topics: rows(snapshot, broker, Row::Topic)?,
            groups: rows(snapshot, broker, Row::Group)?,
            nodes: nodes.unwrap_or_default(),
        })
    }
}

/// Has `batch` store a cursor, or with `None` delete it.
pub(super) fn write(
    batch: &mut Batch,
    broker: &BrokerName,
    (row, subject): (Row, &str),
    value: Option<&impl Serialize>,
) -> Result<()> {
    let key = collected::key(broker, row, subject);
    batch
        .cursors
        .insert(key, value.map(record::encode).transpose()?);
    Ok(())
}

fn name(broker: &BrokerName, row: Row, subject: &str) -> Vec<u8> {
    collected::key(broker, row, subject).name
}

fn rows<T: DeserializeOwned>(
    snapshot: &Snapshot,
    broker: &BrokerName,
    row: Row,
) -> Result<BTreeMap<String, T>> {
    let prefix = name(broker, row, "");
    let mut found = BTreeMap::new();
    snapshot.cursors(OWNER, &prefix, |name, bytes| {
        let subject = String::from_utf8_lossy(name.get(prefix.len()..).unwrap_or_default());
        found.insert(subject.into_owned(), record::decode(bytes)?);
        Ok(())
    })?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_have_the_bytes_that_the_manual_gives() -> Result<()> {
        assert_eq!(
            name(&BrokerName::new("c", "b")?, Row::Group, "t@g"),
            b"c\0b\0\x03t@g"
        );
        let head = Head {
            collected_by: "n:1".to_owned(),
            first_ms: Some(1),
            topics_ms: Some(2),
            groups_ms: None,
        };
        assert_eq!(record::encode(&head)?, b"\x03n:1\x01\x02\x01\x04\0");
        let process = Process {
            boot_ms: Some(3),
            gets: 300,
            read_ms: 4,
        };
        assert_eq!(record::encode(&process)?, [1, 6, 251, 44, 1, 8]);
        let queues = Offsets::default().moved_to([(0, 7), (1, 9)].into_iter(), 0);
        let topic = Topic {
            behind: Some(Since {
                at_ms: 5,
                is_backfill: true,
            }),
            queues: queues.moved_to([(0, 8)].into_iter(), 6),
        };
        assert_eq!(record::encode(&topic)?, [1, 10, 1, 2, 0, 8, 0, 1, 9, 1, 12]);
        Ok(())
    }
}
