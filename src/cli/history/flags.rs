//! The flags of `import`, which takes logs or an export.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::names::check_broker_name;
use crate::rocketmq::stats_log::RocketMqVersion;
use crate::storage::Catalog;
use crate::time::Zone;

#[derive(Debug, Serialize, Deserialize, clap::Args)]
pub(crate) struct ImportFlags {
    /// The zone whose days a new store counts, such as Asia/Shanghai [default: an export's, or else
    /// the host's]
    #[arg(long, allow_hyphen_values = true)]
    pub zone: Option<String>,
    /// The zone of a log's stamps that name none; RocketMQ's stock configuration writes GMT+8
    /// everywhere [default: GMT+8]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    pub log_zone: Option<String>,
    /// The broker that wrote the logs, or a new name for an export's [default: for logs broker-a,
    /// while the store holds no other]
    #[arg(long, value_name = "NAME")]
    pub broker: Option<String>,
    /// The broker's cluster [default: the one that the files name]
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The node that wrote the logs: 0 for the master, or a slave's brokerId [default: 0]
    #[arg(long, value_name = "N")]
    pub broker_id: Option<u64>,
    /// The broker's version, such as 5.1.4, which tells whether its log has delayed and
    /// transactional messages under their real topics [default: judged from the logs]
    #[arg(long, value_name = "VERSION")]
    pub rocketmq_version: Option<RocketMqVersion>,
    /// Import the logs although the store has the very same figures under another broker or zone
    #[arg(long)]
    pub allow_identical: bool,
    /// Check the files and print a summary, but create and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl ImportFlags {
    pub fn check(&self) -> Result<()> {
        for (what, name) in [("cluster", &self.cluster), ("broker", &self.broker)] {
            name.as_deref()
                .map_or(Ok(()), |name| check_broker_name(what, name))?;
        }
        self.store_zone(None).map(drop)
    }

    /// The store's zone. A `--zone` that differs is refused here, before any time is spent on the
    /// files.
    pub fn store_zone(&self, catalog: Option<&Catalog>) -> Result<Option<Zone>> {
        let named = self.zone.as_deref().map(Zone::named).transpose()?;
        match (catalog.map(|catalog| catalog.calendar.zone()), named) {
            (Some(stored), Some(named)) if !stored.same_as(&named) => {
                Err(Error::conflict(format!(
                    "the store counts days in {}, not {}, and keeps its zone for ever; leave out --zone \
                 (the zone of the stamps is --log-zone), or name a new file with --db",
                    stored.name(),
                    named.name()
                )))
            }
            (stored, named) => Ok(stored.cloned().or(named)),
        }
    }
}
