//! The parameters of a question, typed or as text.

use std::fmt;

use serde::Serialize;

use super::Question;
use crate::error::{Error, Quoted, Result};
use crate::model::Topics;
use crate::model::limits::ANSWER_KEYS;
use crate::time::When;

/// The length of a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Step {
    /// A minute.
    Minute,
    /// Sixty minutes, counted from the start of the local day.
    Hour,
    /// A local calendar day.
    Day,
    /// A calendar month, for reports only.
    Month,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["minute", "hour", "day", "month"][*self as usize])
    }
}

/// The order of the top keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sort {
    /// The largest figure first.
    #[default]
    Sum,
    /// The largest gain over the compared range first.
    Rise,
    /// The largest loss first.
    Fall,
}

/// Narrows a question to a [`Reader`](crate::Reader). The parameters are those of the HTTP API, and
/// a question refuses any that it has no use for.
///
/// ```
/// use brokerstats::{Query, Step, When};
///
/// let query = Query::new().key("orders").from("-6h".parse::<When>()?).step(Step::Hour);
/// # Ok::<(), brokerstats::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Query {
    pub(super) cluster: Option<String>,
    pub(super) broker: Option<String>,
    pub(super) broker_id: Option<u64>,
    pub(super) key: Option<String>,
    pub(super) from: Option<When>,
    pub(super) to: Option<When>,
    pub(super) at: Option<When>,
    pub(super) date: Option<When>,
    pub(super) step: Option<Step>,
    pub(super) topics: Option<Topics>,
    pub(super) limit: Option<usize>,
    pub(super) compare: Option<u32>,
    pub(super) sort: Option<Sort>,
    pub(super) prefix: Option<String>,
    pub(super) contains: Option<String>,
    pub(super) after: Option<String>,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty $(=> $convert:ident)?;)*) => {
        impl Query {
            $($(#[$doc])*
            pub fn $name(mut self, $name: $type) -> Self {
                self.$name = Some($name $(.$convert())?);
                self
            })*

            fn given(&self) -> impl Iterator<Item = &'static str> {
                [$(self.$name.as_ref().map(|_| stringify!($name))),*].into_iter().flatten()
            }
        }
    };
}

setters! {
    /// Only the brokers of this cluster.
    cluster: impl Into<String> => into;
    /// Only this broker. Without it, brokers are added together.
    broker: impl Into<String> => into;
    /// The node whose runtime table is wanted; 0 is the master.
    broker_id: u64;
    /// Only this key. Without it, keys are added together.
    key: impl Into<String> => into;
    /// The start of the range.
    from: impl Into<When> => into;
    /// The end of the range, which is left out; but a day or a month is included whole.
    to: impl Into<When> => into;
    /// The moment of the windows, in place of now.
    at: impl Into<When> => into;
    /// The day of the baselines, in place of today.
    date: impl Into<When> => into;
    /// The length of a bucket.
    step: Step;
    /// Which topics of a topic or group stat to include.
    topics: Topics;
    /// The most keys to list, up to 10,000.
    limit: usize;
    /// Also gives each top key's figure this many calendar days earlier.
    compare: u32;
    /// The order of the top keys.
    sort: Sort;
    /// Only keys that start with this.
    prefix: impl Into<String> => into;
    /// Only keys that hold this, in upper or lower case.
    contains: impl Into<String> => into;
    /// Only keys that sort after this: the `next` of the page before.
    after: impl Into<String> => into;
}

impl Query {
    /// A query that leaves every parameter at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a parameter of `question` from its name and text, as a URL or a flag gives them.
    pub(crate) fn set(self, question: Question, name: &str, text: &str) -> Result<Self> {
        question.require(name)?;
        self.parse(name, text).map_err(|error| error.at(name))
    }

    fn parse(self, name: &str, text: &str) -> Result<Self> {
        use {Sort::*, Step::*, Topics::*};
        let when = || text.parse::<When>();
        Ok(match name {
            "cluster" => self.cluster(text),
            "broker" => self.broker(text),
            "broker_id" => self.broker_id(text.trim().parse().map_err(|_| bad_broker_id(text))?),
            "key" => self.key(text),
            "prefix" => self.prefix(text),
            "contains" => self.contains(text),
            "after" => self.after(text),
            "from" => self.from(when()?),
            "to" => self.to(when()?),
            "at" => self.at(when()?),
            "date" => self.date(when()?),
            "step" => self.step(choose(
                text,
                &[
                    ("minute", Minute),
                    ("hour", Hour),
                    ("day", Day),
                    ("month", Month),
                ],
            )?),
            "topics" => self.topics(choose(
                text,
                &[("all", All), ("counted", Counted), ("business", Business)],
            )?),
            "sort" => self.sort(choose(
                text,
                &[("sum", Sum), ("rise", Rise), ("fall", Fall)],
            )?),
            "limit" => self.limit(text.trim().parse().map_err(|_| bad_limit(text))?),
            "compare" => {
                let days = text
                    .trim()
                    .strip_suffix('d')
                    .and_then(|days| days.parse().ok());
                self.compare(days.ok_or_else(|| bad_comparison(text))?)
            }
            _ => return Err(Error::invalid("there is no such parameter")),
        })
    }

    pub(super) fn check(&self, question: Question) -> Result<()> {
        self.given().try_for_each(|name| question.require(name))?;
        if let Some(limit) = self
            .limit
            .filter(|limit| !(1..=ANSWER_KEYS).contains(limit))
        {
            return Err(bad_limit(&limit.to_string()).at("limit"));
        }
        if let Some(days) = self
            .compare
            .filter(|days| !(1..=LONGEST_COMPARISON).contains(days))
        {
            return Err(bad_comparison(&format!("{days}d")).at("compare"));
        }
        Ok(())
    }
}

const LONGEST_COMPARISON: u32 = 366;

fn bad_limit(text: &str) -> Error {
    Error::invalid(format!(
        "{} is not a whole number from 1 to {ANSWER_KEYS}",
        Quoted(text)
    ))
}

fn bad_broker_id(text: &str) -> Error {
    Error::invalid(format!(
        "{} is not a broker id; use 0 for the master, or a slave's number",
        Quoted(text)
    ))
}

fn bad_comparison(text: &str) -> Error {
    Error::invalid(format!(
        "{} is not a number of days from 1d to {LONGEST_COMPARISON}d, such as 1d or 7d",
        Quoted(text)
    ))
}

fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::invalid(format!(
            "{} is not one of {}",
            Quoted(text),
            names.join(", ")
        ))
    })
}
