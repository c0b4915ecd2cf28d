//! Drains the recorders on the clock's second boundaries, and keeps track of observed time.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use super::runtime::Tick;
use crate::error::contain;
use crate::model::{Batch, BrokerName, CoverageKey, MASTER, Source};
use crate::time::{Clock, Instants};

/// How often coverage alone is worth a commit, and how often idle series are looked for.
const HOUSEKEEPING: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Drain {
    Usual,
    /// Also empties the recorders' tables, so that every name is looked at anew.
    EvictAll,
    /// The store is closing.
    Last,
}

#[derive(Debug)]
pub(super) struct Sampler {
    flush_interval: Duration,
    last_sample: Instants,
    flushed_at: Duration,
    kept_house_at: Duration,
    /// The brokers being observed, each with the unbroken time up to the last sample.
    observed: BTreeMap<BrokerName, Range<i64>>,
    has_ended: bool,
}

impl Sampler {
    pub fn new(clock: &Clock, flush_interval: Duration) -> Self {
        let steady = clock.steady();
        Self {
            flush_interval,
            last_sample: clock.read(),
            flushed_at: steady,
            kept_house_at: steady,
            observed: BTreeMap::new(),
            has_ended: false,
        }
    }

    /// Never so short that a sampler which keeps failing would spin.
    fn to_next_flush(&self, steady: Duration) -> Duration {
        (self.flushed_at + self.flush_interval)
            .saturating_sub(steady)
            .max(self.flush_interval / 10)
    }
}

impl Engine {
    /// Counts the broker as observed from now until the close.
    pub(super) fn observe(&self, broker: &BrokerName) {
        let mut sampler = self.sampler.lock();
        if !sampler.observed.contains_key(broker) {
            // Read under the lock: an earlier time could lie before a jump that has been sampled.
            let now = self.clock.now();
            sampler.observed.insert(broker.clone(), now..now);
        }
    }

    /// Moves what has been recorded since the last sample into the inbox. It never touches the disk.
    pub(super) fn sample(&self, drain: Drain) {
        if self.require_own_process().is_err() {
            return;
        }
        let mut sampler = self.sampler.lock();
        if sampler.has_ended {
            return;
        }
        sampler.has_ended = drain == Drain::Last;
        let instants @ Instants { wall_ms, steady } = self.clock.read();
        self.registry.set_now(steady.as_secs() as u32);

        let jump_ms = instants.jump_ms_since(sampler.last_sample);
        let tick = Tick {
            since_ms: sampler.last_sample.wall_ms,
            now_ms: wall_ms,
            jump_seconds: jump_ms.unwrap_or(0) / 1_000,
            is_last: drain == Drain::Last,
        };

        // Samples fall just after second boundaries, so it all belongs to the second of the last.
        let mut batch = Batch::default();
        let recorders: Vec<_> = self.recorders.read().values().cloned().collect();
        for recorder in recorders {
            let start = batch.entries.len();
            recorder.drain(tick.since_ms, drain != Drain::Usual, &mut batch);
            if let Some(runtime) = self.runtimes.find(&recorder.broker) {
                runtime.count(&batch.entries[start..], tick);
            }
        }

        let now = wall_ms.div_euclid(1_000);
        // Only at the close is the second under way known to be complete.
        let until = if drain == Drain::Last {
            (wall_ms + 999).div_euclid(1_000)
        } else {
            now
        };
        for (broker, observed) in &mut sampler.observed {
            match jump_ms {
                None => batch.cover(
                    CoverageKey::observed(broker, Source::Recorder),
                    observed.end..until,
                ),
                Some(_) => observed.start = now,
            }
            observed.end = now;
        }

        let is_due = steady.saturating_sub(sampler.kept_house_at) >= HOUSEKEEPING;
        let maintenance_due = self.sample_runtimes(tick, is_due, &mut batch);
        // Ticks jitter, and one that comes a moment early must not put the flush off for another.
        let slack = (sampler.flush_interval / 10).min(Duration::from_millis(100));
        let flushes = steady.saturating_sub(sampler.flushed_at) + slack >= sampler.flush_interval;
        let has_data = self.inbox.add(batch, maintenance_due);
        if self.inbox.has_saved_all() {
            *self.quiet.write() = Arc::new(sampler.observed.clone());
        }
        if flushes && has_data {
            self.inbox.ask_for_commit();
        }
        if self.inbox.bound(&self.catalog().calendar, now) {
            self.vitals.lock().note_coarsening(now);
        }
        if flushes {
            sampler.flushed_at = steady;
        }
        if maintenance_due {
            sampler.kept_house_at = steady;
            self.registry.evict_idle();
        }
        sampler.last_sample = instants;
        drop(sampler);
        if let Some(jump_ms) = jump_ms {
            self.note_clock_jump(now, jump_ms / 1_000);
        }
    }

    /// Adds the runtime readings and tables that are due, and returns whether to keep house now.
    /// That moves to the minute's readings where there are any, so that they share one commit.
    fn sample_runtimes(&self, tick: Tick, is_due: bool, batch: &mut Batch) -> bool {
        let runtimes = self.runtimes.all();
        let mut maintenance_due = is_due;
        for runtime in &runtimes {
            maintenance_due |= runtime.sample(tick, &self.registry, batch);
        }
        for runtime in runtimes.iter().filter(|_| maintenance_due || tick.is_last) {
            batch
                .runtimes
                .insert((runtime.broker.clone(), MASTER), runtime.table(&self.clock));
            if tick.is_last {
                runtime.end();
            }
        }
        maintenance_due
    }
}

/// The sampler's thread.
pub(super) fn run(engine: &Engine) {
    loop {
        let to_next_flush = engine.sampler.lock().to_next_flush(engine.clock.steady());
        let to_next_second =
            Duration::from_millis(1_000 - engine.clock.now_ms().rem_euclid(1_000).unsigned_abs());
        if engine
            .inbox
            .wait_for_closing(to_next_second.min(to_next_flush))
        {
            return;
        }
        if let Err(panic) = contain(|| engine.sample(Drain::Usual)) {
            engine.vitals.lock().note_panic("the sampler", &panic);
        }
    }
}
