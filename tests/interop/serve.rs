//! `brokerstats serve`, as RocketMQ's tools see it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::noon::ZONE;
use crate::process::Process;
use crate::program;
use crate::release::{ACCESS_KEY, Access, SECRET_KEY};

/// Dropping it is a `kill -9`.
pub struct Serve {
    /// The responder: the name server, and also the store's first broker.
    pub remoting: String,
    url: String,
    _process: Process,
}

impl Serve {
    /// With `Access::Signed`, the responder answers only signed requests.
    pub fn start(db: &Path, access: Access) -> Self {
        let mut command = Self::command(db);
        if access == Access::Signed {
            command.env("BROKERSTATS_REMOTING_ACCESS_KEY", ACCESS_KEY);
            command.env("BROKERSTATS_REMOTING_SECRET_KEY", SECRET_KEY);
        }
        Self::spawn(command)
    }

    pub fn command(db: &Path) -> Command {
        let mut command = program::command(db, &["serve", &format!("--zone={}", *ZONE)]);
        command.args(["--listen", "127.0.0.1:0", "--remoting", "127.0.0.1:0"]);
        command
    }

    pub fn spawn(command: Command) -> Self {
        let mut process = Process::spawn(command);
        Self {
            remoting: process.after("remoting on "),
            url: process.after("listening on "),
            _process: process,
        }
    }

    /// The JSON of a route under `/api/v1/`.
    pub fn get(&self, route: &str) -> Value {
        let request = program::agent().get(format!("{}/api/v1/{route}", self.url));
        let mut response = request.call().unwrap();
        let answer = response.body_mut().read_to_string().unwrap();
        assert_eq!(response.status(), 200, "{route}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// The answer of `/health`, whatever its status.
    pub fn health(&self) -> String {
        let request = program::agent().get(format!("{}/health", self.url));
        request.call().unwrap().body_mut().read_to_string().unwrap()
    }

    pub fn post(&self, events: &[Value]) {
        let request = program::agent().post(format!("{}/api/v1/events", self.url));
        let body = serde_json::to_string(events).unwrap();
        let mut response = request.content_type("application/json").send(body).unwrap();
        let answer = response.body_mut().read_to_string().unwrap();
        assert_eq!(response.status(), 200, "{answer}");
    }
}
