//! A master or a slave.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

use super::frame::{Reply, Request, members};
use super::server::{Line, Server};
use super::{Messages, code};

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
    /// 5.3.3 with ACL 2.0. It is set to answer with binary headers.
    V5,
}

/// What a node holds in memory.
#[derive(Debug)]
pub struct Process {
    pub boot_ms: i64,
    /// Messages served since the boot.
    pub gets: u64,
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
        Self::on(messages, &process.name, process.version, boot_ms)
    }

    fn on(messages: Arc<Mutex<Messages>>, name: &str, version: Version, boot_ms: i64) -> Self {
        let process = Arc::new(Mutex::new(Process {
            boot_ms,
            gets: 0,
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
            code::RUNTIME => self.runtime_table(number, messages),
            code::TOPICS => topics(messages),
            code::SYSTEM_TOPICS => self.system_topics(messages),
            code::TOPIC_OFFSETS => self.topic_offsets(&request.fields["topic"], messages),
            code::OFFSET_BY_TIME => self.offset_by_time(&request.fields, messages),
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
        let queues = topic.queues[..topic.width].iter().enumerate().rev();
        let table = members(queues.map(|(id, queue)| {
            format!(
                r#"{{"brokerName":"{}","queueId":{id},"topic":"{name}"}}:{{"lastUpdateTimestamp":{},"maxOffset":{},"minOffset":{}}}"#,
                self.name,
                queue.last_update_ms(),
                queue.max_offset,
                queue.min_offset
            )
        }));
        Reply::body(match self.version {
            Version::V4 => format!(r#"{{"offsetTable":{table}}}"#),
            Version::V5 => format!(r#"{{"offsetTable":{table},"topicPutTps":1.8666666666666667}}"#),
        })
    }

    fn offset_by_time(&self, fields: &BTreeMap<String, String>, messages: &Messages) -> Reply {
        let id: usize = fields["queueId"].parse().unwrap();
        let time_ms = fields["timestamp"].parse().unwrap();
        let topic = messages.topics.get(&fields["topic"]);
        let queue = topic.and_then(|topic| topic.queues.get(id));
        Reply::offset(queue.map_or(0, |queue| queue.offset_at(time_ms, self.version)))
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

fn topics(messages: &Messages) -> Reply {
    let table = members(messages.topics.iter().map(|(name, topic)| {
        format!(
            r#""{name}":{{"order":false,"perm":6,"readQueueNums":{0},"topicFilterType":"SINGLE_TAG","topicName":"{name}","topicSysFlag":0,"writeQueueNums":{0}}}"#,
            topic.width
        )
    }));
    Reply::body(format!(
        r#"{{"dataVersion":{{"counter":7,"timestamp":1}},"topicConfigTable":{table}}}"#
    ))
}
