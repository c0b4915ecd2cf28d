//! Where the API listens, and who may use it.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tokio::net::TcpListener;

use super::address::{cannot_listen, is_loopback, resolve};
use super::secrets::{read_token, systemd_token};
use crate::cli::terminal;
use crate::error::{Error, Quoted, Result};
use crate::http::Service;
use crate::secret::Secret;

const TOKEN_VARIABLE: &str = "BROKERSTATS_TOKEN";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Access")]
pub(super) struct Access {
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
pub(super) struct Door {
    pub listener: TcpListener,
    pub address: SocketAddr,
    token: Option<String>,
}

impl Access {
    /// Beside a token, `--no-auth` makes sense only if another port needs it.
    pub async fn bind(&self, another_needs_no_auth: bool) -> Result<Door> {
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
        let listener = TcpListener::bind(addresses.as_slice())
            .await
            .map_err(cannot)?;
        let address = listener.local_addr().map_err(cannot)?;
        Ok(Door {
            listener,
            address,
            token,
        })
    }

    /// A token that is named always counts. One that is merely found gives way to `wants_none`.
    fn token(&self, wants_none: bool) -> Result<Option<String>> {
        let mut secret = Secret::find(self.token_file.as_deref(), TOKEN_VARIABLE);
        if secret.is_none() && !wants_none {
            secret = systemd_token()
                .inspect(|file| terminal::say(format_args!("using the token in {file}")));
        }
        secret.as_ref().map(read_token).transpose()
    }
}

impl Door {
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
