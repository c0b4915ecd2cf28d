//! The clock is paused, so each wait is exact and takes no real time.

use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
use tokio::time::sleep;

use super::Caller::{Exporter, Other};
use super::*;
use crate::rocketmq::wire::{Credentials, read_frame};
use crate::store::Store;

const CLUSTERS: i32 = GET_BROKER_CLUSTER_INFO;
const TOPICS: i32 = GET_ALL_TOPIC_LIST_FROM_NAMESERVER;
const ROUTE: i32 = GET_ROUTEINFO_BY_TOPIC;
const PRODUCERS: i32 = GET_ALL_PRODUCER_INFO;
const RATES: i32 = VIEW_BROKER_STATS_DATA;
const NO_WAIT: Duration = Duration::ZERO;
/// The time between two requests of one round.
const STEP: Duration = Duration::from_millis(40);

struct Rig {
    activity: ExporterActivity,
    responder: Responder,
    _store: Store,
}

struct Connection<'a> {
    client: DuplexStream,
    incoming: Incoming<DuplexStream>,
    recognizer: Recognizer<'a>,
}

impl Rig {
    fn new(credentials: Option<Credentials>) -> Self {
        let store = Store::in_memory().unwrap();
        Self {
            activity: ExporterActivity::default(),
            responder: Responder::new(store.reader()).with_credentials(credentials),
            _store: store,
        }
    }

    fn connect(&self) -> Connection<'_> {
        let (client, server) = duplex(1 << 20);
        Connection {
            client,
            incoming: Incoming::new(server),
            recognizer: Recognizer::new(&self.activity, &self.responder),
        }
    }

    /// An exporter's connection to the name server, in a round that has just begun.
    async fn begin_round(&self) -> Connection<'_> {
        let mut exporter = self.connect();
        assert_eq!(exporter.ask(TOPICS, &LISTS).await.0, Exporter);
        exporter
    }
}

fn request(code: i32) -> Frame {
    Frame {
        code,
        ..Frame::default()
    }
}

impl Connection<'_> {
    /// Who is taken to have sent a request that has this number, with none behind it.
    async fn ask_numbered(&mut self, code: i32, opaque: i32) -> Caller {
        let request = Frame {
            opaque,
            ..request(code)
        };
        self.recognizer.caller(&request, &mut self.incoming).await
    }

    /// Who is taken to have sent a request, and after how long, if those `behind` it come a
    /// [`STEP`] apart. Each of them must still be there to read afterwards.
    async fn ask(&mut self, code: i32, behind: &[i32]) -> (Caller, Duration) {
        let start = Instant::now();
        let recognize = async {
            let request = request(code);
            let caller = self.recognizer.caller(&request, &mut self.incoming).await;
            (caller, start.elapsed())
        };
        let send = async {
            for code in behind {
                let bytes = request(*code).encode().unwrap();
                let (first, second) = bytes.split_at(bytes.len() / 2);
                self.client.write_all(first).await.unwrap();
                sleep(STEP).await;
                self.client.write_all(second).await.unwrap();
            }
        };
        let (outcome, ()) = tokio::join!(recognize, send);
        for code in behind {
            let next = read_frame(&mut self.incoming, usize::MAX).await;
            assert_eq!(next.unwrap().unwrap().code, *code);
        }
        outcome
    }
}

#[tokio::test(start_paused = true)]
async fn the_exporter_is_known_before_its_first_answer_in_any_order_of_its_tasks() {
    let rig = Rig::new(None);
    for order in 0..8 {
        let [a, b, c] = [0, 1, 2].map(|place| LISTS[order >> place & 1]);
        let outcome = rig.connect().ask(a, &[ROUTE, b, c]).await;
        assert_eq!(outcome, (Exporter, STEP * 3), "{a} {b} {c}");
    }
    let outcome = rig.connect().ask(CLUSTERS, &[PRODUCERS]).await;
    assert_eq!(outcome, (Exporter, STEP));
}

#[tokio::test(start_paused = true)]
async fn the_list_that_the_exporter_asks_for_at_its_start_does_not_hide_it() {
    let rig = Rig::new(None);
    let mut exporter = rig.connect();
    assert_eq!(exporter.ask(CLUSTERS, &[]).await, (Other, LIST_WAIT));
    assert_eq!(exporter.ask(TOPICS, &LISTS).await, (Exporter, STEP * 2));
    sleep(Duration::from_secs(60)).await;
    for code in [CLUSTERS, ROUTE, RATES] {
        assert_eq!(exporter.ask(code, &[]).await, (Exporter, NO_WAIT));
    }
}

#[tokio::test(start_paused = true)]
async fn the_exporters_first_request_to_a_broker_waits_for_its_other_tasks() {
    let rig = Rig::new(None);
    let mut name_server = rig.begin_round().await;
    for first in FIGURES {
        for next in [PRODUCERS, RATES] {
            // The broker appears long after the exporter was recognized.
            sleep(Duration::from_secs(60)).await;
            name_server.ask(CLUSTERS, &[]).await;
            assert_eq!(rig.connect().ask(first, &[next]).await, (Exporter, STEP));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_round_is_followed_from_broker_to_broker_however_long_it_takes() {
    let rig = Rig::new(None);
    let outcome = rig.connect().ask(PRODUCERS, &[]).await;
    assert_eq!(outcome, (Exporter, NO_WAIT));
    for _ in 0..3 {
        sleep(BROKER_WAIT - STEP).await;
        assert_eq!(rig.connect().ask(RATES, &[RATES]).await.0, Exporter);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_awaits_each_answer_is_never_taken_for_the_exporter_and_soon_stops_waiting() {
    let rig = Rig::new(None);
    rig.begin_round().await;
    let mut tool = rig.connect();
    assert_eq!(tool.ask(RATES, &[ROUTE]).await, (Other, BROKER_WAIT));
    assert_eq!(tool.ask(RATES, &[]).await, (Other, NO_WAIT));
    assert_eq!(tool.ask(ROUTE, &[]).await, (Other, NO_WAIT));
    for _ in 0..LIST_WAITS {
        assert_eq!(tool.ask(TOPICS, &[ROUTE, ROUTE]).await, (Other, LIST_WAIT));
    }
    assert_eq!(tool.ask(TOPICS, &[]).await, (Other, NO_WAIT));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_connects_between_rounds_may_overlap_figures_and_two_lists() {
    let rig = Rig::new(None);
    let mut exporter = rig.begin_round().await;
    sleep(BROKER_WAIT).await;
    // The rest of a long round does not count.
    exporter.ask(RATES, &[]).await;
    let mut client = rig.connect();
    rig.begin_round().await;
    assert_eq!(client.ask(RATES, &[RATES]).await, (Other, NO_WAIT));
    let outcome = client.ask(CLUSTERS, &[CLUSTERS, RATES, RATES]).await;
    assert_eq!(outcome, (Other, LIST_WAIT));
}

#[tokio::test(start_paused = true)]
async fn requests_that_are_not_signed_with_the_keys_make_nobody_wait() {
    let rig = Rig::new(Some(Credentials::new("reader", "secret").unwrap()));
    for code in [PRODUCERS, TOPICS] {
        assert_eq!(rig.connect().ask(code, &LISTS).await, (Other, NO_WAIT));
    }
    assert_eq!(*rig.activity.last.lock(), None);
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_when_the_client_has_left_or_has_filled_the_buffer() {
    let rig = Rig::new(None);
    let mut gone = rig.connect();
    gone.client.shutdown().await.unwrap();
    assert_eq!(gone.ask(TOPICS, &[]).await, (Other, NO_WAIT));

    let (mut client, mut large) = (rig.connect(), request(TOPICS));
    large.body = (0..100_000).map(|n| (n % 251) as u8).collect();
    let bytes = large.encode().unwrap();
    client.client.write_all(&bytes).await.unwrap();
    assert_eq!(client.ask(TOPICS, &[]).await, (Other, NO_WAIT));
    let read = read_frame(&mut client.incoming, usize::MAX).await;
    assert_eq!(read.unwrap().unwrap().body, large.body);
}

#[tokio::test(start_paused = true)]
async fn a_round_that_outlasts_a_restart_is_known_on_every_connection_until_the_next() {
    // Java's counter wraps to negative numbers.
    for number in [100, 50_000, i32::MAX] {
        let rig = Rig::new(None);
        let (mut name_server, mut broker) = (rig.connect(), rig.connect());
        name_server.ask_numbered(ROUTE, number).await;
        let later = number.wrapping_add(2);
        for code in FIGURES {
            assert_eq!(name_server.ask_numbered(code, later).await, Exporter);
            assert_eq!(broker.ask_numbered(code, later).await, Exporter);
        }
        assert_eq!(rig.connect().ask_numbered(RATES, 12).await, Other);
        sleep(Duration::from_secs(65)).await;
        assert_eq!(broker.ask_numbered(RATES, later).await, Exporter);
        sleep(Duration::from_secs(10)).await;
        assert_eq!(broker.ask_numbered(RATES, later).await, Other);
    }
}

#[tokio::test(start_paused = true)]
async fn high_numbers_alone_are_no_resumed_round() {
    let rig = Rig::new(None);
    // `mqadmin` opens with a low number, and `statsAll` goes on to high ones.
    let mut tool = rig.connect();
    tool.ask_numbered(ROUTE, 4).await;
    tool.ask_numbered(ROUTE, 5_000).await;
    assert_eq!(rig.connect().ask_numbered(RATES, 5_002).await, Other);

    let rig = Rig::new(Some(Credentials::new("reader", "secret").unwrap()));
    rig.connect().ask_numbered(ROUTE, 0x7000).await;
    let later = Frame {
        opaque: 0x7002,
        ..request(RATES)
    };
    assert!(!rig.activity.resumed_round.includes(&later), "unsigned");
}
