//! The slowest record of a thread that never pauses, from an empty store until an hour is sealed.

use std::hint::black_box;
use std::sync::mpsc::{self, TrySendError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use cpu_time::ThreadTime;

use crate::groups::Run;
use crate::keys::{BYTES, MESSAGES, keys};
use crate::measure::proc_figure;
use crate::replay::Replay;
use crate::report::{Row, Unit};
use crate::traffic::{MINUTE, days_ago};

const MINUTES: u32 = 63;
const FEW_MILLISECONDS: f64 = 0.003;
const NOISE: &str = "the machine's noise";

/// Between two looks at the thread's CPU time: about a tenth of a millisecond.
const RECORDS_PER_LOOK: usize = 256;

/// Tells what a wait owes to this thread from what it owes to the scheduler or the hypervisor.
struct Witness {
    looked_at: ThreadTime,
    sleeps: f64,
}

impl Witness {
    fn new() -> Result<Self> {
        Ok(Self {
            looked_at: ThreadTime::now(),
            sleeps: sleeps()?,
        })
    }

    /// At least the part of `wait` that the thread worked. If it may have slept, as on a lock, all.
    fn own_part(&mut self, wait: Duration) -> Result<Duration> {
        let (worked, slept) = (self.looked_at.elapsed(), self.sleeps);
        *self = Self::new()?;
        Ok(if self.sleeps > slept {
            wait
        } else {
            wait.min(worked)
        })
    }
}

fn sleeps() -> Result<f64> {
    proc_figure("thread-self/status", "\nvoluntary_ctxt_switches:")
}

#[derive(Default)]
struct Waits {
    longest: Duration,
    longest_own: Duration,
    over_a_millisecond: u32,
}

impl Waits {
    fn time(&mut self, witness: &mut Witness, work: impl FnOnce()) -> Result<()> {
        let started = Instant::now();
        work();
        let wait = started.elapsed();
        self.longest = self.longest.max(wait);
        self.over_a_millisecond += u32::from(wait > Duration::from_millis(1));
        if wait > self.longest_own {
            self.longest_own = self.longest_own.max(witness.own_part(wait)?);
        }
        Ok(())
    }
}

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let keys = keys(run.series() * 5);
    let replay = Replay::open(&run.fresh_path(), days_ago(1))?;
    let (mut records, mut noise, mut sent) = (Waits::default(), Waits::default(), 0);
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
        let mut witness = Witness::new()?;
        while passed.try_send(()) != Err(TrySendError::Disconnected(())) {
            for keys in keys.chunks(RECORDS_PER_LOOK) {
                witness.looked_at = ThreadTime::now();
                for key in keys {
                    let record = || replay.broker.get(key.topic, key.group, MESSAGES, BYTES);
                    records.time(&mut witness, record)?;
                    // About as long as a record, and just as likely to lose its core.
                    noise.time(&mut witness, || {
                        (0..150).for_each(|step| _ = black_box(step))
                    })?;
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
            "the same, less the time that others had its core",
            Unit::Seconds,
            records.longest_own.as_secs_f64(),
        )
        .beside(NOISE, noise.longest_own.as_secs_f64())
        .at_most(FEW_MILLISECONDS),
        Row::new(slow, Unit::Count, records.over_a_millisecond.into())
            .beside(NOISE, noise.over_a_millisecond.into()),
    ])
}
