//! Headers that the user adds to every request, such as a tenant's name or a gateway's key.

use ureq::http::{HeaderName, HeaderValue};

use crate::error::{Error, Result};

/// These say what the body is and how it travels, so only the sender may set them.
const RESERVED: [&str; 8] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "transfer-encoding",
    "upgrade",
    "x-prometheus-remote-write-version",
];

/// Any value may be a secret, so no error or debug output shows one.
#[derive(Debug, Default)]
pub(crate) struct ExtraHeaders(Vec<(HeaderName, HeaderValue)>);

impl ExtraHeaders {
    /// Reads headers written as `NAME: VALUE` or `NAME=VALUE`. No name can hold either sign.
    pub fn parse(lines: &[String]) -> Result<Self> {
        let mut headers = Self::default();
        // A variable that lists several may end with a line break.
        for line in lines.iter().filter(|line| !line.is_empty()) {
            let (name, value) = parse_line(line).ok_or_else(malformed)?;
            if RESERVED.contains(&name.as_str()) {
                return Err(Error::invalid(format!(
                    "the header {name} belongs to the protocol; leave it out"
                )));
            }
            if headers.has(&name) {
                return Err(Error::invalid(format!(
                    "the header {name} is given twice, and a receiver would heed only one; give it once"
                )));
            }
            headers.0.push((name, value));
        }
        if headers.0.is_empty() && !lines.is_empty() {
            return Err(malformed());
        }
        Ok(headers)
    }

    pub(super) fn has(&self, name: &HeaderName) -> bool {
        self.iter().any(|(held, _)| held == name)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(HeaderName, HeaderValue)> {
        self.0.iter()
    }
}

/// An empty value is most likely a variable that was not set, and would pick the default tenant.
fn parse_line(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once([':', '='])?;
    let [name, value] = [name, value].map(|part| part.trim_matches([' ', '\t']));
    if value.is_empty() || !value.is_ascii() {
        return None;
    }
    let mut value = HeaderValue::from_str(value).ok()?;
    value.set_sensitive(true);
    Some((name.parse().ok()?, value))
}

fn malformed() -> Error {
    Error::invalid(
        "write each header as 'NAME: VALUE' in printable ASCII, with a value that is not empty, \
         such as 'X-Scope-OrgID: team-a'",
    )
}
