//! Dated records from outside the process. Unlike the recorder, this path can refuse: a request is
//! applied whole and durably, or not at all.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::Engine;
use super::engine::too_many_brokers;
use crate::error::{Error, Result};
use crate::model::names::{check_key, check_key_part, check_name};
use crate::model::stats::{Flow, GET, PUT};
use crate::model::{Batch, BrokerName, Kind, Point, Reading, SystemTopics, limits, stats};
use crate::record::Refusal;
use crate::storage::{Receipt, Submission, Verdict};

/// An event dated further back than this says nothing of whether its broker is being watched now.
const CURRENT_MS: i64 = 60_000;

#[derive(Clone, Debug)]
pub(crate) struct Event<'a> {
    /// Where it stands in its request, counted from 1, for messages.
    pub line: usize,
    pub broker: BrokerName,
    /// `None` is now.
    pub at_ms: Option<i64>,
    pub operation: Operation<'a>,
}

#[derive(Clone, Debug)]
pub(crate) enum Operation<'a> {
    Put {
        topic: Cow<'a, str>,
        messages: u64,
        bytes: u64,
    },
    Get {
        topic: Cow<'a, str>,
        group: Cow<'a, str>,
        messages: u64,
        bytes: u64,
    },
    Add {
        stat: Cow<'a, str>,
        key: Cow<'a, str>,
        sum: u64,
        times: u64,
    },
    Gauge {
        stat: Cow<'a, str>,
        key: Cow<'a, str>,
        value: u64,
    },
}

/// What an event gives one series.
struct Measure<'a> {
    stat: &'a str,
    kind: Kind,
    key: &'a str,
    point: Point,
}

/// Room that the events checked so far would take.
#[derive(Default)]
struct Claims {
    brokers: HashSet<BrokerName>,
    stats: HashMap<String, Kind>,
    series: HashSet<(BrokerName, String, String)>,
}

impl Event<'_> {
    fn check(&self, now_ms: i64) -> Result<()> {
        match self.at_ms {
            Some(at_ms) if at_ms < limits::EARLIEST_EVENT_MS => {
                Err(Error::invalid("ts: it is before the year 2000"))
            }
            Some(at_ms) if at_ms > now_ms + limits::EVENT_AHEAD_MS => Err(Error::invalid(
                "ts: it is more than 5 minutes ahead; check both clocks and the zone",
            )),
            _ => Ok(()),
        }?;
        let field = |name: &'static str| move |error: Error| error.at(name);
        let number = |name, value: &u64| match *value <= limits::EVENT_VALUE {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "{name}: {value} is over the limit of 2^53"
            ))),
        };
        let part = |name, part: &str| check_key_part(name, part).map_err(field(name));
        let series = |stat, key| {
            check_name("stat", stat)
                .map_err(field("stat"))
                .and(check_key(key).map_err(field("key")))
        };
        match &self.operation {
            Operation::Put {
                topic,
                messages,
                bytes,
            } => part("topic", topic)
                .and(number("messages", messages))
                .and(number("bytes", bytes)),
            Operation::Get {
                topic,
                group,
                messages,
                bytes,
            } => {
                part("topic", topic).and(part("group", group))?;
                if topic.len() + 1 + group.len() > limits::KEY_BYTES {
                    return Err(Error::invalid(format!(
                        "group: topic@group is over {} bytes",
                        limits::KEY_BYTES
                    )));
                }
                number("messages", messages).and(number("bytes", bytes))
            }
            Operation::Add {
                stat,
                key,
                sum,
                times,
            } => series(stat, key)
                .and(number("sum", sum))
                .and(number("times", times)),
            Operation::Gauge { stat, key, value } => series(stat, key).and(number("value", value)),
        }
    }
}

impl Engine {
    /// Applies a request's events in one commit, and returns how many were accepted.
    ///
    /// A request whose `receipt` is known changes nothing and gets its first answer.
    pub fn ingest(&self, events: &[Event<'_>], receipt: Option<Receipt>) -> Result<u64> {
        let now_ms = self.clock.now_ms();
        let answer = |verdict| match verdict {
            Verdict::Applied => Ok(events.len() as u64),
            Verdict::Repeated(accepted) => Ok(accepted),
            Verdict::Refused(error) => Err(error),
        };
        // A retry must get its first answer even if its events would no longer pass. The commit
        // looks again, for requests that arrive together.
        if let Some(receipt) = &receipt
            && let Ok(Some(verdict)) = self
                .access
                .read(|snapshot| snapshot.recall(receipt, now_ms))
        {
            return answer(verdict);
        }

        let at_line = |event: &Event<'_>| {
            let line = event.line;
            move |error: Error| error.at(format_args!("line {line}"))
        };
        let mut claims = Claims::default();
        for event in events {
            event
                .check(now_ms)
                .and_then(|()| self.claim(event, &mut claims))
                .map_err(at_line(event))?;
        }
        let mut batch = Batch::default();
        let mut current = BTreeSet::new();
        for event in events {
            let at_ms = event.at_ms.map_or(now_ms, |at_ms| at_ms.min(now_ms));
            self.add_event(event, at_ms, &mut batch)
                .map_err(at_line(event))?;
            current.extend((now_ms - at_ms <= CURRENT_MS).then_some(&event.broker));
        }
        let verdict = self.submit(Submission {
            batch,
            receipt,
            strict: true,
        })?;
        if matches!(verdict, Verdict::Applied) {
            current.into_iter().for_each(|broker| self.observe(broker));
        }
        answer(verdict)
    }

    /// Checks an event's kinds and limits without changing anything.
    fn claim(&self, event: &Event<'_>, claims: &mut Claims) -> Result<()> {
        let (broker, registry) = (&event.broker, &self.registry);
        let (recorder, broker_count) = {
            let recorders = self.recorders.read();
            (recorders.get(broker).cloned(), recorders.len())
        };
        if recorder.is_none()
            && claims.brokers.insert(broker.clone())
            && broker_count + claims.brokers.len() > limits::BROKERS
        {
            return Err(too_many_brokers().at("broker"));
        }
        let is_system = |topic: &str| match &recorder {
            Some(recorder) => recorder.is_system_topic(topic),
            None => SystemTopics::new(broker.clone()).contains(topic),
        };
        each_measure(
            event,
            is_system,
            |Measure {
                 stat, kind, key, ..
             }| {
                let held = match registry.kind(stat) {
                    Some(held) => held,
                    None => *claims.stats.entry(stat.to_owned()).or_insert(kind),
                };
                if held != kind {
                    let right = if held == Kind::Gauge { "gauge" } else { "add" };
                    return Err(Error::invalid(format!(
                        "stat: {stat} is a {held}; use the op `{right}`"
                    )));
                }
                if claims.stats.contains_key(stat)
                    && registry.stat_count() + claims.stats.len() > limits::STATS
                {
                    return Err(Error::invalid(format!(
                        "stat: the store is at its limit of {} stats",
                        limits::STATS
                    )));
                }
                let is_own_total =
                    key == broker.cluster() && stats::shape_of(stat) == stats::KeyShape::Cluster;
                if !is_own_total
                    && registry.find(broker, stat, key).is_none()
                    && claims
                        .series
                        .insert((broker.clone(), stat.to_owned(), key.to_owned()))
                    && registry.live_count() + claims.series.len() > registry.limit
                {
                    return Err(self.too_many_series());
                }
                Ok(())
            },
        )
    }

    fn add_event(&self, event: &Event<'_>, at_ms: i64, batch: &mut Batch) -> Result<()> {
        let recorder = self.recorder(&event.broker)?;
        each_measure(
            event,
            |topic| recorder.is_system_topic(topic),
            |Measure {
                 stat,
                 kind,
                 key,
                 point,
             }| {
                let series = self
                    .registry
                    .admit(&event.broker, stat, kind, key)
                    .map_err(|refusal| match refusal {
                        Refusal::TooManySeries => self.too_many_series(),
                        // Only another request, between the check and now, can bring the others about.
                        _ => Error::invalid(format!(
                            "stat: {stat} has just been given another kind, or no room is left"
                        )),
                    })?;
                match kind {
                    Kind::Counter => batch.count(&series, at_ms, point),
                    Kind::Gauge => batch.read(
                        &series,
                        Reading {
                            value: point.sum,
                            at_ms,
                        },
                    ),
                }
                Ok(())
            },
        )
    }

    fn too_many_series(&self) -> Error {
        Error::invalid(format!(
            "a new series would pass the limit of {} live series (half of it for per-queue stats); use fewer keys or raise --max-series",
            self.registry.limit
        ))
    }
}

fn each_measure(
    event: &Event<'_>,
    is_system: impl Fn(&str) -> bool,
    mut visit: impl FnMut(Measure<'_>) -> Result<()>,
) -> Result<()> {
    let mut give = |stat: &str, kind, key: &str, sum, times| {
        let point = Point::new(sum, times);
        visit(Measure {
            stat,
            kind,
            key,
            point,
        })
    };
    let (flow, topic, key, messages, bytes): (Flow, _, _, _, _) = match &event.operation {
        Operation::Add {
            stat,
            key,
            sum,
            times,
        } => return give(stat, Kind::Counter, key, *sum, *times),
        Operation::Gauge { stat, key, value } => return give(stat, Kind::Gauge, key, *value, 1),
        Operation::Put {
            topic,
            messages,
            bytes,
        } => (PUT, topic, Cow::Borrowed(&**topic), *messages, *bytes),
        Operation::Get {
            topic,
            group,
            messages,
            bytes,
        } => (
            GET,
            topic,
            format!("{topic}@{group}").into(),
            *messages,
            *bytes,
        ),
    };
    give(flow.nums, Kind::Counter, &key, messages, 1)?;
    give(flow.size, Kind::Counter, &key, bytes, 1)?;
    give(
        flow.broker,
        Kind::Counter,
        event.broker.cluster(),
        messages,
        0,
    )?;
    if !is_system(topic) {
        give(
            flow.counted,
            Kind::Counter,
            event.broker.cluster(),
            messages,
            0,
        )?;
    }
    Ok(())
}
