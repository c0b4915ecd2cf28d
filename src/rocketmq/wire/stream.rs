//! Frames from a connection.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::Frame;
use crate::error::{Error, Result};

/// The next frame, or `None` if the peer closed the connection between two.
///
/// A frame over `limit` bytes is refused unread, and memory follows the bytes that arrive and not
/// the length that was claimed. After an error or a cancellation the connection is of no more use.
pub(crate) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> Result<Option<Frame>> {
    let failed = |cause| Error::io("read a RocketMQ frame", cause);
    let mut length = [0; 4];
    let (first, rest) = length.split_at_mut(1);
    if stream.read(first).await.map_err(failed)? == 0 {
        return Ok(None);
    }
    stream.read_exact(rest).await.map_err(failed)?;
    let length = u64::from(u32::from_be_bytes(length));
    if length > limit as u64 {
        return Err(Error::invalid(format!(
            "a frame of {length} bytes is over the limit of {limit}; the peer may be speaking TLS \
             or another protocol"
        )));
    }
    let mut content = Vec::new();
    let received = stream.take(length).read_to_end(&mut content).await;
    if (received.map_err(failed)? as u64) < length {
        return Err(failed(std::io::ErrorKind::UnexpectedEof.into()));
    }
    Frame::from_content(content).map(Some)
}
