//! The rules for names and keys.

use std::fmt;
use std::sync::Arc;

use super::limits::{KEY_BYTES, NAME_BYTES};
use crate::error::{Error, Quoted, Result};

pub const DEFAULT_CLUSTER: &str = "DefaultCluster";
/// Takes the counts of new keys once a series limit is reached.
pub const OVERFLOW: &str = "__overflow__";
/// Takes the counts of names that break the rules.
pub const INVALID: &str = "__invalid__";

/// A broker's identity, checked and cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BrokerName {
    cluster: Arc<str>,
    name: Arc<str>,
}

impl BrokerName {
    pub fn new(cluster: &str, name: &str) -> Result<Self> {
        check_name("cluster", cluster)?;
        check_name("broker", name)?;
        Ok(Self {
            cluster: cluster.into(),
            name: name.into(),
        })
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for BrokerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.name)
    }
}

pub fn is_name(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.:%|-".contains(&byte);
    (1..=NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed)
}

pub fn is_key(key: &str) -> bool {
    (1..=KEY_BYTES).contains(&key.len()) && !key.chars().any(char::is_control)
}

/// Whether a topic or a group can be joined into a key and split out of it again.
pub fn is_key_part(part: &str) -> bool {
    is_key(part) && !part.contains('@')
}

/// Checks the name of a stat, broker or cluster; `what` says which.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not a valid {what} name; use 1 to {NAME_BYTES} of A-Z a-z 0-9 _ . : % | -",
        Quoted(name)
    )))
}

pub fn check_key(key: &str) -> Result<()> {
    if is_key(key) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not a valid key; use 1 to {KEY_BYTES} bytes without control characters",
        Quoted(key)
    )))
}

/// Checks a topic or a group; `what` says which.
pub fn check_key_part(what: &str, part: &str) -> Result<()> {
    if is_key_part(part) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{} is not a valid {what}; use 1 to {KEY_BYTES} bytes without `@` or control characters",
        Quoted(part)
    )))
}
