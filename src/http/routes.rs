//! The table of routes, and the ones that answer from memory.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use utoipa::{OpenApi, ToSchema};

use super::context::Context;
use super::failure::{Code, Failure};
use super::{dashboard, events, info, metrics, openapi, reads};
use crate::error::Quoted;
use crate::store::{Health, Status};

/// The handlers that `/openapi.json` describes. A test holds it to the table below.
#[derive(OpenApi)]
#[openapi(paths(
    reads::baselines,
    reads::daily,
    reads::history,
    reads::top,
    reads::report,
    reads::windows,
    reads::stats,
    reads::series,
    reads::brokers,
    reads::runtime,
    info::get,
    events::post,
    metrics::scrape,
    openapi::document,
    health,
    live,
))]
pub(super) struct Described;

pub(super) fn router() -> Router<Arc<Context>> {
    Router::new()
        .route("/api/v1/baselines", get(reads::baselines))
        .route("/api/v1/daily", get(reads::daily))
        .route("/api/v1/history", get(reads::history))
        .route("/api/v1/top", get(reads::top))
        .route("/api/v1/report", get(reads::report))
        .route("/api/v1/windows", get(reads::windows))
        .route("/api/v1/stats", get(reads::stats))
        .route("/api/v1/series", get(reads::series))
        .route("/api/v1/brokers", get(reads::brokers))
        .route("/api/v1/runtime", get(reads::runtime))
        .route("/api/v1/info", get(info::get))
        .route("/api/v1/events", post(events::post))
        .route("/openapi.json", get(openapi::document))
        .route("/metrics", get(metrics::scrape))
        .route("/health", get(health))
        .route("/live", get(live))
        .merge(dashboard::router())
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route)
}

/// The store's health, and the sources that are blind
///
/// Where a token is set, a request without it gets only the status and the counts.
#[utoipa::path(get, path = "/health", security(()), responses(
    (status = OK, body = Health, description = "Records are reaching the disk, even if some sources are blind."),
    (status = SERVICE_UNAVAILABLE, body = Health, description = "Degraded; `cause` says why."),
))]
async fn health(State(context): State<Arc<Context>>, headers: HeaderMap) -> impl IntoResponse {
    let health = match context.access.is_trusted(&headers) {
        true => context.engine.health(),
        false => context.engine.health().without_text(),
    };
    let status = match health.status {
        Status::Ok => StatusCode::OK,
        Status::Degraded => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, Json(health))
}

/// Whether the process runs
///
/// It ignores the store's health: a restart would lose what is waiting for a full disk.
#[utoipa::path(get, path = "/live", security(()), responses(
    (status = OK, body = Alive, description = "It runs."),
))]
async fn live() -> impl IntoResponse {
    Json(Alive { status: Status::Ok })
}

#[derive(Serialize, ToSchema)]
struct Alive {
    status: Status,
}

async fn wrong_method(method: Method, uri: Uri) -> Failure {
    let (method, path) = (Quoted(method.as_str()), Quoted(uri.path()));
    Failure::new(
        Code::MethodNotAllowed,
        format!("{path} does not take {method}; send events with POST, and read with GET"),
    )
}

async fn unknown_route(uri: Uri) -> Failure {
    let path = Quoted(uri.path());
    Failure::new(
        Code::NotFound,
        format!(
            "there is no route {path}; /api/v1/ has baselines, daily, history, top, report, \
             windows, stats, series, brokers, runtime, info and events"
        ),
    )
}
