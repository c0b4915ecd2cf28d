//! Where the API listens, and who may use it.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tokio::net::{TcpListener, TcpSocket};

use super::address::{cannot_listen, is_loopback, resolve};
use super::secrets::{read_token, systemd_token};
use crate::cli::terminal;
use crate::error::{Error, Quoted, Result};
use crate::http::{Service, WANTED_FILES};
use crate::secret::Secret;

const TOKEN_VARIABLE: &str = "BROKERSTATS_TOKEN";
/// A client that finds the backlog full tries again only after a second or more, and the default
/// of 128 is filled by any burst of connections.
const BACKLOG: u32 = 4_096;
const USUAL_FILES: u64 = 1_024;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Access")]
pub(super) struct AccessFlags {
    /// HOST:PORT, or a port on loopback; port 0 picks a free one
    #[arg(
        long,
        value_name = "ADDR",
        env = "BROKERSTATS_LISTEN",
        default_value = "127.0.0.1:7810"
    )]
    listen: String,
    /// A file with the bearer token that requests must carry, in place of BROKERSTATS_TOKEN
    #[arg(long, value_name = "FILE", env = "BROKERSTATS_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Listen beyond loopback without a token, or without keys for --remoting
    #[arg(long, env = "BROKERSTATS_NO_AUTH", value_parser = BoolishValueParser::new())]
    pub no_auth: bool,
}

/// A bound port, and the rules for those who connect to it.
pub(super) struct ApiListener {
    pub listener: TcpListener,
    pub address: SocketAddr,
    token: Option<String>,
}

impl AccessFlags {
    /// Binds the API's port. `--no-auth` together with a token is refused, unless the remoting port
    /// needs `--no-auth`.
    pub fn bind(&self, another_needs_no_auth: bool) -> Result<ApiListener> {
        let token = self.token(self.no_auth && !another_needs_no_auth)?;
        let addresses = resolve("--listen", &self.listen)?;
        if token.is_some() && self.no_auth && !another_needs_no_auth {
            return Err(Error::invalid(format!(
                "--no-auth contradicts the token from --token-file or {TOKEN_VARIABLE}; give only one"
            )));
        }
        if token.is_none() && !self.no_auth && !addresses.iter().all(is_loopback) {
            return Err(Error::invalid(format!(
                "{} can be reached from other machines; set {TOKEN_VARIABLE} or --token-file, \
                 or add --no-auth to let anyone read and write",
                Quoted(&self.listen)
            )));
        }
        let cannot = |cause| cannot_listen("--listen", &self.listen, cause);
        let listener = listen(&addresses).map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        Ok(ApiListener {
            listener,
            address,
            token,
        })
    }

    /// The token from the flag or the variable. Without those, systemd's credential is used, unless
    /// the user `wants_none`.
    fn token(&self, wants_none: bool) -> Result<Option<String>> {
        let mut secret = Secret::find(self.token_file.as_deref(), TOKEN_VARIABLE);
        if secret.is_none() && !wants_none {
            secret = systemd_token()
                .inspect(|file| terminal::say(format_args!("using the token in {file}")));
        }
        secret.as_ref().map(read_token).transpose()
    }
}

impl ApiListener {
    /// Makes `service` ask for the token, and on loopback refuse a foreign `Host`.
    pub fn guard(&self, mut service: Service) -> Result<Service> {
        if is_loopback(&self.address) {
            service = service.loopback_only();
        }
        match &self.token {
            Some(token) => service.token(token),
            None => Ok(service),
        }
    }
}

/// Listens on the first of `addresses` that can be bound.
fn listen(addresses: &[SocketAddr]) -> io::Result<TcpListener> {
    let listen_on = |address: SocketAddr| {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4(),
            SocketAddr::V6(_) => TcpSocket::new_v6(),
        }?;
        // This lets a server restart at once. On Windows it would also let the server take a port
        // that is in use.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let none = Err(io::ErrorKind::AddrNotAvailable.into());
    addresses.iter().fold(none, |found, address| {
        found.or_else(|_| listen_on(*address))
    })
}

/// Raises the soft limit on open files as far as is useful and allowed, and returns it.
pub(super) fn raise_file_limit() -> u64 {
    rlimit::increase_nofile_limit(WANTED_FILES).unwrap_or(USUAL_FILES)
}
