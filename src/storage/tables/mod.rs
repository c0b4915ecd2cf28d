//! x

mod catalog;
pub(crate) mod collected;
mod coverage;
mod cursors;
pub(super) mod happenings;
pub(crate) mod logged;
pub(crate) mod meta;
mod names;
pub(super) mod nodes;
mod quarantine;
mod receipts;
mod rows;
mod schema;
mod settings;
mod snapshot;
pub(super) mod spans;
mod transaction;
mod uptime;

pub(crate) use catalog::{BrokerEntry, Catalog};
pub(crate) use meta::{Dropped, State};
pub(crate) use names::{Name, Resolver};
pub(crate) use receipts::{Outcome, Receipt, WriteVerdict};
pub(crate) use rows::{CONTINUE, EVERY_KEY, Readable, Rows, RowsMut, STOP, Tables, through, until};
pub(crate) use schema::Table;
pub(crate) use settings::{Retention, SHORTEST, Settings};
pub(crate) use snapshot::Snapshot;
pub(crate) use transaction::{Transaction, begin_write};
pub(crate) use uptime::UptimeRun;
