//! The sources that cannot see their brokers at present.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::model::{BrokerName, SENDER_LEASE};
use crate::query::CommittedTotals;
use crate::time::Timestamp;

/// What kind of thing a [`BlindSource`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SourceKind {
    /// The name servers of one installation, none of which lists a broker.
    NameServer,
    /// A master or a slave that cannot be polled.
    Broker,
    /// A sender of events that has fallen silent.
    Sender,
}

impl SourceKind {
    pub(crate) const ALL: [Self; 3] = [Self::NameServer, Self::Broker, Self::Sender];
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["name_server", "broker", "sender"][*self as usize])
    }
}

/// A source of figures that gives none at present, so that its time will read as unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BlindSource {
    /// What it is.
    pub kind: SourceKind,
    /// The name servers' addresses, or the broker's cluster and name.
    pub name: String,
    /// Why it gives nothing.
    pub reason: String,
    /// When it last did, if that is known.
    pub since: Option<Timestamp>,
}

/// How the collecting of one broker is going.
#[derive(Debug, Default)]
pub(crate) struct BrokerStatus {
    pub blind: Vec<BlindSource>,
    /// Whether the broker's last poll had more keys than there is room for.
    pub has_overflowed: bool,
    /// A remark for `Health::notes`, such as that the broker's clock is wrong.
    pub note: Option<String>,
}

/// What the collectors of this process last reported.
#[derive(Debug, Default)]
pub(crate) struct Sources {
    /// The name servers that give no answer, by the label of their installation.
    installations: Mutex<BTreeMap<String, Vec<BlindSource>>>,
    brokers: Mutex<BTreeMap<BrokerName, BrokerStatus>>,
}

impl Sources {
    pub fn report_installation(&self, label: String, blind: Vec<BlindSource>) {
        self.installations.lock().insert(label, blind);
    }

    pub(super) fn report_broker(&self, broker: &BrokerName, status: BrokerStatus) {
        self.brokers.lock().insert(broker.clone(), status);
    }

    pub fn remove_broker(&self, broker: &BrokerName) {
        self.brokers.lock().remove(broker);
    }

    pub fn is_being_collected(&self, broker: &BrokerName) -> bool {
        self.brokers.lock().contains_key(broker)
    }

    /// A broker whose last poll had more keys than there is room for, if there is any.
    pub(super) fn overflowing(&self) -> Option<BrokerName> {
        let brokers = self.brokers.lock();
        let (broker, _) = brokers.iter().find(|(_, status)| status.has_overflowed)?;
        Some(broker.clone())
    }

    /// The first note that any broker has. One is enough, because a wrong clock here gives every
    /// broker the same note.
    pub(super) fn note(&self) -> Option<String> {
        let brokers = self.brokers.lock();
        brokers.values().find_map(|status| status.note.clone())
    }

    /// Every source that gives no figures at present: name servers first, then brokers, then
    /// senders.
    pub(super) fn blind(&self, totals: &CommittedTotals, now: i64) -> Vec<BlindSource> {
        let mut blind = Vec::from_iter(self.installations.lock().values().flatten().cloned());
        for status in self.brokers.lock().values() {
            blind.extend_from_slice(&status.blind);
        }
        for broker in totals.catalog.brokers.iter().map(|entry| entry.name()) {
            if let Some(last_event) = totals.spans(broker).and_then(|it| it.silent_since(now)) {
                blind.push(BlindSource {
                    kind: SourceKind::Sender,
                    name: broker.to_string(),
                    reason: format!(
                        r#"no event has come for over {SENDER_LEASE} seconds; a sender with nothing to report sends {{"op":"alive"}}"#
                    ),
                    since: Some(totals.catalog.calendar.timestamp(last_event)),
                });
            }
        }
        blind.sort_by_key(|source| source.kind);
        blind
    }
}
