//! Who may ask: the `Host`, the origin of a write, and the token.

use std::fmt;
use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::dashboard;
use super::failure::{ApiError, Code};
use crate::error::{Error, Quoted, Result};

/// Supervisors' probes carry no token.
pub(super) const PROBE_PATHS: [&str; 2] = ["/health", "/live"];

/// What a service demands of each request.
#[derive(Clone, Debug, Default)]
pub(super) struct AccessRules {
    pub token: Option<Token>,
    pub loopback_only: bool,
}

/// A token's digest, so that a comparison's time shows neither its content nor its length.
#[derive(Clone)]
pub(crate) struct Token([u8; 32]);

impl Token {
    pub fn new(token: &str) -> Result<Self> {
        let token = token.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(
                "the token is empty or cannot go in a header; use printable ASCII without spaces",
            ));
        }
        Ok(Self(Sha256::digest(token).into()))
    }

    fn is_in(&self, authorization: &str) -> bool {
        authorization
            .split_once(' ')
            .is_some_and(|(scheme, token)| {
                let digest: [u8; 32] = Sha256::digest(token.trim()).into();
                scheme.eq_ignore_ascii_case("bearer") && bool::from(digest.ct_eq(&self.0))
            })
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(…)")
    }
}

impl AccessRules {
    /// Whether a request may see what the store holds: either no token is set, or the request
    /// carries the token.
    pub fn is_trusted(&self, headers: &HeaderMap) -> bool {
        let authorization = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        (self.token.as_ref())
            .is_none_or(|token| authorization.is_some_and(|text| token.is_in(text)))
    }

    /// Refuses a request with a foreign `Host`, a write from another origin, or a missing or wrong
    /// token.
    pub fn admit(&self, request: &Parts) -> Result<(), ApiError> {
        let header = |name: &str| {
            let value = request.headers.get(name)?;
            Some(String::from_utf8_lossy(value.as_bytes()))
        };
        let authority = request.uri.authority().map(|host| host.as_str().into());
        let host = authority.or_else(|| header(HOST.as_str()));
        if self.loopback_only
            && let Some(host) = host.as_deref().filter(|host| !is_loopback(host))
        {
            return Err(ApiError::new(
                Code::Forbidden,
                format!(
                    "the Host {} is not this machine; use localhost or 127.0.0.1, in a proxy too",
                    Quoted(host)
                ),
            ));
        }
        if !request.method.is_safe() {
            // The browser's `Sec-Fetch-Site` is preferred to `Origin`, since a proxy may have
            // rewritten the host.
            let is_foreign = match header("sec-fetch-site") {
                Some(site) => !matches!(&*site, "same-origin" | "none"),
                None => header(ORIGIN.as_str())
                    .is_some_and(|origin| !is_origin_of(&origin, host.as_deref())),
            };
            if is_foreign {
                return Err(ApiError::new(
                    Code::Forbidden,
                    "a page of another origin may not write; send the events from a server",
                ));
            }
        }
        let path = request.uri.path();
        let is_open = PROBE_PATHS.contains(&path) || dashboard::serves(path);
        let Some(token) = self.token.as_ref().filter(|_| !is_open) else {
            return Ok(());
        };
        let problem = match header(AUTHORIZATION.as_str()) {
            Some(authorization) if token.is_in(&authorization) => return Ok(()),
            Some(_) => "the token is wrong",
            None => "this route needs the server's token",
        };
        Err(ApiError::new(
            Code::Unauthorized,
            format!("{problem}; send `Authorization: Bearer TOKEN`"),
        ))
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        match name.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback(),
            Err(_) => name.trim_end_matches('.').eq_ignore_ascii_case("localhost"),
        }
    })
}

fn is_origin_of(origin: &str, host: Option<&str>) -> bool {
    let pair = origin.split_once("://").zip(host);
    pair.is_some_and(|((_, authority), host)| authority.eq_ignore_ascii_case(host))
}
