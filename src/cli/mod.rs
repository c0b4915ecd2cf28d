//! The `brokerstats` program. Each command has a file with its `Arguments` and its `run`.

mod completions;
mod import;
mod info;
mod progress;
mod read;
mod repair;
mod serve;
#[cfg(unix)]
mod signals;
mod table;
mod terminal;
mod text;
mod zone;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

use crate::error::{ErrorKind, Result};

const BAD_USAGE: u8 = 2;

/// A persistent statistics store for message brokers
#[derive(Debug, Parser)]
#[command(
    name = "brokerstats",
    version,
    propagate_version = true,
    max_term_width = 100
)]
#[command(after_help = "To look around with simulated traffic, run: brokerstats serve --demo")]
struct Program {
    /// The store's file
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    #[arg(env = "BROKERSTATS_DB", default_value = "brokerstats.redb")]
    db: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the store and its HTTP API
    Serve(Box<serve::Arguments>),
    /// Load RocketMQ's stats.log files
    Import(import::Arguments),
    #[command(flatten)]
    Read(read::Arguments),
    /// Describe the file: format, zone, retention, size and span
    Info(info::Arguments),
    #[command(flatten)]
    Repair(repair::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Program {
    fn run(self, db_is_flag: bool) -> Result<()> {
        terminal::start_log(match &self.command {
            Command::Serve(arguments) => arguments.log_level,
            _ => LevelFilter::WARN,
        });
        match self.command {
            Command::Serve(arguments) => serve::run(&self.db, db_is_flag, *arguments),
            Command::Import(arguments) => import::run(&self.db, arguments),
            Command::Read(arguments) => read::run(&self.db, arguments),
            Command::Repair(arguments) => repair::run(&self.db, arguments),
            Command::Completions(arguments) => completions::run(Self::command(), &arguments),
            Command::Info(arguments) => info::run(&self.db, arguments),
        }
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    repair::hide_contained_panics();
    let matches = Program::command().get_matches();
    let program = Program::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match program.run(matches.value_source("db") == Some(ValueSource::CommandLine)) {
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

#[cfg(test)]
#[test]
fn the_flags_of_every_command_are_consistent() {
    Program::command().debug_assert();
}

#[cfg(test)]
#[test]
fn every_flag_of_serve_has_a_variable_of_its_name() {
    let mut program = Program::command();
    program.build();
    let flags = program.find_subcommand("serve").unwrap().get_arguments();
    let flags: Vec<_> = flags
        .filter(|flag| !["help", "version"].contains(&flag.get_id().as_str()))
        .collect();
    assert!(flags.iter().any(|flag| flag.get_long() == Some("db")));
    for flag in flags {
        let name = flag.get_long().unwrap().to_uppercase().replace('-', "_");
        let variable = format!("BROKERSTATS_{name}");
        assert_eq!(flag.get_env(), Some(variable.as_ref()));
    }
}
