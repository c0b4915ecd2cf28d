//! The accept loop of `brokerstats serve`.

use std::io::ErrorKind;
use std::pin::pin;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Service;
use super::stream::Impatient;

/// The size of a connection's buffer, and so the limit on a request's head.
const BUFFER_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// Further clients wait in the listener's backlog.
    pub connections: usize,
    /// For a request's head, counted from the previous answer, so it ends idle connections too.
    pub head: Duration,
    pub stalled_write: Duration,
    /// For the rest of a refused body.
    pub linger: Duration,
    /// For the requests under way at shutdown.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            // Leaves the store some of the usual 1,024 file descriptors.
            connections: 900,
            head: Duration::from_secs(20),
            stalled_write: Duration::from_secs(20),
            linger: Duration::from_secs(5),
            grace: Duration::from_secs(3),
        }
    }
}

/// Serves until `shutdown` completes, then gives the requests under way a few seconds to finish.
pub(crate) async fn serve(
    listener: TcpListener,
    service: Service,
    shutdown: impl Future<Output = ()>,
) {
    serve_within(Limits::default(), listener, service, shutdown).await;
}

pub(super) async fn serve_within(
    limits: Limits,
    listener: TcpListener,
    service: Service,
    shutdown: impl Future<Output = ()>,
) {
    let (stop, stopping) = watch::channel(());
    let mut connections = JoinSet::new();
    let mut shutdown = pin!(shutdown);
    loop {
        tokio::select! {
            () = &mut shutdown => break,
            Some(_) = connections.join_next() => {}
            stream = accept(&listener), if connections.len() < limits.connections => {
                connections.spawn(converse(stream, service.clone(), limits, stopping.clone()));
            }
        }
    }
    drop((listener, stop));
    let finished = async { while connections.join_next().await.is_some() {} };
    if timeout(limits.grace, finished).await.is_err() {
        tracing::warn!("closing {} unfinished connections", connections.len());
        connections.shutdown().await;
    }
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            // Most likely out of file descriptors, which passes as connections end.
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn converse(
    mut stream: TcpStream,
    service: Service,
    limits: Limits,
    mut stopping: watch::Receiver<()>,
) {
    // It fails only on a connection that is already dead, which the first read finds out.
    let _ = stream.set_nodelay(true);
    let outcome = {
        let io = TokioIo::new(Impatient::new(&mut stream, limits.stalled_write));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(limits.head)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(io, TowerToHyperService::new(service))
        );
        tokio::select! {
            outcome = connection.as_mut() => outcome,
            _ = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    match outcome {
        Err(error) if !error.is_parse() => tracing::debug!("a connection broke off: {error}"),
        // Closing on unread bytes resets the connection, and a client that is still sending would
        // lose the answer that says why it was refused.
        _ => {
            let mut sink = tokio::io::sink();
            tokio::select! {
                _ = timeout(limits.linger, tokio::io::copy(&mut stream, &mut sink)) => {}
                _ = stopping.changed() => {}
            }
        }
    }
}
