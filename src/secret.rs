//! Reads tokens, passwords and keys. Each comes from a file or a variable and never from a flag,
//! because other users can read a command line. No error shows any part of one.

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

    /// The only line. Spaces around it stay, since a password may have them. Errors call it `what`.
    pub fn line(&self, what: &str) -> Result<String> {
        let [line] = self.lines(what)?;
        Ok(line)
    }

    /// The lines that are not blank, of which there must be `N`.
    pub fn lines<const N: usize>(&self, what: &str) -> Result<[String; N]> {
        let refuse = |problem: &str| Error::invalid(format!("{self} {problem}"));
        let bytes = self
            .read()
            .map_err(|cause| Error::io(format_args!("read {self} for {what}"), cause))?;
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

    fn read(&self) -> io::Result<Vec<u8>> {
        let limit = MAX_BYTES as u64 + 1;
        match self {
            Self::File(path) => decode(File::open(path)?, limit),
            // A variable that was filled from a file has that file's byte-order mark.
            Self::Variable(name) => {
                let value = env::var_os(name).unwrap_or_default();
                decode(value.as_encoded_bytes(), limit)
            }
        }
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

/// Up to `limit` bytes of a text in UTF-8, without the byte-order mark that Windows' tools write.
/// UTF-16 that has its mark is converted, and any other bytes pass as they are.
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
