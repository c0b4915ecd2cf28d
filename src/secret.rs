//! Reads tokens, passwords and keys.
//!
//! A secret comes from a file or an environment variable and never from a flag, because other users
//! can read a command line. No error shows any part of a secret. This module reads only the file or
//! variable that it is given, and imports nothing but `error`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};

const MAX_BYTES: usize = 16 << 10;

/// Where a secret is kept. It is read at each use, so a file can be replaced while the server runs.
pub(crate) enum Secret {
    File(PathBuf),
    Variable(&'static str),
}

impl Secret {
    /// The file if one is named, or else the variable if it is set.
    pub fn find(file: Option<&Path>, variable: &'static str) -> Option<Self> {
        match file {
            Some(file) => Some(Self::File(file.to_owned())),
            None => env::var_os(variable).map(|_| Self::Variable(variable)),
        }
    }

    /// Reads a secret of one line. Spaces around the line stay, since a password may have them.
    /// `what` names the secret in errors, such as "the token".
    pub fn line(&self, what: &str) -> Result<String> {
        let [line] = self.lines(what)?;
        Ok(line)
    }

    /// Reads a secret of exactly `N` lines, blank lines aside.
    pub fn lines<const N: usize>(&self, what: &str) -> Result<[String; N]> {
        let refuse = |problem: &str| Error::invalid(format!("{self} {problem}"));
        let limit = MAX_BYTES as u64 + 1;
        let bytes = match self {
            Self::File(path) => File::open(path).and_then(|file| decode(file, limit)),
            // A variable that was filled from a file has that file's byte-order mark.
            Self::Variable(name) => decode(
                env::var_os(name).unwrap_or_default().as_encoded_bytes(),
                limit,
            ),
        };
        let bytes =
            bytes.map_err(|cause| Error::io(format_args!("read {self} for {what}"), cause))?;
        if bytes.len() > MAX_BYTES {
            return Err(refuse(&format!(
                "is over {MAX_BYTES} bytes; it should hold {what} alone"
            )));
        }
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| refuse(&format!("is not text; save {what} as UTF-8")))?;
        let lines: Vec<_> = text
            .split(['\r', '\n'])
            .filter(|line| !line.trim().is_empty())
            .map(str::to_owned)
            .collect();
        lines.try_into().map_err(|lines: Vec<_>| {
            let found = match lines.len() {
                0 => "is empty".to_owned(),
                1 => "has one line".to_owned(),
                count => format!("has {count} lines"),
            };
            refuse(&format!("{found}; it should hold {what} alone"))
        })
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Variable(name) => f.write_str(name),
        }
    }
}

/// Reads up to `limit` bytes of a secret or a PEM file as UTF-8. The byte-order mark that Windows'
/// tools write is dropped, UTF-16 with such a mark is converted, and other bytes pass as they are.
pub(crate) fn decode(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source)
        .take(limit)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
