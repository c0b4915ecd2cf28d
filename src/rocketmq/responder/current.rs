//! Decides which groups and runtime tables say something of the present.

use super::list::NameSet;
use super::queries::{group_rows, is_receiving, query_for};
use super::replies::Reply;
use crate::error::Result;
use crate::query::{GroupLag, Reader, fresh_seconds};
use crate::storage::BrokerEntry;

/// Whether a node's runtime table, taken at the Unix second `at`, is recent. An imported broker has
/// no table, only daily totals, which do not age.
pub(super) fn is_table(reader: &Reader, broker: &BrokerEntry, at: Option<i64>) -> bool {
    let is_recent = |at| reader.clock.now() - at <= fresh_seconds(broker);
    at.map_or(!broker.is_collected(), is_recent)
}

/// The groups of a topic to show the exporter, which gives each a number of clients, and 0 where
/// it learns none.
pub(super) fn groups(reader: &Reader, topic: &str) -> Result<Reply> {
    let catalog = (reader.access).read(|snapshot| Ok(snapshot.catalog.clone()))?;
    let mut groups = NameSet::default();
    for broker in &catalog.brokers {
        let rows = group_rows(reader, query_for(broker.name()).topic(topic))?;
        let mut shown = rows.iter().filter(|row| is_shown(broker, row));
        let _ = shown.try_for_each(|row| groups.add(&row.group));
    }
    groups.reply("groupList")
}

/// Without a number of clients, a quiet group would look offline. One that is behind is shown all
/// the same, because its lag is what an operator must see.
fn is_shown(broker: &BrokerEntry, row: &GroupLag) -> bool {
    // A rate is over the last minutes, so it outlasts the collector's readings. But the gets are all
    // that some other sources report.
    let is_rate_current = row.lag.is_some() || !broker.is_collected();
    row.clients.is_some() || row.lag > Some(0) || (is_rate_current && is_receiving(row))
}
