//! A master or a slave.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::frame::{Reply, Request, members};
use super::server::{Line, Server};
use super::{Messages, Windows, code};

const SYSTEM_TOPICS: [&str; 4] = [
    "TBW102",
    "SCHEDULE_TOPIC_XXXX",
    "BenchmarkTest",
    "DefaultCluster",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// 4.9.8 with ACL 1.0. It answers in the encoding of the request.
    V4,
    /// 5.3.3 with ACL 2.0, and the paging of later releases. It is set to answer with binary headers.
    V5,
}

/// Gives Unix milliseconds.
#[derive(Clone)]
pub struct Clock(pub Arc<dyn Fn() -> i64 + Send + Sync>);

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0().fmt(f)
    }
}

/// What a node holds in memory.
#[derive(Debug)]
pub struct Process {
    pub boot_ms: i64,
    /// Messages served since the boot.
    pub gets: u64,
    pub windows: Windows,
    pub clock: Clock,
    /// The most topics or groups that V5 puts on a page.
    pub page: usize,
    /// Requests with this code are refused, as for an account that lacks a right.
    pub denied: Option<i64>,
    /// Replaces values of the runtime table, or with `None` leaves them out.
    pub runtime: BTreeMap<&'static str, Option<&'static str>>,
    /// The access key and secret that requests must be signed with.
    pub account: Option<(&'static str, &'static str)>,
    /// Requests with this code are answered with "busy".
    pub busy_at: Option<i64>,
    /// And so are those about this topic.
    pub busy_topic: Option<String>,
    /// Makes the reply with the groups' offsets this many bytes longer.
    pub padding: usize,
    name: String,
    version: Version,
    puts_at_boot: u64,
}

#[derive(Debug)]
pub struct Node {
    server: Server,
    process: Arc<Mutex<Process>>,
    messages: Arc<Mutex<Messages>>,
}

impl Node {
    /// The first node of a broker that has no topics.
    pub fn start(name: &str, version: Version, boot_ms: i64) -> Self {
        Self::on(Arc::default(), name, version, boot_ms)
    }

    /// Another node of the same broker.
    pub fn replica(&self, boot_ms: i64) -> Self {
        let (process, messages) = (self.process(), Arc::clone(&self.messages));
        let replica = Self::on(messages, &process.name, process.version, boot_ms);
        replica.process().clock = process.clock.clone();
        replica
    }

    fn on(messages: Arc<Mutex<Messages>>, name: &str, version: Version, boot_ms: i64) -> Self {
        let process = Arc::new(Mutex::new(Process {
            boot_ms,
            gets: 0,
            windows: Windows::new(boot_ms),
            clock: Clock(Arc::new(|| {
                SystemTime::now()
                    .duration_since(UNIX_EPOCH)
                    .unwrap()
                    .as_millis() as i64
            })),
            page: 2_000,
            denied: None,
            runtime: BTreeMap::new(),
            account: None,
            busy_at: None,
            busy_topic: None,
            padding: 0,
            name: name.to_owned(),
            version,
            puts_at_boot: 0,
        }));
        let shared = (Arc::clone(&process), Arc::clone(&messages));
        Self {
            server: Server::start(move |request| shared.0.lock().answer(request, &shared.1.lock())),
            process,
            messages,
        }
    }

    pub fn address(&self) -> String {
        self.server.address.to_string()
    }

    pub fn line(&self) -> MutexGuard<'_, Line> {
        self.server.line()
    }

    pub fn process(&self) -> MutexGuard<'_, Process> {
        self.process.lock()
    }

    pub fn messages(&self) -> MutexGuard<'_, Messages> {
        self.messages.lock()
    }

    /// Ends its connections and zeroes its counters.
    pub fn restart(&self, boot_ms: i64) {
        self.line().hang_up();
        let mut process = self.process();
        (process.boot_ms, process.gets) = (boot_ms, 0);
        process.windows = Windows::new(boot_ms);
        process.puts_at_boot = self.messages().acknowledged;
    }
}

impl Process {
    fn answer(&self, request: &Request, messages: &Messages) -> Vec<u8> {
        let (number, is_binary) = match self.version {
            Version::V4 => (409, request.is_binary),
            Version::V5 => (479, true),
        };
        if let Some(refusal) = self.refusal(request) {
            return refusal.encode(request, number, false);
        }
        let topic = request.fields.get("topic");
        let is_busy = self.busy_at == Some(request.code)
            || (topic.is_some() && topic == self.busy_topic.as_ref());
        let reply = match request.code {
            _ if is_busy => Reply::error(2, "[OVERLOAD]system busy"),

            _ if self.denied == Some(request.code) => Reply::error(16, "no permission"),
            code::TOPICS => self.topics(&request.fields, messages),
            code::GROUPS => self.groups(&request.fields, messages),
            code::CLIENTS => clients(&request.fields["consumerGroup"], messages),
            code::POP_GROUPS => pop_groups(messages),
            code::WINDOW => self.window(&request.fields["statsName"], &request.fields["statsKey"]),
            code::MIN_OFFSET | code::MAX_OFFSET | code::OFFSET_BY_TIME | code::ENTRIES => {
                self.of_queue(request, messages)
            }
            code::RUNTIME => self.runtime_table(number, messages),
            code::SYSTEM_TOPICS => self.system_topics(messages),
            code::TOPIC_OFFSETS => self.topic_offsets(&request.fields["topic"], messages),

            code::GROUP_OFFSETS => self.group_offsets(messages),
            _ => Reply::unsupported(request),
        };
        reply.encode(request, number, is_binary)
    }

    fn refusal(&self, request: &Request) -> Option<Reply> {
        let (account, secret) = self.account?;
        let mut mac = Hmac::<sha1::Sha1>::new_from_slice(secret.as_bytes()).unwrap();
        let signed = request
            .fields
            .iter()
            .filter(|(name, _)| *name != "Signature");
        signed.for_each(|(_, value)| mac.update(value.as_bytes()));
        mac.update(&request.body);
        let signature = STANDARD.encode(mac.finalize().into_bytes());
        let (first, second) = match request.fields.get("AccessKey") {
            None => (
                "No accessKey is configured".to_owned(),
                "username cannot be null.".to_owned(),
            ),
            Some(key) if key != account => (
                format!("No acl config for {key}"),
                format!("User:{key} is not found."),
            ),
            Some(key) if request.fields.get("Signature") != Some(&signature) => (
                format!("Check signature failed for accessKey={key}"),
                "check signature failed.".to_owned(),
            ),
            Some(_) => return None,
        };
        let exception = "org.apache.rocketmq.acl.common.AclException";
        Some(match self.version {
            Version::V4 => Reply::error(1, format!("{exception}: {first}")),
            Version::V5 => Reply::error(16, second),
        })
    }

    fn runtime_table(&self, number: i16, messages: &Messages) -> Reply {
        let (release, rate) = match self.version {
            Version::V4 => ("V4_9_8", "getTransferedTps"),
            Version::V5 => ("V5_3_3", "getTransferredTps"),
        };
        let mut table = json!({
            "bootTimestamp": self.boot_ms.to_string(),
            "brokerVersion": number.to_string(),
            "brokerVersionDesc": release,
            "commitLogDiskRatio": "0.18",
            "dispatchBehindBytes": "512",
            "earliestMessageTimeStamp": "-1",
            "msgGetTotalTodayMorning": "0",
            "msgGetTotalTodayNow": self.gets.to_string(),
            "msgGetTotalYesterdayMorning": "0",
            "msgPutTotalTodayMorning": "0",
            "msgPutTotalTodayNow": (messages.acknowledged - self.puts_at_boot).to_string(),
            "msgPutTotalYesterdayMorning": "0",
            "putLatency99": "0.99",
            "putTps": "1.5 2.798460846534406 0.9994602914426208",
            "remainHowManyDataToFlush": "1.5 KiB",
            "sendThreadPoolQueueSize": "7",
            rate: "2.5 4.764046441124049 1.9156322252650237",
        });
        for (key, value) in &self.runtime {
            match value {
                Some(value) => table[key] = json!(value),
                None => drop(table.as_object_mut().unwrap().remove(*key)),
            }
        }
        Reply::body(json!({"table": table}).to_string())
    }

    fn system_topics(&self, messages: &Messages) -> Reply {
        let own = messages.system_topics.iter().chain([&self.name]);
        let all = Vec::from_iter(own.map(String::as_str).chain(SYSTEM_TOPICS));
        Reply::body(json!({"topicList": all}).to_string())
    }

    fn topic_offsets(&self, name: &str, messages: &Messages) -> Reply {
        let Some(topic) = messages.topics.get(name) else {
            return Reply::error(17, format!("topic[{name}] not exist"));
        };
        let queues = topic.listed(self.version).iter().enumerate().rev();
        let table = members(queues.map(|(id, queue)| {
            format!(
                r#"{{"brokerName":"{}","queueId":{id},"topic":"{name}"}}:{{"lastUpdateTimestamp":{},"maxOffset":{},"minOffset":{}}}"#,
                self.name,
                queue.last_update_ms(),
                queue.shown().end, queue.shown().start
            )
        }));
        Reply::body(match self.version {
            Version::V4 => format!(r#"{{"offsetTable":{table}}}"#),
            Version::V5 => format!(r#"{{"offsetTable":{table},"topicPutTps":1.8666666666666667}}"#),
        })
    }

    fn of_queue(&self, request: &Request, messages: &Messages) -> Reply {
        let number = |name: &str| request.fields[name].parse::<i64>().unwrap();
        let (name, id) = (&request.fields["topic"], number("queueId") as usize);
        let topic = messages.topics.get(name);
        let shown = topic
            .and_then(|topic| topic.queues.get(id))
            .map_or(0..0, |queue| queue.shown());
        let is_logical = request.fields.get("lo").is_none_or(|lo| lo != "false");
        match request.code {
            code::ENTRIES => {
                entries(&messages.entries(name, id, number("index") as u64, number("count") as u64))
            }
            _ if is_logical && topic.is_some_and(|topic| topic.is_static) => {
                Reply::error(501, "not the leader of this queue")
            }
            code::MIN_OFFSET => Reply::offset(shown.start),
            code::MAX_OFFSET => Reply::offset(shown.end),
            _ => Reply::offset(messages.offset_at(name, id, number("timestamp"), self.version)),
        }
    }

    fn window(&self, stat: &str, key: &str) -> Reply {
        let Some((sum, calls, rate)) = self.windows.read(stat, key, self.clock.0()) else {
            return Reply::error(1, format!("The stats <{stat}> <{key}> not exist"));
        };
        let minute = json!({"avgpt": sum as f64 / calls.max(1) as f64, "sum": sum, "tps": rate});
        let none = json!({"avgpt": 0.0, "sum": 0, "tps": 0.0});
        Reply::body(json!({"statsDay": none, "statsHour": none, "statsMinute": minute}).to_string())
    }

    fn topics(&self, fields: &BTreeMap<String, String>, messages: &Messages) -> Reply {
        let configs = messages.topics.iter().map(|(name, topic)| {
            format!(
                r#""{name}":{{"order":false,"perm":6,"readQueueNums":{},"topicFilterType":"SINGLE_TAG","topicName":"{name}","topicSysFlag":0,"writeQueueNums":{}}}"#,
                topic.readable, topic.writable
            )
        });
        self.page(
            fields,
            ["topicSeq", "totalTopicNum", "topicConfigTable"],
            messages.version,
            configs,
        )
    }

    fn groups(&self, fields: &BTreeMap<String, String>, messages: &Messages) -> Reply {
        let configs = messages.groups.iter().map(|name| format!(r#""{name}":{{"brokerId":0,"consumeEnable":true,"groupName":"{name}","retryQueueNums":1}}"#));
        let version = messages.groups.len() as u64;
        self.page(
            fields,
            ["groupSeq", "totalGroupNum", "subscriptionGroupTable"],
            version,
            configs,
        )
    }

    fn page(
        &self,
        fields: &BTreeMap<String, String>,
        [first, total, table]: [&'static str; 3],
        version: u64,
        configs: impl ExactSizeIterator<Item = String>,
    ) -> Reply {
        let (version, length) = (
            format!(r#"{{"counter":{version},"timestamp":1}}"#),
            configs.len(),
        );
        let body = |members| {
            Reply::body(format!(
                r#"{{"dataVersion":{version},"{table}":{members}}}"#
            ))
        };
        if self.version == Version::V4 {
            return body(members(configs));
        }
        let first: usize = fields[first].parse().unwrap();
        let first = if fields.get("dataVersion") == Some(&version) {
            first
        } else {
            0
        };
        body(members(configs.skip(first).take(self.page))).with_field(total, length as u64)
    }

    fn group_offsets(&self, messages: &Messages) -> Reply {
        let table = members(messages.committed.iter().map(|(key, queues)| {
            let queues = queues.iter().map(|(id, offset)| format!("{id}:{offset}"));
            format!(r#""{key}":{}"#, members(queues))
        }));
        let more = match self.version {
            Version::V4 => "",
            Version::V5 => r#""dataVersion":{"counter":4,"stateVersion":0,"timestamp":1},"#,
        };
        let padding = " ".repeat(self.padding);
        Reply::body(format!(r#"{{{more}{padding}"offsetTable":{table}}}"#))
    }
}

fn clients(group: &str, messages: &Messages) -> Reply {
    let Some(clients) = messages.clients.get(group) else {
        return Reply::error(206, format!("the consumer group[{group}] not online"));
    };
    let subscription = |(topic, tags): (&String, &Vec<i64>)| {
        (
            topic.clone(),
            json!({"codeSet": tags, "expressionType": "TAG", "topic": topic}),
        )
    };
    let body = json!({
        "connectionSet": Vec::from_iter((0..clients.count).map(|n| json!({"clientId": n.to_string()}))),
        "messageModel": if clients.is_broadcasting { "BROADCASTING" } else { "CLUSTERING" },
        "subscriptionTable": BTreeMap::from_iter(clients.tags.iter().map(subscription)),
    });
    Reply::body(body.to_string())
}

fn pop_groups(messages: &Messages) -> Reply {
    let mut table = json!({});
    for (topic, group) in &messages.popping {
        table[topic][group] = json!({"consumerGroup": group, "mode": "POP", "topic": topic});
    }
    Reply::body(json!({"messageRequestModeMap": table}).to_string())
}

fn entries(entries: &[(u32, i64)]) -> Reply {
    let entry = |(bytes, tag): &(u32, i64)| {
        format!(r#"{{"eval":false,"physicOffset":1,"physicSize":{bytes},"tagsCode":{tag}}}"#)
    };
    match entries {
        [] => Reply::default(),
        _ => Reply::body(format!(
            r#"{{"queueData":[{}]}}"#,
            Vec::from_iter(entries.iter().map(entry)).join(",")
        )),
    }
}
