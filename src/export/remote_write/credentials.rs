//! What a receiver is told about who is sending.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::error::{Error, Result};
use crate::secret::Secret;

pub(crate) enum Credentials {
    Bearer(Secret),
    Basic {
        user: String,
        password: Secret,
    },
    /// Basic authentication with what stands before the `@` of a URL.
    InUrl {
        user: String,
        password: String,
    },
}

impl Credentials {
    /// The value of `Authorization`.
    pub(super) fn header(&self) -> Result<String> {
        match self {
            Self::Bearer(token) => bearer(token.line("the token")?.trim()),
            Self::Basic { user, password } => basic(user, &password.line("the password")?),
            Self::InUrl { user, password } => basic(user, password),
        }
    }
}

fn bearer(token: &str) -> Result<String> {
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::invalid(
            "the token must be one word of printable ASCII",
        ));
    }
    Ok(format!("Bearer {token}"))
}

fn basic(user: &str, password: &str) -> Result<String> {
    if user.contains(':') {
        return Err(Error::invalid(
            "a user name cannot hold `:`; give the password apart from it",
        ));
    }
    let login = STANDARD.encode(format!("{user}:{password}"));
    Ok(format!("Basic {login}"))
}
