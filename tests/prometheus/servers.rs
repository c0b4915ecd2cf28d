//! Prometheus, Alertmanager and VictoriaMetrics, on loopback.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::net::TcpSocket;

use crate::program::agent;

/// An address that refuses connections until a server is told to listen there.
///
/// It stays bound until the process ends, or Linux could give it to another test's server that asks
/// for port 0. A server that names the port may share it, since this socket never listens.
pub fn reserved_address() -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    std::mem::forget(socket);
    address
}

/// Polls until `probe` has an answer.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    within(Duration::from_secs(60), what, probe)
}

#[track_caller]
pub fn within<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + limit;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub struct Database {
    child: Child,
    address: String,
}

impl Database {
    pub fn prometheus(folder: &Path, address: &str, config: &str) -> Self {
        std::fs::write(folder.join("prometheus.yml"), config).unwrap();
        let flags = format!(
            "--config.file=prometheus.yml --storage.tsdb.path=tsdb --web.listen-address={address} \
             --web.enable-remote-write-receiver"
        );
        Self::start("prometheus", folder, address, &flags)
    }

    pub fn victoria(folder: &Path, address: &str, flags: &str) -> Self {
        let flags = format!(
            "-storageDataPath=victoria -httpListenAddr={address} -search.disableCache {flags}"
        );
        Self::start("victoria-metrics", folder, address, &flags)
    }

    /// Without an address for its cluster, it would gossip on every interface.
    pub fn alertmanager(folder: &Path, address: &str, config: &str) -> Self {
        std::fs::write(folder.join("alertmanager.yml"), config).unwrap();
        let flags = format!(
            "--config.file=alertmanager.yml --storage.path=alertmanager \
             --web.listen-address={address} --cluster.listen-address="
        );
        Self::start("prometheus-alertmanager", folder, address, &flags)
    }

    fn start(program: &str, folder: &Path, address: &str, flags: &str) -> Self {
        let log = File::create(folder.join(format!("{program}.log"))).unwrap();
        let mut command = Command::new(program);
        command
            .args(flags.split_whitespace())
            .current_dir(folder)
            .stderr(log);
        let child = command.spawn().expect("tests/prometheus/run installs it");
        Self {
            child,
            address: address.to_owned(),
        }
    }

    /// Stops it in good order, so that it keeps what it has acknowledged.
    pub fn stop(mut self) {
        let signal = format!("kill -TERM {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &signal])
                .status()
                .unwrap()
                .success()
        );
        self.child.wait().unwrap();
    }

    /// The results of an instant query, once it answers.
    pub fn query(&self, query: &str, at: u64) -> Option<Vec<Value>> {
        let request = agent().get(format!("http://{}/api/v1/query", self.address));
        let mut response = request
            .query("query", query)
            .query("time", at.to_string())
            .call()
            .ok()?;
        let answer: Value =
            serde_json::from_str(&response.body_mut().read_to_string().ok()?).ok()?;
        answer["data"]["result"].as_array().cloned()
    }

    /// The alerts that Alertmanager holds and that have not ended, once it answers.
    pub fn alerts(&self) -> Option<Vec<Value>> {
        let request = agent().get(format!("http://{}/api/v2/alerts", self.address));
        let text = request.call().ok()?.body_mut().read_to_string().ok()?;
        serde_json::from_str(&text).ok()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
