//! An event split into what it is about and how much it brings, and the series that follow.

use std::borrow::Cow;

use super::Operation;
use crate::error::{Error, Result};
use crate::model::names::{check_key, check_key_part, check_name};
use crate::model::stats::{GET, PUT};
use crate::model::{Kind, Point, limits};

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Subject<'a> {
    Topic(Cow<'a, str>),
    Group {
        topic: Cow<'a, str>,
        group: Cow<'a, str>,
    },
    Series {
        stat: Cow<'a, str>,
        key: Cow<'a, str>,
        kind: Kind,
    },
}

#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub point: Point,
    pub bytes: u64,
}

/// One of the series that a subject feeds.
pub(super) struct Feed<'a> {
    pub stat: &'a str,
    pub kind: Kind,
    pub key: &'a str,
    pub share: fn(Amount) -> Point,
}

impl<'a> Operation<'a> {
    /// Checks the numbers, and leaves the names to [`Subject::check`].
    pub(super) fn split(self) -> Result<(Subject<'a>, Amount)> {
        let number = |name, value| match value <= limits::EVENT_VALUE {
            true => Ok(value),
            false => Err(Error::invalid(format!(
                "{name}: {value} is over the limit of 2^53"
            ))),
        };
        let traffic = |subject, messages, bytes| {
            let point = Point::new(number("messages", messages)?, 1);
            let bytes = number("bytes", bytes)?;
            Ok((subject, Amount { point, bytes }))
        };
        let (stat, key, kind, point) = match self {
            Self::Put {
                topic,
                messages,
                bytes,
            } => return traffic(Subject::Topic(topic), messages, bytes),
            Self::Get {
                topic,
                group,
                messages,
                bytes,
            } => return traffic(Subject::Group { topic, group }, messages, bytes),
            Self::Add {
                stat,
                key,
                sum,
                times,
            } => {
                let point = Point::new(number("sum", sum)?, number("times", times)?);
                (stat, key, Kind::Counter, point)
            }
            Self::Gauge { stat, key, value } => {
                let point = Point::new(number("value", value)?, 1);
                (stat, key, Kind::Gauge, point)
            }
        };
        let amount = Amount { point, bytes: 0 };
        Ok((Subject::Series { stat, key, kind }, amount))
    }
}

impl Subject<'_> {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Series { kind, .. } => *kind,
            _ => Kind::Counter,
        }
    }

    pub fn check(&self) -> Result<()> {
        let part = |name, part: &str| check_key_part(name, part).map_err(|error| error.at(name));
        match self {
            Self::Topic(topic) => part("topic", topic),
            Self::Group { topic, group } => {
                part("topic", topic).and(part("group", group))?;
                if topic.len() + 1 + group.len() > limits::KEY_BYTES {
                    return Err(Error::invalid(format!(
                        "group: topic@group is over {} bytes",
                        limits::KEY_BYTES
                    )));
                }
                Ok(())
            }
            Self::Series { stat, key, .. } => {
                check_name("stat", stat).map_err(|error| error.at("stat"))?;
                check_key(key).map_err(|error| error.at("key"))
            }
        }
    }

    pub fn each_feed(
        &self,
        cluster: &str,
        is_system: impl Fn(&str) -> bool,
        mut visit: impl FnMut(Feed<'_>) -> Result<()>,
    ) -> Result<()> {
        let kind = self.kind();
        let mut feed = |stat: &str, key: &str, share: fn(Amount) -> Point| {
            visit(Feed {
                stat,
                kind,
                key,
                share,
            })
        };
        let (flow, topic, key) = match self {
            Self::Series { stat, key, .. } => return feed(stat, key, |all| all.point),
            Self::Topic(topic) => (PUT, topic, Cow::Borrowed(&**topic)),
            Self::Group { topic, group } => (GET, topic, format!("{topic}@{group}").into()),
        };
        let messages = |all: Amount| Point::new(all.point.sum, 0);
        feed(flow.nums, &key, |all| all.point)?;
        feed(flow.size, &key, |all| {
            Point::new(all.bytes, all.point.times)
        })?;
        feed(flow.broker, cluster, messages)?;
        if !is_system(topic) {
            feed(flow.counted, cluster, messages)?;
        }
        Ok(())
    }
}
