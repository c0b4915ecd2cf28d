//! The HTTP API, through the service that a host mounts.

mod access;
mod dashboard;
mod events;
mod known;
mod reads;

use std::time::{Duration, UNIX_EPOCH};

use axum::body::Body;
use axum::http::{HeaderMap, Request};
use brokerstats::http::{Service, service};
use brokerstats::{Builder, ManualClock, Store};
use http_body_util::BodyExt;
use serde_json::Value;
use tower::ServiceExt;

/// 2026-03-08T12:00:00+08:00.
const NOON: u64 = 1_772_942_400;
const PUT: &str = r#"{"op":"put","topic":"orders"}"#;

struct Api {
    store: Store,
    clock: ManualClock,
    service: Service,
}

impl Api {
    fn new() -> Self {
        Self::open(Store::builder_in_memory())
    }

    fn open(builder: Builder) -> Self {
        let clock = ManualClock::new(UNIX_EPOCH + Duration::from_secs(NOON));
        let store = builder.zone("Asia/Shanghai").clock(&clock).open().unwrap();
        let service = service(&store).events("main", "broker-a").unwrap();
        Self {
            store,
            clock,
            service,
        }
    }

    async fn get(&self, route: &str) -> Reply {
        send(&self.service, get(&format!("/api/v1/{route}"), &[])).await
    }

    async fn post(&self, body: impl Into<Body>) -> Reply {
        send(&self.service, post(body, &[])).await
    }

    async fn post_once(&self, key: &str, body: &str) -> Reply {
        let request = post(body.to_owned(), &[("idempotency-key", key)]);
        send(&self.service, request).await
    }

    /// The messages ever put.
    async fn total(&self) -> u64 {
        let baselines = self.get("baselines").await.json();
        baselines["put"]["now"].as_u64().unwrap()
    }
}

fn get(path: &str, headers: &[(&'static str, &str)]) -> Request<Body> {
    let mut request = Request::get(path).body(Body::empty()).unwrap();
    for (name, value) in headers {
        request.headers_mut().insert(*name, value.parse().unwrap());
    }
    request
}

fn post(body: impl Into<Body>, headers: &[(&'static str, &str)]) -> Request<Body> {
    let headers = [&[("content-type", "application/x-ndjson")], headers].concat();
    let mut request = get("/api/v1/events", &headers).map(|_| body.into());
    *request.method_mut() = axum::http::Method::POST;
    request
}

async fn send(service: &Service, request: Request<Body>) -> Reply {
    let (head, body) = service.clone().oneshot(request).await.unwrap().into_parts();
    let bytes = body.collect().await.unwrap().to_bytes();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        text: String::from_utf8(bytes.into()).unwrap(),
    }
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Reply {
    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    fn assert_refused(&self, status: u16, words: &str) {
        assert_eq!(self.status, status, "{words}: {}", self.text);
        let body: Value = serde_json::from_str(&self.text).unwrap();
        assert!(body["error"]["code"].is_string(), "{body}");
        let message = body["error"]["message"].as_str().unwrap();
        assert!(message.contains(words), "no {words:?} in: {message}");
    }
}
