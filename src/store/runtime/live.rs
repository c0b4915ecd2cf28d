//! One broker's table in memory, and how the sampler turns it into gauges.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::counters::RuntimeCounters;
use super::directory::DiskWatcher;
use super::format::{self, Values};
use super::put_times::PutTimes;
use super::traffic::{Counts, TrafficRates};
use crate::error::Result;
use crate::model::runtime::{self, DAILY_KEYS, MAX_KEYS};
use crate::model::stats::RUNTIME;
use crate::model::{Batch, BrokerName, Entry, Kind, MASTER, Reading, RuntimeTable};
use crate::record::Registry;
use crate::store::sampler::SampleTime;
use crate::time::Clock;

/// The runtime table of a broker that records into this store.
#[derive(Debug)]
pub(in crate::store) struct LiveRuntime {
    pub broker: BrokerName,
    boot_ms: i64,
    boot_steady: Duration,
    pub counters: RuntimeCounters,
    state: Mutex<RuntimeState>,
}

#[derive(Debug)]
struct RuntimeState {
    /// The values that the host has set, which win over the values that the store works out.
    supplied: Values,
    traffic: TrafficRates,
    /// The put times of the last whole minute. This is `None` until a minute with a timed put has
    /// ended.
    put_times: Option<PutTimes>,
    longest_put: Option<Duration>,
    directory: Option<DiskWatcher>,
    has_ended: bool,
}

impl LiveRuntime {
    pub(super) fn new(broker: BrokerName, clock: &Clock) -> Self {
        Self {
            broker,
            boot_ms: clock.now_ms(),
            boot_steady: clock.steady(),
            counters: RuntimeCounters::new(),
            state: Mutex::new(RuntimeState {
                supplied: Values::new(),
                traffic: TrafficRates::new(clock.now()),
                put_times: None,
                longest_put: None,
                directory: None,
                has_ended: false,
            }),
        }
    }

    /// Takes the host's values, and calls `record` with the reading of each value that changed.
    /// Unchanged values are read only once a minute, so that a host which repeats itself causes no
    /// commits.
    pub fn supply(
        &self,
        pairs: Vec<(String, String)>,
        registry: &Registry,
        record: impl Fn(&str, u64),
    ) {
        let mut state = self.state.lock();
        for (key, value) in pairs {
            let held = state.supplied.get(&key);
            if DAILY_KEYS.contains(&key.as_str()) || held == Some(&value) {
                continue;
            }
            let has_room = held.is_some() || state.supplied.len() < MAX_KEYS;
            if state.has_ended || !has_room || !runtime::fits(&key, &value) {
                registry.refused.fetch_add(1, Relaxed);
                continue;
            }
            if let Some((gauge, reading)) = runtime::gauge(&key, &value) {
                record(&gauge, reading);
            }
            state.supplied.insert(key, value);
        }
    }

    pub fn watch(&self, path: PathBuf) -> Result<()> {
        let mut state = self.state.lock();
        // Naming a hung directory again must not pile up threads.
        let is_watched = matches!(&state.directory, Some(held) if held.path() == path);
        if !is_watched && !state.has_ended {
            state.directory = Some(DiskWatcher::watch(path)?);
        }
        Ok(())
    }

    /// The table as it is now, without the six daily totals, which come from commits.
    pub fn table(&self, clock: &Clock) -> RuntimeTable {
        let state = self.state.lock();
        let uptime = clock.steady().saturating_sub(self.boot_steady);
        let mut values = Values::new();
        format::set(&mut values, runtime::BOOT_TIMESTAMP, self.boot_ms);
        format::set(&mut values, runtime::UPTIME, format::uptime(uptime));
        let under_way = self.counters.put_times();
        state.measure(&mut values, under_way.longest());
        let put_times = state.put_times.as_ref().unwrap_or(&under_way);
        put_times.describe(&mut values);
        state.leave_out_supplied(&mut values);
        values.extend(state.supplied.clone());
        format::spell_both_ways(&mut values);
        RuntimeTable {
            at_ms: clock.now_ms(),
            values,
        }
    }

    /// Takes in what the sampler drained from this broker's recorder.
    pub fn count(&self, drained: &[Entry], tick: SampleTime) {
        let counts = Counts::of(drained, self.counters.take_misses());
        self.state.lock().traffic.advance(counts, tick);
    }

    /// Takes in what events have just brought.
    pub fn count_events(&self, counts: Counts) {
        self.state.lock().traffic.add(counts);
    }

    /// Adds the readings that are due to `batch`: the rates every 10 seconds, and all values once a
    /// minute. Returns whether a minute's readings were added. A host that makes no use of the
    /// runtime table gets no readings.
    pub fn sample(&self, tick: SampleTime, registry: &Registry, batch: &mut Batch) -> bool {
        let ends_minute = tick.crosses(60_000) || tick.is_last();
        if !ends_minute && !tick.crosses(10_000) {
            return false;
        }
        let mut state = self.state.lock();
        let mut measured = Values::new();
        if ends_minute {
            self.end_minute(&mut state, tick, &mut measured);
        } else {
            state.traffic.describe_rates(&mut measured);
        }
        state.leave_out_supplied(&mut measured);
        let is_in_use =
            !state.supplied.is_empty() || state.directory.is_some() || state.longest_put.is_some();
        state.directory.iter_mut().for_each(DiskWatcher::poll);
        if !is_in_use {
            return false;
        }
        let mut read = |at_ms, (key, value): (String, u64)| {
            if let Some(series) = registry.admit_or_fold(&self.broker, RUNTIME, Kind::Gauge, &key) {
                let reading = Reading { value, at_ms };
                series.read(reading, tick.now.wall_ms);
                batch.read(&series, reading);
            }
        };
        // Measured values are dated in the time that has just ended. A rate of 0 is recorded only
        // at the end of the minute, so that an idle store need not commit every 10 seconds.
        runtime::gauges(&measured, MASTER)
            .filter(|(_, value)| ends_minute || *value > 0)
            .for_each(|gauge| read(tick.since_ms, gauge));
        if tick.crosses(60_000) {
            runtime::gauges(&state.supplied, MASTER)
                .for_each(|gauge| read(tick.now.wall_ms, gauge));
        }
        ends_minute
    }

    fn end_minute(&self, state: &mut RuntimeState, tick: SampleTime, measured: &mut Values) {
        let minute = self.counters.take_put_times();
        state.longest_put = state.longest_put.max(minute.longest());
        state.measure(measured, None);
        if minute.longest().is_some() {
            minute.describe(measured);
        }
        let is_whole = !tick.is_last() || state.put_times.is_none();
        if is_whole && state.longest_put.is_some() {
            state.put_times = Some(minute);
        }
    }

    /// Refuses further values, and ends the thread that measures the disk.
    pub fn end(&self) {
        let mut state = self.state.lock();
        state.has_ended = true;
        state.directory.iter_mut().for_each(DiskWatcher::stop);
    }
}

impl RuntimeState {
    fn measure(&self, values: &mut Values, longest_put_under_way: Option<Duration>) {
        self.traffic.describe_rates(values);
        self.traffic.describe_totals(values);
        if let Some(longest) = self.longest_put.max(longest_put_under_way) {
            format::set(values, runtime::PUT_TIME_MAX, longest.as_millis());
        }
        if let Some(directory) = &self.directory {
            directory.describe(values);
        }
    }

    fn leave_out_supplied(&self, values: &mut Values) {
        values.retain(|key, _| !self.supplied.contains_key(key));
        if self.supplied.contains_key(runtime::TRANSFERRED_TPS_IN_4) {
            values.remove(runtime::TRANSFERRED_TPS);
        }
    }
}
