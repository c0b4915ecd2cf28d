//! The answers that a task has had, and the requests that it still needs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;

use super::Decision;
use crate::error::Quoted;
use crate::rocketmq::collector::replies::{
    Clients, GroupOffsets, IndexEntry, List, QueueRange, Response, RuntimeValues, WindowSum,
};
use crate::rocketmq::collector::request::{
    Answer, Cause, Failure, Name, Order, Page, QueueName, Request,
};

/// Bounds the pages of a list that keeps changing while it is read.
const MOST_PAGES: usize = 1_000;
/// No real topic has more, and each one that request 202 leaves out costs two requests.
const MOST_QUEUES: u32 = 4_096;

/// Each answer, with the steady clock when it had come.
#[derive(Debug, Default)]
pub struct Readings(HashMap<Request, (Answer<Response>, Duration)>);

impl Readings {
    pub fn add(&mut self, request: Request, answer: Answer<Response>, steady: Duration) {
        self.0.insert(request, (answer, steady));
    }
}

/// Says that the task cannot go on until the requests that it has made are answered.
#[derive(Clone, Copy, Debug)]
pub struct Pending;

/// Looks up the answer to a request. If the request has not been sent yet, it is noted and the
/// look-up fails. The caller can carry on, so that many requests are noted in one pass, and must
/// call [`Self::wait`] before it trusts what it has worked out.
pub struct Lookup<'a> {
    readings: &'a Readings,
    missing: RefCell<BTreeSet<Request>>,
    not_asked: Failure,
    not_before: Cell<Duration>,
    is_urgent: Cell<bool>,
}

/// All of a broker's topics or groups.
#[derive(Debug, Default)]
pub struct ListedNames<'a> {
    pub names: BTreeMap<&'a Name, u32>,
    pub version: Option<&'a Name>,
}

impl<'a> Lookup<'a> {
    pub fn new(readings: &'a Readings) -> Self {
        Self {
            readings,
            missing: RefCell::default(),
            not_asked: Failure::trouble("it was not asked"),
            not_before: Cell::default(),
            is_urgent: Cell::default(),
        }
    }

    /// Returns [`Pending`] if any request that was looked up has yet to be sent.
    pub fn wait(&self) -> Result<(), Pending> {
        match self.missing.borrow().is_empty() {
            true => Ok(()),
            false => Err(Pending),
        }
    }

    /// Requests that are noted from here on are sent no earlier than this time of the steady clock,
    /// and then ahead of other tasks.
    pub fn urgently_from(&self, steady: Duration) {
        self.not_before.set(steady);
        self.is_urgent.set(true);
    }

    pub fn without_hurry(&self) {
        self.is_urgent.set(false);
    }

    pub fn into_step(self) -> Decision {
        Decision::Ask {
            requests: self.missing.into_inner().into_iter().collect(),
            not_before: self.not_before.get(),
            is_urgent: self.is_urgent.get(),
        }
    }

    /// When a request was answered, on the steady clock.
    pub fn time_of(&self, request: &Request) -> Duration {
        self.readings
            .0
            .get(request)
            .map_or(Duration::ZERO, |(_, steady)| *steady)
    }

    fn get<T>(&self, request: Request, take: impl FnOnce(&'a Response) -> Option<T>) -> Answer<T> {
        match self.readings.0.get(&request) {
            Some((Ok(reply), _)) => {
                take(reply).ok_or_else(|| Failure::trouble("a reply is of the wrong kind"))
            }
            Some((Err(failure), _)) => Err(failure.clone()),
            None => {
                self.missing.borrow_mut().insert(request);
                Err(self.not_asked.clone())
            }
        }
    }

    pub fn runtime(&self, order: Order) -> Answer<&'a RuntimeValues> {
        self.get(Request::Runtime(order), |reply| match reply {
            Response::Runtime(table) => Some(table),
            _ => None,
        })
    }

    pub fn names(&self, request: Request) -> Answer<&'a BTreeSet<Name>> {
        self.get(request, |reply| match reply {
            Response::Names(names) => Some(names),
            _ => None,
        })
    }

    /// Follows the pages of [`Request::Topics`] or [`Request::Groups`].
    pub fn list(&self, request: fn(Page) -> Request) -> Answer<ListedNames<'a>> {
        let (mut listed, mut page) = (ListedNames::default(), Page::default());
        for _ in 0..MOST_PAGES {
            let List {
                names,
                version,
                total,
            } = self.get(request(page), |reply| match reply {
                Response::List(list) => Some(&**list),
                _ => None,
            })?;
            // A broker whose list has changed answers with its first page.
            if listed.version != version.as_ref() {
                listed = ListedNames {
                    names: BTreeMap::new(),
                    version: version.as_ref(),
                };
            }
            listed
                .names
                .extend(names.iter().map(|(name, queues)| (name, *queues)));
            if names.is_empty() || total.is_none_or(|total| listed.names.len() >= total) {
                return Ok(listed);
            }
            page = Page {
                first: listed.names.len(),
                version: version.clone(),
            };
        }
        Err(Failure::trouble(format_args!(
            "its list of topics or groups did not end within {MOST_PAGES} pages"
        )))
    }

    pub fn group_offsets(&self) -> Answer<&'a GroupOffsets> {
        self.get(Request::GroupOffsets, |reply| match reply {
            Response::GroupOffsets(offsets) => Some(offsets),
            _ => None,
        })
    }

    /// `None` if the group is offline.
    pub fn clients(&self, group: &Name) -> Answer<Option<&'a Clients>> {
        self.get(Request::Clients(group.clone()), |reply| match reply {
            Response::Clients(clients) => Some(Some(&**clients)),
            _ => Some(None),
        })
    }

    /// The queues of a topic with `readable` queues, which must be those of the broker named
    /// `broker`. A topic that has just been deleted has none.
    pub fn queues(&self, broker: &str, topic: &Name, readable: u32) -> Answer<Vec<QueueRange>> {
        let listed = self.get(Request::Queues(topic.clone()), |reply| match reply {
            Response::Queues(owner, queues) => Some(Some((owner, queues))),
            _ => Some(None),
        })?;
        let mut queues = match listed {
            Some((owner, _)) if **owner != *broker => {
                let reason =
                    format_args!("another broker, {}, answers at its address", Quoted(owner));
                return Err(Failure::new(Cause::WrongBroker, reason));
            }
            Some((_, queues)) => queues.to_vec(),
            None => return Ok(Vec::new()),
        };
        // Before 5.3.0 only the writable queues are listed. The others still hold messages, and
        // take more from producers that have the old route.
        let unlisted =
            queues.last().map_or(0, |last| last.id.saturating_add(1))..readable.min(MOST_QUEUES);
        let bounds = Vec::from_iter(unlisted.map(|id| {
            let queue = QueueName::new(topic, id);
            (
                id,
                self.offset(Request::MinOffset(queue.clone())),
                self.offset(Request::MaxOffset(queue)),
            )
        }));
        for (id, min, max) in bounds {
            let (min, max) = (min?, max?);
            queues.push(QueueRange {
                id,
                min: min.min(max),
                max,
                newest_ms: None,
            });
        }
        Ok(queues)
    }

    pub fn offset(&self, request: Request) -> Answer<u64> {
        self.get(request, |reply| match reply {
            Response::Offset(offset) => Some(*offset),
            _ => None,
        })
    }

    /// Up to `count` entries of a queue's index. A broker stops at the end of an index file.
    pub fn entries(&self, queue: &QueueName, first: u64, count: u64) -> Answer<&'a [IndexEntry]> {
        let queue = queue.clone();
        self.get(
            Request::Entries {
                queue,
                first,
                count,
            },
            |reply| match reply {
                Response::Entries(entries) => {
                    Some(entries.get(..count as usize).unwrap_or(entries))
                }
                _ => Some(&[]),
            },
        )
    }

    /// `None` if the broker has counted nothing under that key since it started.
    pub fn window(
        &self,
        stat: &'static str,
        key: &Name,
        order: Order,
    ) -> Answer<Option<WindowSum>> {
        self.get(
            Request::Window(stat, key.clone(), order),
            |reply| match reply {
                Response::Window(window) => Some(Some(*window)),
                _ => Some(None),
            },
        )
    }
}
