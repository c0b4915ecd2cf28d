//! The `brokerstats` program.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::process::{Server, sibling};

pub const EVENTS: &str = "/api/v1/events";

pub fn command(name: &str, db: &Path) -> Result<Command> {
    let mut command = sibling("compare-brokerstats")?;
    command.args([name, "--zone", "UTC", "--db"]).arg(db);
    Ok(command)
}

pub fn start(db: &Path) -> Result<Server> {
    let mut command = command("serve", db)?;
    command
        .args(["--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = Server::spawn(&mut command, String::new())?;
    let output = BufReader::new(server.child.stdout.as_mut().context("no output")?);
    let mut lines = output.lines().map_while(Result::ok);
    let url = lines.find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()));
    server.url = url.with_context(|| format!("{command:?} ended before it listened"))?;
    Ok(server)
}

/// The event for one message.
pub fn put_event(topic: &str) -> String {
    format!("{{\"op\":\"put\",\"topic\":\"{topic}\",\"bytes\":512}}\n")
}
