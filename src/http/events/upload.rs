//! Receiving a request's body within its limits of size, time and memory.

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use crate::error::Quoted;
use crate::http::capacity::{Capacity, SMALL_BODY_BYTES, Share};
use crate::http::failure::{Code, Failure};

pub(crate) const BODY_BYTES: usize = 16 << 20;

/// None of them is a type that a web page can send to another origin without asking first.
pub(crate) const MEDIA_TYPES: [&str; 5] = [
    "application/json",
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/x-jsonlines",
];

/// A whole body, which keeps its share of the budget until it is dropped.
pub(super) struct Upload {
    bytes: Vec<u8>,
    _share: Option<Share>,
}

impl Upload {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn check_type(headers: &HeaderMap) -> Result<(), Failure> {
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
    Err(Failure::new(Code::UnsupportedMediaType, message))
}

/// A body takes its share once it has proved to be large, so that a mere header reserves nothing,
/// and takes all of it at once, so that half-read bodies cannot wait for each other.
pub(super) async fn read(
    headers: &HeaderMap,
    mut body: Body,
    capacity: &Capacity,
) -> Result<Upload, Failure> {
    let declared = headers.get(CONTENT_LENGTH);
    let declared = declared.and_then(|length| length.to_str().ok()?.parse().ok());
    let most = match body.size_hint().exact().or(declared) {
        Some(length) if length > BODY_BYTES as u64 => return Err(too_large()),
        Some(length) => length as usize,
        None => BODY_BYTES,
    };
    let (mut bytes, mut share) = (Vec::new(), None);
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
        if length > SMALL_BODY_BYTES && share.is_none() {
            share = Some(capacity.request_bytes.take(most).await?);
            bytes.reserve_exact(most.saturating_sub(bytes.len()));
        }
        bytes.extend_from_slice(&data);
    }
    bytes.shrink_to_fit();
    let _share = share.and_then(|mut share| share.split(bytes.len().min(share.num_permits())));
    Ok(Upload { bytes, _share })
}

fn too_large() -> Failure {
    let limit = BODY_BYTES >> 20;
    Failure::new(
        Code::TooLarge,
        format!("the body is over the limit of {limit} MiB; split it into several requests"),
    )
}

fn too_slow(_: tokio::time::error::Elapsed) -> Failure {
    Failure::new(
        Code::Timeout,
        "the body came too slowly, and nothing was stored; send it again, or in smaller requests",
    )
}

fn broken(cause: axum::Error) -> Failure {
    Failure::new(
        Code::Invalid,
        format!("the body broke off ({cause}), and nothing was stored; send it again"),
    )
}
