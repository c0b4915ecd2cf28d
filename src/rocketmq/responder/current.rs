//! Decides which groups and runtime tables say something of the present.

use super::list::NameSet;
use super::queries::{group_rows, query_for};
use super::replies::Reply;
use crate::error::Result;
use crate::query::{Reader, fresh_seconds};
use crate::storage::BrokerEntry;

/// Whether a node's runtime table, taken at the Unix second `at`, is recent. An imported broker has
/// no table, only daily totals, which do not age.
pub(super) fn is_table(reader: &Reader, broker: &BrokerEntry, at: Option<i64>) -> bool {
    let is_recent = |at| reader.clock.now() - at <= fresh_seconds(broker);
    at.map_or(!broker.is_collected(), is_recent)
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
