//! `--config`: the file of settings that can change while the server runs.
//!
//! A file is checked whole before any of it is applied, so a mistake leaves the server as it was.
//! A section has a field in [`ConfigSections`], which is the file as it is written, and a field in
//! [`Config`], which is checked.

mod receivers;
mod rules;
mod teams;
mod text;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use self::receivers::ReceiverSection;
use self::rules::RuleSection;
use self::teams::TeamSection;
use self::text::ConfigText;
use crate::alerts::AlertSettings;
use crate::error::{Error, Result};
use crate::model::teams::Teams;
use crate::render::text::escaped;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigSections {
    dashboard_url: Option<Spanned<String>>,
    teams: BTreeMap<Spanned<String>, TeamSection>,
    rules: Vec<RuleSection>,
    receivers: Vec<Spanned<ReceiverSection>>,
}

/// What a file says, after it has been checked.
pub(crate) struct Config {
    pub teams: Teams,
    pub alerts: AlertSettings,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let file = ConfigText::read(path)?;
        // The parser's own display would quote the line, which may hold a secret.
        let sections: ConfigSections = toml::from_str(&file.text).map_err(|cause| {
            let error = Error::invalid(escaped(&receivers::without_urls(
                cause.message().trim_end(),
            )));
            file.locate(error, cause.span().map_or(0, |span| span.start))
        })?;
        let teams = file.teams(sections.teams)?;
        let dashboard =
            (sections.dashboard_url).map(|url| file.checked(url, receivers::check_dashboard_url));
        Ok(Self {
            alerts: AlertSettings {
                rules: file.rules(sections.rules)?,
                routes: file.routes(sections.receivers, &teams)?,
                dashboard: dashboard.transpose()?.unwrap_or_default(),
            },
            teams,
        })
    }
}
