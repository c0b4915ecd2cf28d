//! A store on a manual clock, so that hours pass in moments.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use anyhow::{Result, ensure};
use brokerstats::{Broker, ManualClock, Query, Reader, Step, Store};
use cpu_time::ThreadTime;

use crate::measure::Cost;
use crate::traffic::{Point, Traffic, busy};
use crate::workload::TICK_SECONDS;
use crate::{BROKER, PATIENCE};

pub const TICK: Duration = Duration::from_secs(TICK_SECONDS);

pub struct Replay {
    pub store: Store,
    pub broker: Broker,
    clock: ManualClock,
    start: SystemTime,
    /// All sums that [`Self::record`] has added.
    sent: u64,
}

impl Replay {
    pub fn open(path: &Path, start: SystemTime) -> Result<Self> {
        let clock = ManualClock::new(start);
        let builder = Store::builder(path).zone("UTC").clock(&clock);
        // Commits are then made when they are asked for.
        let store = builder.flush_interval(Duration::from_secs(3_600)).open()?;
        let broker = store.broker(BROKER)?;
        Ok(Self {
            store,
            broker,
            clock,
            start,
            sent: 0,
        })
    }

    pub(crate) fn record(&mut self, traffic: &Traffic, points: &[Point]) {
        for (index, Point { sum, times }) in busy(points) {
            let series = &traffic.series[index];
            self.broker.add(series.stat, &series.key, sum, times);
            self.sent += sum;
        }
    }

    /// Lets time pass and commits. The cost has the sample, the commit and any seal that was due.
    pub fn commit_after(&self, time: Duration) -> Result<Cost> {
        let mut waiting = Duration::ZERO;
        let mut cost = Cost::of(|| {
            self.clock.advance(time);
            self.store.flush(PATIENCE)?;
            let polling = ThreadTime::now();
            wait_for_the_writers()?;
            waiting = polling.elapsed();
            Ok(())
        })?;
        cost.cpu -= waiting.as_secs_f64();
        Ok(cost)
    }

    /// Checks that all that [`Self::record`] added is stored, and closes the store.
    pub(crate) fn check_and_close(self) -> Result<()> {
        self.store.close(PATIENCE)?;
        let (stored, sent) = (stored_since(&self.store.reader(), self.start)?, self.sent);
        ensure!(stored == sent, "brokerstats stored {stored} of {sent}");
        Ok(())
    }
}

/// The sums of the workload's four stats, from the day of `start` on.
pub(crate) fn stored_since(reader: &Reader, start: SystemTime) -> Result<u64> {
    let query = Query::new().from(start).step(Step::Day);
    let of_stat = |stat| Ok(reader.history(stat, &query)?.total.value.unwrap_or(0));
    let stats = [
        "TOPIC_PUT_NUMS",
        "TOPIC_PUT_SIZE",
        "GROUP_GET_NUMS",
        "GROUP_GET_SIZE",
    ];
    stats.into_iter().map(of_stat).sum()
}

/// A writer seals after it has answered a flush, and only the kernel can tell when it has finished:
/// a thread that works is in state R, one that syncs in D, and one that waits for work in S.
fn wait_for_the_writers() -> Result<()> {
    let mut idle_looks = 0;
    while idle_looks < 3 {
        thread::sleep(Duration::from_micros(100));
        let tasks = fs::read_dir("/proc/self/task")?.flatten();
        let stats = tasks.filter_map(|task| fs::read_to_string(task.path().join("stat")).ok());
        let ours: Vec<_> = stats
            .filter(|stat| stat.contains("(brokerstats-"))
            .collect();
        ensure!(!ours.is_empty(), "no thread is named as the store's are");
        let are_idle = ours.iter().all(|stat| stat.contains(") S "));
        idle_looks = if are_idle { idle_looks + 1 } else { 0 };
    }
    Ok(())
}
