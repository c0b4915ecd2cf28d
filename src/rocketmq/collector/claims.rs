//! Keeps two installations that use the same names from sharing one broker's cursors, which would
//! count the distance between their offsets as traffic.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::{Error, Quoted, Result};
use crate::model::BrokerName;
use crate::store::Engine;

static CLAIMANTS: Mutex<Vec<Weak<Claimant>>> = Mutex::new(Vec::new());

/// One collector among those of its store. Its claims end with it.
pub(super) struct Claimant {
    engine: Arc<Engine>,
    label: String,
    brokers: Mutex<BTreeSet<BrokerName>>,
}

impl Claimant {
    pub fn new(engine: Arc<Engine>, label: String) -> Arc<Self> {
        let brokers = Mutex::default();
        let claimant = Arc::new(Self {
            engine,
            label,
            brokers,
        });
        let mut all = CLAIMANTS.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&claimant));
        claimant
    }

    /// `collected_by` is the label in the broker's cursor. It has the first right, so that the
    /// winner is the same after a restart.
    pub fn claim(&self, broker: &BrokerName, collected_by: Option<&str>) -> Result<()> {
        let all = CLAIMANTS.lock();
        let has_right = |rival: &Arc<Self>| {
            rival.brokers.lock().contains(broker)
                || (collected_by == Some(&rival.label) && rival.label != self.label)
        };
        if let Some(rival) = self.rivals(&all).find(has_right) {
            return Err(Error::conflict(format!(
                "{broker} is already collected from {}; if this is another cluster, give it an \
                 alias with --collect ALIAS=NAMESRV, and otherwise join the name servers with `;`",
                Quoted(&rival.label)
            )));
        }
        self.brokers.lock().insert(broker.clone());
        Ok(())
    }

    /// Whether a stored broker is this collector's to look after, even if no name server lists it.
    pub fn inherits(&self, collected_by: &str) -> bool {
        collected_by == self.label || self.rivals(&CLAIMANTS.lock()).next().is_none()
    }

    fn rivals(&self, all: &[Weak<Self>]) -> impl Iterator<Item = Arc<Self>> {
        all.iter().filter_map(Weak::upgrade).filter(|other| {
            Arc::ptr_eq(&other.engine, &self.engine) && !std::ptr::eq(&**other, self)
        })
    }
}
