//! `group`: one consumer group, down to its queues.

mod failures;

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::failures::Failures;
use super::groups::{self, GroupLag};
#[cfg(feature = "http")]
use super::rendering::*;
use super::timeline::{self, FoundHappening};
use crate::error::Result;
use crate::model::inventory::{Listed, TopicCursor};
use crate::model::stats::KeyShape;
use crate::model::stats::{FAILURES, LAG, PUT};
use crate::model::{GroupStatus, HappeningKind, Kind};
use crate::query::parameters::{FROM, NAME, TO, Usage};
use crate::query::plan::filter::NameKind;
use crate::query::plan::found::KeySearch;
use crate::query::plan::grid;
use crate::query::plan::lag::details::details;
use crate::query::plan::lag::shares::{FreshLag, lag_cursor};
use crate::query::plan::lag::{LagTime, Standing, lag_caveat};
use crate::query::plan::scope::{Scope, Spans};
use crate::query::{Caveat, Coverage, Query, Question, Reader};
use crate::storage::BrokerEntry;
use crate::storage::collected::CursorKind;
use crate::time::Timestamp;

/// The most resets in an answer. `timeline` pages through all of them.
const MOST_RESETS: usize = 100;

pub(super) static QUESTION: Question = Question {
    name: "group",
    command_help: "Show one consumer group: its queues, retries and resets",
    route_summary: "One group's lag by broker and queue, with its retries, dead letters and resets",
    takes: &[
        NAME.usage(Usage::Required {
            listed_by: "groups",
        })
        .help("The group.")
        .examples(&["billing"]),
        FROM.help(
            "The start of the range for retries, dead letters and resets; by default, of today.",
        ),
        TO,
    ],
    #[cfg(feature = "http")]
    handler: Handler::new::<GroupDetail>(|reader, request| {
        Ok(Box::new(
            reader.group(&request.argument(NAME), &request.query)?,
        ))
    }),
};

/// One group: where it stands now, and what went wrong in a range of time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct GroupDetail {
    /// Its name.
    pub group: String,
    /// Its team, or `(unassigned)`.
    pub team: String,
    /// Its connected clients, if its source can tell.
    pub clients: Option<u64>,
    /// Its topics now, worst first.
    pub topics: Vec<GroupTopic>,
    /// `unknown` if no source gives lag now, and `partial` if some broker has none. Topics may then be
    /// missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topics_caveat: Option<Caveat>,
    /// The start of the range used: a whole minute, or hour or day where those have expired.
    pub from: Timestamp,
    /// The end of the range used.
    pub to: Timestamp,
    /// The range's length, and how much of it is known of retries or of dead letters.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The messages that it sent back to be retried.
    pub retries: Option<u64>,
    /// `None` if `retries` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries_caveat: Option<Caveat>,
    /// The messages that it gave up on.
    pub dead_letters: Option<u64>,
    /// `None` if `dead_letters` is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letters_caveat: Option<Caveat>,
    /// The last 100 times that its offsets moved without deliveries, oldest first. Only the collector
    /// can tell, and only of time that it watched.
    pub resets: Option<Vec<OffsetReset>>,
}

/// Where a group stands on one topic, broker by broker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct GroupTopic {
    /// Its row in `groups`.
    #[serde(flatten)]
    pub standing: GroupLag,
    /// The brokers that give a fresh reading, by name.
    pub brokers: Vec<BrokerLag>,
}

/// Where a group stands on one topic of one broker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct BrokerLag {
    /// The broker.
    pub broker: String,
    /// The group's status there.
    pub status: GroupStatus,
    /// Its unread messages there.
    pub lag: u64,
    /// The age of the oldest of them.
    pub lag_seconds: Option<u64>,
    /// The topic's queues there, by id. Only the collector can tell.
    pub queues: Option<Vec<QueueLag>>,
}

/// Where a group stands in one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct QueueLag {
    /// The queue's id.
    pub queue: u32,
    /// The group's unread messages in it.
    pub lag: u64,
    /// The age of the oldest of them.
    pub lag_seconds: Option<u64>,
    /// Whether the group has been behind, and has not moved, for 20 polls.
    pub stuck: bool,
}

/// A move of a group's offsets that was no delivery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct OffsetReset {
    /// When it was seen.
    pub at: Timestamp,
    /// The broker.
    pub broker: String,
    /// The topic.
    pub topic: String,
    /// The messages that were skipped. It is negative if the offsets moved back.
    pub messages: Option<i64>,
}

impl Reader {
    /// Where the group `name` stands now, with its retries, dead letters and resets from `from` to
    /// `to` (default: today).
    pub fn group(&self, name: &str, query: &Query) -> Result<GroupDetail> {
        self.answer(&QUESTION, query, |scope| {
            let is_own =
                |key: &str| key.ends_with(name) && KeyShape::TopicGroup.group(key) == Some(name);
            let standings =
                groups::listed(scope, LagTime::Now, KeySearch::Prefix(""), |_, key| {
                    is_own(key)
                })?;
            if standings.is_empty() {
                NameKind::Group.require(scope.snapshot, &scope.brokers, name)?;
            }
            let topics = topics(scope, &standings)?;
            let mut clients = topics.iter().filter_map(|it| it.standing.clients).max();
            let has_readings = standings.iter().any(|it| it.lag.is_some());
            let topics_caveat = lag_caveat(
                scope,
                scope.brokers.iter().copied(),
                LagTime::Now,
                has_readings,
            )?;
            for broker in scope.brokers.iter().filter(|_| topics.is_empty()) {
                // A broker that is out of sight still has the list of its last poll.
                if lag_caveat(scope, [*broker], LagTime::Now, false)?.is_some() {
                    continue;
                }
                let listed = (scope.snapshot).collected::<Listed>(
                    broker.name(),
                    CursorKind::ListedGroup,
                    name,
                )?;
                clients = clients.max(listed.and_then(|it| it.clients).map(u64::from));
            }

            let calendar = scope.calendar();
            let asked = scope.range(calendar.day_at(scope.now()).end, |end| {
                calendar.day_at(end - 1).start
            })?;
            let seconds = grid::answerable(scope.catalog(), &asked);
            let spans = scope.spans(&seconds)?;
            let failures = Failures {
                scope,
                spans: &spans,
                seconds: &seconds,
                group: name,
            };
            let (retries, dead_letters) = (failures.retries()?, failures.dead_letters()?);
            Ok(GroupDetail {
                group: name.to_owned(),
                team: scope.catalog().teams.of_group(name).to_owned(),
                clients,
                topics,
                topics_caveat,
                from: scope.timestamp(seconds.start),
                to: scope.timestamp(seconds.end),
                coverage: spans
                    .known(&[FAILURES.retries, PUT.nums], Kind::Counter, None)
                    .over(&seconds)
                    .coverage,
                retries: retries.known(),
                retries_caveat: retries.caveat,
                dead_letters: dead_letters.known(),
                dead_letters_caveat: dead_letters.caveat,
                resets: resets(scope, &spans, &seconds, name)?,
            })
        })
    }
}

fn topics(scope: &Scope<'_>, standings: &[Standing<'_>]) -> Result<Vec<GroupTopic>> {
    let of_topic = |(standing, details)| {
        let row = GroupLag::new(scope, standing, &details);
        let brokers = details
            .brokers
            .iter()
            .map(|(broker, fresh)| of_broker(scope, broker, standing, fresh));
        let mut brokers = brokers.collect::<Result<Vec<_>>>()?;
        brokers.sort_by(|a, b| a.broker.cmp(&b.broker));
        Ok(GroupTopic {
            standing: row,
            brokers,
        })
    };
    standings
        .iter()
        .zip(details(scope, LagTime::Now, standings)?)
        .map(of_topic)
        .collect()
}

fn of_broker(
    scope: &Scope<'_>,
    broker: &BrokerEntry,
    standing: &Standing<'_>,
    fresh: &FreshLag,
) -> Result<BrokerLag> {
    let topic = standing.topic_and_group().0;
    let topic =
        (scope.snapshot).collected::<TopicCursor>(broker.name(), CursorKind::Topic, topic)?;
    let queues = topic
        .zip(lag_cursor(scope, broker, &standing.key)?)
        .map(|(topic, cursor)| {
            // The cursor has store times, and the gauge the age of the earliest at that poll.
            let earliest_ms = cursor
                .queues
                .iter()
                .filter_map(|queue| queue.oldest_ms)
                .min();
            let age = |ms: i64| {
                Some(
                    fresh
                        .lag_seconds?
                        .saturating_sub(ms.abs_diff(earliest_ms?) / 1_000),
                )
            };
            let of_queue = |id| {
                let behind = cursor.queues.iter().find(|queue| queue.id == id);
                QueueLag {
                    queue: id,
                    lag: behind.map_or(0, |behind| behind.lag),
                    lag_seconds: behind.map_or(Some(0), |behind| age(behind.oldest_ms?)),
                    stuck: behind.is_some_and(|behind| behind.is_stuck()),
                }
            };
            topic.listed().map(|queue| of_queue(queue.id)).collect()
        });
    Ok(BrokerLag {
        broker: broker.name().name().to_owned(),
        status: fresh.status,
        lag: fresh.lag,
        lag_seconds: fresh.lag_seconds,
        queues,
    })
}

fn resets(
    scope: &Scope<'_>,
    spans: &Spans<'_>,
    seconds: &Range<i64>,
    group: &str,
) -> Result<Option<Vec<OffsetReset>>> {
    let mut resets = VecDeque::new();
    timeline::each_happening(
        scope,
        seconds,
        |FoundHappening {
             broker, happening, ..
         }| {
            if let (HappeningKind::Reset, (Some(topic), Some(of)), Some(broker)) =
                (happening.kind, happening.topic_and_group(), broker)
                && of == group
            {
                resets.push_back(OffsetReset {
                    at: scope.timestamp(happening.at_ms.div_euclid(1_000)),
                    broker: broker.name().name().to_owned(),
                    topic: topic.to_owned(),
                    messages: happening.size,
                });
                resets.drain(..resets.len().saturating_sub(MOST_RESETS));
            }
        },
    )?;
    let watched = spans
        .known(&[LAG.messages], Kind::Gauge, None)
        .over(seconds);
    let was_polled = scope.brokers.iter().any(|it| it.is_collected())
        && watched.caveat(false) != Some(Caveat::Unknown);
    let can_tell = !resets.is_empty() || was_polled;
    Ok(can_tell.then(|| resets.into()))
}

#[cfg(feature = "http")]
impl Render for GroupDetail {
    /// A row for each queue, or for each broker or topic where no more is known.
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        use serde_json::json;
        csv.header("cluster,topic,group,broker,queue,status,lag,lag_seconds,stuck")?;
        for GroupTopic { standing, brokers } in &self.topics {
            let mut parts = Vec::from_iter(brokers.is_empty().then(|| [json!({}), json!({})]));
            for broker in brokers {
                parts.extend(broker.queues.is_none().then(|| [json!(broker), json!({})]));
                parts.extend(
                    broker
                        .queues
                        .iter()
                        .flatten()
                        .map(|queue| [json!(broker), json!(queue)]),
                );
            }
            csv.records(parts.into_iter().map(|narrower| {
                let mut row = json!(standing);
                for (name, value) in narrower.iter().filter_map(|it| it.as_object()).flatten() {
                    row[name] = value.clone();
                }
                row
            }))?;
        }
        Ok(())
    }

    fn table(&mut self, name: &str, output: &mut Output) -> Result<()> {
        let (team, mut marks) = (text::escaped(&self.team), Marks::default());
        output.line(format_args!(
            "Group {name}; team: {team}; clients: {}\n",
            or_unknown(self.clients)
        ))?;
        let retries = marks.number(self.retries, self.retries_caveat);
        let dead_letters = marks.number(self.dead_letters, self.dead_letters_caveat);
        let resets = or_unknown(self.resets.as_ref().map(|resets| resets.len() as u64));
        let (from, to) = (text::minute(self.from), text::minute(self.to));
        output.line(format_args!(
            "From {from} to {to}: {}",
            shares(self.coverage)
        ))?;
        output.line(format_args!(
            "  retries: {retries}; dead letters: {dead_letters}; resets: {resets}"
        ))?;
        for OffsetReset {
            at,
            broker,
            topic,
            messages,
        } in self.resets.iter().flatten()
        {
            let way = if *messages < Some(0) {
                "back"
            } else {
                "forward"
            };
            let size = or_unknown(messages.map(i64::unsigned_abs));
            let line = format!(
                "  {}: {way} by {size} in {topic} on {broker}",
                text::minute(*at)
            );
            output.line(text::escaped(&line))?;
        }
        output.line("")?;
        if self.topics.is_empty() {
            return output.line(match self.topics_caveat {
                None => "It has no offsets in any topic.",
                Some(Caveat::Unknown) => "Its topics are unknown: nothing is measuring lag now.",
                Some(_) => "It has no offsets on the brokers in sight, but some are out of sight.",
            });
        }
        let mut behind = TextTable::new([
            Left("TOPIC"),
            Left("BROKER"),
            Right("QUEUE"),
            Right("LAG"),
            Right("BEHIND"),
            Left(""),
        ]);
        let age = |seconds: Option<u64>| seconds.map_or_else(|| "?".into(), text::duration);
        let mut has_rows = false;
        for GroupTopic { standing, brokers } in &self.topics {
            for broker in brokers.iter().filter(|broker| broker.lag > 0) {
                let mut row = |queue: String, lag, seconds, is_stuck| {
                    let stuck = if is_stuck { "stuck" } else { "" };
                    behind.row([
                        &*standing.topic,
                        &broker.broker,
                        &queue,
                        &grouped(lag),
                        &age(seconds),
                        stuck,
                    ]);
                };
                match &broker.queues {
                    None => row("all".into(), broker.lag, broker.lag_seconds, false),
                    Some(queues) => (queues.iter().filter(|it| it.lag > 0))
                        .for_each(|it| row(it.queue.to_string(), it.lag, it.lag_seconds, it.stuck)),
                }
                has_rows = true;
            }
        }
        if has_rows {
            behind.write(output)?;
            output.line("")?;
        }
        let rows = Vec::from_iter(self.topics.iter().map(|topic| topic.standing.clone()));
        groups::write_table(&rows, marks, output)
    }
}
