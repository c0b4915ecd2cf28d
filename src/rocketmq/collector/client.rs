//! One connection to a broker or a name server, on which requests are pipelined.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::{Error, Quoted};
use crate::model::NodeState;
use crate::rocketmq::wire::codes::{polling, reply, request};
use crate::rocketmq::wire::{Credentials, Frame, read_frame};
use crate::time::format_duration;

/// Few enough to leave a broker's admin threads to others, and to fit in a socket's buffer.
const IN_FLIGHT: usize = 16;
/// Request 43 is never paged, so a Java client's 16 MiB would be too little.
const REPLY_BYTES: usize = 256 << 20;

/// All that is ever sent. None of these changes anything.
#[derive(Clone, Copy, Debug)]
pub(super) enum Request<'a> {
    Brokers,
    Runtime,
    Topics,
    SystemTopics,
    GroupOffsets,
    Queues(&'a str),
    OffsetAt {
        topic: &'a str,
        queue: u32,
        at_ms: i64,
    },
}

impl Request<'_> {
    fn frame(self, opaque: i32) -> Frame {
        let (code, fields) = match self {
            Self::Brokers => (request::GET_BROKER_CLUSTER_INFO, vec![]),
            Self::Runtime => (request::GET_BROKER_RUNTIME_INFO, vec![]),
            Self::Topics => (polling::GET_ALL_TOPIC_CONFIG, vec![]),
            Self::SystemTopics => (polling::GET_SYSTEM_TOPIC_LIST_FROM_BROKER, vec![]),
            Self::GroupOffsets => (polling::GET_ALL_CONSUMER_OFFSET, vec![]),
            Self::Queues(topic) => (polling::GET_TOPIC_STATS_INFO, vec![("topic", topic.into())]),
            Self::OffsetAt {
                topic,
                queue,
                at_ms,
            } => (
                polling::SEARCH_OFFSET_BY_TIMESTAMP,
                vec![
                    ("topic", topic.to_owned()),
                    ("queueId", queue.to_string()),
                    ("timestamp", at_ms.to_string()),
                ],
            ),
        };
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value));
        Frame {
            code,
            opaque,
            fields: fields.collect(),
            ..Frame::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The account lacks a right, or is unknown.
    Denied,
    Unsupported,
    NoSuchTopic,
    /// The address has passed to a broker of another name.
    WrongBroker,
    /// Anything that may go better next time.
    Trouble,
}

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub cause: Cause,
    pub reason: String,
}

pub(super) type Answer<T> = Result<T, Failure>;

impl Failure {
    pub fn trouble(reason: impl fmt::Display) -> Self {
        Self {
            cause: Cause::Trouble,
            reason: reason.to_string(),
        }
    }

    /// Whether asking again is pointless.
    pub fn is_lasting(&self) -> bool {
        matches!(self.cause, Cause::Denied | Cause::Unsupported)
    }

    pub fn state(&self) -> NodeState {
        match self.is_lasting() {
            true => NodeState::Refused,
            false => NodeState::Unreachable,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::trouble(error)
    }
}

pub(super) struct Client {
    /// Once it has failed, every request fails for the same reason.
    stream: Answer<BufReader<TcpStream>>,
    credentials: Option<Credentials>,
    patience: Duration,
    last_opaque: i32,
}

impl Client {
    pub async fn connect(
        address: &str,
        credentials: Option<Credentials>,
        patience: Duration,
    ) -> Self {
        let stream = match timeout(patience, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => stream.set_nodelay(true).map(|()| stream),
            Ok(Err(cause)) => Err(cause),
            Err(_) => Err(std::io::ErrorKind::TimedOut.into()),
        };
        let cannot =
            |cause| Error::io(format_args!("connect to {}", Quoted(address)), cause).into();
        Self {
            stream: stream.map(BufReader::new).map_err(cannot),
            credentials,
            patience,
            last_opaque: 0,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.stream.is_ok()
    }

    pub async fn ask(&mut self, request: Request<'_>) -> Answer<Frame> {
        let answer = self.ask_all(&[request], Ok).await.pop();
        answer.unwrap_or_else(|| Err(Failure::trouble("no reply")))
    }

    /// An answer for each request, in their order. `read` gets each successful reply as it comes.
    pub async fn ask_all<T>(
        &mut self,
        requests: &[Request<'_>],
        read: impl Fn(Frame) -> Answer<T>,
    ) -> Vec<Answer<T>> {
        let mut answers = BTreeMap::new();
        let keep = |index, reply: Answer<Frame>| drop(answers.insert(index, reply.and_then(&read)));
        let outcome = self.exchange(requests, keep).await;
        if let Err(failure) = outcome {
            for index in 0..requests.len() {
                answers.entry(index).or_insert_with(|| Err(failure.clone()));
            }
            self.stream = Err(failure);
        }
        answers.into_values().collect()
    }

    async fn exchange(
        &mut self,
        requests: &[Request<'_>],
        mut keep: impl FnMut(usize, Answer<Frame>),
    ) -> Answer<()> {
        let stream = self.stream.as_mut().map_err(|failure| failure.clone())?;
        let patience = self.patience;
        let silent = |_| {
            Failure::trouble(format_args!(
                "no reply within {}",
                format_duration(patience)
            ))
        };
        let mut unsent = requests.iter().enumerate();
        let mut waiting = BTreeMap::new();
        // Only a reply that was asked for extends this, so that chatter cannot hold a poll open.
        let mut deadline = Instant::now() + patience;
        loop {
            let mut bytes = Vec::new();
            for (index, request) in unsent.by_ref().take(IN_FLIGHT - waiting.len()) {
                self.last_opaque = self.last_opaque.wrapping_add(1);
                let mut frame = request.frame(self.last_opaque);
                if let Some(credentials) = &self.credentials {
                    credentials.sign(&mut frame);
                }
                bytes.extend(frame.encode()?);
                waiting.insert(frame.opaque, (index, frame));
            }
            if waiting.is_empty() {
                return Ok(());
            }
            let sent = timeout_at(deadline, stream.write_all(&bytes)).await;
            sent.map_err(silent)?
                .map_err(|cause| Error::io("send a request", cause))?;
            let received = timeout_at(deadline, read_frame(stream, REPLY_BYTES)).await;
            let reply = received.map_err(silent)??;
            let reply = reply.ok_or_else(|| Failure::trouble("it closed the connection"))?;
            if reply.is_response()
                && let Some((index, request)) = waiting.remove(&reply.opaque)
            {
                keep(index, judge(&request, reply));
                deadline = Instant::now() + patience;
            }
        }
    }
}

fn judge(request: &Frame, reply: Frame) -> Answer<Frame> {
    // ACL 1.0 has no code of its own.
    let acl_remark = reply.remark.split_once("AclException");
    let cause = match reply.code {
        reply::SUCCESS => return Ok(reply),
        reply::NO_PERMISSION => Cause::Denied,
        _ if acl_remark.is_some() => Cause::Denied,
        reply::REQUEST_CODE_NOT_SUPPORTED => Cause::Unsupported,
        reply::TOPIC_NOT_EXIST => Cause::NoSuchTopic,
        _ => Cause::Trouble,
    };
    let remark = acl_remark.map_or(reply.remark.as_str(), |(_, rest)| rest);
    let mut remark = remark.trim_start_matches([':', ' ']).to_owned();
    // Brokers repeat the access key, which is the secret if the two were mixed up.
    let private = ["Signature", "AccessKey"].map(|name| request.fields.get(name));
    for value in private.iter().flatten() {
        remark = remark.replace(value.as_str(), "***");
    }
    let remedy = match (cause, private) {
        (Cause::Denied, [None, _]) => "; set BROKERSTATS_ACCESS_KEY and BROKERSTATS_SECRET_KEY",
        (Cause::Denied, _) => "; check the keys and the account's rights",
        _ => "",
    };
    let (asked, code, remark) = (request.code, reply.code, Quoted(&remark));
    let reason = format!("request {asked} got code {code}, {remark}{remedy}");
    Err(Failure { cause, reason })
}
