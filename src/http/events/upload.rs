//! Receiving a request's body within its limits of size, time and memory.

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::error::Quoted;
use crate::http::capacity::{Capacity, Permit, SMALL_BODY_BYTES};
use crate::http::failure::{ApiError, Code};

pub(crate) const BODY_BYTES: usize = 16 << 20;

/// The accepted content types. A web page can send none of them to another origin without a CORS
/// preflight.
pub(crate) const MEDIA_TYPES: [&str; 5] = [
    "application/json",
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/x-jsonlines",
];

/// A whole body, which counts against the budget until it is dropped.
pub(super) struct Upload {
    bytes: Vec<u8>,
    _permit: Option<Permit>,
}

impl Upload {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn check_type(headers: &HeaderMap) -> Result<(), ApiError> {
    let header = |name| Some(String::from_utf8_lossy(headers.get(name)?.as_bytes()).to_lowercase());
    let is_known = |text: &str| MEDIA_TYPES.contains(&text.split(';').next().unwrap_or("").trim());
    let remedy = "send application/x-ndjson or application/json";
    let message = match (header(CONTENT_ENCODING), header(CONTENT_TYPE)) {
        (Some(encoding), _) if encoding != "identity" => format!(
            "Content-Encoding: {} is not supported; send the body uncompressed",
            Quoted(&encoding)
        ),
        (_, Some(text)) if is_known(&text) => return Ok(()),
        (_, Some(text)) => format!("Content-Type: {} is not supported; {remedy}", Quoted(&text)),
        (_, None) => format!("Content-Type is missing; {remedy}"),
    };
    Err(ApiError::new(Code::UnsupportedMediaType, message))
}

/// Reads a whole body. Memory is reserved only once the body has proved to be large, so that a mere
/// header reserves nothing. All of it is then reserved at once, so that half-read bodies cannot
/// wait for each other.
pub(super) async fn read(
    headers: &HeaderMap,
    mut body: Body,
    capacity: &Capacity,
) -> Result<Upload, ApiError> {
    let declared = headers.get(CONTENT_LENGTH);
    let declared = declared.and_then(|length| length.to_str().ok()?.parse().ok());
    let most = match body.size_hint().exact().or(declared) {
        Some(length) if length > BODY_BYTES as u64 => return Err(too_large()),
        Some(length) => length as usize,
        None => BODY_BYTES,
    };
    let (mut bytes, mut permit) = (Vec::new(), None);
    let deadline = Instant::now() + capacity.body_time;
    loop {
        let next_by = deadline.min(Instant::now() + capacity.body_pause);
        let Some(frame) = timeout_at(next_by, body.frame()).await.map_err(too_slow)? else {
            break;
        };
        let Ok(data) = frame.map_err(broken)?.into_data() else {
            continue;
        };
        let length = bytes.len() + data.len();
        if length > BODY_BYTES {
            return Err(too_large());
        }
        if length > SMALL_BODY_BYTES && permit.is_none() {
            permit = Some(capacity.request_bytes.take(most).await?);
            bytes.reserve_exact(most.saturating_sub(bytes.len()));
        }
        bytes.extend_from_slice(&data);
    }
    bytes.shrink_to_fit();
    let _permit = permit.and_then(|mut permit| permit.split(bytes.len().min(permit.num_permits())));
    Ok(Upload { bytes, _permit })
}

fn too_large() -> ApiError {
    let limit = BODY_BYTES >> 20;
    ApiError::new(
        Code::TooLarge,
        format!("the body is over the limit of {limit} MiB; split it into several requests"),
    )
}

fn too_slow(_: tokio::time::error::Elapsed) -> ApiError {
    ApiError::new(
        Code::Timeout,
        "the body came too slowly, and nothing was stored; send it again, or in smaller requests",
    )
}

fn broken(cause: axum::Error) -> ApiError {
    ApiError::new(
        Code::Invalid,
        format!("the body broke off ({cause}), and nothing was stored; send it again"),
    )
}
