//! A master and a slave with their producers and consumers, and the truth about all that they did.

use std::ops::Range;

use super::super::super::decide::{Listing, Subject};
use super::*;
use crate::testing::cluster::{Messages, Windows};

pub const TOPICS: [&str; 3] = ["orders", "payments", "quiet"];
const TAG: i64 = 7;

pub struct Cluster {
    pub version: Version,
    pub now_ms: i64,
    pub start_ms: i64,
    /// The brokers' clock less the true one.
    pub skew_ms: i64,
    pub messages: Messages,
    /// By broker id.
    pub nodes: Vec<ModelNode>,
    pub groups: Vec<Group>,
    pub is_rebuilding: bool,
    /// Requests fail with this chance in a hundred.
    pub failure_percent: u64,
    pub truth: Vec<Fact>,
    pub troubles: Vec<(Range<i64>, Trouble)>,
    /// When offsets moved forward without deliveries, for which group, and how far.
    pub skips: Vec<(i64, usize, u64)>,
}

pub struct ModelNode {
    pub address: &'static str,
    pub is_up: bool,
    /// Whether its ticks may be far from where its uptime suggests.
    pub is_slow: bool,
    /// On the brokers' clock, as are the windows.
    pub boot_ms: i64,
    pub puts: u64,
    pub gets: u64,
    pub windows: Windows,
}

pub struct Group {
    pub topic: &'static str,
    pub name: &'static str,
    pub tags: &'static [i64],
    /// More than one if it broadcasts.
    pub clients: u64,
    pub is_online: bool,
    /// The next offset that it will ask for, by queue.
    pub positions: [u64; 4],
}

/// One call that really happened.
#[derive(Clone, Debug)]
pub struct Fact {
    pub at_ms: i64,
    pub subject: Subject,
    pub messages: u64,
    pub bytes: u64,
}

impl ModelNode {
    pub fn boot(random: &mut Random, address: &'static str, boot_ms: i64) -> Self {
        // A broker starts to count before it takes its boot time, and a slow one long before.
        let is_slow = random.below(4) == 0;
        let windows =
            Windows::new(boot_ms - below_ms(random, if is_slow { 10_000 } else { 1_500 }));
        Self {
            address,
            is_up: true,
            is_slow,
            boot_ms,
            puts: 0,
            gets: 0,
            windows,
        }
    }
}

impl Group {
    pub fn key(&self) -> String {
        format!("{}@{}", self.topic, self.name)
    }
}

impl Cluster {
    pub fn new(random: &mut Random, now_ms: i64) -> Self {
        let skew_ms = pick(random, &[0, 0, 900, 20_000, -20_000, 400_000, -400_000]);
        let mut node = |address| {
            let boot_ms = now_ms + skew_ms - DAY * 1_000 - below_ms(random, 60_000);
            ModelNode {
                gets: 5_000,
                puts: 9_000,
                ..ModelNode::boot(random, address, boot_ms)
            }
        };
        let nodes = vec![node("first"), node("second")];
        let group = |topic, name, tags, clients| Group {
            topic,
            name,
            tags,
            clients,
            is_online: true,
            positions: [0; 4],
        };
        let groups = vec![
            group("orders", "plain", &[][..], 1),
            group("orders", "filtering", &[TAG], 1),
            group("payments", "slow", &[], 1),
            group("payments", "broadcasting", &[], 2),
            Group {
                is_online: false,
                ..group("orders", "new", &[], 1)
            },
            group("payments", "stuck", &[], 1),
        ];
        let mut cluster = Self {
            version: pick(random, &[V4, V5]),
            now_ms,
            start_ms: now_ms,
            skew_ms,
            messages: Messages::default(),
            nodes,
            groups,
            is_rebuilding: false,
            failure_percent: 0,
            truth: Vec::new(),
            troubles: Vec::new(),
            skips: Vec::new(),
        };
        cluster.fill_with_old_messages(1_000);
        cluster
    }

    /// A new disk, on which every group but the slow and the stuck one has caught up.
    pub fn fill_with_old_messages(&mut self, count: u64) {
        self.messages.topics.clear();
        for topic in TOPICS {
            self.messages.set_queues(topic, 3);
            // The quiet topic has old messages in a queue that is out of sight.
            for queue in 0..if topic == "quiet" { 3 } else { 2 } {
                self.messages.send(topic, queue, count, self.old_ms());
            }
            self.messages.set_queues(topic, 2);
        }
        for group in 0..self.groups.len() {
            let offset = if ["slow", "stuck"].contains(&self.groups[group].name) {
                count - 900
            } else {
                count
            };
            self.groups[group].positions = [offset, offset, 0, 0];
            self.announce(group);
        }
    }

    pub fn announce(&mut self, index: usize) {
        let group = &self.groups[index];
        if group.is_online {
            let clients = self.messages.subscribe(group.topic, group.name, group.tags);
            (clients.count, clients.is_broadcasting) = (group.clients as u32, group.clients > 1);
            self.commit(index);
        }
    }

    pub fn listing(&self) -> Listing {
        let listed = (0..)
            .zip(&self.nodes)
            .map(|(id, node)| (id, node.address.into()));
        Listing {
            cluster: "DefaultCluster".into(),
            name: "broker-a".into(),
            addresses: listed.collect(),
        }
    }

    /// When the messages from before the simulation were stored.
    pub fn old_ms(&self) -> i64 {
        self.start_ms - 3 * DAY * 1_000
    }

    pub fn broker_ms(&self) -> i64 {
        self.now_ms + self.skew_ms
    }

    fn readable(&self, topic: &str) -> usize {
        self.messages
            .topics
            .get(topic)
            .map_or(0, |topic| topic.readable)
    }

    pub fn put(&mut self, random: &mut Random) {
        let topic = if random.below(12) == 0 {
            "quiet"
        } else {
            pick(random, &TOPICS[..2])
        };
        self.put_to(random, topic);
    }

    /// Has a few puts arrive before the first poll, so that the backfill and the first window meet
    /// among them. No group is delivered these until later.
    pub fn put_earlier(&mut self, random: &mut Random) {
        let ages = (0..random.below(4)).map(|_| {
            let oldest_ms = pick(random, &[20_000, 80_000]);
            1 + below_ms(random, oldest_ms)
        });
        let mut times = Vec::from_iter(ages.map(|ms| self.start_ms - ms));
        times.sort_unstable();
        for at_ms in times {
            self.now_ms = at_ms;
            self.put_to(random, "orders");
        }
        self.now_ms = self.start_ms;
    }

    fn put_to(&mut self, random: &mut Random, topic: &str) {
        if !self.nodes[0].is_up || self.readable(topic) == 0 {
            return;
        }
        let send = Send {
            count: 1 + random.below(30),
            at_ms: self.broker_ms(),
            bytes_each: pick(random, &[100, 8_000]),
            tag: pick(random, &[0, TAG]),
        };
        let queue = random.below(self.readable(topic) as u64) as usize;
        self.store(topic, queue, send);
    }

    pub fn store(&mut self, topic: &str, queue: usize, send: Send) {
        let bytes = send.count * u64::from(send.bytes_each);
        self.messages.store(topic, queue, send);
        self.nodes[0].puts += send.count;
        self.nodes[0]
            .windows
            .put(topic, send.at_ms, send.count, bytes);
        self.truth.push(Fact {
            at_ms: self.now_ms,
            subject: Subject::Puts(topic.into()),
            messages: send.count,
            bytes,
        });
        self.deliver(3, 0, u64::MAX);
    }

    /// Returns the groups that have read something.
    pub fn consume(&mut self, random: &mut Random) -> Vec<usize> {
        let has_read = |group: &usize| match self.groups[*group].name {
            // A broker sends a group that is far behind to its slave.
            "slow" => self.deliver(*group, usize::from(random.below(4) == 0), 20),
            _ => self.deliver(*group, 0, u64::MAX),
        };
        [0, 1, 2, 4].into_iter().filter(has_read).collect()
    }

    pub fn deliver(&mut self, index: usize, node: usize, most: u64) -> bool {
        let (broker_ms, group) = (self.broker_ms(), &mut self.groups[index]);
        let can_read =
            group.is_online && self.nodes[0].is_up && self.nodes[node].is_up && !self.is_rebuilding;
        let Some(topic) = self.messages.topics.get(group.topic).filter(|_| can_read) else {
            return false;
        };
        let (mut messages, mut bytes) = (0, 0);
        for (queue, position) in topic.queues[..topic.readable]
            .iter()
            .zip(&mut group.positions)
        {
            let first = (*position).clamp(queue.min_offset, queue.max_offset);
            *position = first.saturating_add(most).min(queue.max_offset);
            for send in queue
                .between(first, *position)
                .filter(|send| group.tags.is_empty() || group.tags.contains(&send.tag))
            {
                messages += send.count * group.clients;
                bytes += send.count * group.clients * u64::from(send.bytes_each);
            }
        }
        if messages > 0 {
            self.nodes[node].gets += messages;
            self.nodes[node]
                .windows
                .get(&group.key(), broker_ms, messages, bytes);
            self.truth.push(Fact {
                at_ms: self.now_ms,
                subject: Subject::Gets(group.key().into()),
                messages,
                bytes,
            });
        }
        true
    }

    pub fn commit(&mut self, index: usize) {
        let group = &self.groups[index];
        if group.clients == 1 && group.is_online {
            for (queue, position) in group
                .positions
                .into_iter()
                .enumerate()
                .take(self.readable(group.topic))
            {
                self.messages
                    .commit(group.topic, group.name, queue, position);
            }
        }
    }
}
