//! What a record costs beside a bare hash map, and what the synthetic workload costs on disk.

mod workload;

use std::collections::HashMap;
use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant, UNIX_EPOCH};

use brokerstats::{Maintenance, ManualClock, Query, Store};
use workload::{Direction, TICK_SECONDS};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PATIENCE: Duration = Duration::from_secs(60);
const SERIES: usize = 10_000;
const MINUTES: u64 = 1_440;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    keyed_put(&folder.path().join("put.redb"))?;
    one_day(&folder.path().join("day.redb"))
}

fn keyed_put(path: &Path) -> Result<()> {
    const ROUNDS: u64 = 40;
    let topics: Vec<_> = (0..1_000).map(|n| format!("orders-{n}")).collect();
    // A thousand to a uniform power is close to Zipf's law; the golden ratio scatters the draws.
    let zipf = |draw: u32| 1_000_f64.powf((f64::from(draw) * 0.618_033_988_75).fract()) as usize;
    let calls: Vec<&str> = (0..500_000).map(|draw| &*topics[zipf(draw)]).collect();

    let store = Store::builder(path).open()?;
    let broker = store.broker("broker-a")?;
    let rows = topics.iter().map(|topic| (topic.clone(), [0_u64; 3]));
    let bare: Mutex<HashMap<_, _, foldhash::fast::RandomState>> = Mutex::new(rows.collect());
    let (mut ours, mut theirs) = (Duration::MAX, Duration::MAX);
    for _ in 0..ROUNDS {
        ours = ours.min(time(&calls, |topic| broker.put(topic, 1, 512)));
        theirs = theirs.min(time(&calls, |topic| {
            if let Some(row) = bare.lock().ok().as_mut().and_then(|map| map.get_mut(topic)) {
                *row = [row[0] + 1, row[1] + 1, row[2] + 512];
            }
        }));
    }
    store.flush(PATIENCE)?;
    assert_eq!(broker.baselines().put.now, ROUNDS * calls.len() as u64);
    let each = |round: Duration| round.as_secs_f64() * 1e9 / calls.len() as f64;
    let (ours, theirs) = (each(ours), each(theirs));
    println!(
        "keyed put: {ours:.1} ns, {:.2} times a hash map under a mutex ({theirs:.1} ns)",
        ours / theirs
    );
    Ok(())
}

fn time(calls: &[&str], record: impl Fn(&str)) -> Duration {
    let started = Instant::now();
    calls.iter().for_each(|topic| record(black_box(topic)));
    started.elapsed()
}

fn one_day(path: &Path) -> Result<()> {
    let midnight = UNIX_EPOCH + Duration::from_secs(1_767_225_600);
    let clock = ManualClock::new(midnight);
    let store = Store::builder(path)
        .zone("UTC")
        .clock(&clock)
        .flush_interval(Duration::from_secs(3_600))
        .open()?;
    let broker = store.broker("broker-a")?;
    let flows = workload::flows(SERIES);
    let name = |flow: &workload::Flow| match flow.direction {
        Direction::Put => (
            "TOPIC_PUT_NUMS",
            "TOPIC_PUT_SIZE",
            format!("topic-{}", flow.index),
        ),
        Direction::Get => (
            "GROUP_GET_NUMS",
            "GROUP_GET_SIZE",
            format!("topic-{}@group-{}", flow.index % 2_000, flow.index),
        ),
    };
    let names: Vec<_> = flows.iter().map(name).collect();

    let (written_before, mut sent) = (bytes_written(), 0);
    let flushes = MINUTES * 60 / TICK_SECONDS;
    for second in (0..flushes).map(|tick| tick * TICK_SECONDS) {
        for (flow, (nums, size, key)) in flows.iter().zip(&names) {
            if let Some(tick) = flow.tick(second) {
                broker.add(nums, key, tick.msgs, tick.times);
                broker.add(size, key, tick.bytes, tick.times);
                sent += tick.msgs + tick.bytes;
            }
        }
        store.flush(PATIENCE)?;
        clock.advance(Duration::from_secs(TICK_SECONDS));
    }
    match written_before.zip(bytes_written()) {
        Some((before, after)) => println!(
            "written a flush, seals included: {} KiB",
            (after - before) / flushes / 1_024
        ),
        None => println!("written a flush: NOT MEASURED, since this system has no /proc/self/io"),
    }

    // The last hour is sealed once it has rested.
    for _ in 0..10 {
        clock.advance(Duration::from_secs(60));
        store.flush(PATIENCE)?;
    }
    let mut stored = 0;
    for stat in store.reader().stats(&Query::new())? {
        stored += store
            .reader()
            .history(&stat.stat, &Query::new().from(midnight))?
            .total
            .value
            .unwrap_or(0);
    }
    assert_eq!(stored, sent);
    store.close(PATIENCE)?;
    Maintenance::new(path).compact()?;
    let points = SERIES as f64 * MINUTES as f64;
    println!(
        "compacted file: {:.3} bytes a point",
        path.metadata()?.len() as f64 / points
    );
    Ok(())
}

fn bytes_written() -> Option<u64> {
    let counters = std::fs::read_to_string("/proc/self/io").ok()?;
    counters
        .lines()
        .find_map(|line| line.strip_prefix("wchar: ")?.parse().ok())
}
