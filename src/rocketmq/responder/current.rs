//! Decides which groups, offsets and runtime tables say something of the present.

use super::inventory;
use super::list::NameSet;
use super::queries::{group_rows, query_for};
use super::replies::Reply;
use crate::error::Result;
use crate::model::MASTER;
use crate::query::{Reader, fresh_seconds};
use crate::storage::{BrokerEntry, Snapshot};

/// Whether a node's runtime table, taken at the Unix second `at`, is recent. An imported broker has
/// no table, only daily totals, which do not age.
pub(super) fn is_table(reader: &Reader, broker: &BrokerEntry, at: Option<i64>) -> bool {
    let is_recent = |at| reader.clock.now() - at <= fresh_seconds(broker);
    at.map_or(!broker.is_collected(), is_recent)
}

/// Whether the collector has lost sight of a broker, so that its offsets stand still whatever its
/// traffic. Other sources may be silent because the broker is idle.
pub(super) fn is_out_of_sight(
    reader: &Reader,
    snapshot: &Snapshot,
    broker: &BrokerEntry,
) -> Result<bool> {
    if !broker.is_collected() {
        return Ok(false);
    }
    let table = snapshot.runtimes(broker.id)?.remove(&MASTER);
    let at = table.map(|table| table.at_ms.div_euclid(1_000));
    Ok(!is_table(reader, broker, at))
}

/// Whether a broker's offset in a topic is kept from the exporter. It logs an error for a topic that
/// has no offset at all, so a topic whose brokers are all out of sight is left off its list instead.
pub(super) fn withholds_offset(
    reader: &Reader,
    snapshot: &Snapshot,
    broker: &BrokerEntry,
    topic: &str,
) -> Result<bool> {
    if !is_out_of_sight(reader, snapshot, broker)? {
        return Ok(false);
    }
    for other in &snapshot.catalog.brokers {
        if !is_out_of_sight(reader, snapshot, other)?
            && inventory::has_topic(snapshot, other, topic)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The groups of a topic whose number of clients is known now. The exporter publishes that number
/// for every group that is listed, and takes an unknown one for 0.
pub(super) fn groups(reader: &Reader, topic: &str) -> Result<Reply> {
    let catalog = (reader.access).read(|snapshot| Ok(snapshot.catalog.clone()))?;
    let mut groups = NameSet::default();
    for broker in &catalog.brokers {
        let rows = group_rows(reader, query_for(broker.name()).topic(topic))?;
        let mut shown = rows.iter().filter(|row| row.clients.is_some());
        let _ = shown.try_for_each(|row| groups.add(&row.group));
    }
    groups.reply("groupList")
}
