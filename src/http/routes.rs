//! The table of routes, and the answers to requests that match none.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, Uri};
use axum::routing::{get, post};

use super::failure::{ApiError, Code};
use super::state::ApiState;
use super::{dashboard, events, info, metrics, openapi, probes, questions};
use crate::error::Quoted;
use crate::query::questions::ALL;

/// A route that is not a question must also be listed in `openapi`, which a test checks.
pub(super) fn router() -> Router<Arc<ApiState>> {
    questions::router()
        .route("/api/v1/info", get(info::get))
        .route("/api/v1/events", post(events::post))
        .route("/openapi.json", get(openapi::document))
        .route("/metrics", get(metrics::scrape))
        .route("/health", get(probes::health))
        .route("/live", get(probes::live))
        .merge(dashboard::router())
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route)
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let (method, path) = (Quoted(method.as_str()), Quoted(uri.path()));
    ApiError::new(
        Code::MethodNotAllowed,
        format!("{path} does not take {method}; send events with POST, and read with GET"),
    )
}

async fn unknown_route(uri: Uri) -> ApiError {
    let path = Quoted(uri.path());
    let names = Vec::from_iter(ALL.iter().map(|question| question.name)).join(", ");
    let message = format!("there is no route {path}; /api/v1/ has {names}, info and events");
    ApiError::new(Code::NotFound, message)
}
