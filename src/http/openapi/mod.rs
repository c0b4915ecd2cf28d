//! `GET /openapi.json`. A question's entry comes from its definition, and any other handler declares
//! its own path and answer. Errors, and what depends on the service's settings, are added here.

mod errors;
mod events;
mod questions;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Components, HttpMethod, Info, OpenApi, PathItem, Server};

use super::failure::{ApiError, Code, ErrorBody};
use super::state::ApiState;
use super::{info, metrics, probes};
use crate::query::questions::ALL;
use crate::render::schema;

/// The handlers that are not questions.
#[derive(utoipa::OpenApi)]
#[openapi(paths(
    info::get,
    super::events::post,
    metrics::scrape,
    document,
    probes::health,
    probes::live
))]
struct Described;

const EVENTS: &str = "/api/v1/events";
const SCHEME: &str = "token";

/// This description
#[utoipa::path(get, path = "/openapi.json", operation_id = "openapi", responses(
    (status = OK, body = Object, description = "An OpenAPI 3.1 document."),
))]
pub(super) async fn document(
    State(state): State<Arc<ApiState>>,
) -> Result<impl IntoResponse, ApiError> {
    let json = describe(&state).to_json();
    let json = json.map_err(|cause| ApiError::new(Code::Internal, cause.to_string()))?;
    // Fields are described by their Rust documentation.
    let json = json.replace("`None`", "`null`");
    Ok(([(CONTENT_TYPE, "application/json")], json))
}

fn describe(state: &ApiState) -> OpenApi {
    let mut api = Described::openapi();
    api.info = Info::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    api.info.description = Some(env!("CARGO_PKG_DESCRIPTION").to_owned());
    // Relative to this document, so that it holds under any prefix and behind any proxy.
    api.servers = Some(vec![Server::new(".")]);
    if state.default_broker.is_none() {
        api.paths.paths.remove(EVENTS);
    }
    let components = api.components.get_or_insert_with(Components::new);
    schema::register::<ErrorBody>(components);
    for question in ALL {
        let item = PathItem::new(HttpMethod::Get, questions::operation(question, components));
        api.paths
            .paths
            .insert(super::questions::path(question), item);
    }
    if state.access.token.is_some() {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        components.add_security_scheme(SCHEME, bearer);
        api.security = Some(vec![SecurityRequirement::new(SCHEME, [""; 0])]);
    }
    for (path, item) in &mut api.paths.paths {
        for operation in item.get.iter_mut().chain(&mut item.post) {
            let mut codes = Vec::new();
            if path == EVENTS {
                events::add(operation, components);
                codes.extend(errors::OF_WRITES);
            } else if path.starts_with("/api/") {
                codes.extend(errors::OF_READS);
            }
            // Only an open route has a requirement of its own: the empty one.
            if state.access.token.is_some() && operation.security.is_none() {
                codes.push(Code::Unauthorized);
            }
            if state.access.loopback_only || path == EVENTS {
                codes.push(Code::Forbidden);
            }
            errors::add(operation, &codes);
            // The generated tags would be the names of Rust modules.
            operation.tags = None;
        }
    }
    api
}
