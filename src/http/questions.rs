//! The route of every question: `GET /api/v1/NAME`.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, future, stream};

use super::capacity::{Capacity, Permit, PermitPool, SMALL_BODY_BYTES, counted_body};
use super::failure::ApiError;
use super::state::ApiState;
use crate::error::{Error, Quoted, Result};
use crate::query::parameters::Parameter;
use crate::query::{Question, QuestionRequest, questions};
use crate::render::{self, AnswerEncoding, Remainder};

/// The parameter that every route takes besides those of its question.
pub(super) const FORMAT: Parameter = Parameter {
    name: "format",
    ..Parameter::new("FORMAT", "The answer's format.")
        .choices(&["json", "csv"])
        .default(&"json")
};

pub(super) fn path(question: &Question) -> String {
    format!("/api/v1/{}", question.name)
}

pub(super) fn router() -> Router<Arc<ApiState>> {
    questions::ALL
        .iter()
        .fold(Router::new(), |router, &question| {
            let handler = move |state, query| answer(question, state, query);
            router.route(&path(question), get(handler))
        })
}

/// Reads a URL's query string as the parameters of `question`.
pub(crate) fn parse(
    question: &'static Question,
    text: &str,
) -> Result<(QuestionRequest, AnswerEncoding)> {
    let (mut request, mut encoding) = (QuestionRequest::new(question), AnswerEncoding::Json);
    let mut seen = Vec::<Cow<'_, str>>::new();
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        let refuse = |problem| Err(Error::invalid(format!("{} {problem}", Quoted(&name))));
        if seen.contains(&name) {
            return refuse("is given twice; give each parameter once");
        }
        // Decoding is lossy: it marks bytes that are not UTF-8 with this character.
        if value.contains('\u{fffd}') && !text.to_ascii_uppercase().contains("%EF%BF%BD") {
            return refuse("is not percent-encoded UTF-8; write a `%` as `%25`");
        }
        if name == FORMAT.name {
            let chosen = FORMAT.choose(&value, &[AnswerEncoding::Json, AnswerEncoding::Csv]);
            encoding = chosen.map_err(|error| error.at(&name))?;
        } else {
            request.set(&name, &value)?;
        }
        seen.push(name);
    }
    Ok((request, encoding))
}

async fn answer(
    question: &'static Question,
    State(state): State<Arc<ApiState>>,
    RawQuery(query): RawQuery,
) -> Result<Response, ApiError> {
    let (request, encoding) = parse(question, query.as_deref().unwrap_or(""))?;
    let (capacity, reader) = (&state.capacity, state.engine.reader());
    let report_permit = match question.handler.is_streamed {
        true => Some(capacity.reports.take(1).await?),
        false => None,
    };
    let work = move || render::encode(request.ask(&reader)?, encoding);
    // The query's permit is kept until another budget counts the bytes, so that memory stays bounded.
    let ((bytes, remainder), _permit) = capacity.queries.run(work).await?;
    let body = match remainder {
        Some(remainder) => streamed(bytes, remainder, capacity.queries.clone(), report_permit),
        None => counted(capacity, bytes).await?,
    };
    Ok(match encoding {
        AnswerEncoding::Json => ([(CONTENT_TYPE, "application/json")], body).into_response(),
        AnswerEncoding::Csv => {
            let download = format!("attachment; filename=\"{}.csv\"", question.name);
            let headers = [
                (CONTENT_TYPE, "text/csv; charset=utf-8"),
                (CONTENT_DISPOSITION, download.as_str()),
            ];
            (headers, body).into_response()
        }
    })
}

/// A body that, if it is large, counts against the budget for unsent answers.
async fn counted(capacity: &Capacity, bytes: Vec<u8>) -> Result<Body, ApiError> {
    if bytes.len() <= SMALL_BODY_BYTES {
        return Ok(Body::from(bytes));
    }
    let permit = capacity.answer_bytes.take(bytes.capacity()).await?;
    Ok(counted_body(bytes, permit))
}

/// A body that reads each chunk only when the client is ready for it, so that a slow client holds
/// no thread, no snapshot and no permit to query. A failure ends the body with an error, which
/// breaks the connection: half a report must not pass for a whole one.
fn streamed(
    first: Vec<u8>,
    remainder: Remainder,
    queries: PermitPool,
    permit: Option<Permit>,
) -> Body {
    let state = (Some(remainder), queries, permit);
    let rest = stream::try_unfold(state, |(remainder, queries, permit)| async move {
        let Some(remainder) = remainder else {
            return Ok(None);
        };
        match queries
            .run(move || remainder.encode_after(Vec::new()))
            .await
        {
            Ok(((chunk, remainder), _)) => Ok(Some((chunk, (remainder, queries, permit)))),
            Err(ApiError { message, .. }) => {
                tracing::error!("a report was broken off: {message}");
                Err(io::Error::other(message))
            }
        }
    });
    Body::from_stream(stream::once(future::ok(first)).chain(rest))
}
