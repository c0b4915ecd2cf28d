//! A name server of one cluster, `DefaultCluster`.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::code;
use super::frame::{Reply, members};
use super::server::{Line, Server};

/// Addresses by broker name and broker id.
type Routes = BTreeMap<String, BTreeMap<u64, String>>;

#[derive(Debug)]
pub struct NameServer {
    server: Server,
    routes: Arc<Mutex<Routes>>,
}

impl NameServer {
    pub fn start() -> Self {
        let routes = Arc::<Mutex<Routes>>::default();
        let shared = Arc::clone(&routes);
        let server = Server::start(move |request| match request.code {
            code::CLUSTER => {
                Reply::body(cluster(&shared.lock())).encode(request, 409, request.is_binary)
            }
            // 4.9 does not answer what it does not know.
            _ => Vec::new(),
        });
        Self { server, routes }
    }

    pub fn address(&self) -> String {
        self.server.address.to_string()
    }

    pub fn line(&self) -> MutexGuard<'_, Line> {
        self.server.line()
    }

    /// Replaces a broker's nodes, which are given by broker id. Without any, the broker goes.
    pub fn list(&self, broker: &str, nodes: &[(u64, String)]) {
        let mut routes = self.routes.lock();
        routes.insert(broker.to_owned(), nodes.iter().cloned().collect());
        routes.retain(|_, nodes| !nodes.is_empty());
    }
}

fn cluster(routes: &Routes) -> String {
    let brokers = members(routes.iter().map(|(name, nodes)| {
        let nodes = members(nodes.iter().map(|(id, at)| format!(r#"{id}:"{at}""#)));
        format!(
            r#""{name}":{{"brokerAddrs":{nodes},"brokerName":"{name}","cluster":"DefaultCluster"}}"#
        )
    }));
    let clusters = json!({"DefaultCluster": Vec::from_iter(routes.keys())});
    format!(r#"{{"brokerAddrTable":{brokers},"clusterAddrTable":{clusters}}}"#)
}
