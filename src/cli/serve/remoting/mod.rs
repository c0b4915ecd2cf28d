//! `serve --remoting`: RocketMQ's admin protocol, on a port for each node in the store.

mod connection;
mod incoming;
mod lister;
mod ports;
mod recognizer;
mod resumed_round;
mod server;
#[cfg(test)]
mod tests;

use std::net::{IpAddr, SocketAddr, TcpListener};

use self::connection::RemotingLimits;
use self::server::Server;
use super::address::{cannot_listen, is_host_name, is_loopback, resolve};
use super::secrets::keys_from_environment;
use super::tasks::Tasks;
use crate::error::{Error, Quoted, Result};
use crate::query::Reader;
use crate::rocketmq::wire::Credentials;

const ACCESS_KEY: &str = "BROKERSTATS_REMOTING_ACCESS_KEY";
const SECRET_KEY: &str = "BROKERSTATS_REMOTING_SECRET_KEY";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "RocketMQ's tools")]
pub(super) struct Remoting {
    /// Also answer RocketMQ's admin protocol at HOST:PORT, or a port on loopback; only signed
    /// requests if BROKERSTATS_REMOTING_ACCESS_KEY and BROKERSTATS_REMOTING_SECRET_KEY are set
    #[arg(long, value_name = "ADDR", env = "BROKERSTATS_REMOTING")]
    remoting: Option<String>,
    /// The host at which tools are told to find the brokers [default: the one they connected to]
    #[arg(
        long,
        value_name = "HOST",
        env = "BROKERSTATS_REMOTING_ADVERTISE",
        requires = "remoting",
        value_parser = parse_host
    )]
    remoting_advertise: Option<String>,
}

/// The first port, bound, and the rules for all of them.
pub(super) struct Bound {
    listener: TcpListener,
    pub address: SocketAddr,
    /// Whether the system chose the port.
    is_arbitrary: bool,
    advertised: Option<String>,
    credentials: Option<Credentials>,
}

impl Remoting {
    pub fn bind(&self, no_auth: bool) -> Result<Option<Bound>> {
        let Some(text) = &self.remoting else {
            return Ok(None);
        };
        let credentials = keys_from_environment(ACCESS_KEY, SECRET_KEY)?;
        let addresses = resolve("--remoting", text)?;
        if credentials.is_none() && !no_auth && !addresses.iter().all(is_loopback) {
            return Err(Error::invalid(format!(
                "--remoting {} can be reached from other machines; set {ACCESS_KEY} and \
                 {SECRET_KEY}, or add --no-auth to let anyone read",
                Quoted(text)
            )));
        }
        let cannot = |cause| cannot_listen("--remoting", text, cause);
        let listener = TcpListener::bind(addresses.as_slice()).map_err(cannot)?;
        Ok(Some(Bound {
            address: listener.local_addr().map_err(cannot)?,
            listener,
            is_arbitrary: addresses.iter().any(|address| address.port() == 0),
            advertised: self.remoting_advertise.clone(),
            credentials,
        }))
    }
}

impl Bound {
    /// Whether the port is open to other machines without keys, which only `--no-auth` allows.
    pub fn is_exposed(&self) -> bool {
        self.credentials.is_none() && !is_loopback(&self.address)
    }

    /// Every node in the store has its port when this returns.
    pub fn start(self, reader: Reader, tasks: &mut Tasks) -> Result<()> {
        let server = Server::new(self, reader, RemotingLimits::default())?;
        tasks.spawn(|shutdown| async {
            server.run(shutdown.requested()).await;
            Ok(())
        });
        Ok(())
    }
}

/// The host as it stands before `:PORT`.
fn parse_host(text: &str) -> Result<String> {
    match text.trim_matches(['[', ']']).parse() {
        Ok(ip) if !IpAddr::is_unspecified(&ip) => Ok(ip_as_host(ip)),
        Err(_) if text.len() <= 253 && is_host_name(text) => Ok(text.to_owned()),
        _ => Err(Error::invalid(
            "give a host name or an IP address that tools can reach, without a port",
        )),
    }
}

fn ip_as_host(ip: IpAddr) -> String {
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    }
}
