//! The HTTP side of a remote-write endpoint.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use twox_hash::XxHash3_128;
use ureq::http::Uri;
use ureq::http::header::AUTHORIZATION;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::redact::redact;
use super::refusal::Refusal;
use super::{Credentials, ExtraHeaders};
use crate::error::{Error, Result};
use crate::secret;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Far more than a system's whole bundle of authorities.
const CA_FILE_BYTES: u64 = 16 << 20;
const EXPLANATION_BYTES: usize = 512;

/// What became of a request.
#[derive(Debug)]
pub(super) enum Answer {
    Accepted,
    /// It may succeed later.
    Failed(Problem),
    /// Probably the URL or the credentials are wrong.
    Barred(Problem),
    /// A 5xx whose words do not blame the samples. It may succeed later.
    ServerError(u16, Problem),
    /// Some of its samples will never be taken.
    Refused(Refusal, Problem),
}

#[derive(Debug, Default)]
pub(super) struct Problem {
    pub summary: String,
    /// The receiver's own words. They are only logged, since health needs no token.
    pub explanation: String,
    pub retry_after: Duration,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self {
            summary: error.to_string(),
            ..Self::default()
        }
    }
}

pub(crate) struct Receiver {
    agent: Agent,
    url: String,
    /// The URL without its path and query, which may be secret.
    origin: String,
    credentials: Option<Credentials>,
    headers: ExtraHeaders,
    /// Names the cursor. It leaves out the query and the headers, so that a token there can change
    /// and a backlog that waited for a missing header is still sent.
    pub(super) identity: [u8; 16],
}

impl fmt::Display for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Receiver({self})")
    }
}

impl Receiver {
    /// Checks all that can be checked without the network. No error repeats the URL.
    pub fn new(
        url: &str,
        mut credentials: Option<Credentials>,
        ca_file: Option<&Path>,
    ) -> Result<Self> {
        let malformed = || {
            Error::invalid(
                "that is not an http or https URL; give one such as http://localhost:8428/api/v1/write",
            )
        };
        let uri: Uri = url.parse().map_err(|_| malformed())?;
        let scheme = uri
            .scheme_str()
            .filter(|scheme| ["http", "https"].contains(scheme));
        let (scheme, authority) = scheme.zip(uri.authority()).ok_or_else(malformed)?;
        let (login, address) = authority
            .as_str()
            .rsplit_once('@')
            .unwrap_or(("", authority.as_str()));
        if authority.host().is_empty()
            || (address != authority.host() && authority.port_u16().is_none())
        {
            return Err(malformed());
        }
        if !login.is_empty() {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let basic = Credentials::InUrl {
                user: decode(user),
                password: decode(password),
            };
            if credentials.replace(basic).is_some() {
                return Err(Error::invalid(
                    "the URL has a user, and other credentials are set too; give only one",
                ));
            }
        }
        credentials.as_ref().map(Credentials::header).transpose()?;
        if scheme == "http" && ca_file.is_some() {
            return Err(Error::invalid(
                "a CA file has no use without TLS; give an https URL",
            ));
        }

        let host = authority.host().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let roots = if scheme == "https" {
            roots(ca_file)?
        } else {
            Vec::new()
        };
        #[allow(
            deprecated,
            reason = "the post-quantum alternative is a far larger C build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::new_with_certs(&roots))
            .unversioned_rustls_crypto_provider(provider);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .http_status_as_error(false)
            // A redirect may turn the POST into a GET, whose success would mean nothing.
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("brokerstats/", env!("CARGO_PKG_VERSION")));
        let origin = format!("{scheme}://{address}");
        let endpoint = format!("{origin}{}", uri.path());
        Ok(Self {
            agent: config.build().into(),
            identity: XxHash3_128::oneshot(endpoint.as_bytes()).to_be_bytes(),
            url: uri
                .query()
                .map_or(endpoint.clone(), |query| format!("{endpoint}?{query}")),
            origin,
            credentials,
            headers: ExtraHeaders::default(),
        })
    }

    pub fn with_headers(self, headers: ExtraHeaders) -> Result<Self> {
        if self.credentials.is_some() && headers.has(&AUTHORIZATION) {
            return Err(Error::invalid(
                "there is an Authorization header, and other credentials are set too; give only one",
            ));
        }
        Ok(Self { headers, ..self })
    }

    pub(super) fn send(&self, body: &[u8]) -> Answer {
        self.try_send(body)
            .unwrap_or_else(|error| Answer::Failed(error.into()))
    }

    fn try_send(&self, body: &[u8]) -> Result<Answer> {
        let mut request = self
            .agent
            .post(&self.url)
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        let authorization = self
            .credentials
            .as_ref()
            .map(Credentials::header)
            .transpose()?;
        let mut secrets = Vec::new();
        if let Some(authorization) = &authorization {
            request = request.header(AUTHORIZATION, authorization);
            secrets.push(authorization.as_bytes());
        }
        for (name, value) in self.headers.iter() {
            request = request.header(name, value);
            secrets.push(value.as_bytes());
        }
        let mut response = request
            .send(body)
            .map_err(|cause| Error::io("reach the receiver", cause))?;
        let (status, mut words) = (response.status(), Vec::new());
        // A secret that begins in the part that is shown must be read whole to be recognized.
        let longest = secrets.iter().map(|secret| secret.len()).max().unwrap_or(0);
        // The status decides, even if the rest is cut short.
        let _ = response
            .body_mut()
            .as_reader()
            .take((EXPLANATION_BYTES + longest) as u64)
            .read_to_end(&mut words);
        let mut shown = redact(&words, &secrets);
        shown.truncate(EXPLANATION_BYTES);
        let seconds = response
            .headers()
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut problem = Problem {
            summary: format!("the receiver answered {status}"),
            explanation: String::from_utf8_lossy(&shown).trim().to_owned(),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        };
        Ok(match status.as_u16() {
            200..300 => Answer::Accepted,
            300..400 | 401 | 403 | 404 | 405 | 407 => {
                problem
                    .summary
                    .push_str("; check the URL and the credentials, and any tenant header");
                Answer::Barred(problem)
            }
            408 | 429 => Answer::Failed(problem),
            code @ 400..500 => Answer::Refused(Refusal::of_client_error(code, &words), problem),
            code @ 500..600 => match Refusal::of_server_error(&words) {
                Some(refusal) => Answer::Refused(refusal, problem),
                None => Answer::ServerError(code, problem),
            },
            _ => Answer::Failed(problem),
        })
    }
}

/// The authorities in `ca_file`, or else the system's.
fn roots(ca_file: Option<&Path>) -> Result<Vec<Certificate<'static>>> {
    let (roots, place): (Vec<_>, _) = match ca_file {
        Some(path) => {
            let pem = File::open(path)
                .and_then(|file| secret::decode(file, CA_FILE_BYTES))
                .map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
            let certificates =
                ureq::tls::parse_pem(&pem)
                    .map_while(Result::ok)
                    .filter_map(|item| match item {
                        PemItem::Certificate(certificate) => Some(certificate),
                        _ => None,
                    });
            (certificates.collect(), path.display().to_string())
        }
        None => {
            let found = rustls_native_certs::load_native_certs().certs;
            let certificates = found
                .iter()
                .map(|der| Certificate::from_der(der).to_owned());
            (certificates.collect(), "this system".to_owned())
        }
    };
    if roots.is_empty() {
        return Err(Error::invalid(format!(
            "{place} has no CA certificates; name a PEM file that has"
        )));
    }
    Ok(roots)
}
