//! One client's requests, answered in turn. Those that it sends ahead wait in the socket, so a
//! connection never holds more than one request and one reply.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::error::{Error, Result};
use crate::rocketmq::wire::{Frame, read_frame};

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// On all ports together.
    pub connections: usize,
    /// How many requests may read the store at once.
    pub readers: usize,
    pub request_bytes: usize,
    pub idle: Duration,
    /// For a request to arrive once it has begun, and for a reply to leave.
    pub transfer: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 256,
            readers: 4,
            request_bytes: 1 << 20,
            idle: Duration::from_secs(120),
            transfer: Duration::from_secs(20),
        }
    }
}

/// Returns when the client leaves or falls idle. Any error is the end of this connection alone.
pub(super) async fn converse<F: Future<Output = Result<Option<Vec<u8>>>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    limits: Limits,
    respond: impl Fn(Frame) -> F,
) -> Result<()> {
    let stalled = |action| move |_| Error::io(action, "the client has stalled");
    let mut stream = BufReader::new(stream);
    while let Ok(arrival) = timeout(limits.idle, stream.fill_buf()).await {
        arrival.map_err(|cause| Error::io("read a request", cause))?;
        let request = timeout(
            limits.transfer,
            read_frame(&mut stream, limits.request_bytes),
        );
        let Some(request) = request.await.map_err(stalled("read a request"))?? else {
            break;
        };
        if let Some(reply) = respond(request).await? {
            timeout(limits.transfer, stream.write_all(&reply))
                .await
                .map_err(stalled("send a reply"))?
                .map_err(|cause| Error::io("send a reply", cause))?;
        }
    }
    Ok(())
}
