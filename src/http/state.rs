//! What every handler is given.

use std::sync::Arc;

use super::access::AccessRules;
use super::capacity::Capacity;
use crate::model::BrokerName;
use crate::store::{Engine, Owner};

#[derive(Clone, Debug)]
pub(super) struct ApiState {
    pub engine: Arc<Engine>,
    /// Keeps the store open for as long as the service lives.
    pub _owner: Arc<Owner>,
    pub access: AccessRules,
    pub capacity: Capacity,
    /// The broker of events that name none. Without it, the service is read-only.
    pub default_broker: Option<BrokerName>,
}
