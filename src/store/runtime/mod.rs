//! The runtime tables of the brokers that record into this store.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use crate::model::{BrokerName, RuntimeTable};
use crate::time::Clock;

#[derive(Debug)]
pub(super) struct LiveRuntime {
    boot_ms: i64,
}

#[derive(Debug, Default)]
pub(super) struct Runtimes(RwLock<BTreeMap<BrokerName, Arc<LiveRuntime>>>);

impl Runtimes {
    /// The runtime of a broker, which starts now if it is new.
    pub fn of(&self, broker: &BrokerName, clock: &Clock) -> Arc<LiveRuntime> {
        let new = || {
            Arc::new(LiveRuntime {
                boot_ms: clock.now_ms(),
            })
        };
        Arc::clone(self.0.write().entry(broker.clone()).or_insert_with(new))
    }

    pub fn table(&self, broker: &BrokerName, clock: &Clock) -> Option<RuntimeTable> {
        let boot_ms = self.0.read().get(broker)?.boot_ms;
        Some(RuntimeTable {
            at_ms: clock.now_ms(),
            values: [("bootTimestamp".to_owned(), boot_ms.to_string())].into(),
        })
    }
}
