//! The signature of ACL 1.0 and 2.0: HMAC-SHA1 of the fields' values, in the order of their names,
//! and the body. It covers neither the request's code nor a time.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use subtle::ConstantTimeEq;

use super::Frame;
use crate::error::{Error, Result};

const ACCESS_KEY: &str = "AccessKey";
const SIGNATURE: &str = "Signature";

/// An access key and its secret; in ACL 2.0, a user's name and password.
#[derive(Clone)]
pub(crate) struct Credentials {
    access_key: String,
    keyed: Hmac<Sha1>,
}

impl Credentials {
    pub fn new(access_key: &str, secret_key: &str) -> Result<Self> {
        let keyed = Hmac::new_from_slice(secret_key.as_bytes())
            .ok()
            .filter(|_| !access_key.trim().is_empty() && !secret_key.trim().is_empty())
            .ok_or_else(|| {
                Error::invalid("the access key or the secret key is empty; give both")
            })?;
        Ok(Self {
            access_key: access_key.to_owned(),
            keyed,
        })
    }

    /// Signs a request whose fields and body are complete.
    pub fn sign(&self, request: &mut Frame) {
        let access_key = self.access_key.clone();
        request.fields.insert(ACCESS_KEY.to_owned(), access_key);
        let signature = self.signature(request);
        request.fields.insert(SIGNATURE.to_owned(), signature);
    }

    /// Whether these credentials signed the request. Both comparisons run in constant time, so
    /// timing does not reveal whether the access key or the signature was wrong.
    pub fn signed(&self, request: &Frame) -> bool {
        let holds = |name: &str, expected: &str| {
            let given = request.fields.get(name).map_or("", String::as_str);
            given.as_bytes().ct_eq(expected.as_bytes())
        };
        (holds(ACCESS_KEY, &self.access_key) & holds(SIGNATURE, &self.signature(request))).into()
    }

    fn signature(&self, request: &Frame) -> String {
        let mut mac = self.keyed.clone();
        for (_, value) in request.fields.iter().filter(|(name, _)| *name != SIGNATURE) {
            mac.update(value.as_bytes());
        }
        mac.update(&request.body);
        STANDARD.encode(mac.finalize().into_bytes())
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
