//! Frames from a connection.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::Frame;
use crate::error::{Error, Result};

/// The length of the next frame, or `None` if the peer closed the connection between two.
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

/// The frame that follows its length. It takes that much memory at once, and no more for its body,
/// so the caller must first have found room for it.
pub(crate) async fn read_content(
    stream: &mut (impl AsyncRead + Unpin),
    length: usize,
) -> Result<Frame> {
    let mut content = vec![0; length];
    stream.read_exact(&mut content).await.map_err(failed)?;
    Frame::from_content(content)
}

#[cfg(test)]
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
