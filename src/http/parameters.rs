//! A URL's query string, as the parameters of a question.

use std::borrow::Cow;

use super::output::Format;
use crate::error::{Error, Quoted, Result};
use crate::query::{Query, Question};

#[derive(Debug)]
pub(crate) struct Parameters {
    pub stat: Option<String>,
    /// Of `windows`.
    pub key: Option<String>,
    pub format: Format,
    pub query: Query,
}

impl Parameters {
    pub fn parse(question: Question, text: &str) -> Result<Self> {
        let is_argument = |name| question.arguments().contains(&name);
        let (mut stat, mut key, mut format, mut query) = (None, None, Format::Json, Query::new());
        let mut seen = Vec::<Cow<'_, str>>::new();
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            if seen.contains(&name) {
                let name = Quoted(&name);
                return Err(Error::invalid(format!(
                    "{name} is given twice; give each parameter once"
                )));
            }
            // Decoding is lossy: it marks bytes that are not UTF-8 with this character.
            if value.contains('\u{fffd}') && !text.to_ascii_uppercase().contains("%EF%BF%BD") {
                let name = Quoted(&name);
                return Err(Error::invalid(format!(
                    "{name} is not percent-encoded UTF-8; write a `%` as `%25`"
                )));
            }
            match &*name {
                "stat" if is_argument("stat") => stat = Some(value.into_owned()),
                "key" if is_argument("key") => key = Some(value.into_owned()),
                "format" => format = parse_format(&value)?,
                _ => query = query.set(question, &name, &value)?,
            }
            seen.push(name);
        }
        Ok(Self {
            stat,
            key,
            format,
            query,
        })
    }
}

fn parse_format(text: &str) -> Result<Format> {
    match text.trim().to_ascii_lowercase().as_str() {
        "json" => Ok(Format::Json),
        "csv" => Ok(Format::Csv),
        _ => Err(Error::invalid(format!(
            "format: {} is not one of json, csv",
            Quoted(text)
        ))),
    }
}
