//! The reply to a request, before it is put into a frame.

use serde_json::Value;

use crate::error::{Error, ErrorKind};
use crate::rocketmq::wire::codes::reply;

/// What a reply frame carries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// RocketMQ's response code; 0 is success.
    pub code: i32,
    /// Why the request failed; empty on success.
    pub remark: String,
    /// JSON on success, otherwise empty.
    pub body: Vec<u8>,
}

impl Reply {
    pub(super) fn success(body: &Value) -> Self {
        Self::of_json(body.to_string().into_bytes())
    }

    pub(super) fn of_json(body: Vec<u8>) -> Self {
        Self {
            code: reply::SUCCESS,
            remark: String::new(),
            body,
        }
    }

    pub(super) fn failure(code: i32, remark: impl Into<String>) -> Self {
        Self {
            code,
            remark: remark.into(),
            body: Vec::new(),
        }
    }

    pub(super) fn of_error(error: Error) -> Self {
        if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound) {
            return Self::failure(reply::SYSTEM_ERROR, error.to_string());
        }
        // The message can name paths, which are not the caller's business.
        tracing::warn!("cannot answer a RocketMQ request: {error}");
        let remark = "the store cannot be read; the server's log says why";
        Self::failure(reply::SYSTEM_ERROR, remark)
    }
}
