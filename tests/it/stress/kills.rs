//! Clients post and retry while the server is killed again and again.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use brokerstats::{Query, Reader, Step};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::client::Client;
use super::setting;
use crate::program::{self, Server};

const CLIENTS: u64 = 4;
const TOPICS: u64 = 3;
/// Then the store is checked and a new one begun, so that creation is often cut too.
const ROUNDS_PER_STORE: u64 = 10;
const DAY: u64 = 86_400;
/// Far enough back for the next start to seal an hour, a day and a month.
const AGES: [u64; 5] = [0, 0, 3 * 3_600, 2 * DAY, 70 * DAY];
const FLAGS: [&str; 6] = [
    "--zone",
    "UTC",
    "--keep-minutes",
    "100d",
    "--log-level",
    "warn",
];

#[test]
fn totals_equal_what_was_sent_however_often_the_server_is_killed() {
    let rounds = setting("BROKERSTATS_KILL_ROUNDS", 2 * ROUNDS_PER_STORE);
    let seed = setting("BROKERSTATS_KILL_SEED", 1);
    let mut killer = Killer {
        random: seeded(seed),
        start_up: Duration::from_millis(30),
        tally: Tally::default(),
    };
    for first in (0..rounds).step_by(ROUNDS_PER_STORE as usize) {
        killer.wear_out_a_store(ROUNDS_PER_STORE.min(rounds - first));
    }
    println!("seed {seed}, {rounds} rounds: {:?}", killer.tally);
    assert!(killer.tally.retries > 0, "no kill met a request");
}

fn seeded(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

#[derive(Debug, Default)]
struct Tally {
    kills_while_starting: u64,
    /// Only its key keeps the retry of such a request from counting twice.
    kills_between_commit_and_answer: u64,
    requests: u64,
    retries: u64,
}

struct Killer {
    random: TestRng,
    /// How long the last whole start took.
    start_up: Duration,
    tally: Tally,
}

impl Killer {
    fn wear_out_a_store(&mut self, rounds: u64) {
        let folder = tempfile::tempdir().unwrap();
        let db = folder.path().join("stats.redb");
        let mut senders: Vec<_> = (0..CLIENTS)
            .map(|id| Sender::new(id, seeded(self.random.random())))
            .collect();
        for round in 0..rounds {
            if round == 0 || self.random.random_ratio(1, 5) {
                self.kill_while_starting(&db);
            } else {
                self.kill_while_serving(&db, &mut senders);
            }
        }
        let server = Server::start(&db, &FLAGS);
        for sender in &mut senders {
            assert!(sender.deliver(&mut Client::connect(&server.url)));
            self.tally.requests += sender.requests;
            self.tally.retries += sender.attempts - sender.requests;
        }
        assert_eq!(server.get("/health").0, 200);
        drop(server);
        let puts: Vec<_> = senders.into_iter().flat_map(|one| one.stored).collect();
        assert_holds_exactly(&Reader::open(&db).unwrap(), &puts);
    }

    fn kill_while_starting(&mut self, db: &Path) {
        let arguments = [&["serve", "--listen", "127.0.0.1:0"], &FLAGS[..]].concat();
        let mut command = program::command(db, &arguments);
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(self.start_up.mul_f64(self.random.random()));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "it ended by itself");
        self.tally.kills_while_starting += 1;
    }

    fn kill_while_serving(&mut self, db: &Path, senders: &mut [Sender]) {
        let began = Instant::now();
        let mut server = Server::start(db, &FLAGS);
        self.start_up = began.elapsed();
        thread::scope(|scope| {
            for sender in senders.iter_mut() {
                // Never connecting after the kill, it cannot reach the port's next owner.
                let mut client = Client::connect(&server.url);
                scope.spawn(move || while sender.deliver(&mut client) {});
            }
            thread::sleep(Duration::from_micros(self.random.random_range(0..80_000)));
            server.child.kill().unwrap();
        });
        assert_eq!(server.child.wait().unwrap().code(), None);

        let answered = messages(senders.iter().flat_map(|one| &one.stored));
        let in_doubt = messages(senders.iter().flat_map(|one| &one.unanswered));
        let held = held_messages(&Reader::open(db).unwrap());
        assert!(
            (answered..=answered + in_doubt).contains(&held),
            "{held} messages are held, {answered} answered and {in_doubt} in doubt"
        );
        self.tally.kills_between_commit_and_answer += u64::from(held > answered);
    }
}

struct Put {
    topic: u64,
    at: u64,
    messages: u64,
}

struct Sender {
    id: u64,
    random: TestRng,
    stored: Vec<Put>,
    unanswered: Vec<Put>,
    requests: u64,
    attempts: u64,
}

impl Sender {
    fn new(id: u64, random: TestRng) -> Self {
        Self {
            id,
            random,
            stored: Vec::new(),
            unanswered: Vec::new(),
            requests: 0,
            attempts: 0,
        }
    }

    /// Sends the unanswered request, or else a new one, and says whether an answer came.
    fn deliver(&mut self, client: &mut Client) -> bool {
        if self.unanswered.is_empty() {
            self.compose();
        }
        let mut body = String::new();
        for put in &self.unanswered {
            let (topic, messages, at) = (put.topic, put.messages, put.at);
            let fields = format!(r#""topic":"t{topic}","messages":{messages},"ts":{at}"#);
            writeln!(body, r#"{{"op":"put",{fields}}}"#).unwrap();
        }
        self.attempts += 1;
        let Ok(answer) = client.post(&format!("{}-{}", self.id, self.requests), &body) else {
            return false;
        };
        let accepted = format!(r#"{{"accepted":{}}}"#, self.unanswered.len());
        assert_eq!(answer, (200, accepted));
        self.stored.append(&mut self.unanswered);
        true
    }

    fn compose(&mut self) {
        let (now, random) = (UNIX_EPOCH.elapsed().unwrap().as_secs(), &mut self.random);
        self.requests += 1;
        for _ in 0..random.random_range(1..=6) {
            self.unanswered.push(Put {
                topic: random.random_range(0..TOPICS),
                at: now - AGES[random.random_range(0..AGES.len())] - random.random_range(0..300),
                messages: random.random_range(1..1_000),
            });
        }
    }
}

fn messages<'a>(puts: impl IntoIterator<Item = &'a Put>) -> u64 {
    puts.into_iter().map(|put| put.messages).sum()
}

fn held_messages(reader: &Reader) -> u64 {
    reader.baselines(&Query::new()).unwrap().put.now
}

fn time(unix: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(unix)
}

fn assert_holds_exactly(reader: &Reader, puts: &[Put]) {
    assert_eq!(held_messages(reader), messages(puts));
    let mut lifetime = BTreeMap::<String, (u64, u64)>::new();
    let mut days = BTreeMap::<(u64, u64), Vec<&Put>>::new();
    for put in puts {
        add(lifetime.entry(format!("t{}", put.topic)).or_default(), put);
        days.entry((put.topic, put.at / DAY)).or_default().push(put);
    }
    let listed = reader.series("TOPIC_PUT_NUMS", &Query::new()).unwrap();
    let listed = listed.series.into_iter();
    let listed: BTreeMap<_, _> = listed.map(|one| (one.key, pair(one.figure))).collect();
    assert_eq!(listed, lifetime);

    for ((topic, day), puts) in days {
        for (step, seconds) in [(Step::Minute, 60), (Step::Hour, 3_600), (Step::Day, DAY)] {
            let mut sent = BTreeMap::<u64, (u64, u64)>::new();
            for put in &puts {
                add(sent.entry(put.at / seconds * seconds).or_default(), put);
            }
            let query = Query::new().key(format!("t{topic}")).step(step);
            let query = query.from(time(day * DAY)).to(time((day + 1) * DAY));
            let points = reader.history("TOPIC_PUT_NUMS", &query).unwrap().points;
            let held: BTreeMap<_, _> = points
                .iter()
                .map(|point| (point.start.unix_seconds() as u64, pair(point.figure)))
                .filter(|(_, figure)| *figure != (0, 0))
                .collect();
            assert_eq!(held, sent, "t{topic} by {step}");
        }
    }
}

fn add((sum, times): &mut (u64, u64), put: &Put) {
    *sum += put.messages;
    *times += 1;
}

fn pair(figure: brokerstats::Figure) -> (u64, u64) {
    (figure.value.unwrap(), figure.times.unwrap())
}
