//! Polls running RocketMQ clusters, and turns their offsets and counters into history.
//!
//! [`discovery`] lists the brokers, and a [`Worker`] follows each. Its [`poll`] does the asking and
//! changes nothing; [`account`] does the arithmetic and no I/O. What that yields is committed
//! together with the [`position`] that it leads to, so a poll counts once or not at all.

mod account;
mod books;
mod claims;
mod client;
mod clock;
mod discovery;
mod gets;
mod poll;
mod position;
mod puts;
mod replies;
mod schedule;
#[cfg(test)]
mod tests;
mod timeline;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

pub(crate) use self::client::Room;
use self::discovery::{Addresses, Discovery};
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
    /// For a connection, and for each reply.
    pub request_timeout: Duration,
    /// The collectors of one process share it.
    pub room: Room,
}

impl Settings {
    pub fn new(name_servers: Vec<String>) -> Self {
        Self {
            name_servers,
            alias: None,
            interval: Duration::from_secs(15),
            credentials: None,
            request_timeout: Duration::from_secs(10),
            room: Room::default(),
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
    #[cfg(test)]
    workers: BTreeMap<BrokerName, Worker>,
}

impl Collector {
    /// Make all of a store's collectors before running any, so that each keeps its own brokers.
    pub fn new(engine: Arc<Engine>, settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            discovery: Discovery::new(Arc::clone(&engine), Arc::clone(&settings)),
            engine,
            settings,
            #[cfg(test)]
            workers: BTreeMap::new(),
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
        let mut followed: BTreeMap<BrokerName, watch::Sender<Addresses>> = BTreeMap::new();
        loop {
            for (broker, addresses) in self.discovery.refresh().await {
                if let Some(sender) = followed.get(&broker) {
                    sender.send_replace(addresses);
                } else {
                    let (sender, receiver) = watch::channel(addresses);
                    running.spawn(self.worker(&broker).run(receiver));
                    followed.insert(broker, sender);
                }
            }
            tokio::time::sleep(self.settings.interval.min(LONGEST_DISCOVERY_PAUSE)).await;
        }
    }

    /// Discovery, and then one poll of every node, without schedule or back-off.
    #[cfg(test)]
    pub async fn round(&mut self) {
        let mut polls = JoinSet::new();
        for (broker, addresses) in self.discovery.refresh().await {
            let known = self.workers.remove(&broker);
            let mut worker = known.unwrap_or_else(|| self.worker(&broker));
            let now = self.engine.clock.read();
            polls.spawn(async move {
                worker.turn(addresses, now, |_| true).await;
                (broker, worker)
            });
        }
        self.workers.extend(polls.join_all().await);
    }

    fn worker(&self, broker: &BrokerName) -> Worker {
        let (engine, settings) = (Arc::clone(&self.engine), Arc::clone(&self.settings));
        Worker::new(engine, settings, broker.clone())
    }
}

/// Keeps the disk, and long computations, off the threads that serve connections.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|cause| Error::io("collect", cause))?
}
