//! A connection's incoming bytes, and a look at the requests in them that are yet to be read.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::rocketmq::wire::{Frame, read_frame};

/// Room for about twenty signed requests.
const AHEAD_BYTES: usize = 8 << 10;

/// A reader whose buffer, unlike a `BufReader`'s, can be added to before it is empty.
pub(super) struct Incoming<R> {
    ahead: Vec<u8>,
    source: R,
}

impl<R: AsyncRead + Unpin> Incoming<R> {
    pub fn new(source: R) -> Self {
        let ahead = Vec::new();
        Self { ahead, source }
    }

    /// Waits until there is something to read, or the client has left.
    pub async fn arrival(&mut self) -> io::Result<()> {
        if self.ahead.is_empty() {
            self.fetch_more().await?;
        }
        Ok(())
    }

    /// Waits for more bytes. It is false if the client has left or the buffer is full. Cancelling
    /// it loses nothing.
    pub async fn fetch_more(&mut self) -> io::Result<bool> {
        let room = AHEAD_BYTES.saturating_sub(self.ahead.len());
        self.ahead.reserve_exact(room);
        let mut source = (&mut self.source).take(room as u64);
        Ok(source.read_buf(&mut self.ahead).await? > 0)
    }

    /// The whole requests in the buffer. They stay there, and so does a malformed one, which fails
    /// when its turn comes.
    pub async fn peek(&self) -> Vec<Frame> {
        let (mut rest, mut requests) = (self.ahead.as_slice(), Vec::new());
        while let Ok(Some(request)) = read_frame(&mut rest, AHEAD_BYTES).await {
            requests.push(request);
        }
        requests
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Incoming<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            return Pin::new(&mut self.source).poll_read(context, target);
        }
        let count = self.ahead.len().min(target.remaining());
        target.put_slice(self.ahead.drain(..count).as_slice());
        Poll::Ready(Ok(()))
    }
}
