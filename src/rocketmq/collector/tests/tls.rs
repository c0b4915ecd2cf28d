//! Name servers and brokers that want TLS, each as a scripted one behind a TLS front.

use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};
use tempfile::NamedTempFile;
use tokio::io::{AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::super::certificates::{Authorities, Identity, provider};
use super::super::transport::Transport;
use super::*;

/// The first byte of a TLS connection.
const HANDSHAKE: u8 = 0x16;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// A certificate and its key as PEM. Its name is not that of any server here.
    fn issue(&self) -> String {
        self.issue_until(4000)
    }

    fn issue_until(&self, year: i32) -> String {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["elsewhere.invalid".to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        params.signed_by(&key, &self.0).unwrap().pem() + &key.serialize_pem()
    }

    /// The authority's own certificate and key.
    fn own(&self) -> String {
        self.0.pem() + &self.0.key().serialize_pem()
    }

    fn trusted(&self) -> Option<Authorities> {
        Some(Authorities::read(file(&self.0.pem()).path()).unwrap())
    }
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// A server that shows the first certificate in `pem`, and signs with the first key there.
fn server(
    pem: &str,
    version: &'static SupportedProtocolVersion,
    clients: Option<&Authority>,
) -> Option<TlsAcceptor> {
    let provider = Arc::new(provider());
    let builder = ServerConfig::builder_with_provider(Arc::clone(&provider));
    let builder = builder.with_protocol_versions(&[version]).unwrap();
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).unwrap();
    let key = provider.key_provider.load_private_key(key);
    let chain = vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()];
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key.unwrap()));
    let builder = match clients {
        Some(authority) => {
            let mut roots = RootCertStore::empty();
            roots.add(authority.0.der().clone()).unwrap();
            let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider);
            builder.with_client_cert_verifier(verifier.build().unwrap())
        }
        None => builder.with_no_client_auth(),
    };
    Some(Arc::new(builder.with_cert_resolver(Arc::new(identity))).into())
}

#[derive(Default)]
struct FrontState {
    /// With it only TLS is served, and without it only plain text.
    tls: Option<TlsAcceptor>,
    plain_connections: usize,
}

/// Closes the kind of connection that it does not serve, as RocketMQ does, and passes on the other.
struct Front {
    address: String,
    state: Arc<Mutex<FrontState>>,
}

impl Front {
    async fn start(behind: String, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::<Mutex<FrontState>>::default();
        state.lock().tls = tls;
        let shared = Arc::clone(&state);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(pass_on(socket, behind.clone(), Arc::clone(&shared)));
            }
        });
        Self { address, state }
    }

    fn plain_connections(&self) -> usize {
        self.state.lock().plain_connections
    }
}

async fn pass_on(
    mut socket: TcpStream,
    behind: String,
    state: Arc<Mutex<FrontState>>,
) -> std::io::Result<()> {
    let mut first = [0];
    socket.peek(&mut first).await?;
    let is_tls = first == [HANDSHAKE];
    state.lock().plain_connections += usize::from(!is_tls);
    let tls = state.lock().tls.clone();
    let mut behind = TcpStream::connect(behind).await?;
    match (is_tls, tls) {
        (true, Some(tls)) => match tls.accept(socket).into_fallible().await {
            Ok(mut stream) => copy_bidirectional(&mut stream, &mut behind).await.map(drop),
            // Closing a socket with unread bytes resets it, and that could overtake the alert.
            Err((_, mut socket)) => {
                socket.shutdown().await?;
                let mut sink = tokio::io::sink();
                tokio::io::copy(&mut socket, &mut sink).await.map(drop)
            }
        },
        (false, None) => copy_bidirectional(&mut socket, &mut behind).await.map(drop),
        _ => Ok(()),
    }
}

/// The fronts of the name server and the broker, and a rig whose collector knows only those.
async fn fronted(
    transport: Transport,
    name_server: Option<TlsAcceptor>,
    broker: Option<TlsAcceptor>,
) -> (Rig, [Front; 2]) {
    let mut rig = Rig::new(V5);
    let name_server = Front::start(rig.names.address(), name_server).await;
    let broker = Front::start(rig.master.address(), broker).await;
    rig.names.list("broker-a", &[(0, broker.address.clone())]);
    rig.settings.name_servers = vec![name_server.address.clone()];
    rig.settings.transport = transport;
    rig.kill();
    rig.round().await;
    (rig, [name_server, broker])
}

async fn assert_collects(rig: &mut Rig) {
    let before = rig.puts();
    rig.send("orders", 0, 40);
    rig.poll().await;
    let reason = rig.node("broker-a", 0).reason;
    assert_eq!((reason, rig.puts() - before), (None, 40));
}

#[track_caller]
fn assert_broker_was_asked_nothing(rig: &Rig, cause: &str) {
    let node = rig.node("broker-a", 0);
    assert_eq!(node.state, NodeState::Unreachable);
    assert!(node.reason.as_ref().unwrap().contains(cause), "{node:?}");
    assert!(rig.master.line().requests.is_empty());
}

#[tokio::test]
async fn servers_that_enforce_tls_are_collected_and_refuse_plain_text_only_once() {
    for version in [&TLS12, &TLS13] {
        let tls = server(&Authority::new("unknown").issue(), version, None);
        let (mut rig, fronts) = fronted(Transport::default(), tls.clone(), tls).await;
        assert_collects(&mut rig).await;
        assert_collects(&mut rig).await;
        assert_eq!(fronts.map(|front| front.plain_connections()), [1, 1]);
    }
}

#[tokio::test]
async fn a_broker_that_turns_tls_on_and_off_misses_no_poll() {
    let tls = server(&Authority::new("unknown").issue(), &TLS13, None);
    let (mut rig, [_, broker]) = fronted(Transport::default(), None, None).await;
    for tls in [None, tls.clone(), None, tls] {
        broker.state.lock().tls = tls;
        assert_collects(&mut rig).await;
    }
}

#[tokio::test]
async fn a_ca_file_admits_what_it_issued_under_any_name_and_what_it_holds_itself() {
    let authority = Authority::new("ours");
    for version in [&TLS12, &TLS13] {
        for pem in [authority.issue(), authority.own()] {
            let tls = server(&pem, version, None);
            let transport = Transport::new(authority.trusted(), None);
            let (mut rig, fronts) = fronted(transport, tls.clone(), tls).await;
            assert_collects(&mut rig).await;
            assert_eq!(fronts.map(|front| front.plain_connections()), [0, 0]);
        }
    }
}

#[tokio::test]
async fn with_a_ca_file_no_request_goes_to_a_broker_that_cannot_prove_itself() {
    let authority = Authority::new("ours");
    let wrong_key = KeyPair::generate().unwrap().serialize_pem();
    for version in [&TLS12, &TLS13] {
        let with = |pem: String| server(&pem, version, None);
        for (broker, cause) in [
            (with(Authority::new("other").issue()), "UnknownIssuer"),
            (with(Authority::new("ours").issue()), "--collect-ca-file"),
            (with(authority.issue_until(2001)), "expired"),
            (with(wrong_key.clone() + &authority.issue()), "BadSignature"),
            (with(wrong_key.clone() + &authority.own()), "BadSignature"),
            (None, "has TLS turned on"),
        ] {
            let transport = Transport::new(authority.trusted(), None);
            let (rig, [_, broker]) = fronted(transport, with(authority.issue()), broker).await;
            assert_broker_was_asked_nothing(&rig, cause);
            assert_eq!(broker.plain_connections(), 0);
        }
    }
}

#[tokio::test]
async fn a_broker_that_wants_a_client_certificate_gets_it_or_the_reason_names_the_flag() {
    let authority = Authority::new("ours");
    let identity = |authority: &Authority| Identity::read(file(&authority.issue()).path()).ok();
    for version in [&TLS12, &TLS13] {
        let tls = server(&authority.issue(), version, Some(&authority));
        let names = server(&authority.issue(), version, None);
        for trusted in [None, authority.trusted()] {
            let transport = Transport::new(trusted.clone(), identity(&authority));
            let (mut rig, _) = fronted(transport, names.clone(), tls.clone()).await;
            assert_collects(&mut rig).await;

            for wrong in [None, identity(&Authority::new("other"))] {
                let transport = Transport::new(trusted.clone(), wrong);
                let (rig, _) = fronted(transport, names.clone(), tls.clone()).await;
                assert_broker_was_asked_nothing(&rig, "--collect-cert-file");
            }
        }
    }
}

#[test]
fn a_certificate_file_that_cannot_serve_is_refused_without_being_shown() {
    let authority = Authority::new("ours");
    let key = KeyPair::generate().unwrap().serialize_pem();
    let secret_line = key.lines().nth(1).unwrap();
    let not_a_key = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n";
    for (pem, cause) in [
        (String::new(), "has no certificate"),
        (key.clone(), "has no certificate"),
        (authority.0.pem(), "has no private key"),
        (
            authority.0.pem() + &key.replace('\n', " "),
            "no private key",
        ),
        (authority.0.pem() + not_a_key, "cannot be used"),
        (authority.0.pem() + &key, "not its first certificate's"),
    ] {
        let error = Identity::read(file(&pem).path()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
        assert!(!error.contains(secret_line), "{error}");
    }
    let error = Authorities::read(file(&key).path()).unwrap_err();
    assert!(error.to_string().contains("no CA certificates"), "{error}");
}
