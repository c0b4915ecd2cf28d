//! The slowest record of a thread that never pauses, from an empty store until an hour is sealed.

use std::fs::File;
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::groups::Run;
use crate::keys::{BYTES, MESSAGES, keys};
use crate::replay::Replay;
use crate::report::{Row, Unit};
use crate::traffic::{MINUTE, days_ago};

const MINUTES: u32 = 63;
const NOISE: &str = "the machine's noise";

/// Between two looks at the run queue: a fraction of a millisecond.
const RECORDS_PER_LOOK: usize = 256;

/// How long this thread has been ready to run while others had the cores.
struct RunQueue {
    figures: File,
    waited: Duration,
}

impl RunQueue {
    fn of_this_thread() -> Result<Self> {
        Ok(Self {
            figures: File::open("/proc/thread-self/schedstat")?,
            waited: Duration::ZERO,
        })
    }

    fn since_last_look(&mut self) -> Result<Duration> {
        let mut text = [0; 80];
        let length = self.figures.read_at(&mut text, 0)?;
        let nanos = str::from_utf8(&text[..length])?.split(' ').nth(1);
        let waited = Duration::from_nanos(nanos.context("schedstat is short")?.parse()?);
        Ok(waited - std::mem::replace(&mut self.waited, waited))
    }
}

#[derive(Default)]
struct Waits {
    longest: Duration,
    /// Without the time in the run queue. Work, page faults and sleep on a lock all count.
    longest_with_a_core: Duration,
    over_a_millisecond: u32,
}

impl Waits {
    fn time(&mut self, queue: &mut RunQueue, work: impl FnOnce()) -> Result<()> {
        let started = Instant::now();
        work();
        let wait = started.elapsed();
        self.longest = self.longest.max(wait);
        self.over_a_millisecond += u32::from(wait > Duration::from_millis(1));
        if wait > self.longest_with_a_core {
            let own = wait.saturating_sub(queue.since_last_look()?);
            self.longest_with_a_core = self.longest_with_a_core.max(own);
        }
        Ok(())
    }
}

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let keys = keys(run.series() * 5);
    let replay = Replay::open(&run.fresh_path(), days_ago(1))?;
    let (mut records, mut noise, mut sent) = (Waits::default(), Waits::default(), 0);
    let mut queue = RunQueue::of_this_thread()?;
    thread::scope(|scope| {
        let (passed, passes) = mpsc::sync_channel(0);
        let replay = &replay;
        // The first minute ends while the tables grow, and each other once every key has a record.
        let clock = scope.spawn(move || {
            (0..MINUTES).try_for_each(|_| {
                replay.commit_after(MINUTE)?;
                anyhow::Ok(passes.recv()?)
            })
        });
        while passed.try_send(()) != Err(TrySendError::Disconnected(())) {
            for keys in keys.chunks(RECORDS_PER_LOOK) {
                queue.since_last_look()?;
                for key in keys {
                    let record = || replay.broker.get(key.topic, key.group, MESSAGES, BYTES);
                    records.time(&mut queue, record)?;
                    // About as long as a record, and just as likely to lose its core.
                    noise.time(&mut queue, || (0..150).for_each(|step| _ = black_box(step)))?;
                }
            }
            sent += keys.len() as u64 * MESSAGES;
        }
        clock
            .join()
            .map_err(|_| anyhow!("the clock's thread panicked"))?
    })?;
    replay.commit_after(MINUTE)?;
    ensure!(
        replay.broker.baselines().get.now == sent,
        "brokerstats miscounted"
    );

    let work = "100,000 series: slowest record during growth, samples and a seal";
    let slow = format!(
        "of those {} records, how many took over 1 ms",
        Unit::Count.show((sent / MESSAGES) as f64)
    );
    Ok(vec![
        Row::new(work, Unit::Seconds, records.longest.as_secs_f64())
            .beside(NOISE, noise.longest.as_secs_f64()),
        Row::new(
            "the same, less any wait for a free core",
            Unit::Seconds,
            records.longest_with_a_core.as_secs_f64(),
        )
        .beside(NOISE, noise.longest_with_a_core.as_secs_f64()),
        Row::new(slow, Unit::Count, records.over_a_millisecond.into())
            .beside(NOISE, noise.over_a_millisecond.into()),
    ])
}
