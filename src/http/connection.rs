//! One client's connection, from its first bytes to its close.

use std::convert::Infallible;
use std::io::{self, Cursor};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request, Uri};
use axum::response::IntoResponse;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;
use tower::ServiceExt;

use super::access::PROBE_PATHS;
use super::admission::Admission;
use super::capacity::{Busy, Permit};
use super::failure::ApiError;
use super::{ResponseBody, Service};

/// The size of a served connection's buffer, and so the limit on a request's head.
const BUFFER_BYTES: usize = 64 << 10;
/// The most that is read at a time from a connection without a turn, of which there may be many.
const SMALL_BUFFER_BYTES: usize = 4 << 10;
/// The most headers that hyper takes in a request.
const MAX_HEADERS: usize = 100;

/// How many connections there may be, and how long each step of one may take.
#[derive(Clone, Copy, Debug)]
pub(super) struct ConnectionLimits {
    /// The connections that are served at once. Each may take some 100 KiB of buffers.
    pub connections: usize,
    /// All open connections, including those that wait for a turn or carry a probe, which take
    /// little memory.
    pub open: usize,
    /// How long a connection may wait for its turn.
    pub turn: Duration,
    /// How long a connection keeps its turn after an answer, while others wait for one.
    pub contended_idle: Duration,
    /// How long a client may wait, to send its request or for a turn, before it can be shed.
    pub shed_after: Duration,
    /// How long a request's head may take. It is counted from the previous answer, so it ends idle
    /// connections too.
    pub head: Duration,
    pub stalled_write: Duration,
    /// How long the rest of a refused body is read and discarded.
    pub linger: Duration,
    /// How long the requests under way may take at shutdown.
    pub grace: Duration,
}

impl Default for ConnectionLimits {
    fn default() -> Self {
        Self {
            connections: 900,
            open: 10_000,
            turn: Duration::from_secs(30),
            contended_idle: Duration::from_secs(1),
            shed_after: Duration::from_millis(250),
            head: Duration::from_secs(20),
            stalled_write: Duration::from_secs(20),
            linger: Duration::from_secs(5),
            grace: Duration::from_secs(3),
        }
    }
}

impl ConnectionLimits {
    /// The limits of a process that may have `files` open. An eighth of those is left to the store
    /// and the other listeners, and half of the rest to connections without a turn: the more of
    /// those there are, the faster a flood of clients is taken from the backlog.
    pub fn for_files(files: u64) -> Self {
        let most = Self::default();
        let files = usize::try_from(files).unwrap_or(usize::MAX);
        let open = files
            .saturating_sub((files / 8).max(32))
            .clamp(8, most.open);
        Self {
            connections: most.connections.min(open / 2),
            open,
            ..most
        }
    }
}

/// What the task that serves one connection needs.
pub(super) struct HttpConnection {
    pub service: Service,
    pub admission: Arc<Admission>,
    pub limits: ConnectionLimits,
    pub stopping: watch::Receiver<()>,
}

/// What a connection is given for its first request.
enum Grant {
    /// Any number of requests, until others need the turn.
    Turn {
        _turn: Permit,
    },
    /// One answer without a turn. It comes from memory, so the connection ends at once.
    Probe,
    Refusal(Busy),
}

impl HttpConnection {
    pub async fn run(self, mut stream: TcpStream) {
        // This fails only on a connection that is already dead, which the first read finds out.
        let _ = stream.set_nodelay(true);
        let admitted = tokio::select! {
            biased;
            admitted = self.admit(&mut stream) => admitted,
            () = self.stopped() => None,
        };
        let Some((start, grant)) = admitted else {
            return;
        };
        let is_refused = matches!(grant, Grant::Refusal(_));
        // The box keeps hyper's state out of the tasks that only wait.
        match Box::pin(self.answer(&mut stream, start, grant)).await {
            Err(error) if !error.is_parse() => tracing::debug!("a connection broke off: {error}"),
            // The accept loop may be waiting for this descriptor.
            _ if is_refused => {}
            _ => self.linger(stream).await,
        }
    }

    /// The start of the first request and what it is given, or `None` if none comes in time.
    async fn admit(&self, stream: &mut TcpStream) -> Option<(Vec<u8>, Grant)> {
        let start = tokio::select! {
            biased;
            start = timeout(self.limits.head, read_start(stream)) => start.ok()?.ok()?,
            () = self.shed_after_delay() => return None,
        };
        let grant = match self.admission.free_turn() {
            Some(_turn) => Grant::Turn { _turn },
            None if is_probe(&start) => Grant::Probe,
            None => match self.admission.turn(self.shed_after_delay()).await {
                Ok(_turn) => Grant::Turn { _turn },
                Err(busy) if has_whole_head(&start) => Grant::Refusal(busy),
                // A 503 could only be sent after waiting for the rest of this client's request.
                Err(_) => return None,
            },
        };
        Some((start, grant))
    }

    async fn answer(
        &self,
        stream: &mut TcpStream,
        start: Vec<u8>,
        grant: Grant,
    ) -> hyper::Result<()> {
        let (grant, answered) = (&grant, &watch::Sender::new(()));
        let respond = |request: Request<Incoming>| async move {
            let mut response = match grant {
                Grant::Refusal(Busy(message)) => {
                    let failure = ApiError::from(Busy(message.clone()));
                    failure.into_response().map(ResponseBody)
                }
                _ => self.service.clone().oneshot(request).await?,
            };
            // A client that is told of the close sends its next request on a new connection, and
            // so loses none.
            if !matches!(grant, Grant::Turn { .. }) || self.admission.is_contended() {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(CONNECTION, close);
            }
            answered.send_replace(());
            Ok::<_, Infallible>(response)
        };
        let (reader, writer) = stream.split();
        let writer = with_write_timeout(writer, self.limits.stalled_write);
        let io = tokio::io::join(Cursor::new(start).chain(reader), writer);
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.limits.head)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(io), service_fn(respond))
        );
        tokio::select! {
            biased;
            outcome = connection.as_mut() => return outcome,
            () = self.stopped() => {}
            () = self.idle_while_contended(answered.subscribe()) => {}
        }
        // A request that is under way is still answered in full.
        connection.as_mut().graceful_shutdown();
        connection.await
    }

    async fn idle_while_contended(&self, mut answered: watch::Receiver<()>) {
        loop {
            let idle = async {
                sleep(self.limits.contended_idle).await;
                self.admission.contended().await;
            };
            tokio::select! {
                biased;
                Ok(()) = answered.changed() => {}
                () = idle => return,
            }
        }
    }

    /// Discards what the client still sends. Closing with unread bytes would reset the connection,
    /// and the client would lose the answer that says why it was refused.
    async fn linger(&self, stream: TcpStream) {
        let mut rest = BufReader::with_capacity(SMALL_BUFFER_BYTES, stream);
        let mut sink = tokio::io::sink();
        tokio::select! {
            _ = timeout(self.limits.linger, tokio::io::copy_buf(&mut rest, &mut sink)) => {}
            () = self.admission.shed() => {}
            () = self.stopped() => {}
        }
    }

    /// Completes when this connection must be shed. The delay gives a probe time to send its
    /// request, and spares a client whose turn is about to come.
    async fn shed_after_delay(&self) {
        sleep(self.limits.shed_after).await;
        self.admission.shed().await;
    }

    async fn stopped(&self) {
        let _ = self.stopping.clone().changed().await;
    }
}

/// Fails a write that makes no progress for `timeout`, because the client has stopped reading.
pub(super) fn with_write_timeout(
    writer: impl AsyncWrite,
    timeout: Duration,
) -> impl AsyncWrite + Unpin {
    let mut writer = TimeoutWriter::new(writer);
    writer.set_timeout(Some(timeout));
    Box::pin(writer)
}

/// Reads until the first request's head is whole, or is too long to be a probe's.
async fn read_start(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < SMALL_BUFFER_BYTES && !has_whole_head(&start) {
        let room = SMALL_BUFFER_BYTES - start.len();
        start.reserve(room.min(512));
        if stream.take(room as u64).read_buf(&mut start).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(start)
}

/// Whether hyper can answer without reading more, if only to say that these bytes are not HTTP.
fn has_whole_head(start: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let parsed = httparse::Request::new(&mut headers).parse(start);
    parsed != Ok(httparse::Status::Partial)
}

fn is_probe(start: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let is_whole = request
        .parse(start)
        .is_ok_and(|status| status.is_complete());
    let uri = request.path.and_then(|target| target.parse::<Uri>().ok());
    is_whole && uri.is_some_and(|uri| PROBE_PATHS.contains(&uri.path()))
}
