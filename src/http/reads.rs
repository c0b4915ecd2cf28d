//! The routes that read the store. Their parameters, CSV and errors are described in `openapi`.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, future, stream};

use super::capacity::{Capacity, Pool, SMALL_BODY_BYTES, Share, counted_body};
use super::context::Context;
use super::failure::Failure;
use super::openapi::{BrokerList, ReportBody, StatList};
use super::output::{self, Format, Remainder};
use super::parameters::Parameters;
use crate::query::{Baselines, Daily, History, Question, Runtime, SeriesPage, Top, Windows};

type Shared = State<Arc<Context>>;
type Reply = Result<Response, Failure>;

/// Messages put and got yesterday and today, and the running totals
#[utoipa::path(get, path = "/api/v1/baselines", responses((status = OK, body = Baselines)))]
pub(super) async fn baselines(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Baselines, query).await
}

/// Messages put and got on each day
#[utoipa::path(get, path = "/api/v1/daily", responses((status = OK, body = Daily)))]
pub(super) async fn daily(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Daily, query).await
}

/// One key, or all added, over time
#[utoipa::path(get, path = "/api/v1/history", responses((status = OK, body = History)))]
pub(super) async fn history(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::History, query).await
}

/// The largest keys, or those that rose or fell most
#[utoipa::path(get, path = "/api/v1/top", responses((status = OK, body = Top)))]
pub(super) async fn top(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Top, query).await
}

/// Every key's traffic by day or month
///
/// The answer is streamed. If the store fails partway, the connection breaks before its end.
#[utoipa::path(get, path = "/api/v1/report", responses((status = OK, body = ReportBody)))]
pub(super) async fn report(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Report, query).await
}

/// RocketMQ's rolling minute, hour and day of a counter
#[utoipa::path(get, path = "/api/v1/windows", responses((status = OK, body = Windows)))]
pub(super) async fn windows(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Windows, query).await
}

/// The stats, with their kinds and key counts
#[utoipa::path(get, path = "/api/v1/stats", responses((status = OK, body = StatList)))]
pub(super) async fn stats(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Stats, query).await
}

/// A page of a stat's keys, with their lifetime totals
#[utoipa::path(get, path = "/api/v1/series", responses((status = OK, body = SeriesPage)))]
pub(super) async fn series(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Series, query).await
}

/// The brokers, and the state of each collected node
#[utoipa::path(get, path = "/api/v1/brokers", responses((status = OK, body = BrokerList)))]
pub(super) async fn brokers(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Brokers, query).await
}

/// One broker's runtime table
#[utoipa::path(get, path = "/api/v1/runtime", responses((status = OK, body = Runtime)))]
pub(super) async fn runtime(State(context): Shared, query: RawQuery) -> Reply {
    answer(&context, Question::Runtime, query).await
}

async fn answer(context: &Context, question: Question, RawQuery(query): RawQuery) -> Reply {
    let asked = Parameters::parse(question, query.as_deref().unwrap_or(""))?;
    let (capacity, reader, format) = (&context.capacity, context.engine.reader(), asked.format);
    let report_place = match question {
        Question::Report => Some(capacity.reports.take(1).await?),
        _ => None,
    };
    let work = move || {
        let (stat, key) = (asked.stat.as_deref(), asked.key.as_deref());
        output::ask(&reader, question, stat, key, &asked.query)?.encode(format)
    };
    // The place is kept until the bytes are counted elsewhere, so that they always are somewhere.
    let ((bytes, remainder), _place) = capacity.queries.run(work).await?;
    let body = match remainder {
        Some(remainder) => streamed(bytes, remainder, capacity.queries.clone(), report_place),
        None => counted(capacity, bytes).await?,
    };
    Ok(match format {
        Format::Json => ([(CONTENT_TYPE, "application/json")], body).into_response(),
        Format::Csv => {
            let download = format!("attachment; filename=\"{}.csv\"", question.name());
            let headers = [
                (CONTENT_TYPE, "text/csv; charset=utf-8"),
                (CONTENT_DISPOSITION, download.as_str()),
            ];
            (headers, body).into_response()
        }
    })
}

/// A body that, if it is large, counts against the budget for unsent answers.
async fn counted(capacity: &Capacity, bytes: Vec<u8>) -> Result<Body, Failure> {
    if bytes.len() <= SMALL_BODY_BYTES {
        return Ok(Body::from(bytes));
    }
    let share = capacity.answer_bytes.take(bytes.capacity()).await?;
    Ok(counted_body(bytes, share))
}

/// Reads each chunk only when the client is ready for it, so a slow client holds no thread, no
/// snapshot and no query's place. A failure ends the body with an error, which breaks the
/// connection: half a report must not pass for a whole one.
fn streamed(first: Vec<u8>, remainder: Remainder, queries: Pool, place: Option<Share>) -> Body {
    let state = (Some(remainder), queries, place);
    let rest = stream::try_unfold(state, |(remainder, queries, place)| async move {
        let Some(remainder) = remainder else {
            return Ok(None);
        };
        match queries.run(move || remainder.encode()).await {
            Ok(((chunk, remainder), _)) => Ok(Some((chunk, (remainder, queries, place)))),
            Err(Failure { message, .. }) => {
                tracing::error!("a report was broken off: {message}");
                Err(io::Error::other(message))
            }
        }
    });
    Body::from_stream(stream::once(future::ok(first)).chain(rest))
}
