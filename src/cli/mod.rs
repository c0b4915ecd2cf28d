//! The `brokerstats` program. It parses flags, calls the layers below and prints what they return,
//! and it alone exits the process, watches for signals and opens ports. Bad usage exits with 2, and
//! any other failure with 1.
//!
//! Each command has a file with its arguments and its `run`. The commands that read the store share
//! [`questions`], which makes them from the definitions in `query`.

mod completions;
mod import;
mod info;
mod progress;
mod questions;
mod repair;
mod serve;
#[cfg(unix)]
mod signals;
mod terminal;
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
    Question(questions::QuestionArguments),
    /// Describe the file: format, zone, retention, size and span
    Info(questions::FormatFlag),
    #[command(flatten)]
    Repair(repair::Arguments),
    /// Print a completion script for a shell
    Completions(completions::Arguments),
}

impl Program {
    fn run(self, db_is_flag: bool) -> Result<ExitCode> {
        terminal::start_log(match &self.command {
            Command::Serve(arguments) => arguments.log_level,
            _ => LevelFilter::WARN,
        });
        match self.command {
            Command::Serve(arguments) => serve::run(&self.db, db_is_flag, *arguments),
            Command::Import(arguments) => import::run(&self.db, arguments),
            Command::Question(arguments) => return questions::run(&self.db, arguments),
            Command::Repair(arguments) => repair::run(&self.db, arguments),
            Command::Completions(arguments) => completions::run(Self::command(), &arguments),
            Command::Info(arguments) => info::run(&self.db, arguments.format),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs the program.
pub fn main() -> ExitCode {
    repair::hide_contained_panics();
    let matches = Program::command().get_matches();
    let program = Program::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match program.run(matches.value_source("db") == Some(ValueSource::CommandLine)) {
        Ok(code) => code,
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
