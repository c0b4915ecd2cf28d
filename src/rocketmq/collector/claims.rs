//! Keeps two installations that use the same names from sharing one broker's cursors, which would
//! count the distance between their offsets as traffic.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::error::{Error, Quoted, Result};
use crate::model::BrokerName;
use crate::store::Engine;

static ALL_CLAIMS: Mutex<Vec<Weak<BrokerClaims>>> = Mutex::new(Vec::new());

/// The brokers that one collector has claimed. The claims end when it is dropped.
pub(super) struct BrokerClaims {
    engine: Arc<Engine>,
    label: String,
    brokers: Mutex<BTreeSet<BrokerName>>,
}

impl BrokerClaims {
    pub fn new(engine: Arc<Engine>, label: String) -> Arc<Self> {
        let brokers = Mutex::default();
        let claims = Arc::new(Self {
            engine,
            label,
            brokers,
        });
        let mut all = ALL_CLAIMS.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&claims));
        claims
    }

    /// Claims a broker, unless another collector of the store has it. The collector named by
    /// `collected_by`, which the broker's cursor stores, comes first, so that a restart does not
    /// change who has the broker.
    pub fn claim(&self, broker: &BrokerName, collected_by: Option<&str>) -> Result<()> {
        let all = ALL_CLAIMS.lock();
        let has_right = |other: &Arc<Self>| {
            other.brokers.lock().contains(broker)
                || (collected_by == Some(&other.label) && other.label != self.label)
        };
        if let Some(other) = self.others(&all).find(has_right) {
            return Err(Error::conflict(format!(
                "{broker} is already collected from {}; if this is another cluster, give it an \
                 alias with --collect ALIAS=NAMESRV, and otherwise join the name servers with `;`",
                Quoted(&other.label)
            )));
        }
        self.brokers.lock().insert(broker.clone());
        Ok(())
    }

    /// Whether a stored broker is this collector's to look after, even if no name server lists it.
    pub fn inherits(&self, collected_by: &str) -> bool {
        collected_by == self.label || self.others(&ALL_CLAIMS.lock()).next().is_none()
    }

    fn others(&self, all: &[Weak<Self>]) -> impl Iterator<Item = Arc<Self>> {
        all.iter().filter_map(Weak::upgrade).filter(|other| {
            Arc::ptr_eq(&other.engine, &self.engine) && !std::ptr::eq(&**other, self)
        })
    }
}
