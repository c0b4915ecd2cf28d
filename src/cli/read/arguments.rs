//! The read commands' flags, which are made from the routes' parameters so that the two agree.

use clap::builder::EnumValueParser;
use clap::{Arg, ArgMatches, Command, FromArgMatches, Subcommand, ValueEnum};

use crate::error::{Error, Result};
use crate::query::{Query, Question};

const COMMANDS: [(Question, &str); 10] = [
    (
        Question::Baselines,
        "Show yesterday's and today's totals, and the lifetime total",
    ),
    (Question::Daily, "Show the messages put and got on each day"),
    (Question::History, "Show a stat by minute, hour or day"),
    (Question::Top, "Rank the keys of a stat"),
    (
        Question::Report,
        "List every key's traffic by day or month, for billing",
    ),
    (
        Question::Windows,
        "Show a counter's rolling minute, hour and day",
    ),
    (Question::Stats, "List the stats"),
    (
        Question::Series,
        "List the keys of a stat, with their lifetime totals",
    ),
    (Question::Brokers, "List the brokers"),
    (Question::Runtime, "Show a broker's runtime table"),
];

const TIMES: &str = "A TIME is RFC 3339, '2026-03-08 09:30' in the store's zone, a date, a month, Unix \
    seconds or milliseconds, now, today, yesterday, last-month, or an age such as -6h.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(in crate::cli) enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

/// Any of the read commands.
#[derive(Debug)]
pub(in crate::cli) struct Arguments {
    pub(super) question: Question,
    pub(super) stat: Option<String>,
    pub(super) key: Option<String>,
    pub(super) format: Format,
    parameters: Vec<(&'static str, String)>,
}

impl Arguments {
    pub(super) fn query(&self) -> Result<Query> {
        let set = |query: Query, (name, text): &(&str, String)| {
            // The message starts with the parameter's name, which here is a flag.
            query.set(self.question, name, text).map_err(|error| {
                Error::invalid(format!("--{error}").replacen("--broker_id", "--broker-id", 1))
            })
        };
        self.parameters.iter().try_fold(Query::new(), set)
    }
}

fn command(question: Question, about: &'static str) -> Command {
    use Question::*;
    let stat = Arg::new("stat").value_name("STAT").required(true);
    let stat = stat.help("A stat, such as TOPIC_PUT_NUMS; `brokerstats stats` lists them");
    let key = Arg::new("key").value_name("KEY");
    let positional = match question {
        Baselines | Daily | Stats | Brokers | Runtime => vec![],
        Top | Report | Series => vec![stat],
        History => vec![
            stat,
            key.help("A key, such as a topic [default: all keys, added together]"),
        ],
        Windows => vec![stat, key.required(true).help("A key, such as a topic")],
    };
    let flags = question.parameters().filter(|name| *name != "key");
    let format = Arg::new("format")
        .long("format")
        .value_name("FORMAT")
        .value_parser(EnumValueParser::<Format>::new())
        .ignore_case(true)
        .default_value("table")
        .help("How to print the answer");
    let takes_time = question
        .parameters()
        .any(|name| ["from", "at", "date"].contains(&name));
    let command = Command::new(question.name())
        .about(about)
        .args(positional)
        .args(flags.map(|name| flag(question, name)))
        .arg(format);
    if takes_time {
        command.after_help(TIMES)
    } else {
        command
    }
}

fn flag(question: Question, name: &'static str) -> Arg {
    use Question::*;
    let (value, help) = match (name, question) {
        ("date", _) => ("TIME", "The day to take for today"),
        ("at", _) => ("TIME", "The moment to take for now"),
        ("from", Daily) => ("TIME", "The first day [default: the last 7 days]"),
        ("from", History) => ("TIME", "The start [default: the last 24 hours]"),
        ("from", Report) => ("TIME", "The start [default: this month]"),
        ("from", _) => ("TIME", "The start [default: today]"),
        ("to", _) => (
            "TIME",
            "The end, which is left out; but a day or month is included whole",
        ),
        ("step", Report) => ("STEP", "day or month"),
        ("step", _) => (
            "STEP",
            "minute, hour or day [default: the finest that gives at most 1,500 points]",
        ),
        ("topics", _) => (
            "WHICH",
            "all, counted (no system topics) or business (nor retries and dead letters) [default: all]",
        ),
        ("limit", Top) => ("N", "The most keys to show [default: 10]"),
        ("limit", _) => ("N", "The most keys to show"),
        ("compare", _) => (
            "DAYS",
            "Also show the same range this long before, such as 1d or 7d",
        ),
        ("sort", _) => (
            "ORDER",
            "sum, or with --compare, rise or fall [default: sum]",
        ),
        ("prefix", _) => ("TEXT", "Only keys that start with this"),
        ("contains", _) => ("TEXT", "Only keys that hold this, in upper or lower case"),
        ("after", _) => (
            "KEY",
            "Only keys that sort after this, to get the next page",
        ),
        ("cluster", _) => ("NAME", "Only the brokers of this cluster"),
        ("broker_id", _) => (
            "N",
            "The node: 0 for the master, or a slave's id [default: the lowest]",
        ),
        ("broker", Runtime) => ("NAME", "The broker, if there are several"),
        ("broker", _) => ("NAME", "Only this broker [default: all, added together]"),
        _ => ("VALUE", "As the route's parameter of this name"),
    };
    let may_start_with_hyphen = ["TIME", "TEXT", "KEY"].contains(&value);
    Arg::new(name)
        .long(if name == "broker_id" {
            "broker-id"
        } else {
            name
        })
        .value_name(value)
        .help(help)
        .allow_hyphen_values(may_start_with_hyphen)
}

fn question_named(name: &str) -> Option<Question> {
    COMMANDS
        .into_iter()
        .map(|(question, _)| question)
        .find(|question| question.name() == name)
}

impl Subcommand for Arguments {
    fn augment_subcommands(program: Command) -> Command {
        program.subcommands(COMMANDS.map(|(question, about)| command(question, about)))
    }

    fn augment_subcommands_for_update(program: Command) -> Command {
        Self::augment_subcommands(program)
    }

    fn has_subcommand(name: &str) -> bool {
        question_named(name).is_some()
    }
}

impl FromArgMatches for Arguments {
    fn from_arg_matches(program: &ArgMatches) -> Result<Self, clap::Error> {
        let (question, matches) = program
            .subcommand()
            .and_then(|(name, matches)| Some((question_named(name)?, matches)))
            .ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))?;
        let text = |name| matches.try_get_one::<String>(name).ok().flatten().cloned();
        Ok(Self {
            question,
            stat: text("stat"),
            key: text("key"),
            format: matches.get_one("format").copied().unwrap_or_default(),
            parameters: question
                .parameters()
                .filter_map(|name| Some((name, text(name)?)))
                .collect(),
        })
    }

    fn update_from_arg_matches(&mut self, program: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(program)?;
        Ok(())
    }
}
