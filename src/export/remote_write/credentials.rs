//! What a receiver is told about who is sending.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::error::{Error, Result};

const SECRET_BYTES: u64 = 16 << 10;

pub(crate) enum Secret {
    Text(String),
    /// Read for every request, so that it can be replaced while the server runs.
    File(PathBuf),
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

impl Secret {
    fn read(&self) -> Result<String> {
        let mut text = String::new();
        match self {
            Self::Text(secret) => text.clone_from(secret),
            Self::File(path) => {
                File::open(path)
                    .and_then(|file| file.take(SECRET_BYTES + 1).read_to_string(&mut text))
                    .map_err(|cause| Error::io(format_args!("read {}", path.display()), cause))?;
            }
        }
        if text.len() as u64 > SECRET_BYTES {
            return Err(Error::invalid(format!(
                "the token or password is over {SECRET_BYTES} bytes; give it alone"
            )));
        }
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

#[derive(Debug)]
pub(crate) enum Credentials {
    Bearer(Secret),
    Basic { user: String, password: Secret },
}

impl Credentials {
    /// The value of `Authorization`.
    pub(super) fn header(&self) -> Result<String> {
        match self {
            Self::Bearer(token) => {
                let token = token.read()?;
                let token = token.trim();
                if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
                    return Err(Error::invalid(
                        "the token must be one word of printable ASCII",
                    ));
                }
                Ok(format!("Bearer {token}"))
            }
            Self::Basic { user, .. } if user.contains(':') => Err(Error::invalid(
                "a user name cannot hold `:`; give the password apart from it",
            )),
            Self::Basic { user, password } => Ok(format!(
                "Basic {}",
                STANDARD.encode(format!("{user}:{}", password.read()?))
            )),
        }
    }
}
