//! One client's requests, answered in turn. Those that it sends ahead wait in the socket, so a
//! connection never holds more than one request and one reply.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::http::capacity::{Busy, Pool, SMALL_BODY_BYTES, Share};
use crate::rocketmq::wire::codes::reply::SYSTEM_BUSY;
use crate::rocketmq::wire::{Frame, read_content, read_length};

#[derive(Clone, Debug)]
pub(super) struct Limits {
    /// On all ports together.
    pub connections: usize,
    /// How many requests may read the store at once, besides one for a list of names.
    pub readers: usize,
    pub request_bytes: usize,
    /// A parsed request can take twice its share.
    pub large_requests: Pool,
    pub large_replies: Pool,
    pub idle: Duration,
    /// For a request to arrive once it has begun, and for a reply to leave.
    pub transfer: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let transfer = Duration::from_secs(20);
        Self {
            connections: 256,
            readers: 4,
            request_bytes: 1 << 20,
            large_requests: Pool::new("bytes of large requests", 8 << 20, transfer),
            // A reply that waited would keep its reader from the small requests.
            large_replies: Pool::new("bytes of unsent replies", 32 << 20, Duration::ZERO),
            idle: Duration::from_secs(120),
            transfer,
        }
    }
}

/// A whole frame, which keeps its share of the budget until it is dropped.
pub(super) struct Outgoing {
    bytes: Vec<u8>,
    _share: Option<Share>,
}

impl Outgoing {
    /// The `reply` to `request` if there is room for it, and otherwise word that there is none.
    pub async fn admit(request: &Frame, reply: Vec<u8>, limits: &Limits) -> Result<Self> {
        let (bytes, _share) = match share(&limits.large_replies, reply.len()).await {
            Ok(share) => (reply, share),
            Err(Busy(why)) => (request.reply(SYSTEM_BUSY, why, Vec::new()).encode()?, None),
        };
        Ok(Self { bytes, _share })
    }
}

/// A small frame takes none, so large ones cannot hold it up.
async fn share(pool: &Pool, bytes: usize) -> Result<Option<Share>, Busy> {
    match bytes {
        0..=SMALL_BODY_BYTES => Ok(None),
        _ => pool.take(bytes).await.map(Some),
    }
}

/// Returns when the client leaves or falls idle. Any error is the end of this connection alone.
pub(super) async fn converse<F: Future<Output = Result<Option<Outgoing>>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    limits: &Limits,
    respond: impl Fn(Frame) -> F,
) -> Result<()> {
    let stalled = |action| move |_| Error::io(action, "the client has stalled");
    let mut stream = BufReader::new(stream);
    while let Ok(arrival) = timeout(limits.idle, stream.fill_buf()).await {
        arrival.map_err(|cause| Error::io("read a request", cause))?;
        let received = timeout(limits.transfer, receive(&mut stream, limits)).await;
        let Some((request, share)) = received.map_err(stalled("read a request"))?? else {
            break;
        };
        let reply = respond(request).await?;
        drop(share);
        if let Some(reply) = reply {
            timeout(limits.transfer, stream.write_all(&reply.bytes))
                .await
                .map_err(stalled("send a reply"))?
                .map_err(|cause| Error::io("send a reply", cause))?;
        }
    }
    Ok(())
}

/// A request takes all of its share at once, so that half-read ones cannot wait for each other.
async fn receive(
    stream: &mut (impl AsyncRead + Unpin),
    limits: &Limits,
) -> Result<Option<(Frame, Option<Share>)>> {
    let Some(length) = read_length(stream, limits.request_bytes).await? else {
        return Ok(None);
    };
    let share = share(&limits.large_requests, length).await;
    let share = share.map_err(|Busy(why)| Error::io("read a request", why))?;
    Ok(Some((read_content(stream, length).await?, share)))
}
