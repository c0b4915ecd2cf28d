//! One connection to a broker or a name server, on which requests are pipelined.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Settings, blocking};
use crate::error::{Error, Quoted};
use crate::model::NodeState;
use crate::rocketmq::wire::codes::{polling, reply, request};
use crate::rocketmq::wire::{Credentials, Frame, read_content, read_length};
use crate::time::format_duration;

/// Few enough to leave a broker's admin threads to others, and to fit in a socket's buffer.
const IN_FLIGHT: usize = 16;
/// Request 43 is never paged, so a Java client's 16 MiB would be too little.
const REPLY_BYTES: usize = 256 << 20;
/// A reply up to this size needs no [`Room`], so large ones cannot hold it up.
const SMALL_REPLY_BYTES: usize = 64 << 10;

/// The memory for large replies, which is that of the largest. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Room(Arc<Semaphore>);

impl Default for Room {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REPLY_BYTES)))
    }
}

impl Room {
    /// The wait ends, because a share lasts only for one reply's time-out and its parsing.
    async fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        if bytes <= SMALL_REPLY_BYTES {
            return None;
        }
        let bytes = u32::try_from(bytes).ok()?;
        Arc::clone(&self.0).acquire_many_owned(bytes).await.ok()
    }
}

/// Takes what is needed from a successful reply.
pub(super) trait Parse<T>: Fn(&Frame) -> Answer<T> + Clone + Send + 'static {}
impl<T, F: Fn(&Frame) -> Answer<T> + Clone + Send + 'static> Parse<T> for F {}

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
    room: Room,
    last_opaque: i32,
}

impl Client {
    pub async fn connect(
        address: &str,
        credentials: Option<Credentials>,
        settings: &Settings,
    ) -> Self {
        let patience = settings.request_timeout;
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
            room: settings.room.clone(),
            last_opaque: 0,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.stream.is_ok()
    }

    pub async fn ask<T: Send + 'static>(
        &mut self,
        request: Request<'_>,
        parse: impl Parse<T>,
    ) -> Answer<T> {
        let answer = self.ask_all(&[request], parse).await.pop();
        answer.unwrap_or_else(|| Err(Failure::trouble("no reply")))
    }

    /// An answer for each request, in their order. Each reply is parsed and dropped as it comes.
    pub async fn ask_all<T: Send + 'static>(
        &mut self,
        requests: &[Request<'_>],
        parse: impl Parse<T>,
    ) -> Vec<Answer<T>> {
        let mut answers = BTreeMap::new();
        let outcome = self.exchange(requests, parse, &mut answers).await;
        if let Err(failure) = outcome {
            for index in 0..requests.len() {
                answers.entry(index).or_insert_with(|| Err(failure.clone()));
            }
            self.stream = Err(failure);
        }
        answers.into_values().collect()
    }

    async fn exchange<T: Send + 'static>(
        &mut self,
        requests: &[Request<'_>],
        parse: impl Parse<T>,
        answers: &mut BTreeMap<usize, Answer<T>>,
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
            let received = timeout_at(deadline, read_length(stream, REPLY_BYTES)).await;
            let length = received.map_err(silent)??;
            let length = length.ok_or_else(|| Failure::trouble("it closed the connection"))?;
            let queued = Instant::now();
            let share = self.room.take(length).await;
            // That wait was not the broker's doing.
            deadline += queued.elapsed();
            let received = timeout_at(deadline, read_content(stream, length)).await;
            let reply = received.map_err(silent)??;
            if reply.is_response()
                && let Some((index, request)) = waiting.remove(&reply.opaque)
            {
                let parse = parse.clone();
                let is_large = share.is_some();
                let read = move || {
                    let _share = share;
                    parse(&judge(&request, reply)?)
                };
                let answer = match is_large {
                    true => blocking(move || Ok(read())).await?,
                    false => read(),
                };
                answers.insert(index, answer);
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
