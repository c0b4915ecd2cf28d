//! Which brokers there are, and where their nodes listen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;

use super::claims::BrokerClaims;
use super::client::Client;
use super::cursors;
use super::decide::Listing;
use super::replies::{ListedBroker, Response};
use super::request::{Answer, Cause, Request};
use super::{CollectorSettings, blocking};
use crate::error::{Quoted, Result};
use crate::model::names::as_configured;
use crate::model::{BrokerName, MASTER, NodeState};
use crate::storage::Snapshot;
use crate::store::{BlindSource, Engine, SourceKind};

pub(super) struct Discovery {
    engine: Arc<Engine>,
    settings: Arc<CollectorSettings>,
    claims: Arc<BrokerClaims>,
    /// Every broker that this collector is responsible for.
    brokers: BTreeMap<BrokerName, Listing>,
    /// The `--collect` value that last collected each stored broker, or `None` until the file has
    /// been read.
    collected_by: Option<BTreeMap<BrokerName, String>>,
    /// The name servers that are failing, with the reasons. Each failure is logged once.
    silent_servers: BTreeMap<String, String>,
    rejected: BTreeSet<String>,
    /// When a name server last listed any broker.
    last_listed: Option<i64>,
}

impl Discovery {
    pub fn new(engine: Arc<Engine>, settings: Arc<CollectorSettings>) -> Self {
        Self {
            claims: BrokerClaims::new(Arc::clone(&engine), settings.label()),
            engine,
            settings,
            brokers: BTreeMap::new(),
            collected_by: None,
            silent_servers: BTreeMap::new(),
            last_listed: None,
            rejected: BTreeSet::new(),
        }
    }

    /// While no name server answers, the brokers stay where they were last seen.
    pub async fn refresh(&mut self) -> BTreeMap<BrokerName, Listing> {
        let label = self.settings.label();
        let blind = self.find_brokers(&label).await;
        self.engine.sources.report_installation(label, blind);
        self.brokers.clone()
    }

    /// Returns what keeps brokers from being collected.
    async fn find_brokers(&mut self, label: &str) -> Vec<BlindSource> {
        let calendar = &self.engine.catalog().calendar;
        let since = self.last_listed.map(|at| calendar.timestamp(at));
        let installation = |reason| {
            vec![BlindSource {
                kind: SourceKind::NameServer,
                name: label.to_owned(),
                reason,
                since,
            }]
        };
        if let Err(error) = self.load_stored_brokers().await {
            let reason = format!("cannot start collecting: {error}");
            self.reject(reason.clone());
            return installation(reason);
        }
        let Some(listed) = self.ask_name_servers().await else {
            let first_failure = self
                .silent_servers
                .values()
                .next()
                .map_or("", String::as_str);
            return installation(format!("no name server answers: {first_failure}"));
        };
        self.brokers
            .values_mut()
            .for_each(|listing| listing.addresses.clear());
        if listed.is_empty() {
            return installation("the name servers list no broker".to_owned());
        }
        self.last_listed = Some(self.engine.clock.now());
        let mut rejected = Vec::new();
        for (name, broker) in listed {
            if let Err(error) = self.admit(&name, broker) {
                self.reject(format!(
                    "not collecting {} from {}: {error}",
                    Quoted(&name),
                    Quoted(label)
                ));
                rejected.push(BlindSource {
                    kind: SourceKind::Broker,
                    name: Quoted(&name).to_string(),
                    reason: format!("it is not collected: {error}"),
                    since: None,
                });
            }
        }
        rejected
    }

    /// Takes over the brokers of an earlier run.
    async fn load_stored_brokers(&mut self) -> Result<()> {
        if self.collected_by.is_some() {
            return Ok(());
        }
        let engine = Arc::clone(&self.engine);
        let mut collected_by = BTreeMap::new();
        for (broker, label, mut listing) in blocking(move || engine.access.read(stored)).await? {
            // An address that came from other name servers is not one that we were asked to poll.
            let is_own = label == self.settings.label();
            if self.claims.inherits(&label) && self.claims.claim(&broker, Some(&label)).is_ok() {
                listing.addresses.retain(|_, _| is_own);
                self.brokers.insert(broker.clone(), listing);
            }
            collected_by.insert(broker, label);
        }
        self.collected_by = Some(collected_by);
        Ok(())
    }

    /// Name servers do not talk to each other, and one that has just started knows nothing. So each
    /// broker is taken from the first name server that lists its master.
    async fn ask_name_servers(&mut self) -> Option<BTreeMap<String, ListedBroker>> {
        let servers = &self.settings.name_servers;
        let answers = join_all(servers.iter().map(|server| ask(server, &self.settings))).await;
        let mut merged: Option<BTreeMap<String, ListedBroker>> = None;
        for (server, answer) in servers.iter().zip(answers) {
            let listed = match answer {
                Ok(listed) => listed,
                Err(failure) => {
                    if self
                        .silent_servers
                        .insert(server.clone(), failure.reason.to_string())
                        .is_none()
                    {
                        tracing::warn!("name server {} fails: {}", Quoted(server), failure.reason);
                    }
                    continue;
                }
            };
            if self.silent_servers.remove(server).is_some() {
                tracing::info!("name server {} answers again", Quoted(server));
            }
            let merged = merged.get_or_insert_default();
            let has_master = |broker: &ListedBroker| broker.broker_addrs.contains_key(&MASTER);
            for (name, broker) in listed {
                if merged
                    .get(&name)
                    .is_none_or(|stored| !has_master(stored) && has_master(&broker))
                {
                    merged.insert(name, broker);
                }
            }
        }
        merged
    }

    fn admit(&mut self, name: &str, listed: ListedBroker) -> Result<()> {
        let cluster = self.settings.alias.as_ref().unwrap_or(&listed.cluster);
        let broker = BrokerName::new(&as_configured(cluster), &as_configured(name))?;
        if !self.brokers.contains_key(&broker) {
            let label = self.collected_by.as_ref().and_then(|all| all.get(&broker));
            self.engine.recorder(&broker)?;
            self.claims.claim(&broker, label.map(String::as_str))?;
        }
        // A promoted slave can be listed under its old id too.
        let (mut addresses, mut seen) = (listed.broker_addrs, BTreeSet::new());
        addresses.retain(|_, address| seen.insert(address.clone()));
        let listing = Listing {
            cluster: listed.cluster.as_str().into(),
            name: name.into(),
            addresses: addresses
                .into_iter()
                .map(|(id, address)| (id, address.into()))
                .collect(),
        };
        self.brokers.insert(broker, listing);
        Ok(())
    }

    fn reject(&mut self, message: String) {
        if !self.rejected.contains(&message) {
            tracing::error!("{message}");
            self.rejected.insert(message);
        }
    }
}

/// Apache's name servers check no signature, so only one that refuses to answer is given one. A
/// signature does not expire, and whoever sees it could use it on a broker.
async fn ask(server: &str, settings: &CollectorSettings) -> Answer<BTreeMap<String, ListedBroker>> {
    let mut client = Client::connect(server, None, settings).await;
    let reply = match client.ask(Request::Brokers).await {
        Err(failure) if failure.cause == Cause::Denied && settings.credentials.is_some() => {
            let mut client = Client::connect(server, settings.credentials.clone(), settings).await;
            client.ask(Request::Brokers).await
        }
        answer => answer,
    };
    match reply? {
        Response::Brokers(brokers) => Ok(brokers),
        _ => Ok(BTreeMap::new()),
    }
}

/// The brokers that have been collected, each with its collector's label and its last addresses.
fn stored(snapshot: &Snapshot) -> Result<Vec<(BrokerName, String, Listing)>> {
    let mut brokers = Vec::new();
    for broker in &snapshot.catalog.brokers {
        // Damage to one broker's rows is for its own worker to report.
        if let (Ok(Some(head)), Ok(mut nodes)) = (
            cursors::load_head(snapshot, broker.name()),
            snapshot.nodes(broker.id),
        ) {
            nodes.retain(|_, node| node.state != NodeState::Gone);
            let listing = Listing {
                cluster: head.cluster,
                name: head.name,
                addresses: nodes
                    .into_iter()
                    .map(|(id, node)| (id, node.address.into()))
                    .collect(),
            };
            brokers.push((broker.name().clone(), head.collected_by, listing));
        }
    }
    Ok(brokers)
}
