//! Reads frames from a connection in two steps, so that the caller can reserve memory in between.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::Frame;
use crate::error::{Error, Result};

/// Reads the length of the next frame. Returns `None` if the peer closed the connection between
/// frames.
///
/// After an error or a cancellation, here or in [`read_content`], the connection is of no more use.
pub(crate) async fn read_length(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> Result<Option<usize>> {
    let mut length = [0; 4];
    let (first, rest) = length.split_at_mut(1);
    if stream.read(first).await.map_err(failed)? == 0 {
        return Ok(None);
    }
    stream.read_exact(rest).await.map_err(failed)?;
    let length = u32::from_be_bytes(length) as usize;
    if length > limit {
        return Err(Error::invalid(format!(
            "a frame of {length} bytes is over the limit of {limit}; the peer may be speaking TLS \
             or another protocol"
        )));
    }
    Ok(Some(length))
}

/// Reads the `length` bytes of a frame. They are allocated at once and become the frame's body, so
/// the caller must first have reserved that much memory.
pub(crate) async fn read_content(
    stream: &mut (impl AsyncRead + Unpin),
    length: usize,
) -> Result<Frame> {
    let mut content = vec![0; length];
    stream.read_exact(&mut content).await.map_err(failed)?;
    Frame::from_content(content)
}

pub(crate) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    limit: usize,
) -> Result<Option<Frame>> {
    match read_length(stream, limit).await? {
        Some(length) => read_content(stream, length).await.map(Some),
        None => Ok(None),
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::io("read a RocketMQ frame", cause)
}
