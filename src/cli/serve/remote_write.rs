//! `serve --remote-write`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::tasks::Tasks;
use crate::cli::terminal;
use crate::error::{Error, Result};
use crate::export::remote_write::{Authorization, ExtraHeaders, ExtraLabels, Receiver, Sender};
use crate::secret::Secret;
use crate::store::Store;
use crate::time::parse_duration;

/// The secrets have variables and no flags, because other users can read a command line.
const TOKEN_VARIABLE: &str = "BROKERSTATS_REMOTE_WRITE_TOKEN";
const PASSWORD_VARIABLE: &str = "BROKERSTATS_REMOTE_WRITE_PASSWORD";
/// How long a request may take at shutdown. A slower request is sent again at the next start.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Remote write")]
pub(super) struct RemoteWrite {
    /// Also send each closed minute to this Prometheus remote-write endpoint
    #[arg(
        long,
        value_name = "URL",
        env = "BROKERSTATS_REMOTE_WRITE",
        hide_env_values = true
    )]
    remote_write: Option<String>,
    /// How far back to start with a URL that is new to the store
    #[arg(long, value_name = "DURATION", env = "BROKERSTATS_REMOTE_WRITE_SINCE", default_value = "30m", value_parser = parse_age, allow_hyphen_values = true)]
    remote_write_since: Duration,
    /// A label for every series, to tell stores apart; repeatable
    #[arg(
        long,
        value_name = "NAME=VALUE",
        env = "BROKERSTATS_REMOTE_WRITE_LABEL",
        value_delimiter = ',',
        requires = "remote_write"
    )]
    remote_write_label: Vec<String>,
    /// A header for every request, such as 'X-Scope-OrgID: team-a'; repeatable
    #[arg(
        long,
        value_name = "NAME: VALUE",
        env = "BROKERSTATS_REMOTE_WRITE_HEADER",
        hide_env_values = true,
        value_delimiter = '\n',
        requires = "remote_write"
    )]
    remote_write_header: Vec<String>,
    /// A file with the bearer token, in place of BROKERSTATS_REMOTE_WRITE_TOKEN
    #[arg(
        long,
        value_name = "FILE",
        env = "BROKERSTATS_REMOTE_WRITE_TOKEN_FILE",
        requires = "remote_write"
    )]
    remote_write_token_file: Option<PathBuf>,
    /// The user for basic authentication
    #[arg(
        long,
        value_name = "NAME",
        env = "BROKERSTATS_REMOTE_WRITE_USER",
        requires = "remote_write"
    )]
    remote_write_user: Option<String>,
    /// A file with that user's password, in place of BROKERSTATS_REMOTE_WRITE_PASSWORD
    #[arg(
        long,
        value_name = "FILE",
        env = "BROKERSTATS_REMOTE_WRITE_PASSWORD_FILE",
        requires = "remote_write"
    )]
    remote_write_password_file: Option<PathBuf>,
    /// A PEM file with the authorities to trust, in place of the system's
    #[arg(
        long,
        value_name = "FILE",
        env = "BROKERSTATS_REMOTE_WRITE_CA_FILE",
        requires = "remote_write"
    )]
    remote_write_ca_file: Option<PathBuf>,
}

/// Where and how to send, once the flags have been checked.
pub(super) struct RemoteWriteTarget {
    receiver: Receiver,
    labels: ExtraLabels,
    since: Duration,
}

impl RemoteWrite {
    pub fn check(&self) -> Result<Option<RemoteWriteTarget>> {
        let Some(url) = &self.remote_write else {
            return Ok(None);
        };
        let receiver = self.credentials().and_then(|credentials| {
            Receiver::new(url, credentials, self.remote_write_ca_file.as_deref())
        });
        let receiver = receiver.map_err(|error| error.at("--remote-write"))?;
        Ok(Some(RemoteWriteTarget {
            receiver: ExtraHeaders::parse(&self.remote_write_header)
                .and_then(|headers| receiver.with_headers(headers))
                .map_err(|error| error.at("--remote-write-header"))?,
            labels: ExtraLabels::parse(&self.remote_write_label)
                .map_err(|error| error.at("--remote-write-label"))?,
            since: self.remote_write_since,
        }))
    }

    fn credentials(&self) -> Result<Option<Authorization>> {
        let token = Secret::find(self.remote_write_token_file.as_deref(), TOKEN_VARIABLE);
        let password = Secret::find(
            self.remote_write_password_file.as_deref(),
            PASSWORD_VARIABLE,
        );
        match (token, self.remote_write_user.clone(), password) {
            (token, None, None) => Ok(token.map(Authorization::Bearer)),
            (None, Some(user), Some(password)) => Ok(Some(Authorization::Basic { user, password })),
            (Some(_), ..) => Err(Error::invalid(
                "both a token and a user or password are set; give only one kind",
            )),
            (None, ..) => Err(Error::invalid(format!(
                "basic authentication needs --remote-write-user, and {PASSWORD_VARIABLE} or --remote-write-password-file"
            ))),
        }
    }
}

impl RemoteWriteTarget {
    pub fn start(self, store: &Store, tasks: &mut Tasks) -> Result<()> {
        terminal::say(format_args!("sending closed minutes to {}", self.receiver));
        let mut sender = Sender::new(
            Arc::clone(&store.engine),
            self.receiver,
            self.labels,
            self.since,
        )?;
        tasks.spawn(|shutdown| async move {
            loop {
                let mut step = tokio::task::spawn_blocking(move || (sender.step(), sender));
                let pause;
                (pause, sender) = tokio::select! {
                    done = &mut step => done.map_err(|cause| Error::io("go on with remote write", cause))?,
                    () = shutdown.clone().requested() => {
                        let _ = tokio::time::timeout(STOP_TIMEOUT, step).await;
                        return Ok(());
                    }
                };
                tokio::select! {
                    () = tokio::time::sleep(pause) => {}
                    () = shutdown.clone().requested() => return Ok(()),
                }
            }
        });
        Ok(())
    }
}

/// Reads `2h`, or `-2h` as the read commands write a time ago.
fn parse_age(text: &str) -> Result<Duration> {
    parse_duration(text.strip_prefix('-').unwrap_or(text))
}
