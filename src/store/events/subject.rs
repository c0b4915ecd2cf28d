//! An event split into what it is about and how much it brings.

use std::borrow::Cow;

use super::Operation;
use crate::error::{Error, Result};
use crate::model::limits;
use crate::model::names::{check_key, check_key_part, check_name};
use crate::record::{Row, Shape, Tally};

/// The name of a row, with its text borrowed from the request where it can be.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Subject<'a> {
    shape: Shape,
    first: Cow<'a, str>,
    second: Cow<'a, str>,
}

impl<'a> Operation<'a> {
    /// Checks the numbers, and leaves the names to [`Subject::check`]. `None` if it records nothing.
    pub(super) fn split(self) -> Result<Option<(Subject<'a>, Tally)>> {
        let number = |name, value| match value <= limits::EVENT_VALUE {
            true => Ok(value),
            false => Err(Error::invalid(format!(
                "{name}: {value} is over the limit of 2^53"
            ))),
        };
        let traffic = |messages, bytes| {
            Ok::<_, Error>(Tally::new(
                1,
                number("messages", messages)?,
                number("bytes", bytes)?,
            ))
        };
        let (shape, first, second, tally) = match self {
            Self::Alive => return Ok(None),
            Self::Put {
                topic,
                messages,
                bytes,
            } => (Shape::Put, topic, "".into(), traffic(messages, bytes)?),
            Self::Get {
                topic,
                group,
                messages,
                bytes,
            } => (Shape::Get, topic, group, traffic(messages, bytes)?),
            Self::Add {
                stat,
                key,
                sum,
                times,
            } => {
                let sum = number("sum", sum)?;
                (
                    Shape::Counter,
                    stat,
                    key,
                    Tally::new(number("times", times)?, sum, 0),
                )
            }
            Self::Gauge { stat, key, value } => (
                Shape::Gauge,
                stat,
                key,
                Tally::new(1, number("value", value)?, value),
            ),
        };
        Ok(Some((
            Subject {
                shape,
                first,
                second,
            },
            tally,
        )))
    }
}

impl Subject<'_> {
    pub fn row(&self) -> Row<'_> {
        Row::new(self.shape, &self.first, &self.second)
    }

    pub fn check(&self) -> Result<()> {
        let part = |name, part: &str| check_key_part(name, part).map_err(|error| error.at(name));
        let (first, second) = (&*self.first, &*self.second);
        match self.shape {
            Shape::Put => part("topic", first),
            Shape::Get => {
                part("topic", first).and(part("group", second))?;
                if first.len() + 1 + second.len() > limits::KEY_BYTES {
                    return Err(Error::invalid(format!(
                        "group: topic@group is over {} bytes",
                        limits::KEY_BYTES
                    )));
                }
                Ok(())
            }
            _ => {
                check_name("stat", first).map_err(|error| error.at("stat"))?;
                check_key(second).map_err(|error| error.at("key"))
            }
        }
    }
}
