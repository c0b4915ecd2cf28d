//! The questions, and the parameters that each takes.

use crate::error::{Error, Quoted, Result};

/// A method of the reader, a route and a command, which share their name and parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    Baselines,
    Daily,
    History,
    Top,
    Report,
    Windows,
    Stats,
    Series,
    Brokers,
    Runtime,
}

impl Question {
    pub const ALL: [Self; 10] = [
        Self::Baselines,
        Self::Daily,
        Self::History,
        Self::Top,
        Self::Report,
        Self::Windows,
        Self::Stats,
        Self::Series,
        Self::Brokers,
        Self::Runtime,
    ];

    pub fn name(self) -> &'static str {
        self.signature().0
    }

    /// What it cannot be asked without.
    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::History | Self::Top | Self::Report | Self::Series => &["stat"],
            Self::Windows => &["stat", "key"],
            Self::Baselines | Self::Daily | Self::Stats | Self::Brokers | Self::Runtime => &[],
        }
    }

    /// The names that [`Query::set`](super::Query::set) takes.
    pub fn parameters(self) -> impl Iterator<Item = &'static str> {
        self.signature()
            .1
            .iter()
            .copied()
            .chain(["cluster", "broker"])
    }

    fn signature(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Baselines => ("baselines", &["date"]),
            Self::Daily => ("daily", &["from", "to"]),
            Self::History => ("history", &["key", "from", "to", "step", "topics"]),
            Self::Top => ("top", &["from", "to", "limit", "compare", "sort", "topics"]),
            Self::Report => ("report", &["from", "to", "step", "topics"]),
            Self::Windows => ("windows", &["at"]),
            Self::Stats => ("stats", &[]),
            Self::Series => (
                "series",
                &["prefix", "contains", "limit", "after", "topics"],
            ),
            Self::Brokers => ("brokers", &[]),
            Self::Runtime => ("runtime", &["broker_id"]),
        }
    }

    pub(super) fn require(self, parameter: &str) -> Result<()> {
        if self.parameters().any(|name| name == parameter) {
            return Ok(());
        }
        let names: Vec<_> = self.parameters().collect();
        Err(Error::invalid(format!(
            "{} has no parameter {}; its options are {}",
            self.name(),
            Quoted(parameter),
            names.join(", ")
        )))
    }
}
