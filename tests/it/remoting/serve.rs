//! `serve --remoting`, over loopback.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Message, captured, exporter, frame};
use crate::program::{self, Server};

const ACCESS_KEY: (&str, &str) = ("BROKERSTATS_REMOTING_ACCESS_KEY", "test-reader");
const SECRET_KEY: (&str, &str) = ("BROKERSTATS_REMOTING_SECRET_KEY", "throwaway-secret");

const TRAFFIC: &str = r#"
{"op":"put","topic":"orders","messages":30,"bytes":300}
{"op":"get","topic":"orders","group":"billing","messages":20,"bytes":200}"#;
const LATER_BROKERS: [&str; 2] = [
    r#"{"op":"put","topic":"orders","messages":7,"broker":"broker-b"}"#,
    r#"{"op":"put","topic":"audit","messages":2,"broker":"broker-a","cluster":"east"}"#,
];

/// The server and its first remoting address, or `None` if it refused to start.
fn start(db: &Path, flags: &[&str], variables: &[(&str, &str)]) -> Option<(Server, String)> {
    let mut command = program::command(db, &[&["serve", "--listen", "0"], flags].concat());
    command.envs(variables.iter().copied());
    spawn(command)
}

pub fn spawn(mut command: Command) -> Option<(Server, String)> {
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    let url = String::new();
    let mut server = Server { child, url };
    let mut lines = BufReader::new(server.child.stdout.take().unwrap()).lines();
    let mut after = |start| {
        Some(
            lines
                .next()?
                .unwrap()
                .strip_prefix(start)
                .unwrap()
                .to_owned(),
        )
    };
    let address = after("remoting on ")?;
    server.url = after("listening on ")?;
    Some((server, address))
}

pub struct Client(pub TcpStream);

impl Client {
    pub fn new(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        let patience = Some(Duration::from_secs(60));
        stream.set_read_timeout(patience).unwrap();
        Self(stream)
    }

    pub fn receive(&mut self) -> Message {
        let length = self.receive_length();
        self.receive_content(length)
    }

    pub fn receive_length(&mut self) -> u32 {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        u32::from_be_bytes(length)
    }

    pub fn receive_content(&mut self, length: u32) -> Message {
        let mut bytes = length.to_be_bytes().to_vec();
        let mut rest = (&self.0).take(length.into());
        rest.read_to_end(&mut bytes).unwrap();
        Message::of(&bytes)
    }

    pub fn ask(&mut self, case: &str) -> Message {
        self.0.write_all(&captured(&format!("{case}.req"))).unwrap();
        self.receive()
    }

    fn clusters(&mut self) -> Value {
        self.ask("5.3.3/frames/106-cluster-info.json").body
    }

    pub fn puts(&mut self) -> Value {
        let body = self.ask("4.9.8/frames/028-runtime-info.rocketmq").body;
        assert_eq!(exporter::faults(&body), [""; 0]);
        body["table"]["msgPutTotalTodayNow"].clone()
    }
}

fn master<'a>(clusters: &'a Value, broker: &str) -> &'a str {
    let address = &clusters["brokerAddrTable"][broker]["brokerAddrs"]["0"];
    address.as_str().expect(broker)
}

#[test]
fn each_broker_gets_a_port_when_it_appears() {
    let folder = tempfile::tempdir().unwrap();
    let (server, address) = start(&folder.path().join("s"), &["--remoting", "0"], &[]).unwrap();
    let mut client = Client::new(&address);
    assert_eq!(client.puts(), "0");
    for events in [TRAFFIC, LATER_BROKERS[0], LATER_BROKERS[1]] {
        assert_eq!(server.post(events).0, 200);
    }
    let clusters = client.clusters();
    assert_eq!(
        clusters["clusterAddrTable"],
        json!({"DefaultCluster": ["broker-a", "broker-b"], "east": ["broker-a@east"]})
    );
    assert_eq!(master(&clusters, "broker-a"), address);
    for (broker, puts) in [
        ("broker-a", "30"),
        ("broker-b", "7"),
        ("broker-a@east", "2"),
    ] {
        assert_eq!(Client::new(master(&clusters, broker)).puts(), puts);
    }
    let topics = client.ask("4.9.8/frames/206-topic-list.rocketmq").body;
    assert_eq!(topics, json!({"topicList": ["audit", "orders"]}));
    let route = client.ask("5.3.3/frames/105-route.json").body;
    let brokers = &clusters["brokerAddrTable"];
    let expected = json!([brokers["broker-a"], brokers["broker-b"]]);
    assert_eq!(route["brokerDatas"], expected);
    let groups = client.ask("5.3.3/frames/300-who-consumes.json").body;
    assert_eq!(groups, json!({"groupList": ["billing"]}));
    assert_eq!(client.ask("5.3.3/frames/105-route-missing.json").code, 17);
}

#[test]
fn only_the_exporters_connection_is_denied_what_is_not_current() {
    let folder = tempfile::tempdir().unwrap();
    let (server, address) = start(&folder.path().join("s"), &["--remoting", "0"], &[]).unwrap();
    let past = r#"
{"op":"put","topic":"orders","messages":30,"ts":TS}
{"op":"get","topic":"orders","group":"billing","messages":20,"ts":TS}"#;
    let ts = UNIX_EPOCH.elapsed().unwrap().as_secs() - 1_800;
    assert_eq!(server.post(&past.replace("TS", &ts.to_string())).0, 200);
    let request = |code: i32| {
        let fields =
            json!({"topic": "orders", "statsName": "TOPIC_PUT_NUMS", "statsKey": "orders"});
        frame(json!({"code": code, "extFields": fields}))
    };
    let ask = |client: &mut Client, code: i32| {
        client.0.write_all(&request(code)).unwrap();
        client.receive()
    };
    // A first round, in which the request for producers has not come yet.
    let mut name_server = Client::new(&address);
    let lists = [206, 106, 206].map(request).concat();
    name_server.0.write_all(&lists).unwrap();
    assert_eq!(name_server.receive().code, 0);
    let (mut exporter, mut mqadmin) = (Client::new(&address), Client::new(&address));
    let figures = [315, 300].map(request).concat();
    exporter.0.write_all(&figures).unwrap();

    assert_eq!(exporter.receive().code, 1);
    assert_eq!(exporter.receive().body, json!({"groupList": []}));
    assert_eq!(ask(&mut mqadmin, 315).body["statsHour"]["sum"], 30);
    assert_eq!(
        ask(&mut mqadmin, 300).body,
        json!({"groupList": ["billing"]})
    );
    assert_eq!(exporter.puts(), mqadmin.puts());
}

#[test]
fn ports_and_totals_are_the_same_after_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("s");
    // Below the range from which systems hand out ports, so that no other test can take them.
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let mut ports = (20_000 + (std::process::id() % 5_000) as u16..).step_by(20);
    let port = ports.find(|port| is_free(*port) && is_free(port + 10));
    let first = port.unwrap().to_string();
    let flags = ["--remoting", &first, "--remoting-advertise", "localhost"];
    let second = SocketAddr::from(([127, 0, 0, 1], port.unwrap() + 10));

    let (server, address) = start(&db, &flags, &[]).unwrap();
    assert_eq!(server.post(TRAFFIC).0, 200);
    assert_eq!(server.post(LATER_BROKERS[0]).0, 200);
    let before = Client::new(&address).clusters();
    let advertised = format!("localhost:{}", second.port());
    assert_eq!(master(&before, "broker-b"), advertised);
    drop(server);

    let (_server, address) = start(&db, &flags, &[]).unwrap();
    assert_eq!(Client::new(&second.to_string()).puts(), "7");
    let mut client = Client::new(&address);
    assert_eq!((client.clusters(), client.puts()), (before, json!("30")));
    assert_eq!(client.ask("5.3.3/frames/315-group-get-nums.json").code, 0);
}

#[test]
fn pipelined_requests_are_all_answered_but_for_the_one_way() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, address) = start(&folder.path().join("s"), &["--remoting", "0"], &[]).unwrap();
    let mut client = Client::new(&address);
    let request = |n: i64| frame(json!({"code": 206, "opaque": n, "flag": n % 2 * 2}));
    let requests: Vec<_> = (0..200).flat_map(request).collect();
    client.0.write_all(&requests).unwrap();
    for opaque in (0..200).step_by(2) {
        let reply = client.receive();
        assert_eq!((reply.opaque, reply.flag, reply.code), (opaque, 1, 0));
    }
}

#[test]
fn a_malformed_or_oversized_frame_closes_only_its_own_connection() {
    let folder = tempfile::tempdir().unwrap();
    let (_server, address) = start(&folder.path().join("s"), &["--remoting", "0"], &[]).unwrap();
    let mut bystander = Client::new(&address);
    let bad: [&[u8]; 8] = [
        b"\x00\x10\x00\x01",
        b"\xff\xff\xff\xff",
        b"\0\0\0\0",
        b"\0\0\0\x04\x00\xff\xff\xff",
        b"\0\0\0\x06\x07\0\0\x02{}",
        b"\0\0\0\x06\x00\0\0\x02{}",
        b"\0\0\0\x06\x01\0\0\x02\0\x1c",
        b"GET / HTTP/1.1\r\n\r\n",
    ];
    for bytes in bad {
        let mut client = Client::new(&address);
        client.0.write_all(bytes).unwrap();
        let end = client.0.read(&mut [0]).map_err(|error| error.kind());
        assert!(
            matches!(end, Ok(0) | Err(ErrorKind::ConnectionReset)),
            "{bytes:?}: {end:?}"
        );
        assert_eq!(bystander.puts(), "0");
    }
}

#[test]
fn with_keys_discovery_needs_a_signature_too() {
    let folder = tempfile::tempdir().unwrap();
    let (db, keys) = (folder.path().join("s"), [ACCESS_KEY, SECRET_KEY]);
    let (_server, address) = start(&db, &["--remoting", "0"], &keys).unwrap();
    let mut client = Client::new(&address);
    assert_eq!(client.ask("5.3.3/frames/106-cluster-info.json").code, 16);
    assert_eq!(client.ask("5.3.3/acl/028-bad-signature.json").code, 16);
    assert_eq!(client.ask("5.3.3/acl/028-signed.json").code, 0);
}

#[test]
fn unsafe_or_unusable_settings_are_refused_before_the_file_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("s");
    let refusal = |address: &str, variables: &[(&str, &str)]| {
        let mut command = program::command(&db, &["serve", "--listen", "0", "--remoting", address]);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        assert!(!output.status.success() && !db.exists());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal("0.0.0.0:0", &[]).contains("add --no-auth"));
    let half = refusal("0", &[SECRET_KEY]);
    assert!(half.contains("set both") && !half.contains(SECRET_KEY.1));
    assert!(refusal("0", &[ACCESS_KEY, (SECRET_KEY.0, "")]).contains("is empty"));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    assert!(refusal(&taken, &[]).contains("another address with --remoting"));
}
