//! The route that Prometheus scrapes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::context::Context;
use super::failure::Failure;
use super::reads::counted;
use crate::export::exposition::{self, Exposition};

const PATIENCE: Duration = Duration::from_secs(30);

/// Metrics for Prometheus
///
/// It answers even if the disk does not, since that is when the store's health matters most.
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", responses(
    (status = OK, body = String, content_type = "text/plain", description = "Prometheus' text format."),
))]
pub(super) async fn scrape(
    State(context): State<Arc<Context>>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let engine = Arc::clone(&context.engine);
    let read = context
        .capacity
        .queries
        .run(move || Ok(Exposition::read(&engine)));
    let (exposition, _place) = match tokio::time::timeout(patience(&headers), read).await {
        Ok(Ok((exposition, place))) => (exposition, Some(place)),
        Ok(Err(failure)) => (Exposition::unread(failure.message), None),
        Err(_) => (
            Exposition::unread("the store was not read within the scrape's time-out"),
            None,
        ),
    };
    let body = counted(
        &context.capacity,
        exposition.finish(&context.engine.health()),
    )
    .await?;
    Ok(([(CONTENT_TYPE, exposition::CONTENT_TYPE)], body).into_response())
}

/// Most of the time that the scraper says it will wait.
fn patience(headers: &HeaderMap) -> Duration {
    let header = headers.get("x-prometheus-scrape-timeout-seconds");
    let seconds = header.and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds * 0.9).ok())
        .unwrap_or(PATIENCE)
}
