//! The runtime tables of the brokers that record into this store.

mod broker;
mod directory;
mod format;
mod live;
mod meter;
mod put_times;
#[cfg(test)]
mod tests;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

pub(super) use self::live::{LiveRuntime, Tick};
pub(super) use self::traffic::Counts;
use crate::model::{BrokerName, RuntimeTable};
use crate::time::Clock;

#[derive(Debug, Default)]
pub(super) struct Runtimes(RwLock<BTreeMap<BrokerName, Arc<LiveRuntime>>>);

impl Runtimes {
    /// The runtime of a broker, which boots now if it is new.
    pub fn of(&self, broker: &BrokerName, clock: &Clock) -> Arc<LiveRuntime> {
        let new = || Arc::new(LiveRuntime::new(broker.clone(), clock));
        Arc::clone(self.0.write().entry(broker.clone()).or_insert_with(new))
    }

    pub fn find(&self, broker: &BrokerName) -> Option<Arc<LiveRuntime>> {
        self.0.read().get(broker).cloned()
    }

    pub fn all(&self) -> Vec<Arc<LiveRuntime>> {
        self.0.read().values().cloned().collect()
    }

    pub fn table(&self, broker: &BrokerName, clock: &Clock) -> Option<RuntimeTable> {
        Some(self.find(broker)?.table(clock))
    }
}
