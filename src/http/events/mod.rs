//! `POST /api/v1/events`: receives a body within its limits, parses its events, and has the store
//! commit all of them or none.

mod document;
mod fields;
#[cfg(test)]
mod tests;
mod upload;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::HeaderMap;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub(crate) use self::document::Document;
pub(crate) use self::fields::Defaults;
#[cfg(test)]
pub(crate) use self::upload::{BODY_BYTES, MEDIA_TYPES};
use super::failure::{ApiError, Code};
use super::state::ApiState;
use crate::error::{Error, Result};
use crate::model::BrokerName;
use crate::model::limits::IDEMPOTENCY_KEY_BYTES;
use crate::storage::{Outcome, Receipt};
use crate::store::Engine;

/// A body up to this size is read in less time than it takes to hand it to another thread and back.
const QUICK_BODY_BYTES: usize = 1 << 10;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub(crate) struct Accepted {
    /// The number of events.
    accepted: u64,
    /// How many of them added nothing, because a log or the collector has counted their series at
    /// that time. It is left out where it is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    already_counted: Option<u64>,
}

/// Record events
///
/// One bad event refuses the whole request, and the message names its line and field.
#[cfg_attr(test, utoipa::path(post, path = "/api/v1/events", operation_id = "events", responses(
    (status = OK, body = Accepted, description = "All the events are on disk."),
)))]
pub(super) async fn post(
    State(state): State<Arc<ApiState>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Accepted>, ApiError> {
    let Some(broker) = state.default_broker.clone() else {
        return Err(ApiError::new(
            Code::NotFound,
            "this service is read-only; its host can turn events on with `Service::events`",
        ));
    };
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(ApiError::new(
            Code::Invalid,
            "events has no parameters; name the broker and cluster in each event",
        ));
    }
    upload::check_type(&headers)?;
    let key = idempotency_key(&headers)?;
    let upload = upload::read(&headers, body, &state.capacity).await?;
    let engine = Arc::clone(&state.engine);
    let commits = &state.capacity.commits;
    let is_quick = upload.bytes().len() <= QUICK_BODY_BYTES && key.is_none();
    let ingested = if is_quick && engine.checks_events_in_memory() {
        let work = async move { ingest_async(&engine, broker, upload.bytes()).await };
        commits.run_async(work).await
    } else {
        (commits.run(move || ingest(&engine, broker, upload.bytes(), key))).await
    };
    match ingested {
        Ok((
            Outcome {
                accepted,
                already_counted,
            },
            _,
        )) => Ok(Json(Accepted {
            accepted,
            already_counted: Some(already_counted).filter(|count| *count > 0),
        })),
        // A panic may have come after the commit.
        Err(failure) if matches!(failure.code, Code::Internal | Code::OutcomeUnknown) => {
            Err(ApiError::new(
                Code::OutcomeUnknown,
                format!("{}; retry with the same Idempotency-Key", failure.message),
            ))
        }
        Err(failure) => Err(failure),
    }
}

/// Commits the events in `body`, and blocks until they are on disk. With an idempotency `key`, a
/// repeated request changes nothing.
pub(crate) fn ingest(
    engine: &Engine,
    broker: BrokerName,
    body: &[u8],
    key: Option<String>,
) -> Result<Outcome> {
    let catalog = engine.catalog();
    let defaults = Defaults::new(broker, &catalog.calendar, engine.clock.now_ms());
    let document = Document::new(body, defaults)?;
    let receipt = key.map(|key| {
        let digest = Sha256::digest(body);
        Receipt {
            key,
            digest: digest.first_chunk().copied().unwrap_or_default(),
            outcome: Outcome::default(),
        }
    });
    engine.ingest_stream(document, receipt)
}

async fn ingest_async(engine: &Engine, broker: BrokerName, body: &[u8]) -> Result<Outcome> {
    let catalog = engine.catalog();
    let defaults = Defaults::new(broker, &catalog.calendar, engine.clock.now_ms());
    engine.ingest_async(Document::new(body, defaults)?).await
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let mut values = headers.get_all("idempotency-key").iter();
    let Some(value) = values.next() else {
        return Ok(None);
    };
    match str::from_utf8(value.as_bytes()) {
        Ok(key) if (1..=IDEMPOTENCY_KEY_BYTES).contains(&key.len()) && values.next().is_none() => {
            Ok(Some(key.to_owned()))
        }
        _ => Err(Error::invalid(format!(
            "Idempotency-Key: give one key, of 1 to {IDEMPOTENCY_KEY_BYTES} bytes of UTF-8"
        ))),
    }
}
