//! `GET /openapi.json`. Each handler declares its path and its answer. What routes share, and what
//! depends on the service's settings, is added here.

mod answers;
mod errors;
mod events;
mod parameters;
mod schema;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use utoipa::OpenApi as _;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Components, Content, Info, OpenApi, RefOr, Server};

pub(super) use self::answers::{BrokerList, ReportBody, StatList};
use super::context::Context;
use super::failure::{Code, Failure};
use super::routes::Described;
use crate::query::Question;

const EVENTS: &str = "/api/v1/events";
const SCHEME: &str = "token";

/// This description
#[utoipa::path(get, path = "/openapi.json", operation_id = "openapi", responses(
    (status = OK, body = Object, description = "An OpenAPI 3.1 document."),
))]
pub(super) async fn document(
    State(context): State<Arc<Context>>,
) -> Result<impl IntoResponse, Failure> {
    let json = describe(&context).to_json();
    let json = json.map_err(|cause| Failure::new(Code::Internal, cause.to_string()))?;
    // Fields are described by their Rust documentation.
    let json = json.replace("`None`", "`null`");
    Ok(([(CONTENT_TYPE, "application/json")], json))
}

fn describe(context: &Context) -> OpenApi {
    let mut api = Described::openapi();
    api.info = Info::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
    api.info.description = Some(env!("CARGO_PKG_DESCRIPTION").to_owned());
    // Relative to this document, so that it holds under any prefix and behind any proxy.
    api.servers = Some(vec![Server::new(".")]);
    if context.default_broker.is_none() {
        api.paths.paths.remove(EVENTS);
    }
    let components = api.components.get_or_insert_with(Components::new);
    errors::add_schemas(components);
    if context.access.token.is_some() {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        components.add_security_scheme(SCHEME, bearer);
        api.security = Some(vec![SecurityRequirement::new(SCHEME, [""; 0])]);
    }
    for (path, item) in &mut api.paths.paths {
        for operation in item.get.iter_mut().chain(&mut item.post) {
            let mut codes = complete(path, operation, components);
            // Only an open route has a requirement of its own: the empty one.
            if context.access.token.is_some() && operation.security.is_none() {
                codes.push(Code::Unauthorized);
            }
            if context.access.loopback_only || path == EVENTS {
                codes.push(Code::Forbidden);
            }
            errors::add(operation, &codes);
            // They would be the names of Rust modules.
            operation.tags = None;
        }
    }
    api
}

/// Adds what a route takes, and returns the ways in which its handler fails.
fn complete(path: &str, operation: &mut Operation, components: &mut Components) -> Vec<Code> {
    let name = path.strip_prefix("/api/v1/");
    let mut questions = Question::ALL.into_iter();
    if let Some(question) = questions.find(|question| name == Some(question.name())) {
        operation.parameters = Some(parameters::of(question).map(RefOr::T).collect());
        if let Some(RefOr::T(answer)) = operation.responses.responses.get_mut("200") {
            answer.description = "JSON or, with `format=csv`, a header and rows.".to_owned();
            let csv = Content::new(Some(schema::text()));
            answer.content.insert("text/csv".to_owned(), RefOr::T(csv));
        }
        errors::OF_READS.to_vec()
    } else if name == Some("info") {
        errors::OF_READS.to_vec()
    } else if path == EVENTS {
        events::add(operation, components);
        errors::OF_WRITES.to_vec()
    } else {
        Vec::new()
    }
}
