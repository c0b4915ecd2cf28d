//! Measures brokerstats beside its peers. The script `run` builds and starts it.

pub mod groups;
mod keys;
mod measure;
mod recorders;
pub mod report;

use std::time::Duration;

/// How long anything may take before the run is given up.
const PATIENCE: Duration = Duration::from_secs(120);
const BROKER: &str = "broker-a";
