//! The route that Prometheus scrapes.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::capacity::counted_body;
use super::context::Context;
use super::failure::Failure;
use crate::export::exposition::{self, Exposition};

const PATIENCE: Duration = Duration::from_secs(30);

/// Metrics for Prometheus
///
/// It answers even if the disk does not, since that is when the store's health matters most.
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", responses(
    (status = OK, body = String, content_type = "text/plain", description = "Prometheus' text format."),
))]
pub(super) async fn scrape(State(context): State<Arc<Context>>, headers: HeaderMap) -> Response {
    let unread = |cause: &str| Exposition::unread(cause).finish(&context.engine.health());
    let body = match tokio::time::timeout(patience(&headers), read(&context)).await {
        Ok(Ok(body)) => body,
        Ok(Err(failure)) => unread(&failure.message).into(),
        Err(_) => unread("the store was not read within the scrape's time-out").into(),
    };
    ([(CONTENT_TYPE, exposition::CONTENT_TYPE)], body).into_response()
}

/// Books room for the longest text first, so that scrapes which come together take turns.
async fn read(context: &Context) -> Result<Body, Failure> {
    let (engine, capacity) = (Arc::clone(&context.engine), &context.capacity);
    let mut share = capacity.scrape_bytes.take(exposition::DEFAULT_ROOM).await?;
    // The thread has the share, because it runs on after a time-out.
    let work = move || {
        let text = Exposition::read(&engine).finish(&engine.health());
        drop(share.split(share.num_permits().saturating_sub(text.capacity())));
        Ok(counted_body(text, share))
    };
    Ok(capacity.queries.run(work).await?.0)
}

/// Most of the time that the scraper says it will wait.
fn patience(headers: &HeaderMap) -> Duration {
    let header = headers.get("x-prometheus-scrape-timeout-seconds");
    let seconds = header.and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds * 0.9).ok())
        .unwrap_or(PATIENCE)
}
