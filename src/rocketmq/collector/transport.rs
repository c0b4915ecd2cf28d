//! Whether a connection to a name server or a broker is plain text or TLS.
//!
//! RocketMQ serves both on one port and does not say which it wants. A server that enforces TLS
//! closes a plain connection at its first byte, so the choice is made with the first request.
//! Once the operator has named the authorities to trust, nothing is ever sent in plain text.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use parking_lot::Mutex;
use rustls::AlertDescription;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::certificates::{Authorities, Identity, client_config};
use crate::error::Quoted;

/// A server that closed a plain connection for some other reason may take the TLS greeting for the
/// start of a long frame, and wait for the rest.
const TLS_ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);

/// How the servers of one installation are reached. Clones share what it has learned of them.
#[derive(Clone, Default)]
pub(crate) struct Transport {
    authorities: Option<Authorities>,
    identity: Option<Identity>,
    /// The addresses that have refused plain text. They are remembered because RocketMQ logs a
    /// warning at each refusal.
    tls_addresses: Arc<Mutex<BTreeSet<String>>>,
}

impl Transport {
    pub fn new(authorities: Option<Authorities>, identity: Option<Identity>) -> Self {
        Self {
            authorities,
            identity,
            tls_addresses: Arc::default(),
        }
    }

    /// Takes a socket that has just been connected to `address`.
    pub(super) fn connection(&self, address: &str, socket: TcpStream) -> Connection {
        Connection {
            transport: self.clone(),
            address: address.to_owned(),
            unused_socket: Some(socket),
            stream: BufReader::new(Box::new(tokio::io::empty())),
        }
    }

    /// Sends a connection's first requests, and returns its stream when a reply has begun.
    async fn open(&self, address: &str, socket: TcpStream, requests: &[u8]) -> io::Result<Stream> {
        if self.authorities.is_some() {
            return self.open_tls(address, socket, requests).await;
        }
        let peer = socket.peer_addr()?;
        if self.tls_addresses.lock().contains(address) {
            let tls_failure = match self.open_tls(address, socket, requests).await {
                Err(failure) => failure,
                opened => return opened,
            };
            // The server may have been restarted with TLS turned off.
            let opened = async { await_reply(reconnect(peer).await?, requests).await };
            let stream = opened.await.map_err(|_| tls_failure)?;
            self.tls_addresses.lock().remove(address);
            return Ok(stream);
        }
        if let Ok(stream) = await_reply(socket, requests).await {
            return Ok(stream);
        }
        let opened = async {
            let opening = self.open_tls(address, reconnect(peer).await?, requests);
            timeout(TLS_ATTEMPT_TIMEOUT, opening).await?
        };
        let stream = opened.await.map_err(|cause| {
            io::Error::other(format!("it closed the connection, and with TLS: {cause}"))
        })?;
        if self.tls_addresses.lock().insert(address.to_owned()) {
            tracing::info!(
                "using TLS with {}; its certificate is not checked without --collect-ca-file",
                Quoted(address)
            );
        }
        Ok(stream)
    }

    async fn open_tls(
        &self,
        address: &str,
        socket: TcpStream,
        requests: &[u8],
    ) -> io::Result<Stream> {
        // The name is not checked, but a proxy may route by it.
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let name = match ServerName::try_from(host.to_owned()) {
            Ok(name) => name,
            Err(_) => socket.peer_addr()?.ip().into(),
        };
        let config = client_config(self.authorities.as_ref(), self.identity.as_ref());
        let connector = TlsConnector::from(Arc::new(config.map_err(io::Error::other)?));
        // In TLS 1.3 a server rejects a client's certificate only after the handshake has ended.
        let opened = async { await_reply(connector.connect(name, socket).await?, requests).await };
        opened.await.map_err(with_remedy)
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin + 'static> Socket for T {}

type Stream = BufReader<Box<dyn Socket>>;

/// One connection, in plain text or TLS. Nothing can be read before something has been sent.
pub(super) struct Connection {
    transport: Transport,
    address: String,
    /// The first [`Self::send`] turns it into `stream`.
    unused_socket: Option<TcpStream>,
    stream: Stream,
}

impl Connection {
    /// The first call also waits until a reply begins. It may send its requests twice, which is
    /// harmless because they only read.
    pub async fn send(&mut self, requests: &[u8]) -> io::Result<()> {
        let Some(socket) = self.unused_socket.take() else {
            return write(&mut self.stream, requests).await;
        };
        self.stream = self.transport.open(&self.address, socket, requests).await?;
        Ok(())
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

/// Connects to the very server that closed the last socket, though its name may have others.
async fn reconnect(peer: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(peer).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// Sends requests and waits for the first byte of a reply, which stays in the stream.
async fn await_reply(socket: impl Socket, requests: &[u8]) -> io::Result<Stream> {
    let mut stream: Stream = BufReader::new(Box::new(socket));
    write(&mut stream, requests).await?;
    if stream.fill_buf().await?.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(stream)
}

async fn write(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).await?;
    // TLS keeps back what the socket could not take at once.
    stream.flush().await
}

/// Says what the operator can do about a failure to start TLS.
fn with_remedy(failure: io::Error) -> io::Error {
    use AlertDescription as Alert;
    let tls_error = failure.get_ref().and_then(|cause| cause.downcast_ref());
    io::Error::other(match tls_error {
        Some(rustls::Error::InvalidCertificate(cause)) => format!(
            "its certificate is not trusted ({cause}); it must be of X.509 version 3, and be in \
             --collect-ca-file or come from an authority there"
        ),
        Some(rustls::Error::AlertReceived(
            Alert::CertificateRequired
            | Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateUnknown
            | Alert::HandshakeFailure
            | Alert::UnknownCA,
        )) => format!("{failure}; if it wants a client certificate, check --collect-cert-file"),
        Some(_) => return failure,
        None => "it ended the TLS connection without a reply; check that it has TLS turned on, \
                 and whether it wants a client certificate (--collect-cert-file)"
            .to_owned(),
    })
}
