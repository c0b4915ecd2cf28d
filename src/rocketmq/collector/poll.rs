//! Asks one node everything that a poll needs. Nothing is counted or stored here.

use std::collections::{BTreeMap, BTreeSet};

use super::Settings;
use super::account::number;
use super::client::{Answer, Cause, Client, Failure, Request};
use super::clock::{self, Evidence};
use super::position::Position;
use super::puts::{Plan, Topics};
use super::replies::{self, GroupOffsets, Queues};
use super::timeline::Moment;
use crate::error::Quoted;
use crate::model::MASTER;
use crate::record::Recorder;
use crate::rocketmq::wire::Frame;

#[derive(Debug)]
pub(super) struct Report {
    pub runtime: Answer<BTreeMap<String, String>>,
    /// A slave repeats its master's, so it is not asked.
    pub offsets: Option<Answer<MasterOffsets>>,
}

#[derive(Debug)]
pub(super) struct MasterOffsets {
    /// Those that the store does not know as such yet.
    pub system_topics: BTreeSet<String>,
    pub groups: Answer<GroupOffsets>,
    pub topics: Answer<Topics>,
}

impl Report {
    fn failed(failure: Failure) -> Self {
        Self {
            runtime: Err(failure),
            offsets: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runtime.is_err() && !matches!(self.offsets, Some(Ok(_)))
    }

    /// Why something is missing, if it is.
    pub fn failure(&self) -> Option<Failure> {
        let offsets = match (&self.runtime, &self.offsets) {
            (Err(failure), _) | (_, Some(Err(failure))) => return Some(failure.clone()),
            (_, None) => return None,
            (_, Some(Ok(offsets))) => offsets,
        };
        let topics = match (&offsets.groups, &offsets.topics) {
            (Err(failure), _) | (_, Err(failure)) => return Some(failure.clone()),
            (_, Ok(topics)) => topics,
        };
        let mut unread = topics
            .iter()
            .filter_map(|(name, answer)| Some((name, answer.as_ref().err()?)));
        let (name, Failure { cause, reason }) = unread.next()?;
        let (count, all, name) = (unread.count() + 1, topics.len(), Quoted(name));
        let reason = format!("{count} of {all} topics could not be read, such as {name}: {reason}");
        Some(Failure {
            cause: *cause,
            reason,
        })
    }
}

pub(super) struct Poll<'a> {
    pub settings: &'a Settings,
    pub recorder: &'a Recorder,
}

impl Poll<'_> {
    /// One connection serves the whole poll, so that all its replies come from one process.
    pub async fn node(&self, node: u64, address: &str) -> (Report, Client) {
        let credentials = self.settings.credentials.clone();
        let mut client = Client::connect(address, credentials, self.settings).await;
        let was_reached = client.is_connected();
        let runtime = match client.ask(Request::Runtime, replies::runtime).await {
            Err(mut failure) if !was_reached => {
                failure.reason += "; the broker advertises this address, so if it is running, check its brokerIP1 and the network";
                return (Report::failed(failure), client);
            }
            runtime => runtime,
        };
        let offsets = match node {
            MASTER => Some(self.offsets(&mut client).await),
            _ => None,
        };
        let report = match offsets {
            Some(Err(failure)) if failure.cause == Cause::WrongBroker => Report::failed(failure),
            offsets => Report { runtime, offsets },
        };
        (report, client)
    }

    async fn offsets(&self, client: &mut Client) -> Answer<MasterOffsets> {
        let listed = client.ask(Request::SystemTopics, replies::system_topics);
        let mut system_topics = match listed.await {
            Err(failure) if failure.is_lasting() => BTreeSet::new(),
            answer => answer?,
        };
        system_topics.retain(|topic| !self.recorder.is_system_topic(topic));
        let is_counted =
            |topic: &str| !self.recorder.is_system_topic(topic) && !system_topics.contains(topic);

        let mut names = client.ask(Request::Topics, replies::topics).await?;
        names.retain(|topic| is_counted(topic));
        // Before the queues, so that no group seems to be ahead of them.
        let mut groups = client
            .ask(Request::GroupOffsets, replies::group_offsets)
            .await;
        if let Ok(groups) = &mut groups {
            groups.retain(|key, _| key.split('@').next().is_some_and(is_counted));
        }

        let topics = Ok(self.queues(client, names).await?);
        Ok(MasterOffsets {
            system_topics,
            groups,
            topics,
        })
    }

    async fn queues(&self, client: &mut Client, names: Vec<String>) -> Answer<Topics> {
        let requests: Vec<_> = names.iter().map(|topic| Request::Queues(topic)).collect();
        let broker = self.recorder.broker.clone();
        let answers = client
            .ask_all(&requests, move |reply: &Frame| {
                replies::queues(reply, broker.name())
            })
            .await;
        let sort = |(name, answer): (String, Answer<Queues>)| match answer {
            Err(failure) if failure.cause == Cause::WrongBroker => Err(failure),
            Err(failure) if failure.cause == Cause::NoSuchTopic => Ok((name, Ok(Queues::new()))),
            answer => Ok((name, answer)),
        };
        names.into_iter().zip(answers).map(sort).collect()
    }
}

impl Report {
    /// What it shows of the broker's clock.
    pub fn evidence(&self, position: &Position) -> Evidence {
        let mut evidence = Evidence::default();
        if let Ok(values) = &self.runtime {
            let parts = number(values, "bootTimestamp").zip(values.get("runtime"));
            evidence.broker_now_ms =
                parts.and_then(|(boot_ms, uptime)| clock::broker_now_ms(boot_ms, uptime));
        }
        let topics = self
            .offsets
            .iter()
            .flatten()
            .flat_map(|offsets| offsets.topics.iter().flatten());
        for (name, queues) in topics {
            let cursor = position
                .topics
                .get(name)
                .filter(|cursor| cursor.behind.is_none());
            for (id, queue) in queues
                .iter()
                .flatten()
                .filter(|(_, queue)| clock::is_time(queue.updated_ms))
            {
                evidence.newest_ms = evidence.newest_ms.max(Some(queue.updated_ms));
                let held = cursor.and_then(|cursor| cursor.queues.0.get(id));
                if held.is_some_and(|held| held.offset < queue.max_offset) {
                    evidence.risen_ms = evidence.risen_ms.max(Some(queue.updated_ms));
                }
            }
        }
        // Old messages that come back into sight are not news of the clock.
        evidence
            .risen_ms
            .take_if(|ms| Some(*ms) < evidence.newest_ms);
        evidence
    }

    /// Asks for the offsets at past times that counting needs, once the poll has been dated.
    pub async fn complete(&mut self, client: &mut Client, position: &Position, moment: &Moment) {
        let Some(Ok(MasterOffsets { topics: read, .. })) = &mut self.offsets else {
            return;
        };
        let Ok(topics) = read else { return };
        Self::search(client, topics, position, moment).await;
        // With no topic read, this is a missed poll, and no cursor need say that it is behind.
        if let Some(Err(failure)) = topics
            .values()
            .next()
            .filter(|_| topics.values().all(Result::is_err))
        {
            *read = Err(failure.clone());
        }
    }

    /// Adds the answers to request 29. A topic that lacks one which may yet come is left unread.
    async fn search(
        client: &mut Client,
        topics: &mut Topics,
        position: &Position,
        moment: &Moment,
    ) {
        let plan = Plan::new(position, moment);
        let mut questions = Vec::new();
        for (name, answer) in topics.iter() {
            let cursor = position.topics.get(name);
            let needed = answer
                .iter()
                .flat_map(|queues| plan.questions(cursor, queues));
            questions.extend(needed.map(|(queue, at_ms)| (name.clone(), queue, at_ms)));
        }
        let requests: Vec<_> = questions
            .iter()
            .map(|(topic, queue, at_ms)| Request::OffsetAt {
                topic,
                queue: *queue,
                at_ms: *at_ms,
            })
            .collect();
        let answers = client.ask_all(&requests, replies::offset).await;
        for ((name, queue, at_ms), answer) in questions.iter().zip(answers) {
            match (topics.get_mut(name), answer) {
                (Some(Ok(queues)), Ok(offset)) => {
                    queues.entry(*queue).and_modify(|queue| {
                        queue.searched.insert(*at_ms, offset);
                    });
                }
                (Some(topic), Err(failure)) if !failure.is_lasting() => *topic = Err(failure),
                _ => {}
            }
        }
    }
}
