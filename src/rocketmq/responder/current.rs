//! Decides which groups and runtime tables say something of the present.

use super::broker::query_for;
use super::groups::rows;
use super::list::NameSet;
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

/// The groups of a topic that some broker's source reports on now. The exporter would show any
/// other group as having no clients.
pub(super) fn groups(reader: &Reader, topic: &str) -> Result<Reply> {
    let catalog = (reader.access).read(|snapshot| Ok(snapshot.catalog.clone()))?;
    let mut groups = NameSet::default();
    for broker in &catalog.brokers {
        // A rate is over the last minutes, so it outlasts the collector's readings. But the gets are
        // all that some other sources report.
        let is_reported = |row: &&GroupLag| {
            row.lag.or(row.clients).is_some() || (row.get_rate.is_some() && !broker.is_collected())
        };
        let rows = rows(reader, query_for(broker.name()).topic(topic))?;
        let mut reported = rows.iter().filter(is_reported);
        let _ = reported.try_for_each(|row| groups.add(&row.group));
    }
    groups.reply("groupList")
}
