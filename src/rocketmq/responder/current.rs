//! Decides which groups, offsets and runtime tables say something of the present.

use super::inventory;
use super::list::NameSet;
use super::queries::{group_rows, query_for};
use super::replies::Reply;
use crate::error::Result;
use crate::model::MASTER;
use crate::query::{BrokerSpans, Reader, fresh_seconds};
use crate::storage::{BrokerEntry, Snapshot};

/// Whether a broker's source has stopped, so that its runtime table and its offsets stand still
/// whatever its traffic. An imported broker has no table, only totals, which do not age.
pub(super) fn is_out_of_sight(
    reader: &Reader,
    snapshot: &Snapshot,
    broker: &BrokerEntry,
) -> Result<bool> {
    let Some(table) = snapshot.runtimes(broker.id)?.remove(&MASTER) else {
        return Ok(broker.is_collected());
    };
    let now = reader.clock.now();
    let is_recent = now.saturating_sub(table.at_ms.div_euclid(1_000)) <= fresh_seconds(broker);
    // A table that is worked out from events is renewed even after their sender has died.
    let spans = BrokerSpans::load(snapshot, broker.id, &(now..now + 1))?;
    Ok(!is_recent || !spans.is_reporting(&broker.facts, now))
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
