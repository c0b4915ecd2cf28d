//! The HTTP client for one remote-write endpoint.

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

use super::headers::{Authorization, ExtraHeaders};
use super::response::{ReceiverResponse, SendFailure, redact};
use crate::error::{Error, Result};
use crate::secret;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The most that is read of a CA file. A system's whole bundle is far smaller.
const CA_FILE_BYTES: u64 = 16 << 20;
/// How much of a response's body goes into the log.
const EXPLANATION_BYTES: usize = 512;

/// A remote-write endpoint. It prints as its origin alone, since the rest of a URL may be secret.
pub(crate) struct Receiver {
    agent: Agent,
    url: String,
    /// The scheme, host and port.
    origin: String,
    credentials: Option<Authorization>,
    headers: ExtraHeaders,
    /// The name of this receiver's cursor: a hash of the URL without its credentials and query.
    /// Those and the headers are left out so that changing a token, or adding a header that was
    /// missing, does not abandon the backlog.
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
        mut credentials: Option<Authorization>,
        ca_file: Option<&Path>,
    ) -> Result<Self> {
        let malformed = || {
            Error::invalid(
                "that is not an http or https URL; give one such as http://localhost:8428/api/v1/write",
            )
        };
        let uri = Uri::try_from(url).map_err(|cause| malformed().caused_by(cause))?;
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
            let basic = Authorization::InUrl {
                user: decode(user),
                password: decode(password),
            };
            if credentials.replace(basic).is_some() {
                return Err(Error::invalid(
                    "the URL has a user, and other credentials are set too; give only one",
                ));
            }
        }
        credentials
            .as_ref()
            .map(Authorization::header)
            .transpose()?;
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

    pub(super) fn send(&self, body: &[u8]) -> ReceiverResponse {
        self.try_send(body)
            .unwrap_or_else(|error| ReceiverResponse::Failed(error.into()))
    }

    fn try_send(&self, body: &[u8]) -> Result<ReceiverResponse> {
        let mut request = self
            .agent
            .post(&self.url)
            .header("Content-Encoding", "snappy")
            .header("Content-Type", "application/x-protobuf")
            .header("X-Prometheus-Remote-Write-Version", "0.1.0");
        let authorization = self
            .credentials
            .as_ref()
            .map(Authorization::header)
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
        // The status is what matters, so a body that is cut short is no error.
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
        let problem = SendFailure {
            summary: format!("the receiver answered {status}"),
            explanation: String::from_utf8_lossy(&shown).trim().to_owned(),
            retry_after: Duration::from_secs(seconds.unwrap_or(0)),
        };
        Ok(ReceiverResponse::classify(status.as_u16(), &words, problem))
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
