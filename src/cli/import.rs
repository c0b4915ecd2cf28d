//! `brokerstats import`.

use std::path::Path;

use crate::error::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Arguments {}

pub(super) fn run(_db: &Path, _arguments: Arguments) -> Result<()> {
    Err(Error::invalid("this build cannot import"))
}
