//! The error responses of a route, from the codes that it can fail with.

use serde_json::json;
use utoipa::openapi::path::Operation;
use utoipa::openapi::{Content, Header, RefOr, ResponseBuilder};

use crate::http::failure::{Code, ErrorBody};
use crate::render::schema::{named, text};

pub(super) const OF_READS: &[Code] = &[
    Code::Invalid,
    Code::NotFound,
    Code::Damaged,
    Code::Internal,
    Code::Unavailable,
    Code::Busy,
];

pub(super) const OF_WRITES: &[Code] = &[
    Code::Invalid,
    Code::Timeout,
    Code::Conflict,
    Code::TooLarge,
    Code::UnsupportedMediaType,
    Code::OutcomeUnknown,
    Code::Damaged,
    Code::Unavailable,
    Code::Busy,
];

/// Adds a response for each status. Codes that share a status must be next to each other.
pub(super) fn add(operation: &mut Operation, codes: &[Code]) {
    for codes in codes.chunk_by(|one, other| one.status() == other.status()) {
        let Some(first) = codes.first() else { continue };
        let causes = codes.iter().map(|code| {
            let name = json!(code);
            format!("`{}`: {}.", name.as_str().unwrap_or(""), cause(*code))
        });
        let mut response = ResponseBuilder::new()
            .description(causes.collect::<Vec<_>>().join(" "))
            .content("application/json", Content::new(Some(named::<ErrorBody>())));
        if let Some((name, value)) = first.advice() {
            response = response.header(name.as_str(), Header::new(text().examples([value])));
        }
        let (status, response) = (first.status().as_str().to_owned(), response.build());
        let responses = &mut operation.responses.responses;
        responses.insert(status, RefOr::T(response));
    }
}

fn cause(code: Code) -> &'static str {
    match code {
        Code::Invalid => "a bad, unknown or repeated parameter, or a bad event",
        Code::Unauthorized => "a missing or wrong token",
        Code::Forbidden => "a foreign `Host`, or a write from a page of another origin",
        Code::NotFound => "an unknown broker, stat or key; the message has the nearest names",
        Code::MethodNotAllowed => "the wrong method",
        Code::Timeout => "the body came too slowly",
        Code::Conflict => "the `Idempotency-Key` came before with another body",
        Code::TooLarge => "the body is over its limit",
        Code::UnsupportedMediaType => "the wrong `Content-Type`, or a `Content-Encoding`",
        Code::OutcomeUnknown => "a failed commit may have landed; retry with the same key",
        Code::Damaged => "stored data fails its checksum",
        Code::Internal => "a bug",
        Code::Unavailable => "the disk is failing or the store is closed; retry",
        Code::Busy => "no turn came in time; retry",
    }
}
