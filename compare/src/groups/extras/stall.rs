//! The slowest record of a thread that never pauses, from an empty store until an hour is sealed.

use std::hint::black_box;
use std::sync::mpsc::{self, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::groups::Run;
use crate::keys::{BYTES, MESSAGES, keys};
use crate::replay::Replay;
use crate::report::{Row, Unit};
use crate::traffic::{MINUTE, days_ago};

const MINUTES: u32 = 63;
const NOISE: &str = "the machine's noise";

#[derive(Default)]
struct Waits {
    longest: Duration,
    over_a_millisecond: u32,
}

impl Waits {
    fn time(&mut self, work: impl FnOnce()) {
        let started = Instant::now();
        work();
        let wait = started.elapsed();
        self.longest = self.longest.max(wait);
        self.over_a_millisecond += u32::from(wait > Duration::from_millis(1));
    }
}

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let keys = keys(run.series() * 5);
    let replay = Replay::open(&run.fresh_path(), days_ago(1))?;
    let (mut records, mut noise, mut sent) = (Waits::default(), Waits::default(), 0);
    let (passed, passes) = mpsc::sync_channel(0);
    thread::scope(|scope| {
        let replay = &replay;
        // The first minute ends while the tables grow, and each other once every key has a record.
        let clock = scope.spawn(move || {
            (0..MINUTES).try_for_each(|_| {
                replay.commit_after(MINUTE)?;
                anyhow::Ok(passes.recv()?)
            })
        });
        while passed.try_send(()) != Err(TrySendError::Disconnected(())) {
            for key in &keys {
                records.time(|| replay.broker.get(key.topic, key.group, MESSAGES, BYTES));
                // About as long as a record, and just as likely to lose its core.
                noise.time(|| (0..150).for_each(|step| _ = black_box(step)));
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
        Row::new(slow, Unit::Count, records.over_a_millisecond.into())
            .beside(NOISE, noise.over_a_millisecond.into()),
    ])
}
