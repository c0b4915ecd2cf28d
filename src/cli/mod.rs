//! The `brokerstats` program. It parses flags, calls the layers below and prints what they return,
//! and it alone exits the process, watches for signals and opens ports. Bad usage exits with 2, and
//! any other failure with 1.
//!
//! A command has a file with its arguments and its `run`. The commands that ask a question share
//! [`questions`], which makes them from the definitions in `query`.

mod alerts;
pub(crate) mod config;
pub(crate) mod control;
mod edit;
mod history;
mod imports;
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
use clap_complete::Shell;
use tracing::level_filters::LevelFilter;

use crate::error::{ErrorKind, Result};
use crate::render::Output;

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
    Serve(Box<serve::ServeArguments>),
    #[command(flatten)]
    Question(questions::QuestionArguments),
    /// Hold back the notifications of some alerts for a while
    Silence(alerts::SilenceArguments),
    #[command(flatten)]
    Edit(edit::EditArguments),
    /// List past imports
    Imports(questions::FormatFlag),
    /// Describe the file: format, zone, retention, size and span
    Info(questions::FormatFlag),
    #[command(flatten)]
    Repair(repair::RepairArguments),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: Shell,
    },
}

impl Program {
    fn run(self, db_is_flag: bool) -> Result<ExitCode> {
        terminal::start_log(match &self.command {
            Command::Serve(arguments) => arguments.log_level,
            _ => LevelFilter::WARN,
        });
        match self.command {
            Command::Serve(arguments) => serve::run(&self.db, db_is_flag, *arguments),
            Command::Edit(arguments) => edit::run(&self.db, arguments),
            Command::Imports(arguments) => imports::run(&self.db, arguments.format),
            Command::Question(arguments) => return questions::run(&self.db, arguments),
            Command::Silence(arguments) => alerts::silence(&self.db, arguments),
            Command::Repair(arguments) => repair::run(&self.db, arguments),
            Command::Completions { shell } => print_completions(shell),
            Command::Info(arguments) => info::run(&self.db, arguments.format),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // The script goes into memory first, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Program::command(), "brokerstats", &mut script);
    Output::print(|output| output.bytes(&script))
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
