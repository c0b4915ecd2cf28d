//! What each parameter means. Which route takes which comes from [`Question`].

use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::{ObjectBuilder, Required};

use super::schema::{broker_name, choice, count, key, name, text};
use crate::model::limits::ANSWER_KEYS;
use crate::query::Question;

const TIME: &str = "RFC 3339, a wall time in the store's zone (`2026-03-08 09:30`), a day, a month \
    (`2026-03`), Unix seconds or milliseconds, `now`, `today`, `yesterday`, `this-month`, \
    `last-month`, or a time ago (`-6h`).";

pub(super) fn of(question: Question) -> impl Iterator<Item = Parameter> {
    let required = question
        .arguments()
        .iter()
        .map(|name| (*name, Required::True));
    let optional = question.parameters().chain(["format"]);
    let all = required.chain(optional.map(|name| (name, Required::False)));
    all.map(move |(name, required)| {
        let (schema, meaning) = explain(question, name).unzip();
        ParameterBuilder::new()
            .name(name)
            .parameter_in(ParameterIn::Query)
            .required(required)
            .description(meaning)
            .schema(schema)
            .build()
    })
}

fn explain(question: Question, parameter: &str) -> Option<(ObjectBuilder, String)> {
    use Question::{Daily, History, Report, Runtime, Top, Windows};
    let time = |example: &str, meaning: &str| {
        let schema = text().min_length(Some(1)).examples([example]);
        Some((schema, format!("{meaning} {TIME}")))
    };
    let limit = |default: u32| {
        let schema = count().minimum(Some(1)).maximum(Some(ANSWER_KEYS));
        schema.default(Some(default.into()))
    };
    let first_of = |names: &[&str]| choice(names).default(names.first().map(|&name| name.into()));
    let (schema, meaning) = match (parameter, question) {
        ("from", Daily) => return time("-30d", "The first day; by default, of the last 7 days."),
        ("from", History) => return time("-6h", "The start; by default, of the last 24 hours."),
        ("from", Report) => return time("last-month", "The start; by default, of this month."),
        ("from", _) => return time("yesterday", "The start; by default, of today."),
        ("to", _) => {
            return time(
                "now",
                "The end. It is left out, unless it is a day or month.",
            );
        }
        ("at", _) => return time("now", "The moment of the windows; by default, now."),
        ("date", _) => return time("yesterday", "The day; by default, today."),
        ("stat", _) => (
            name().examples(["TOPIC_PUT_NUMS"]),
            "A stat, as `stats` lists them.",
        ),
        ("key", Windows) => (key().examples(["orders"]), "A key, as `series` lists them."),
        ("key", _) => (key(), "Only this key. Without it, keys are added together."),
        ("cluster", _) => (broker_name(), "Only the brokers of this cluster."),
        ("broker", Runtime) => (
            broker_name().examples(["broker-a"]),
            "The broker; required if there are several.",
        ),
        ("broker", _) => (
            broker_name(),
            "Only this broker. Without it, brokers are added together.",
        ),
        ("broker_id", _) => (count(), "The node; by default the lowest. 0 is the master."),
        ("step", Report) => (first_of(&["day", "month"]), "The length of a period."),
        ("step", _) => (
            choice(&["minute", "hour", "day"]),
            "The length of a point; by default the finest kept that gives at most 1,500.",
        ),
        ("topics", _) => (
            first_of(&["all", "counted", "business"]),
            "For topic and group stats. `counted` leaves out system topics, and `business` retry \
             and dead-letter topics too.",
        ),
        ("limit", Top) => (limit(10), "The most keys to list."),
        ("limit", _) => (limit(100), "The most keys on a page."),
        ("compare", _) => (
            text()
                .pattern(Some("^([1-9][0-9]?|[12][0-9]{2}|3[0-5][0-9]|36[0-6])d$"))
                .examples(["1d", "7d"]),
            "From `1d` to `366d`. Adds `before`: the same range, that many days earlier.",
        ),
        ("sort", _) => (
            first_of(&["sum", "rise", "fall"]),
            "The order. `rise` and `fall` need `compare`.",
        ),
        ("prefix", _) => (text(), "Only keys that start with this."),
        ("contains", _) => (text(), "Only keys that hold this, in upper or lower case."),
        ("after", _) => (text(), "The `next` of the page before."),
        ("format", _) => (first_of(&["json", "csv"]), "The answer's format."),
        _ => return None,
    };
    Some((schema, meaning.to_owned()))
}
