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
            let access_key = filled_in(&access, "the access key")?;
            Credentials::new(&access_key, &filled_in(&secret, "the secret key")?).map(Some)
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
    let token = filled_in(secret, "the token")?;
    Token::new(&token).map_err(|error| error.at(secret))?;
    Ok(token)
}

/// The credential named `token`, if systemd has passed one to this service.
///
/// Before version 251, systemd drops an `Environment=` line that has `%d` in it and starts the
/// service all the same, so this credential may be the only sign that a token was meant.
pub(super) fn systemd_token() -> Option<Secret> {
    let folder = std::env::var_os("CREDENTIALS_DIRECTORY").filter(|folder| !folder.is_empty())?;
    let file = Path::new(&folder).join("token");
    // A file that cannot even be looked for must stop the server, as reading it will.
    file.try_exists()
        .unwrap_or(true)
        .then_some(Secret::File(file))
}

/// Reads a secret, but refuses what a shell or a template leaves where it has no value to put.
/// Anyone could guess such a secret, and nobody who has the real one would be let in.
fn filled_in(secret: &Secret, what: &str) -> Result<String> {
    let line = secret.line(what)?;
    if is_placeholder(line.trim().trim_matches(['"', '\''])) {
        return Err(Error::invalid(format!(
            "{secret} holds a placeholder that was not expanded; put {what} itself there"
        )));
    }
    Ok(line)
}

fn is_placeholder(text: &str) -> bool {
    let is_variable = |name: &str| {
        let is_in_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(is_in_name)
    };
    let inside = |open: &str, close: &str| text.strip_prefix(open)?.strip_suffix(close);
    // Only the first part of a path is checked, as in `$CREDENTIALS_DIRECTORY/token`.
    let first = text.split_once('/').map_or(text, |(first, _)| first);
    ["", "null", "undefined", "None"].contains(&text)
        || text.starts_with("%d/")
        || first.strip_prefix('$').is_some_and(is_variable)
        || (first.starts_with("${") && first.ends_with('}'))
        || inside("%", "%").is_some_and(is_variable)
        || inside("$(", ")").is_some()
        || inside("{{", "}}").is_some()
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
