//! Polls running RocketMQ clusters, and turns their offsets and counters into history.
//!
//! [`discovery`] lists the brokers, and a [`Worker`] follows each. A worker only carries: it sends
//! the requests that [`decide`] asks for, and [`commit`]s what that finds together with the
//! [`state`] that it leads to. So whatever fails, traffic counts once or not at all.

mod address;
mod claims;
mod client;
mod clock;
mod commit;
mod cursors;
mod decide;
mod discovery;
mod follow;
mod replies;
mod request;
mod schedule;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod transport;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::client::ReplyBudget;
use self::decide::{Limits, Listing};
use self::discovery::Discovery;
pub(crate) use self::transport::{Authorities, Identity, Transport};
use self::worker::Worker;
use super::wire::Credentials;
use crate::error::{Error, Result};
use crate::model::BrokerName;
use crate::store::Engine;

/// However rarely brokers are polled, a poll should not go to an address of long ago.
const LONGEST_DISCOVERY_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The name servers of one installation, each as `HOST:PORT`.
    pub name_servers: Vec<String>,
    /// Replaces the names of its clusters.
    pub alias: Option<String>,
    pub interval: Duration,
    pub credentials: Option<Credentials>,
    pub transport: Transport,
    /// For a connection, and for each reply.
    pub request_timeout: Duration,
    /// The collectors of one process share it.
    pub room: ReplyBudget,
    pub limits: Limits,
}

impl Settings {
    pub fn new(name_servers: Vec<String>) -> Self {
        Self {
            name_servers,
            alias: None,
            interval: Duration::from_secs(15),
            credentials: None,
            transport: Transport::default(),
            request_timeout: Duration::from_secs(10),
            room: ReplyBudget::default(),
            limits: Limits::default(),
        }
    }

    /// Names the installation, as `--collect` does.
    fn label(&self) -> String {
        let mut servers = self.name_servers.clone();
        servers.sort();
        match &self.alias {
            Some(alias) => format!("{alias}={}", servers.join(";")),
            None => servers.join(";"),
        }
    }
}

pub(crate) struct Collector {
    engine: Arc<Engine>,
    settings: Arc<Settings>,
    discovery: Discovery,
}

impl Collector {
    /// Make all of a store's collectors before running any, so that each keeps its own brokers.
    pub fn new(engine: Arc<Engine>, settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            discovery: Discovery::new(Arc::clone(&engine), Arc::clone(&settings)),
            engine,
            settings,
        }
    }

    /// Polls every broker on its own schedule. A commit under way at the shutdown lands whole or
    /// not at all.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) {
        let mut running = JoinSet::new();
        tokio::select! {
            () = shutdown => {}
            () = self.follow(&mut running) => {}
        }
        running.shutdown().await;
    }

    async fn follow(&mut self, running: &mut JoinSet<()>) {
        let mut followed: BTreeMap<BrokerName, watch::Sender<Listing>> = BTreeMap::new();
        loop {
            for (broker, listing) in self.discovery.refresh().await {
                if let Some(sender) = followed.get(&broker) {
                    sender.send_replace(listing);
                } else {
                    let (sender, receiver) = watch::channel(listing);
                    running.spawn(follow::follow(self.worker(&broker), receiver));
                    followed.insert(broker, sender);
                }
            }
            tokio::time::sleep(self.settings.interval.min(LONGEST_DISCOVERY_PAUSE)).await;
        }
    }

    fn worker(&self, broker: &BrokerName) -> Arc<Worker> {
        let (engine, settings) = (Arc::clone(&self.engine), Arc::clone(&self.settings));
        Arc::new(Worker::new(engine, settings, broker.clone()))
    }
}

/// Keeps the disk, and long computations, off the threads that serve connections.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|cause| Error::io("collect", cause))?
}
