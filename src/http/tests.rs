//! The server on a loopback socket, with limits small enough to reach.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::http::Request;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tower::ServiceExt;

use super::capacity::{Capacity, PermitPool};
use super::connection::{ConnectionLimits, with_write_timeout};
use super::server::serve_within;
use crate::Store;
use crate::export::exposition::DEFAULT_TEXT_BYTES;

const BRIEF: Duration = Duration::from_millis(100);
/// Only turns a hang into a failure.
const AGES: Duration = Duration::from_secs(15);
const PUT: &str = r#"{"op":"put","topic":"orders"}"#;

struct Server {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
    store: Store,
}

impl Server {
    async fn start(limits: ConnectionLimits, capacity: Capacity) -> Self {
        let store = Store::in_memory().unwrap();
        let service = super::service(&store).events("main", "a").unwrap();
        let service = service.changed(|state| state.capacity = capacity);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let shutdown = async { stopped.await.unwrap_or(()) };
        let task = tokio::spawn(serve_within(
            limits,
            listener,
            service.loopback_only(),
            shutdown,
        ));
        Self {
            address,
            stop,
            task,
            store,
        }
    }

    async fn open(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    async fn expect(&self, status: u16, request: &str) {
        let reply = rest(self.open(request).await).await;
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} ")), "{reply}");
    }
}

async fn rest(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    timeout(AGES, stream.read_to_string(&mut reply))
        .await
        .unwrap()
        .unwrap();
    reply
}

fn total(store: &Store) -> u64 {
    store
        .reader()
        .baselines(&crate::Query::new())
        .unwrap()
        .put
        .now
}

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
}

fn post(length: usize, body: &str) -> String {
    format!(
        "POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}"
    )
}

#[tokio::test]
async fn only_this_machine_is_a_host() {
    let server = Server::start(ConnectionLimits::default(), Capacity::default()).await;
    for (host, status) in [
        ("127.0.0.1:7810", 200),
        ("[::1]:7810", 200),
        ("LOCALHOST", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example:7810", 403),
    ] {
        let request = get("/api/v1/stats").replace("localhost", host);
        server.expect(status, &request).await;
    }
}

#[tokio::test]
async fn clients_past_the_connection_limit_wait_their_turn() {
    let limits = ConnectionLimits {
        connections: 4,
        ..ConnectionLimits::default()
    };
    let server = Server::start(limits, Capacity::default()).await;
    let request = post(PUT.len(), PUT);
    join_all((0..100).map(|_| server.expect(200, &request))).await;
    assert_eq!(total(&server.store), 100);
}

#[tokio::test]
async fn an_idle_connection_gives_its_turn_to_one_that_waits() {
    let limits = ConnectionLimits {
        connections: 1,
        contended_idle: BRIEF,
        head: AGES * 2,
        ..ConnectionLimits::default()
    };
    let server = Server::start(limits, Capacity::default()).await;
    let mut idle = server
        .open(&get("/live").replace("close", "keep-alive"))
        .await;
    idle.read_u8().await.unwrap();
    server.expect(200, &post(PUT.len(), PUT)).await;
    assert!(rest(idle).await.ends_with(r#"{"status":"ok"}"#));
}

#[tokio::test]
async fn a_request_that_gets_no_turn_is_refused_as_busy_and_changes_nothing() {
    let no_time = ConnectionLimits {
        turn: BRIEF,
        ..ConnectionLimits::default()
    };
    let no_room = ConnectionLimits {
        open: 2,
        ..ConnectionLimits::default()
    };
    for limits in [no_time, no_room] {
        let limits = ConnectionLimits {
            connections: 1,
            ..limits
        };
        let server = Server::start(limits, Capacity::default()).await;
        let head = post(PUT.len(), "").replace("Connection: close", "Expect: 100-continue");
        let mut busy = server.open(&head).await;
        busy.read_u8().await.unwrap();
        server.expect(503, &post(PUT.len(), PUT)).await;
        server.expect(200, &get("/health")).await;
        assert_eq!(total(&server.store), 0);
    }
}

#[tokio::test]
async fn a_client_that_stops_sending_is_let_go_and_changes_nothing() {
    let limits = ConnectionLimits {
        head: BRIEF,
        ..ConnectionLimits::default()
    };
    let capacity = Capacity {
        body_pause: BRIEF,
        ..Capacity::default()
    };
    let server = Server::start(limits, capacity).await;
    for unfinished in ["", "GET /live HT"] {
        assert_eq!(rest(server.open(unfinished).await).await, "");
    }
    let then_idle = get("/live").replace("close", "keep-alive");
    server.expect(200, &then_idle).await;
    server.expect(408, &post(PUT.len() + 1, PUT)).await;
    assert_eq!(total(&server.store), 0);
}

#[tokio::test]
async fn a_write_to_a_client_that_stops_reading_fails() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let _client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    let (mut stream, _) = listener.accept().await.unwrap();
    let (mut endless, mut stream) = (tokio::io::repeat(0), with_write_timeout(&mut stream, BRIEF));
    let outcome = timeout(AGES, tokio::io::copy(&mut endless, &mut stream)).await;
    assert_eq!(
        outcome.unwrap().unwrap_err().kind(),
        std::io::ErrorKind::TimedOut
    );
}

#[tokio::test]
async fn a_client_that_sends_all_of_an_oversized_body_still_reads_the_refusal() {
    let server = Server::start(ConnectionLimits::default(), Capacity::default()).await;
    let body = " ".repeat(17 << 20);
    server.expect(413, &post(body.len(), &body)).await;
}

#[tokio::test]
async fn probes_and_small_writes_pass_when_queries_and_large_bodies_are_at_their_limit() {
    let pool = PermitPool::new("places", 1, BRIEF);
    let capacity = Capacity {
        queries: pool.clone(),
        request_bytes: pool.clone(),
        ..Capacity::default()
    };
    let server = Server::start(ConnectionLimits::default(), capacity).await;
    let large = PUT.to_owned() + &" ".repeat(100_000);
    let held = pool.take(1).await.unwrap();
    server.expect(503, &get("/api/v1/daily")).await;
    server.expect(503, &post(large.len(), &large)).await;
    for request in [get("/live"), get("/health"), post(PUT.len(), PUT)] {
        server.expect(200, &request).await;
    }
    drop(held);
    server.expect(200, &post(large.len(), &large)).await;
    server.expect(200, &get("/api/v1/daily")).await;
    assert_eq!(total(&server.store), 2);
}

#[tokio::test]
async fn a_scrape_waits_for_room_and_then_keeps_only_what_its_text_takes() {
    let pool = PermitPool::new("bytes", 128 << 20, BRIEF);
    let capacity = Capacity {
        scrape_bytes: pool.clone(),
        ..Capacity::default()
    };
    let store = Store::in_memory().unwrap();
    let service = super::service(&store).changed(|state| state.capacity = capacity);
    let scrape = async || {
        let request = Request::get("/metrics").body(Body::empty()).unwrap();
        Body::new(service.clone().oneshot(request).await.unwrap().into_body())
    };
    let has_errors = async |body, count| {
        let text = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let line = format!("\nbrokerstats_scrape_errors {count}\n");
        str::from_utf8(&text).unwrap().contains(&line)
    };
    let another_under_way = pool.take(DEFAULT_TEXT_BYTES).await.unwrap();
    assert!(has_errors(scrape().await, 1).await);
    drop(another_under_way);
    let unsent = scrape().await;
    assert!(has_errors(scrape().await, 0).await);
    assert!(pool.take(usize::MAX).await.is_err());
    assert!(has_errors(unsent, 0).await);
    assert!(pool.take(usize::MAX).await.is_ok());
}

#[tokio::test]
async fn shutdown_finishes_a_request_under_way_and_gives_up_on_a_stalled_one() {
    let capacity = Capacity {
        body_pause: AGES * 2,
        ..Capacity::default()
    };
    let server = Server::start(ConnectionLimits::default(), capacity).await;
    let head = post(PUT.len(), "").replace("Connection: close", "Expect: 100-continue");
    let (mut busy, mut stalled) = (server.open(&head).await, server.open(&head).await);
    for stream in [&mut busy, &mut stalled] {
        let mut go_on = *b"HTTP/1.1 100 Continue\r\n\r\n";
        stream.read_exact(&mut go_on).await.unwrap();
    }
    server.stop.send(()).unwrap();
    busy.write_all(PUT.as_bytes()).await.unwrap();
    assert!(rest(busy).await.ends_with(r#"{"accepted":1}"#));
    timeout(AGES, server.task).await.unwrap().unwrap();
    assert_eq!(rest(stalled).await, "");
    assert_eq!(total(&server.store), 1);
}

/// The test's runtime has one thread, so nothing would be answered if a query ran on it.
#[tokio::test]
async fn a_query_that_blocks_holds_up_nothing_else() {
    let capacity = Capacity::default();
    let queries = capacity.queries.clone();
    let server = Server::start(ConnectionLimits::default(), capacity).await;
    let (release, released) = std::sync::mpsc::channel();
    let blocked = queries.run(move || Ok(released.recv_timeout(AGES)));
    let others = async {
        for request in [get("/live"), get("/api/v1/daily"), post(PUT.len(), PUT)] {
            server.expect(200, &request).await;
        }
        release.send(()).unwrap();
    };
    let (outcome, ()) = tokio::join!(biased; blocked, others);
    assert_eq!(outcome.unwrap().0, Ok(()));
}
