//! Alerts as values: the rules, what a rule finds, and how findings become alerts that begin and end.

pub(crate) mod rules;
pub(crate) mod silence;
pub(crate) mod tracker;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::BrokerName;
use super::stats::KeyShape;
use super::teams::Teams;
use super::text::{chinese_duration, duration};

/// How urgent a problem is.
// The order of the variants is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It needs somebody now.
    Critical,
    /// It can wait for working hours.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["critical", "warning"][*self as usize])
    }
}

/// The language of a message to people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    English,
    Chinese,
}

/// What is wrong, in each language. The order of the fields is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sentence {
    pub english: String,
    pub chinese: String,
}

impl Sentence {
    pub fn in_language(&self, language: Language) -> &str {
        match language {
            Language::English => &self.english,
            Language::Chinese => &self.chinese,
        }
    }
}

/// What an alert is about. The order of the fields is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub cluster: Option<String>,
    /// How answers name it: a key, a broker, a name server's address, or `store`.
    pub name: String,
    pub broker: Option<String>,
    pub topic: Option<String>,
    pub group: Option<String>,
}

impl Subject {
    /// The name of the store itself.
    pub const STORE: &str = "store";

    /// Something that is in no cluster.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn of_broker(broker: &BrokerName) -> Self {
        Self {
            cluster: Some(broker.cluster().to_owned()),
            broker: Some(broker.name().to_owned()),
            ..Self::named(broker.name())
        }
    }

    pub fn of_key(cluster: &str, shape: KeyShape, key: &str) -> Self {
        Self {
            cluster: Some(cluster.to_owned()),
            topic: shape.topic(key).map(str::to_owned),
            group: shape.group(key).map(str::to_owned),
            ..Self::named(key)
        }
    }

    pub fn of_group(cluster: &str, group: &str) -> Self {
        Self {
            group: Some(group.to_owned()),
            ..Self::of_key(cluster, KeyShape::Other, group)
        }
    }

    /// The names that a pattern may match.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let parts = [&self.broker, &self.topic, &self.group];
        [&self.name]
            .into_iter()
            .chain(parts.into_iter().flatten())
            .map(String::as_str)
    }

    /// The group's team, or else the topic's. A broker belongs to no team.
    pub fn team<'t>(&self, teams: &'t Teams) -> Option<&'t str> {
        let of_group = self.group.as_ref().map(|group| teams.of_group(group));
        of_group.or_else(|| Some(teams.of_plain_topic(self.topic.as_ref()?)))
    }
}

/// What tells one alert from another. The severity is part of it, so that a warning which turns
/// critical is told again. The order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct AlertKey {
    pub rule: String,
    pub subject: Subject,
    pub severity: Severity,
}

/// An alert that has begun. Its times are Unix seconds, and the order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AlertRecord {
    pub key: AlertKey,
    pub team: Option<String>,
    pub since: i64,
    pub until: Option<i64>,
    /// What was wrong when it began.
    pub sentence: Sentence,
}

impl AlertRecord {
    /// What the timeline says of its start, or with `until` of its end.
    pub fn announcement(&self, until: Option<i64>) -> Sentence {
        let Sentence { english, chinese } = &self.sentence;
        match until.map(|until| until.abs_diff(self.since)) {
            Some(length) => Sentence {
                english: format!("Resolved after {}: {english}", duration(length)),
                chinese: format!("已恢复（持续 {}）：{chinese}", chinese_duration(length)),
            },
            None => Sentence {
                english: format!("Firing: {english}"),
                chinese: format!("告警触发：{chinese}"),
            },
        }
    }

    /// A copy with the team that owns its subject now.
    pub fn with_team(&self, teams: &Teams) -> Self {
        Self {
            team: self.key.subject.team(teams).map(str::to_owned),
            ..self.clone()
        }
    }
}
