//! Accepts connections on every node's port, and takes their requests to the responder.

use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use super::connection::{Outgoing, RemotingLimits, answer_requests};
use super::lister::Lister;
use super::ports::Ports;
use super::recognizer::{ExporterActivity, Recognizer};
use super::{Bound, ip_as_host};
use crate::error::{Error, Result};
use crate::query::Reader;
use crate::rocketmq::responder::{Caller, Responder, ServedNode, served_nodes};
use crate::rocketmq::wire::Frame;

const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
/// How often the store is checked for new nodes. Discovery does not wait for this.
const NODE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Server {
    first: TcpListener,
    responder: Responder,
    opened: UnboundedReceiver<(ServedNode, std::net::TcpListener)>,
    shared: Arc<ServerState>,
}

/// What the tasks of all ports share.
struct ServerState {
    reader: Reader,
    ports: Ports,
    advertised: Option<String>,
    limits: RemotingLimits,
    connections: Arc<Semaphore>,
    readers: Semaphore,
    /// Lists of names are made here and not by one of the `readers`, so they hold up no other
    /// request.
    lister: Mutex<Lister>,
    exporters: ExporterActivity,
}

impl Server {
    pub fn new(bound: Bound, reader: Reader, limits: RemotingLimits) -> Result<Self> {
        let (sender, opened) = mpsc::unbounded_channel();
        let shared = Arc::new(ServerState {
            reader: reader.clone(),
            ports: Ports::new(bound.address, bound.is_arbitrary, sender),
            advertised: bound.advertised,
            connections: Arc::new(Semaphore::new(limits.connections)),
            readers: Semaphore::new(limits.readers),
            lister: Mutex::new(Lister::start()?),
            exporters: ExporterActivity::default(),
            limits,
        });
        shared.open_ports();
        Ok(Self {
            first: into_tokio(bound.listener).map_err(|cause| Error::io("listen", cause))?,
            responder: Responder::new(reader).with_credentials(bound.credentials),
            opened,
            shared,
        })
    }

    /// Serves until `shutdown` completes. No request writes, so none is waited for.
    pub async fn run(mut self, shutdown: impl Future<Output = ()>) {
        let mut tasks = JoinSet::new();
        tasks.spawn(Arc::clone(&self.shared).watch_for_nodes());
        tasks.spawn(Arc::clone(&self.shared).listen(self.first, self.responder.clone()));
        let mut shutdown = pin!(shutdown);
        loop {
            let (place, listener) = tokio::select! {
                () = &mut shutdown => return tasks.shutdown().await,
                Some(opened) = self.opened.recv() => opened,
            };
            match into_tokio(listener) {
                Ok(listener) => {
                    let responder = self.responder.clone().at(&place);
                    tasks.spawn(Arc::clone(&self.shared).listen(listener, responder));
                }
                Err(cause) => tracing::warn!("cannot listen for {}: {cause}", place.broker),
            }
        }
    }
}

impl ServerState {
    fn open_ports(&self) {
        match served_nodes(&self.reader) {
            Ok(served_nodes) => served_nodes
                .iter()
                .for_each(|place| _ = self.ports.of(place)),
            // The store's health reports this failure, and the next check tries again.
            Err(error) => tracing::debug!("cannot list the brokers: {error}"),
        }
    }

    async fn watch_for_nodes(self: Arc<Self>) {
        loop {
            sleep(NODE_CHECK_INTERVAL).await;
            let shared = Arc::clone(&self);
            let _ = spawn_blocking(move || shared.open_ports()).await;
        }
    }

    async fn listen(self: Arc<Self>, listener: TcpListener, responder: Responder) {
        let mut connections = JoinSet::new();
        let mut was_full = false;
        loop {
            let (stream, peer) = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = listener.accept() => match accepted {
                    Ok(accepted) => accepted,
                    Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                    // Most likely out of file descriptors, which passes as connections end.
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        sleep(ACCEPT_PAUSE).await;
                        continue;
                    }
                },
            };
            let Ok(permit) = Arc::clone(&self.connections).try_acquire_owned() else {
                if !std::mem::replace(&mut was_full, true) {
                    let limit = self.limits.connections;
                    tracing::warn!("refusing RocketMQ connections past the limit of {limit}");
                }
                continue;
            };
            was_full = false;
            let (shared, responder) = (Arc::clone(&self), responder.clone());
            connections.spawn(async move {
                let mut stream = stream;
                if let Err(error) = shared.serve_client(&mut stream, responder).await {
                    tracing::debug!("closing the connection from {peer}: {error}");
                }
                // The permit is returned before the socket closes, so that a client which
                // reconnects at once is not refused.
                drop(permit);
            });
        }
    }

    async fn serve_client(
        self: Arc<Self>,
        stream: &mut TcpStream,
        responder: Responder,
    ) -> Result<()> {
        let reached = (stream.set_nodelay(true).and_then(|()| stream.local_addr()))
            .map_err(|cause| Error::io("set the connection up", cause))?;
        let host = (self.advertised.clone()).unwrap_or_else(|| ip_as_host(reached.ip()));
        let client = Arc::new(RemotingClient {
            shared: Arc::clone(&self),
            responder,
            host,
        });
        let recognizer = Recognizer::new(&self.exporters, &client.responder);
        let respond = |request, caller| Arc::clone(&client).respond(request, caller);
        answer_requests(stream.split(), &self.limits, recognizer, respond).await
    }
}

/// One connection's view of the responder.
struct RemotingClient {
    shared: Arc<ServerState>,
    responder: Responder,
    /// Where this client is told to find the brokers.
    host: String,
}

impl RemotingClient {
    async fn respond(self: Arc<Self>, request: Frame, caller: Caller) -> Result<Option<Outgoing>> {
        let shared = Arc::clone(&self.shared);
        let is_list = Responder::lists_names(&request);
        let work = move || {
            let address = |place: &ServedNode| {
                Some(format!("{}:{}", self.host, self.shared.ports.of(place)?))
            };
            let reply = self
                .responder
                .respond_among(&request, Some(&address), caller);
            (request, reply)
        };
        // The lock or permit is kept until the reply counts against the budget, so that memory
        // stays bounded.
        let (lister, _turn);
        let (request, reply) = if is_list {
            lister = shared.lister.lock().await;
            lister.run(work).await?
        } else {
            _turn = shared.readers.acquire().await;
            (spawn_blocking(work).await).map_err(|cause| Error::io("answer", cause))?
        };
        let Some(reply) = reply? else {
            return Ok(None);
        };
        let reply = Outgoing::admit(&request, reply, &shared.limits).await;
        reply.map(Some)
    }
}

fn into_tokio(listener: std::net::TcpListener) -> io::Result<TcpListener> {
    listener.set_nonblocking(true)?;
    TcpListener::from_std(listener)
}
