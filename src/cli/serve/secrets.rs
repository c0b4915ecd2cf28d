//! The API's token and RocketMQ's keys.

use std::path::Path;

use crate::error::{Error, Result};
use crate::http::Token;
use crate::rocketmq::wire::Credentials;
use crate::secret::Secret;

/// The keys in the two variables that are named, if they are set.
pub(super) fn keys_from_environment(
    access: &'static str,
    secret: &'static str,
) -> Result<Option<Credentials>> {
    match [access, secret].map(|variable| Secret::find(None, variable)) {
        [Some(access), Some(secret)] => {
            let access_key = access.line("the access key")?;
            Credentials::new(&access_key, &secret.line("the secret key")?).map(Some)
        }
        [None, None] => Ok(None),
        _ => Err(Error::invalid(format!(
            "set both {access} and {secret}, or neither"
        ))),
    }
}

pub(super) fn read_keys(file: &Path) -> Result<Credentials> {
    let what = "two lines (the access key, and then the secret key)";
    let [access_key, secret_key] = Secret::File(file.to_owned()).lines(what)?;
    Credentials::new(access_key.trim(), secret_key.trim())
}

pub(super) fn read_token(secret: &Secret) -> Result<String> {
    let token = secret.line("the token")?;
    Token::new(&token).map_err(|error| error.at(secret))?;
    Ok(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_key_file_is_refused_without_being_shown() -> std::io::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, "reader\r\nhunter2\r\n")?;
        assert!(read_keys(file.path()).is_ok());
        std::fs::write(&file, "reader hunter2\n")?;
        assert!(read_keys(file.path()).is_err_and(|error| !error.to_string().contains("hunter2")));
        Ok(())
    }
}
