//! Answers one client's requests in turn. Requests that the client sends ahead wait in the socket,
//! so a connection holds only one request, one reply and a small buffer.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::incoming::Incoming;
use super::recognizer::Recognizer;
use crate::error::{Error, Result};
use crate::http::capacity::{Busy, Permit, PermitPool, SMALL_BODY_BYTES};
use crate::rocketmq::responder::Caller;
use crate::rocketmq::wire::codes::reply::SYSTEM_BUSY;
use crate::rocketmq::wire::{Frame, read_content, read_length};

#[derive(Clone, Debug)]
pub(super) struct RemotingLimits {
    /// The most connections, on all ports together.
    pub connections: usize,
    /// How many requests may read the store at once, besides one for a list of names.
    pub readers: usize,
    pub request_bytes: usize,
    /// The budget for the bytes of large requests. Once parsed, a request can take twice its bytes.
    pub large_requests: PermitPool,
    pub large_replies: PermitPool,
    pub idle: Duration,
    /// How long a request may take to arrive once it has begun, and a reply to leave.
    pub transfer: Duration,
}

impl Default for RemotingLimits {
    fn default() -> Self {
        let transfer = Duration::from_secs(20);
        Self {
            connections: 256,
            readers: 4,
            request_bytes: 1 << 20,
            large_requests: PermitPool::new("bytes of large requests", 8 << 20, transfer),
            // A large reply never waits for room, because meanwhile it would keep small requests
            // from reading the store.
            large_replies: PermitPool::new("bytes of unsent replies", 32 << 20, Duration::ZERO),
            idle: Duration::from_secs(120),
            transfer,
        }
    }
}

/// An encoded reply, which counts against the budget until it is dropped.
pub(super) struct Outgoing {
    bytes: Vec<u8>,
    _permit: Option<Permit>,
}

impl Outgoing {
    /// The `reply` to `request` if the budget has room for it, and otherwise a SYSTEM_BUSY reply.
    pub async fn admit(request: &Frame, reply: Vec<u8>, limits: &RemotingLimits) -> Result<Self> {
        let (bytes, _permit) = match reserve(&limits.large_replies, reply.len()).await {
            Ok(permit) => (reply, permit),
            Err(Busy(why)) => (request.reply(SYSTEM_BUSY, why, Vec::new()).encode()?, None),
        };
        Ok(Self { bytes, _permit })
    }
}

/// Reserves room for a large frame. A small frame needs none, so it never waits behind large
/// frames.
async fn reserve(pool: &PermitPool, bytes: usize) -> Result<Option<Permit>, Busy> {
    match bytes {
        0..=SMALL_BODY_BYTES => Ok(None),
        _ => pool.take(bytes).await.map(Some),
    }
}

/// Returns when the client leaves or falls idle. Any error is the end of this connection alone.
pub(super) async fn answer_requests<F: Future<Output = Result<Option<Outgoing>>>>(
    (input, mut output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    limits: &RemotingLimits,
    mut recognizer: Recognizer<'_>,
    respond: impl Fn(Frame, Caller) -> F,
) -> Result<()> {
    let stalled = |action| move |_| Error::io(action, "the client has stalled");
    let mut incoming = Incoming::new(input);
    while let Ok(arrival) = timeout(limits.idle, incoming.arrival()).await {
        arrival.map_err(|cause| Error::io("read a request", cause))?;
        let received = timeout(limits.transfer, receive(&mut incoming, limits)).await;
        let Some((request, permit)) = received.map_err(stalled("read a request"))?? else {
            break;
        };
        let caller = recognizer.caller(&request, &mut incoming).await;
        let reply = respond(request, caller).await?;
        drop(permit);
        if let Some(reply) = reply {
            timeout(limits.transfer, output.write_all(&reply.bytes))
                .await
                .map_err(stalled("send a reply"))?
                .map_err(|cause| Error::io("send a reply", cause))?;
        }
    }
    Ok(())
}

/// Reads one request. All of its room is reserved at once, so that half-read requests cannot wait
/// for each other.
async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    limits: &RemotingLimits,
) -> Result<Option<(Frame, Option<Permit>)>> {
    let Some(length) = read_length(stream, limits.request_bytes).await? else {
        return Ok(None);
    };
    let permit = reserve(&limits.large_requests, length).await;
    let permit = permit.map_err(|Busy(why)| Error::io("read a request", why))?;
    Ok(Some((read_content(stream, length).await?, permit)))
}
