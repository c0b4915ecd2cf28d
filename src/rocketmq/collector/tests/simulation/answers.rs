//! What the model's nodes answer, without the bytes in between.

use super::super::super::replies::{
    Clients, Filter, IndexEntry, List, QueueRange, Response, RuntimeValues, WindowSum,
};
use super::super::super::request::{QueueName, Request};
use super::cluster::{Cluster, ModelNode};
use super::*;

impl Cluster {
    pub fn answer(&self, node: &ModelNode, request: &Request) -> Response {
        let messages = &self.messages;
        let shown = |queue: &QueueName| {
            let queue = messages
                .topics
                .get(&*queue.topic)
                .and_then(|it| it.queues.get(queue.id as usize));
            queue.map_or(0..0, |queue| queue.shown())
        };
        match request {
            Request::Runtime(_) => Response::Runtime(self.runtime(node)),
            Request::Brokers | Request::SystemTopics | Request::PopGroups => {
                Response::Names([].into())
            }
            Request::Topics(_) => Response::List(Box::new(List {
                names: messages
                    .topics
                    .iter()
                    .map(|(name, it)| (name.as_str().into(), it.readable as u32))
                    .collect(),
                version: Some(messages.version.to_string().into()),
                total: None,
            })),
            Request::Groups(_) => Response::List(Box::new(List {
                names: messages
                    .groups
                    .iter()
                    .map(|name| (name.as_str().into(), 0))
                    .collect(),
                ..List::default()
            })),
            Request::GroupOffsets => {
                let groups = messages.committed.iter().map(|(key, queues)| {
                    (
                        key.as_str().into(),
                        queues
                            .iter()
                            .map(|(id, offset)| (*id as u32, *offset))
                            .collect(),
                    )
                });
                Response::GroupOffsets(groups.collect())
            }
            Request::Clients(group) => {
                messages
                    .clients
                    .get(&**group)
                    .map_or(Response::Nothing, |clients| {
                        let filter = |tags: &[i64]| {
                            if tags.is_empty() {
                                Filter::All
                            } else {
                                Filter::Tags(tags.into())
                            }
                        };
                        Response::Clients(Box::new(Clients {
                            count: clients.count,
                            is_broadcasting: clients.is_broadcasting,
                            filters: clients
                                .tags
                                .iter()
                                .map(|(topic, tags)| (topic.as_str().into(), filter(tags)))
                                .collect(),
                        }))
                    })
            }
            Request::Queues(topic) => {
                messages
                    .topics
                    .get(&**topic)
                    .map_or(Response::Nothing, |topic| {
                        let queues =
                            (0..)
                                .zip(topic.listed(self.version))
                                .map(|(id, queue)| QueueRange {
                                    id,
                                    min: queue.shown().start,
                                    max: queue.shown().end,
                                    newest_ms: Some(queue.last_update_ms()).filter(|ms| *ms > 0),
                                });
                        Response::Queues("broker-a".into(), queues.collect())
                    })
            }
            Request::MinOffset(queue) => Response::Offset(shown(queue).start),
            Request::MaxOffset(queue) => Response::Offset(shown(queue).end),
            Request::OffsetAt(queue, at_ms) => Response::Offset(messages.offset_at(
                &queue.topic,
                queue.id as usize,
                *at_ms,
                self.version,
            )),
            Request::Entries {
                queue,
                first,
                count,
            } => {
                let entries = messages
                    .entries(&queue.topic, queue.id as usize, *first, *count)
                    .into_iter();
                Response::Entries(
                    entries
                        .map(|(bytes, tag)| IndexEntry { bytes, tag })
                        .collect(),
                )
            }
            Request::Window(stat, key, _) => {
                let window = node.windows.read(stat, key, self.broker_ms());
                window.map_or(Response::Nothing, |(sum, calls, rate)| {
                    Response::Window(WindowSum { sum, calls, rate })
                })
            }
        }
    }

    fn runtime(&self, node: &ModelNode) -> RuntimeValues {
        let seconds = (self.broker_ms() - node.boot_ms) / 1_000;
        let [days, hours, minutes] = [seconds / DAY, seconds % DAY / HOUR, seconds % HOUR / MINUTE];
        let release = if self.version == V4 {
            "V4_9_7"
        } else {
            "V5_5_1"
        };
        let table = [
            ("bootTimestamp", node.boot_ms.to_string()),
            (
                "runtime",
                format!(
                    "[ {days} days, {hours} hours, {minutes} minutes, {} seconds ]",
                    seconds % MINUTE
                ),
            ),
            ("brokerVersionDesc", release.to_owned()),
            ("msgPutTotalTodayNow", node.puts.to_string()),
            ("msgGetTotalTodayNow", node.gets.to_string()),
            (
                "dispatchBehindBytes",
                (u64::from(self.is_rebuilding) << 30).to_string(),
            ),
        ];
        table
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}
