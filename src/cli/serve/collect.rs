//! `serve --collect`: which RocketMQ installations to poll, and as whom.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::address::is_host_name;
use super::secrets::{keys_from_environment, read_keys};
use super::tasks::Tasks;
use crate::error::{Error, Quoted, Result};
use crate::model::names::check_broker_name;
use crate::rocketmq::collector::{Collector, Room, Settings};
use crate::store::Store;
use crate::time::parse_duration;

const ACCESS_KEY: &str = "BROKERSTATS_ACCESS_KEY";
const SECRET_KEY: &str = "BROKERSTATS_SECRET_KEY";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Collecting from RocketMQ")]
pub(super) struct Collect {
    /// Poll the brokers that these name servers list, such as 'ns1:9876;ns2:9876'. Repeat it for
    /// other installations; an alias replaces the cluster's name
    #[arg(
        long,
        value_name = "[ALIAS=]NAMESRV",
        env = "BROKERSTATS_COLLECT",
        conflicts_with = "demo",
        value_parser = parse_target
    )]
    collect: Vec<Settings>,
    /// How often each broker is polled, from 100ms to 1h [default: 15s]
    #[arg(
        long,
        value_name = "DURATION",
        env = "BROKERSTATS_COLLECT_INTERVAL",
        requires = "collect",
        value_parser = parse_interval
    )]
    collect_interval: Option<Duration>,
    /// A file with an ACL access key and its secret key on two lines, in place of
    /// BROKERSTATS_ACCESS_KEY and BROKERSTATS_SECRET_KEY
    #[arg(
        long,
        value_name = "FILE",
        env = "BROKERSTATS_COLLECT_KEY_FILE",
        requires = "collect"
    )]
    collect_key_file: Option<PathBuf>,
}

impl Collect {
    /// The settings of each collector.
    pub fn settings(&self) -> Result<Vec<Settings>> {
        if self.collect.is_empty() {
            return Ok(Vec::new());
        }
        let mut seen = BTreeSet::new();
        let mut servers = self.collect.iter().flat_map(|target| &target.name_servers);
        if let Some(repeated) = servers.find(|server| !seen.insert(*server)) {
            return Err(Error::invalid(format!(
                "--collect names {} twice; give each name server once",
                Quoted(repeated)
            )));
        }
        let credentials = match &self.collect_key_file {
            Some(file) => Some(read_keys(file)?),
            None => keys_from_environment(ACCESS_KEY, SECRET_KEY)?,
        };
        let room = Room::default();
        let complete = |target: &Settings| Settings {
            interval: self.collect_interval.unwrap_or(target.interval),
            credentials: credentials.clone(),
            room: room.clone(),
            ..target.clone()
        };
        Ok(self.collect.iter().map(complete).collect())
    }
}

pub(super) fn start(settings: Vec<Settings>, store: &Store, tasks: &mut Tasks) {
    let new = |settings| Collector::new(Arc::clone(&store.engine), settings);
    let collectors: Vec<_> = settings.into_iter().map(new).collect();
    for collector in collectors {
        tasks.spawn(|shutdown| async {
            collector.run(shutdown.requested()).await;
            Ok(())
        });
    }
}

/// Names are not resolved here: one that is unknown now may be known at the next poll.
fn parse_target(text: &str) -> Result<Settings> {
    let (alias, servers) = match text.split_once('=') {
        Some((alias, servers)) => (Some(alias.trim().to_owned()), servers),
        None => (None, text),
    };
    alias
        .iter()
        .try_for_each(|alias| check_broker_name("cluster", alias))?;
    let servers = servers
        .split(';')
        .map(str::trim)
        .filter(|server| !server.is_empty());
    let servers: Vec<_> = servers.map(str::to_owned).collect();
    if servers.is_empty() || !servers.iter().all(|server| is_address(server)) {
        return Err(Error::invalid(
            "give each name server as HOST:PORT, such as 127.0.0.1:9876, with `;` between them",
        ));
    }
    Ok(Settings {
        alias,
        ..Settings::new(servers)
    })
}

fn is_address(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| {
        port.parse::<std::num::NonZeroU16>().is_ok()
            && (is_host_name(host) || text.parse::<std::net::SocketAddr>().is_ok())
    })
}

fn parse_interval(text: &str) -> Result<Duration> {
    let allowed = Duration::from_millis(100)..=Duration::from_secs(3_600);
    Some(parse_duration(text)?)
        .filter(|interval| allowed.contains(interval))
        .ok_or_else(|| Error::invalid("use an interval from 100ms to 1h"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_an_optional_alias_and_name_servers() -> Result<()> {
        let target = parse_target("east=ns1:9876; [::1]:9876;")?;
        assert_eq!(target.alias.as_deref(), Some("east"));
        assert_eq!(target.name_servers, ["ns1:9876", "[::1]:9876"]);
        for bad in ["", "ns1", "ns1:0", "a:1,b:2", "=a:1", "east=", "http://a:1"] {
            assert!(parse_target(bad).is_err(), "{bad}");
        }
        Ok(())
    }
}
