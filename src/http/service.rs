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

use super::access::{Access, Token};
use super::capacity::Capacity;
use super::context::Context;
use super::{ResponseBody, routes};
use crate::error::Result;
use crate::model::BrokerName;
use crate::store::Store;

/// The API of `store`: read-only, and open to whoever can reach it.
pub fn service(store: &Store) -> Service {
    Service::new(Context {
        engine: Arc::clone(&store.engine),
        _owner: Arc::clone(&store.owner),
        access: Access::default(),
        capacity: Capacity::default(),
        default_broker: None,
    })
}

/// The HTTP API as a `tower::Service`. Its clones share one set of limits.
#[derive(Clone)]
#[must_use]
pub struct Service {
    context: Arc<Context>,
    router: Router,
}

impl Service {
    fn new(context: Context) -> Self {
        let context = Arc::new(context);
        let router = routes::router().with_state(Arc::clone(&context));
        Self { context, router }
    }

    pub(super) fn changed(self, change: impl FnOnce(&mut Context)) -> Self {
        let mut context = Arc::unwrap_or_clone(self.context);
        change(&mut context);
        Self::new(context)
    }

    /// Turns `POST /api/v1/events` on. Events that name no cluster or broker get these.
    pub fn events(self, cluster: &str, broker: &str) -> Result<Self> {
        let broker = BrokerName::plain(cluster, broker)?;
        Ok(self.changed(|context| context.default_broker = Some(broker)))
    }

    /// Has every route but `/health`, `/live` and the dashboard's static files ask for
    /// `Authorization: Bearer TOKEN`.
    ///
    /// A token is printable ASCII without spaces. White space around it is dropped.
    pub fn token(self, token: &str) -> Result<Self> {
        let token = Token::new(token)?;
        Ok(self.changed(|context| context.access.token = Some(token)))
    }

    /// Refuses a `Host` other than `localhost` or a loopback address. Use it on a loopback listener,
    /// which a web page could otherwise reach through DNS rebinding.
    pub fn loopback_only(self) -> Self {
        self.changed(|context| context.access.loopback_only = true)
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service")
            .field("access", &self.context.access)
            .field("events", &self.context.default_broker)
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
        let admission = self.context.access.admit(&head);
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
