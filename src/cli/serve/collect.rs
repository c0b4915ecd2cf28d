//! `serve --collect`: which RocketMQ installations to poll, and as whom.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::address::is_host_name;
use super::secrets::{keys_from_environment, read_keys};
use super::tasks::Tasks;
use crate::error::{Error, Quoted, Result};
use crate::model::names::check_broker_name;
use crate::rocketmq::collector::{
    Authorities, Collector, CollectorSettings, Identity, ReplyBudget, Transport,
};
use crate::store::Store;
use crate::time::parse_duration;

const ACCESS_KEY: &str = "BROKERSTATS_ACCESS_KEY";
const SECRET_KEY: &str = "BROKERSTATS_SECRET_KEY";
const KEY_FILE: FileFlag = FileFlag {
    name: "--collect-key-file",
    variable: "BROKERSTATS_COLLECT_KEY_FILE",
};
const CA_FILE: FileFlag = FileFlag {
    name: "--collect-ca-file",
    variable: "BROKERSTATS_COLLECT_CA_FILE",
};
const CERT_FILE: FileFlag = FileFlag {
    name: "--collect-cert-file",
    variable: "BROKERSTATS_COLLECT_CERT_FILE",
};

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
    collect: Vec<CollectorSettings>,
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
    /// BROKERSTATS_ACCESS_KEY and BROKERSTATS_SECRET_KEY. With an alias it serves only that
    /// installation; repeatable
    #[arg(long, value_name = "[ALIAS=]FILE", env = KEY_FILE.variable, requires = "collect")]
    collect_key_file: Vec<PathBuf>,
    /// A PEM file with the authorities to trust. With it, every connection uses TLS and the
    /// server's certificate is checked; repeatable
    #[arg(long, value_name = "[ALIAS=]FILE", env = CA_FILE.variable, requires = "collect")]
    collect_ca_file: Vec<PathBuf>,
    /// A PEM file with a client certificate and its key, for servers that ask for one; repeatable
    #[arg(long, value_name = "[ALIAS=]FILE", env = CERT_FILE.variable, requires = "collect")]
    collect_cert_file: Vec<PathBuf>,
}

impl Collect {
    /// The settings of each collector.
    pub fn settings(&self) -> Result<Vec<CollectorSettings>> {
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
        let aliases = self.collect.iter().flat_map(|target| &target.alias);
        let aliases: Vec<_> = aliases.map(String::as_str).collect();
        let mut keys = KEY_FILE.read(&self.collect_key_file, &aliases, read_keys)?;
        if self.collect.iter().any(|target| keys.of(target).is_none()) {
            keys.others = keys_from_environment(ACCESS_KEY, SECRET_KEY)?;
        }
        let authorities = CA_FILE.read(&self.collect_ca_file, &aliases, Authorities::read)?;
        let identities = CERT_FILE.read(&self.collect_cert_file, &aliases, Identity::read)?;
        let reply_budget = ReplyBudget::default();
        let complete = |target: &CollectorSettings| CollectorSettings {
            interval: self.collect_interval.unwrap_or(target.interval),
            credentials: keys.of(target),
            transport: Transport::new(authorities.of(target), identities.of(target)),
            reply_budget: reply_budget.clone(),
            ..target.clone()
        };
        Ok(self.collect.iter().map(complete).collect())
    }
}

/// A repeatable flag whose values are `ALIAS=FILE`, or a `FILE` for all other installations.
struct FileFlag {
    name: &'static str,
    variable: &'static str,
}

/// What the files of one [`FileFlag`] hold.
struct PerInstallation<T> {
    by_alias: BTreeMap<String, T>,
    others: Option<T>,
}

impl<T: Clone> PerInstallation<T> {
    fn of(&self, target: &CollectorSettings) -> Option<T> {
        let own = (target.alias.as_ref()).and_then(|alias| self.by_alias.get(alias));
        own.or(self.others.as_ref()).cloned()
    }
}

impl FileFlag {
    /// Reads each file once, since it may be a pipe.
    fn read<T>(
        &self,
        values: &[PathBuf],
        aliases: &[&str],
        read: impl Fn(&Path) -> Result<T>,
    ) -> Result<PerInstallation<T>> {
        let mut files = BTreeMap::new();
        for value in values {
            let (alias, file) = self.split(value, aliases)?;
            if files.insert(alias, file).is_some() {
                return Err(Error::invalid(match alias {
                    Some(alias) => format!(
                        "{} names {} twice; give it one file",
                        self.name,
                        Quoted(alias)
                    ),
                    None => format!(
                        "{} has two files for all installations; give each as ALIAS=FILE, with the alias from --collect",
                        self.name
                    ),
                }));
            }
        }
        // Clap ignores the variable once the flag is given, but a flag for one installation must
        // not take the keys or the certificate check away from the others.
        let variable = std::env::var_os(self.variable).filter(|value| !value.is_empty());
        if let Some(value) = variable.as_ref().filter(|_| !files.contains_key(&None)) {
            let (alias, file) = self.split(Path::new(value), aliases)?;
            files.entry(alias).or_insert(file);
        }
        let read = |file| read(file).map_err(|error| error.at(self.name));
        let others = files.remove(&None).map(read).transpose()?;
        let by_alias = (files.into_iter())
            .filter_map(|(alias, file)| Some((alias?, file)))
            .map(|(alias, file)| Ok((alias.to_owned(), read(file)?)));
        Ok(PerInstallation {
            by_alias: by_alias.collect::<Result<_>>()?,
            others,
        })
    }

    /// A file's own name may have `=` in it, so a value that names a file has no alias.
    fn split<'a>(&self, value: &'a Path, aliases: &[&str]) -> Result<(Option<&'a str>, &'a Path)> {
        let parts = value.to_str().and_then(|text| text.split_once('='));
        let Some((alias, file)) = parts.filter(|_| !value.exists()) else {
            return Ok((None, value));
        };
        let (flag, alias) = (self.name, alias.trim());
        match aliases.contains(&alias) {
            true if file.is_empty() => Err(Error::invalid(format!(
                "{flag} has no file after {}; give it as ALIAS=FILE",
                Quoted(alias)
            ))),
            true => Ok((Some(alias), Path::new(file))),
            // A path with a mistake in it is better reported as a file that cannot be read.
            false if alias.contains(std::path::is_separator) => Ok((None, value)),
            false => Err(Error::invalid(format!(
                "{flag} names the alias {}, which no --collect has; give that installation as --collect ALIAS=NAMESRV",
                Quoted(alias)
            ))),
        }
    }
}

pub(super) fn start(settings: Vec<CollectorSettings>, store: &Store, tasks: &mut Tasks) {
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
fn parse_target(text: &str) -> Result<CollectorSettings> {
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
    Ok(CollectorSettings {
        alias,
        ..CollectorSettings::new(servers)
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
