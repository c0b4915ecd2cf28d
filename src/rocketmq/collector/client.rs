//! One connection to a broker or a name server, on which requests are pipelined.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::address::resolvable;
use super::replies::{self, Response};
use super::request::{Answer, Cause, Failure, Request};
use super::transport::Connection;
use super::{CollectorSettings, blocking};
use crate::error::{Error, Quoted};
use crate::rocketmq::wire::codes::reply;
use crate::rocketmq::wire::{Credentials, Frame, read_content, read_length};
use crate::time::format_duration;

/// A broker has 16 admin threads, which its operators and their tools need too.
const IN_FLIGHT: usize = 4;
/// Request 43 is never paged, so a Java client's 16 MiB would be too little.
const REPLY_BYTES: usize = 256 << 20;
/// A reply up to this size needs no share of the [`ReplyBudget`], so it never waits for large ones.
const SMALL_REPLY_BYTES: usize = 64 << 10;

/// The memory that large replies may take together, which is the size of the largest one allowed.
/// Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct ReplyBudget(Arc<Semaphore>);

impl Default for ReplyBudget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REPLY_BYTES)))
    }
}

impl ReplyBudget {
    /// Waits until `bytes` are free. The wait is bounded, because each share is released once its
    /// reply has been parsed or has timed out.
    async fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        if bytes <= SMALL_REPLY_BYTES {
            return None;
        }
        let bytes = u32::try_from(bytes).ok()?;
        Arc::clone(&self.0).acquire_many_owned(bytes).await.ok()
    }
}

pub(super) struct Client {
    /// After the connection has failed, this holds the reason, and every later request fails with
    /// it.
    stream: Answer<Connection>,
    credentials: Option<Credentials>,
    reply_timeout: Duration,
    reply_budget: ReplyBudget,
    last_opaque: i32,
}

impl Client {
    pub async fn connect(
        address: &str,
        credentials: Option<Credentials>,
        settings: &CollectorSettings,
    ) -> Self {
        let reply_timeout = settings.request_timeout;
        let connecting = TcpStream::connect(resolvable(address));
        let stream = match timeout(reply_timeout, connecting).await {
            Ok(Ok(stream)) => stream.set_nodelay(true).map(|()| stream),
            Ok(Err(cause)) => Err(cause),
            Err(_) => Err(std::io::ErrorKind::TimedOut.into()),
        };
        let cannot =
            |cause| Error::io(format_args!("connect to {}", Quoted(address)), cause).into();
        let stream = stream.map(|socket| settings.transport.connection(address, socket));
        Self {
            stream: stream.map_err(cannot),
            credentials,
            reply_timeout,
            reply_budget: settings.reply_budget.clone(),
            last_opaque: 0,
        }
    }

    /// Adds advice to the failure to connect, if that is what happened.
    pub fn with_advice(mut self, advice: &str) -> Self {
        if let Err(failure) = &mut self.stream {
            failure.reason = format!("{}; {advice}", failure.reason).into();
        }
        self
    }

    pub async fn ask(&mut self, request: Request) -> Answer<Response> {
        let answer = self.ask_all(&[request]).await.pop();
        answer.unwrap_or_else(|| Err(Failure::trouble("no reply")))
    }

    /// An answer for each request, in their order. Each reply is parsed and dropped as it comes.
    pub async fn ask_all(&mut self, requests: &[Request]) -> Vec<Answer<Response>> {
        let mut answers = BTreeMap::new();
        let outcome = self.exchange(requests, &mut answers).await;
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
        requests: &[Request],
        answers: &mut BTreeMap<usize, Answer<Response>>,
    ) -> Answer<()> {
        let stream = self.stream.as_mut().map_err(|failure| failure.clone())?;
        let reply_timeout = self.reply_timeout;
        let silent = |_| {
            Failure::trouble(format_args!(
                "no reply within {}",
                format_duration(reply_timeout)
            ))
        };
        let mut unsent = requests.iter().enumerate();
        let mut waiting = BTreeMap::new();
        // Only a reply that was asked for extends this, so that chatter cannot hold a poll open.
        let mut deadline = Instant::now() + reply_timeout;
        loop {
            let mut bytes = Vec::new();
            for (index, request) in unsent.by_ref().take(IN_FLIGHT - waiting.len()) {
                self.last_opaque = self.last_opaque.wrapping_add(1);
                let mut frame = request.frame(self.last_opaque);
                if let Some(credentials) = &self.credentials {
                    credentials.sign(&mut frame);
                }
                bytes.extend(frame.encode()?);
                waiting.insert(frame.opaque, (index, request.clone(), frame));
            }
            if waiting.is_empty() {
                return Ok(());
            }
            let sent = timeout_at(deadline, stream.send(&bytes)).await;
            sent.map_err(silent)?
                .map_err(|cause| Error::io("send a request", cause))?;
            let received = timeout_at(deadline, read_length(stream, REPLY_BYTES)).await;
            let length = received.map_err(silent)??;
            let length = length.ok_or_else(|| Failure::trouble("it closed the connection"))?;
            let queued = Instant::now();
            let share = self.reply_budget.take(length).await;
            // Time spent waiting for memory must not count against the broker's timeout.
            deadline += queued.elapsed();
            let received = timeout_at(deadline, read_content(stream, length)).await;
            let reply = received.map_err(silent)??;
            if reply.is_response()
                && let Some((index, request, sent)) = waiting.remove(&reply.opaque)
            {
                let is_large = share.is_some();
                let read = move || {
                    let answer = match reply.code {
                        reply::SUCCESS => replies::parse(&request, &reply),
                        _ => interpret_failure(&request, &sent, &reply),
                    };
                    // The memory must be free before the next reply is given its share.
                    drop(reply);
                    drop(share);
                    answer
                };
                let answer = match is_large {
                    true => blocking(move || Ok(read())).await?,
                    false => read(),
                };
                answers.insert(index, answer);
                deadline = Instant::now() + reply_timeout;
            }
        }
    }
}

/// Turns a reply with an error code into "no such thing" or into a failure with a remedy.
fn interpret_failure(request: &Request, sent: &Frame, reply: &Frame) -> Answer<Response> {
    // ACL 1.0 has no code of its own.
    let acl_remark = reply.remark.split_once("AclException");
    let cause = match reply.code {
        reply::NO_PERMISSION => Cause::Denied,
        _ if acl_remark.is_some() => Cause::Denied,
        reply::REQUEST_CODE_NOT_SUPPORTED => Cause::Unsupported,
        _ if replies::is_nothing(request, reply) => return Ok(Response::Nothing),
        _ => Cause::Trouble,
    };
    let remark = acl_remark.map_or(reply.remark.as_str(), |(_, rest)| rest);
    let mut remark = remark.trim_start_matches([':', ' ']).to_owned();
    // Brokers repeat the access key, which is the secret if the two were mixed up.
    let private = ["Signature", "AccessKey"].map(|name| sent.fields.get(name));
    for value in private.iter().flatten() {
        remark = remark.replace(value.as_str(), "***");
    }
    let remedy = match (cause, private) {
        (Cause::Denied, [None, _]) => "; set BROKERSTATS_ACCESS_KEY and BROKERSTATS_SECRET_KEY",
        (Cause::Denied, _) => "; check the keys and the account's rights",
        _ => "",
    };
    let (asked, code, remark) = (sent.code, reply.code, Quoted(&remark));
    let reason = format!("request {asked} got code {code}, {remark}{remedy}");
    Err(Failure::new(cause, reason))
}
