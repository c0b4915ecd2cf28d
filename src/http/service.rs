//! The service, and its settings.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use axum::Router;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, Request, Response};
use axum::response::IntoResponse;
use hyper::body::{Body, Bytes};
use tower::ServiceExt;

use super::access::{AccessRules, Token};
use super::capacity::Capacity;
use super::state::ApiState;
use super::{ResponseBody, routes};
use crate::error::Result;
use crate::model::BrokerName;
use crate::store::Store;

/// The API of `store`: read-only, and open to whoever can reach it.
pub fn service(store: &Store) -> Service {
    Service::new(ApiState {
        engine: Arc::clone(&store.engine),
        _owner: Arc::clone(&store.owner),
        access: AccessRules::default(),
        capacity: Capacity::default(),
        default_broker: None,
    })
}

/// The HTTP API as a `tower::Service`. Its clones share one set of limits.
#[derive(Clone)]
#[must_use]
pub struct Service {
    state: Arc<ApiState>,
    router: Router,
}

impl Service {
    fn new(state: ApiState) -> Self {
        let state = Arc::new(state);
        let router = routes::router().with_state(Arc::clone(&state));
        Self { state, router }
    }

    pub(super) fn changed(self, change: impl FnOnce(&mut ApiState)) -> Self {
        let mut state = Arc::unwrap_or_clone(self.state);
        change(&mut state);
        Self::new(state)
    }

    /// Turns `POST /api/v1/events` on. Events that name no cluster or broker get these.
    pub fn events(self, cluster: &str, broker: &str) -> Result<Self> {
        let broker = BrokerName::plain(cluster, broker)?;
        Ok(self.changed(|state| state.default_broker = Some(broker)))
    }

    /// Has every route but `/health`, `/live` and the dashboard's static files ask for
    /// `Authorization: Bearer TOKEN`.
    ///
    /// A token is printable ASCII without spaces. White space around it is dropped.
    pub fn token(self, token: &str) -> Result<Self> {
        let token = Token::new(token)?;
        Ok(self.changed(|state| state.access.token = Some(token)))
    }

    /// Refuses a `Host` other than `localhost` or a loopback address. Use it on a loopback listener,
    /// which a web page could otherwise reach through DNS rebinding.
    pub fn loopback_only(self) -> Self {
        self.changed(|state| state.access.loopback_only = true)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("access", &self.state.access)
            .field("events", &self.state.default_broker)
            .finish_non_exhaustive()
    }
}

impl<B> tower::Service<Request<B>> for Service
where
    B: Body<Data = Bytes> + Send + 'static,
    B::Error: Into<Box<dyn std::error::Error + Send + Sync>>,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (head, body) = request.into_parts();
        let admission = self.state.access.admit(&head);
        let request = Request::from_parts(head, axum::body::Body::new(body));
        let router = self.router.clone();
        Box::pin(async move {
            let mut response = match admission {
                Ok(()) => router.oneshot(request).await?,
                Err(failure) => failure.into_response(),
            };
            for (name, value) in [
                (CACHE_CONTROL, "no-store"),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            ] {
                let header = response.headers_mut().entry(name);
                header.or_insert(HeaderValue::from_static(value));
            }
            Ok(response.map(ResponseBody))
        })
    }
}
