//! The accept loop of `brokerstats serve`.
//!
//! It never stops accepting for long, because a probe cannot overtake other clients in the
//! listener's backlog. Clients wait in the process instead, where [`Admission`] orders them.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::Service;
use super::admission::Admission;
use super::connection::{ConnectionLimits, HttpConnection};

/// With this many file descriptors, only the server's own limits bound its connections.
pub(crate) const WANTED_FILES: u64 = 16_384;
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Serves until `shutdown` completes, then gives the requests under way a few seconds to finish.
/// `files` is the process's limit on file descriptors.
pub(crate) async fn serve(
    listener: TcpListener,
    service: Service,
    files: u64,
    shutdown: impl Future<Output = ()>,
) {
    serve_within(
        ConnectionLimits::for_files(files),
        listener,
        service,
        shutdown,
    )
    .await;
}

pub(super) async fn serve_within(
    limits: ConnectionLimits,
    listener: TcpListener,
    service: Service,
    shutdown: impl Future<Output = ()>,
) {
    let (stop, stopping) = watch::channel(());
    let admission = Arc::new(Admission::new(limits.connections, limits.turn));
    let mut connections = JoinSet::new();
    let accepting = async {
        let mut warned: Option<Instant> = None;
        loop {
            let accepted = listener.accept().await;
            while connections.try_join_next().is_some() {}
            match accepted {
                Ok((stream, _)) => {
                    let connection = HttpConnection {
                        service: service.clone(),
                        admission: Arc::clone(&admission),
                        limits,
                        stopping: stopping.clone(),
                    };
                    connections.spawn(connection.run(stream));
                    if connections.len() >= limits.open {
                        make_room(&admission, &mut connections).await;
                    }
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                // Most likely the rest of the process has taken more descriptors than its share.
                Err(error) => {
                    if warned.is_none_or(|warned| warned.elapsed() > WARNING_INTERVAL) {
                        tracing::warn!("cannot accept a connection: {error}");
                        warned = Some(Instant::now());
                    }
                    let _ = timeout(ACCEPT_PAUSE, make_room(&admission, &mut connections)).await;
                }
            }
        }
    };
    tokio::select! {
        () = shutdown => {}
        () = accepting => {}
    }
    drop((listener, stop));
    let finished = async { while connections.join_next().await.is_some() {} };
    if timeout(limits.grace, finished).await.is_err() {
        tracing::warn!("closing {} unfinished connections", connections.len());
        connections.shutdown().await;
    }
}

/// Waits until a connection has ended, by itself or because it was shed. Without connections, this
/// waits for ever.
async fn make_room(admission: &Admission, connections: &mut JoinSet<()>) {
    let _request = admission.request_shedding();
    if connections.join_next().await.is_none() {
        std::future::pending().await
    }
}
