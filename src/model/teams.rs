//! Which team a topic or a group belongs to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::names::check_broker_name;
use super::patterns::Patterns;
use crate::error::{Error, Quoted, Result};

/// Stands for the team of whatever no team's patterns match.
pub(crate) const UNASSIGNED: &str = "(unassigned)";

/// Every reader holds the teams in memory, and a bill has a row for each.
const MOST_TEAMS: usize = 10_000;

/// A team, and the topics and groups that are its own. See [`Store::set_teams`](crate::Store::set_teams).
// The order of the fields is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Team {
    pub(crate) name: String,
    /// Globs, as are `groups`.
    pub(crate) topics: Vec<String>,
    pub(crate) groups: Vec<String>,
}

impl Team {
    /// A team that owns nothing yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            topics: Vec::new(),
            groups: Vec::new(),
        }
    }

    /// Adds the topics that match any of these globs, such as `pay-*`.
    pub fn topics(mut self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.topics.extend(globs.into_iter().map(Into::into));
        self
    }

    /// Adds the groups that match any of these globs.
    pub fn groups(mut self, globs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.groups.extend(globs.into_iter().map(Into::into));
        self
    }
}

/// Refuses a name that could not be told from another team's, or from a row that is no team.
pub(crate) fn check_team_name(name: &str) -> Result<()> {
    check_broker_name("team", name)?;
    let problem = match name {
        _ if name.trim() != name => "starts or ends with a space",
        _ if name.starts_with('(') => {
            "starts with `(`, which is kept for rows such as (unassigned)"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!(
        "the team's name {} {problem}; choose another",
        Quoted(name)
    )))
}

/// The teams in their configured order, in which the first that matches a name owns it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Teams {
    list: Vec<Team>,
    topics: Owners,
    groups: Owners,
}

/// The globs of all teams, each with its team's position.
#[derive(Clone, Debug, Default)]
struct Owners {
    patterns: Patterns,
    teams: Vec<usize>,
}

impl Owners {
    fn new(list: &[Team], globs_of: fn(&Team) -> &[String]) -> Result<Self> {
        let (mut globs, mut teams) = (Vec::new(), Vec::new());
        for (position, team) in list.iter().enumerate() {
            globs.extend(globs_of(team).iter().map(String::as_str));
            teams.resize(globs.len(), position);
        }
        Patterns::new(globs).map(|patterns| Self { patterns, teams })
    }
}

impl Teams {
    pub fn new(list: Vec<Team>) -> Result<Self> {
        if list.len() > MOST_TEAMS {
            return Err(Error::invalid(format!(
                "there are more teams than the limit of {MOST_TEAMS}"
            )));
        }
        let mut names = BTreeSet::new();
        for Team { name, .. } in &list {
            check_team_name(name)?;
            if !names.insert(name) {
                let name = Quoted(name);
                return Err(Error::invalid(format!(
                    "the team {name} is given twice; join its patterns"
                )));
            }
        }
        Ok(Self {
            topics: Owners::new(&list, |team| &team.topics)?,
            groups: Owners::new(&list, |team| &team.groups)?,
            list,
        })
    }

    pub fn list(&self) -> &[Team] {
        &self.list
    }

    /// The team of a topic that is known to hold neither retries nor dead letters.
    pub fn of_plain_topic(&self, topic: &str) -> &str {
        self.owner(&self.topics, topic)
    }

    pub fn of_group(&self, group: &str) -> &str {
        self.owner(&self.groups, group)
    }

    fn owner(&self, owners: &Owners, name: &str) -> &str {
        let position = owners.patterns.first_match(name);
        let team = position.and_then(|glob| self.list.get(*owners.teams.get(glob)?));
        team.map_or(UNASSIGNED, |team| &team.name)
    }
}
