//! Discovery, ACL, and what is said of a node that fails.

use std::io;
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::rig::BOOT_MS;
use super::*;
use crate::model::Role;
use crate::rocketmq::wire::Credentials;

const ACCOUNT: (&str, &str) = ("test-reader", "throwaway-secret");

/// What every test of the process has logged since [`listen`].
static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn listen() {
    static ONCE: Once = Once::new();
    let subscriber = tracing_subscriber::fmt().with_writer(|| LogWriter);
    ONCE.call_once(|| subscriber.with_max_level(tracing::Level::TRACE).init());
}

fn logged(text: &str) -> usize {
    let log = String::from_utf8_lossy(&LOG.lock()).into_owned();
    log.lines().filter(|line| line.contains(text)).count()
}

#[tokio::test]
async fn signed_requests_are_accepted_by_both_kinds_of_acl() {
    for version in [V4, V5] {
        let credentials = Credentials::new(ACCOUNT.0, ACCOUNT.1).ok();
        let mut rig = Rig::with(version, |settings| settings.credentials = credentials);
        rig.master.process().account = Some(ACCOUNT);
        rig.send_at("orders", 0, 40, NOON - HOUR);
        rig.round().await;
        assert_eq!((rig.node("broker-a", 0).reason, rig.puts()), (None, 40));
    }
}

#[tokio::test]
async fn a_wrong_key_shows_as_refused_not_idle_and_its_secret_shows_nowhere() {
    const SECRET: &str = "not-the-secret";
    listen();
    for (version, key, cause) in [
        (V4, Some("test-nobody"), "No acl config for"),
        (V4, Some(ACCOUNT.0), "Check signature failed"),
        (V4, None, "No accessKey is configured"),
        (V5, Some("test-nobody"), "is not found"),
        (V5, Some(ACCOUNT.0), "check signature failed"),
        (V5, None, "username cannot be null"),
    ] {
        let credentials = key.map(|key| Credentials::new(key, SECRET).unwrap());
        let mut rig = Rig::with(version, |settings| settings.credentials = credentials);
        rig.master.process().account = Some(ACCOUNT);
        rig.round().await;
        rig.poll().await;

        let node = rig.node("broker-a", 0);
        assert_eq!((node.state, node.last_poll), (NodeState::Refused, None));
        assert!(node.reason.as_ref().unwrap().contains(cause), "{node:?}");
        let today = rig.day(MONDAY).coverage;
        assert_eq!((today.observed_seconds, today.estimated_seconds), (0, 0));
        assert!(logged(cause) > 0);
        let file = String::from_utf8_lossy(&rig.disk.bytes()).into_owned();
        let said = format!("{node:?} {:?} {:?}", rig.settings, rig.master.line());
        assert!(!file.contains(SECRET) && !said.contains(SECRET));
    }
    assert_eq!(logged(SECRET), 0);
}

#[tokio::test]
async fn a_failure_is_logged_when_it_starts_and_when_it_ends() {
    listen();
    let mut rig = Rig::new(V5);
    let node = Node::start("broker-flaky", V5, BOOT_MS);
    (0..20).for_each(|n| node.messages().set_queues(&format!("topic-{n}"), 1));
    rig.names.list("broker-flaky", &[(0, node.address())]);
    rig.round().await;
    let before = logged("broker-flaky");
    for (busy_at, lines) in [(Some(code::TOPICS), 1), (None, 2)] {
        node.process().busy_at = busy_at;
        for _ in 0..3 {
            rig.poll().await;
        }
        assert_eq!(logged("broker-flaky") - before, lines);
    }
}

#[tokio::test]
async fn each_node_shows_its_address_role_version_and_last_good_poll() {
    let mut rig = Rig::new(V4);
    let slave = rig.master.replica(BOOT_MS + 1);
    let nodes = [(0, rig.master.address()), (2, slave.address())];
    rig.names.list("broker-a", &nodes);
    rig.round().await;
    slave.line().is_down = true;
    rig.poll().await;
    let expected = [
        (Role::Master, NodeState::Ok, NOON + 15),
        (Role::Slave, NodeState::Unreachable, NOON),
    ];
    for ((id, address), expected) in nodes.into_iter().zip(expected) {
        let node = rig.node("broker-a", id);
        let last_poll = node.last_poll.unwrap().unix_seconds();
        assert_eq!((node.role, node.state, last_poll), expected);
        assert_eq!(node.reason.is_some(), node.state != NodeState::Ok);
        assert_eq!(node.address, address);
        assert_eq!(
            node.version
                .unwrap()
                .replace('_', ".")
                .trim_start_matches('V'),
            "4.9.8"
        );
    }
}

#[tokio::test]
async fn an_advertised_address_that_cannot_be_reached_is_named_in_the_reason() {
    // Bound, so that it is nobody else's, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap().to_string();
    let mut rig = Rig::new(V5);
    rig.names.list("broker-b", &[(0, address.clone())]);
    rig.round().await;
    let node = rig.node("broker-b", 0);
    assert_eq!(node.state, NodeState::Unreachable);
    assert!(node.reason.as_ref().unwrap().contains(&address), "{node:?}");
    assert_eq!(rig.node("broker-a", 0).state, NodeState::Ok);
}

#[tokio::test]
async fn a_broker_that_never_answers_is_unreachable_after_the_time_out() {
    let mut rig = Rig::with(V5, |settings| settings.request_timeout = span(1));
    rig.master.line().hangs_at = Some(code::TOPIC_OFFSETS);
    // On a busy machine even the name server can take that long.
    for _ in 0..10 {
        if rig.master.line().requests.is_empty() {
            rig.poll().await;
        }
    }
    let node = rig.node("broker-a", 0);
    assert_eq!(node.state, NodeState::Unreachable);
    assert!(node.reason.as_ref().unwrap().contains("1s"), "{node:?}");
}

#[tokio::test]
async fn a_broker_that_leaves_the_name_server_is_gone_until_it_is_back() {
    for restarts_collector in [false, true] {
        let mut rig = Rig::watching(V5).await;
        let other = Node::start("broker-b", V5, BOOT_MS);
        rig.names.list("broker-b", &[(0, other.address())]);
        rig.names.list("broker-a", &[]);
        if restarts_collector {
            rig.kill();
        }
        rig.poll().await;
        let node = rig.node("broker-a", 0);
        assert_eq!(
            node.state,
            NodeState::Gone,
            "restarted: {restarts_collector}"
        );
        assert!(node.reason.unwrap().contains("name server"));

        rig.send("orders", 0, 40);
        rig.names.list("broker-a", &[(0, rig.master.address())]);
        rig.poll().await;
        let node = rig.node("broker-a", 0);
        assert_eq!((node.state, node.reason), (NodeState::Ok, None));
        assert_eq!(rig.puts(), 40);
    }
}

#[tokio::test]
async fn known_brokers_are_still_polled_while_no_name_server_answers() {
    let mut rig = Rig::watching(V4).await;
    rig.names.line().is_down = true;
    rig.send("orders", 0, 40);
    rig.poll().await;
    assert_eq!(
        (rig.node("broker-a", 0).state, rig.puts()),
        (NodeState::Ok, 40)
    );
}

#[tokio::test]
async fn a_name_server_that_is_down_or_has_just_started_hides_no_broker() {
    let (down, empty) = (NameServer::start(), NameServer::start());
    down.line().is_down = true;
    let mut rig = Rig::with(V5, |settings| {
        let others = [down.address(), empty.address()];
        settings.name_servers.splice(..0, others);
    });
    rig.round().await;
    rig.send("orders", 0, 40);
    rig.poll().await;
    assert_eq!(rig.puts(), 40);
}

#[tokio::test]
async fn an_alias_replaces_the_clusters_name() {
    let mut rig = Rig::with(V5, |settings| settings.alias = Some("east".to_owned()));
    rig.master.messages().set_queues("DefaultCluster", 1);
    rig.round().await;
    rig.send("orders", 0, 40);
    rig.send("DefaultCluster", 0, 1);
    rig.poll().await;
    let brokers = rig.reader().brokers(&Query::new()).unwrap();
    let clusters = Vec::from_iter(brokers.iter().map(|broker| &broker.cluster));
    assert_eq!(clusters, ["east"]);
    assert_eq!(rig.puts(), 40);
}

#[tokio::test]
async fn an_address_that_has_passed_to_another_broker_adds_nothing() {
    let mut rig = Rig::watching(V5).await;
    let other = Node::start("broker-b", V5, NOON * 1_000 + 1);
    other.messages().set_queues("orders", 4);
    other.messages().send("orders", 0, 900, (NOON + 1) * 1_000);
    other.process().gets = 900;
    rig.names.list("broker-a", &[(0, other.address())]);
    rig.poll().await;
    assert_eq!(rig.totals(), (0, 0));
    assert!(rig.node("broker-a", 0).reason.unwrap().contains("broker-b"));
}

#[tokio::test]
async fn a_second_cluster_with_the_same_names_is_collected_only_under_an_alias() {
    let mut rig = Rig::watching(V5).await;
    let (names, twin) = (NameServer::start(), Node::start("broker-a", V5, BOOT_MS));
    names.list("broker-a", &[(0, twin.address())]);
    twin.messages().set_queues("orders", 4);
    twin.messages()
        .send("orders", 0, 900, (NOON - HOUR) * 1_000);
    for (alias, puts) in [(None, 0), (Some("west".to_owned()), 900)] {
        let settings = CollectorSettings {
            name_servers: vec![names.address()],
            alias,
            ..rig.settings.clone()
        };
        let mut second = Stepper::new(Arc::clone(&rig.store.engine), settings);
        second.round().await;
        rig.poll().await;
        assert_eq!(rig.puts(), puts);
    }
}
