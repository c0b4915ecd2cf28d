use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex, split};
use tokio::net::TcpStream;

use super::connection::{Outgoing, answer_requests};
use super::recognizer::{ExporterActivity, Recognizer};
use super::*;
use crate::model::{BrokerName, RuntimeTable};
use crate::rocketmq::responder::{Responder, ServedNode};
use crate::rocketmq::wire::{Frame, read_frame};
use crate::storage::Submission;
use crate::store::Store;

/// How a conversation ends with a client that sends `bytes` and then neither sends nor reads.
async fn with_silent_client(bytes: &[u8], limits: &RemotingLimits) -> Result<()> {
    let (mut client, server) = duplex(1_024);
    client.write_all(bytes).await.unwrap();
    let respond = async |request, _| {
        let reply = Outgoing::admit(&request, vec![0; 2_048], limits).await;
        reply.map(Some)
    };
    let store = Store::in_memory()?;
    let (activity, responder) = (ExporterActivity::default(), Responder::new(store.reader()));
    let recognizer = Recognizer::new(&activity, &responder);
    answer_requests(split(server), limits, recognizer, respond).await
}

#[tokio::test]
async fn idle_and_stalled_clients_are_let_go() {
    let mut limits = RemotingLimits::default();
    (limits.idle, limits.transfer) = (Duration::ZERO, Duration::MAX);
    with_silent_client(&[], &limits).await.unwrap();

    (limits.idle, limits.transfer) = (Duration::MAX, Duration::ZERO);
    let request = Frame::default().encode().unwrap();
    for (sent, action) in [
        (&request[..9], "read a request"),
        (&request, "send a reply"),
    ] {
        let error = with_silent_client(sent, &limits).await.unwrap_err();
        let expected = format!("cannot {action}: the client has stalled");
        assert_eq!(error.to_string(), expected);
    }
}

fn serve(store: &Store, limits: RemotingLimits) -> SocketAddr {
    let flags = Remoting {
        remoting: Some("0".to_owned()),
        remoting_advertise: None,
    };
    let bound = flags.bind(false).unwrap().unwrap();
    let address = bound.address;
    let server = Server::new(bound, store.reader(), limits).unwrap();
    tokio::spawn(server.run(std::future::pending()));
    address
}

async fn ask(address: &str, code: i32) -> Value {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let request = Frame {
        code,
        ..Frame::default()
    };
    stream.write_all(&request.encode().unwrap()).await.unwrap();
    let reply = read_frame(&mut stream, usize::MAX).await.unwrap().unwrap();
    serde_json::from_slice(&reply.body).unwrap()
}

#[tokio::test]
async fn a_slave_with_a_runtime_table_answers_with_it_on_its_own_port() {
    let store = Store::in_memory().unwrap();
    let mut submission = Submission::default();
    let table = RuntimeTable {
        at_ms: 0,
        values: [("getTransferredTps".to_owned(), "1.5 2.5 3.5".to_owned())].into(),
    };
    let slave = (BrokerName::new("c", "b").unwrap(), 1);
    submission.batch.declare(store.engine.profile(&slave.0));
    submission.batch.runtimes.insert(slave, table);
    store.engine.submit(submission).unwrap();

    let clusters = ask(&serve(&store, RemotingLimits::default()).to_string(), 106).await;
    for (node, rate) in [("0", "0.0 0.0 0.0"), ("1", "1.5 2.5 3.5")] {
        let address = &clusters["brokerAddrTable"]["b"]["brokerAddrs"][node];
        let body = ask(address.as_str().unwrap(), 28).await;
        assert_eq!(body["table"]["getTransferedTps"], rate);
    }
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_until_another_ends() {
    let store = Store::in_memory().unwrap();
    let limits = RemotingLimits {
        connections: 1,
        ..RemotingLimits::default()
    };
    let address = serve(&store, limits);
    let served = async || {
        let mut stream = TcpStream::connect(address).await.unwrap();
        let _ = stream.write_all(&Frame::default().encode().unwrap()).await;
        let reply = read_frame(&mut stream, 1_024).await;
        matches!(reply, Ok(Some(_))).then_some(stream)
    };

    let mut first = served().await.unwrap();
    assert!(served().await.is_none());
    first.shutdown().await.unwrap();
    assert_eq!(first.read(&mut [0]).await.unwrap(), 0);
    assert!(served().await.is_some());
}

#[test]
fn no_usual_port_is_shared_or_is_the_vip_port_of_another() {
    let broker = BrokerName::new("c", "b").unwrap();
    let port = |first, index, node| {
        let broker = broker.clone();
        let place = ServedNode {
            index,
            broker,
            node,
        };
        ports::usual_port(first, &place)
    };
    let all: Vec<_> = (0..2)
        .flat_map(|index| (0..6).filter_map(move |node| port(100, index, node)))
        .collect();
    assert_eq!(all, [100, 103, 106, 109, 110, 113, 116, 119]);
    assert!(all.iter().all(|port| !all.contains(&(port - 2))));
    assert_eq!(port(65_530, 1, 0), None);
}

#[test]
fn an_advertised_host_has_no_port() {
    for (given, host) in [("mq.test", "mq.test"), ("::1", "[::1]"), ("[::1]", "[::1]")] {
        assert_eq!(parse_host(given).unwrap(), host);
    }
    for bad in ["", "mq.test:9876", "0.0.0.0", "a b"] {
        assert!(parse_host(bad).is_err(), "{bad}");
    }
}
