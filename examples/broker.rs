//! A small threaded broker that embeds the store and mounts the API under `/stats`.
//!
//! ```sh
//! cargo run --example broker -- [FILE [SECONDS]]
//! ```
//!
//! It ends by itself. Run it twice, and the counts go on from where they were.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use brokerstats::{Broker, Store};

const TOPICS: [(&str, &str); 3] = [
    ("orders", "billing"),
    ("payments", "ledger"),
    ("audit", "archive"),
];
const MESSAGES_A_SECOND: u32 = 100;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let file = arguments
        .next()
        .map_or_else(|| PathBuf::from("broker-example.redb"), PathBuf::from);
    let seconds: u32 = match arguments.next() {
        Some(text) => text
            .to_string_lossy()
            .parse()
            .map_err(|_| "usage: broker [FILE [SECONDS]]")?,
        None => 5,
    };

    let store = Store::builder(&file).open()?;
    let stats = store.broker("broker-a")?;
    report("at the start", &stats);

    // Only the API needs a runtime. Recording works from any thread.
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    println!(
        "for {seconds} s, try http://{}/stats/api/v1/top?stat=TOPIC_PUT_NUMS",
        listener.local_addr()?
    );
    let api = brokerstats::http::service(&store).loopback_only();
    let app = axum::Router::new().nest_service("/stats", api);
    runtime.spawn(axum::serve(listener, app).into_future());

    thread::scope(|threads| {
        for (topic, group) in TOPICS {
            let (sender, receiver) = mpsc::sync_channel(64);
            let stats = &stats;
            threads.spawn(move || produce(stats, topic, seconds, sender));
            threads.spawn(move || consume(stats, topic, group, receiver));
        }
    });

    store.close(Duration::from_secs(5))?;
    report("at the end", &stats);
    println!(
        "saved in {}; run this again and the counts go on",
        file.display()
    );
    Ok(())
}

fn produce(stats: &Broker, topic: &str, seconds: u32, queue: SyncSender<Vec<u8>>) {
    // A handle saves looking the topic up on every send.
    let topic = stats.topic(topic);
    for number in 0..seconds.saturating_mul(MESSAGES_A_SECOND) {
        let message = format!("message {number}").into_bytes();
        let bytes = message.len() as u64;
        if queue.send(message).is_err() {
            return;
        }
        topic.put(1, bytes);
        thread::sleep(Duration::from_secs(1) / MESSAGES_A_SECOND);
    }
}

/// Pulls up to 32 messages at a time, until the producer has gone.
fn consume(stats: &Broker, topic: &str, group: &str, queue: Receiver<Vec<u8>>) {
    while let Ok(first) = queue.recv() {
        let pulled: Vec<_> = [first]
            .into_iter()
            .chain(queue.try_iter().take(31))
            .collect();
        let bytes: usize = pulled.iter().map(Vec::len).sum();
        stats.get(topic, group, pulled.len() as u64, bytes as u64);
    }
}

fn report(when: &str, stats: &Broker) {
    let baselines = stats.baselines();
    let (put, get) = (baselines.put, baselines.get);
    println!(
        "{when}: put {} today and {} in all, got {} today and {} in all",
        put.today, put.now, get.today, get.now
    );
}
