//! Reads keys and tokens. None has a flag, because other users can read a command line.

use std::env::{self, VarError};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::rocketmq::wire::Credentials;

const FILE_BYTES: u64 = 4_096;

/// The keys in the two variables that are named, if they are set.
pub(super) fn keys_from_environment(access: &str, secret: &str) -> Result<Option<Credentials>> {
    let both = format!("{access} and {secret}");
    match (env::var(access), env::var(secret)) {
        (Ok(access_key), Ok(secret_key)) => Credentials::new(&access_key, &secret_key)
            .map(Some)
            .map_err(|error| error.at(both)),
        (Err(VarError::NotPresent), Err(VarError::NotPresent)) => Ok(None),
        _ => Err(Error::invalid(format!(
            "set both {both}, in UTF-8, or neither"
        ))),
    }
}

pub(super) fn read_keys(file: &Path) -> Result<Credentials> {
    let (mut text, name) = (String::new(), file.display());
    let length = File::open(file)
        .and_then(|file| file.take(FILE_BYTES + 1).read_to_string(&mut text))
        .map_err(|cause| Error::io(format_args!("read the keys from {name}"), cause))?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    match lines.filter(|line| !line.is_empty()).collect::<Vec<_>>()[..] {
        [access_key, secret_key] if length as u64 <= FILE_BYTES => {
            Credentials::new(access_key, secret_key)
        }
        _ => Err(Error::invalid(format!(
            "{name} should hold two lines alone: the access key, and then the secret key"
        ))),
    }
}

pub(super) fn read_token(file: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let length = File::open(file)
        .and_then(|file| file.take(FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| {
            Error::io(
                format_args!("read the token from {}", file.display()),
                cause,
            )
        })?;
    if length as u64 > FILE_BYTES {
        return Err(Error::invalid(format!(
            "{} is over {FILE_BYTES} bytes; it should hold the token alone",
            file.display()
        )));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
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
