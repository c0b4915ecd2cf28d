//! The `brokerstats` program. Each command has a file with its `Arguments` and its `run`.

mod import;
mod progress;
mod terminal;
mod zone;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{ErrorKind, Result};

const BAD_USAGE: u8 = 2;

/// A persistent statistics store for message brokers
#[derive(Debug, Parser)]
#[command(name = "brokerstats", version)]
struct Program {
    /// The store's file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "BROKERSTATS_DB",
        default_value = "brokerstats.redb"
    )]
    db: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Load RocketMQ's stats.log files
    Import(import::Arguments),
}

impl Program {
    fn run(self) -> Result<()> {
        match self.command {
            Command::Import(arguments) => import::run(&self.db, arguments),
        }
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    match Program::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::say(format_args!("error: {error}"));
            match error.kind() {
                ErrorKind::Invalid => ExitCode::from(BAD_USAGE),
                _ => ExitCode::FAILURE,
            }
        }
    }
}
