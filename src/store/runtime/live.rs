//! One broker's table in memory, and how the sampler turns it into gauges.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::directory::Directory;
use super::format::{self, Values};
use super::meter::Meter;
use super::put_times::PutTimes;
use super::traffic::{Counts, Traffic};
use crate::error::Result;
use crate::model::runtime::{self, DAILY_KEYS, MAX_KEYS};
use crate::model::stats::RUNTIME;
use crate::model::{Batch, BrokerName, Entry, Kind, MASTER, Reading, RuntimeTable};
use crate::record::Registry;
use crate::time::Clock;

/// One turn of the sampler.
#[derive(Clone, Copy, Debug)]
pub(in crate::store) struct Tick {
    /// The turn before, to which what was drained belongs.
    pub since_ms: i64,
    pub now_ms: i64,
    /// By how much the wall clock was stepped in between.
    pub jump_seconds: i64,
    pub is_last: bool,
}

impl Tick {
    fn crosses(self, period_ms: i64) -> bool {
        self.since_ms.div_euclid(period_ms) != self.now_ms.div_euclid(period_ms)
    }
}

#[derive(Debug)]
pub(in crate::store) struct LiveRuntime {
    pub broker: BrokerName,
    boot_ms: i64,
    boot_steady: Duration,
    pub(super) meter: Meter,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    supplied: Values,
    traffic: Traffic,
    /// The last whole minute's, once there has been one with a timed put.
    put_times: Option<PutTimes>,
    longest_put: Option<Duration>,
    directory: Option<Directory>,
    has_ended: bool,
}

impl LiveRuntime {
    pub(super) fn new(broker: BrokerName, clock: &Clock) -> Self {
        Self {
            broker,
            boot_ms: clock.now_ms(),
            boot_steady: clock.steady(),
            meter: Meter::new(),
            state: Mutex::new(State {
                supplied: Values::new(),
                traffic: Traffic::new(clock.now()),
                put_times: None,
                longest_put: None,
                directory: None,
                has_ended: false,
            }),
        }
    }

    /// Takes the host's values, and gives `record` the readings of those that changed. The others
    /// are read once a minute, so that a host which repeats itself does not cause commits.
    pub(super) fn supply(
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

    pub(super) fn watch(&self, path: PathBuf) -> Result<()> {
        let mut state = self.state.lock();
        // Naming a hung directory again must not pile up threads.
        let is_watched = state
            .directory
            .as_ref()
            .is_some_and(|held| held.path() == path);
        if !is_watched && !state.has_ended {
            state.directory = Some(Directory::watch(path)?);
        }
        Ok(())
    }

    /// Everything but the six daily totals.
    pub fn table(&self, clock: &Clock) -> RuntimeTable {
        let state = self.state.lock();
        let uptime = clock.steady().saturating_sub(self.boot_steady);
        let mut values = Values::new();
        format::set(&mut values, "bootTimestamp", self.boot_ms);
        format::set(&mut values, "runtime", format::uptime(uptime));
        let under_way = self.meter.put_times();
        state.measure(&mut values, under_way.longest());
        state
            .put_times
            .as_ref()
            .unwrap_or(&under_way)
            .describe(&mut values);
        state.leave_out_supplied(&mut values);
        values.extend(state.supplied.clone());
        format::spell_both_ways(&mut values);
        RuntimeTable {
            at_ms: clock.now_ms(),
            values,
        }
    }

    /// Takes in what the sampler drained from this broker's recorder.
    pub fn count(&self, drained: &[Entry], tick: Tick) {
        let counts = Counts::of(drained, self.meter.take_misses());
        self.state.lock().traffic.advance(counts, tick);
    }

    /// Takes in what events have just brought.
    pub fn count_events(&self, counts: Counts) {
        self.state.lock().traffic.add(counts);
    }

    /// Adds the readings that are due to `batch`, and returns whether they began a new minute.
    pub fn sample(&self, tick: Tick, registry: &Registry, batch: &mut Batch) -> bool {
        let ends_minute = tick.crosses(60_000) || tick.is_last;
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
        state.directory.iter_mut().for_each(Directory::ask_again);
        if !is_in_use {
            return false;
        }
        let mut read = |at_ms, (key, value): (String, u64)| {
            if let Some(series) = registry.admit_or_fold(&self.broker, RUNTIME, Kind::Gauge, &key) {
                let reading = Reading { value, at_ms };
                series.read(reading, tick.now_ms);
                batch.read(&series, reading);
            }
        };
        // What was measured describes the time that is ending. A rate of 0 can wait for the end of
        // the minute, which lets an idle store rest.
        runtime::gauges(&measured, MASTER)
            .filter(|(_, value)| ends_minute || *value > 0)
            .for_each(|gauge| read(tick.since_ms, gauge));
        if tick.crosses(60_000) {
            runtime::gauges(&state.supplied, MASTER).for_each(|gauge| read(tick.now_ms, gauge));
        }
        ends_minute
    }

    fn end_minute(&self, state: &mut State, tick: Tick, measured: &mut Values) {
        let minute = self.meter.take_put_times();
        state.longest_put = state.longest_put.max(minute.longest());
        state.measure(measured, None);
        if minute.longest().is_some() {
            minute.describe(measured);
        }
        let is_whole = !tick.is_last || state.put_times.is_none();
        if is_whole && state.longest_put.is_some() {
            state.put_times = Some(minute);
        }
    }

    /// Refuses further values and lets the directory's thread go.
    pub fn end(&self) {
        let mut state = self.state.lock();
        state.has_ended = true;
        state.directory.iter_mut().for_each(Directory::stop);
    }
}

impl State {
    fn measure(&self, values: &mut Values, longest_put_under_way: Option<Duration>) {
        self.traffic.describe_rates(values);
        self.traffic.describe_totals(values);
        if let Some(longest) = self.longest_put.max(longest_put_under_way) {
            format::set(values, "putMessageEntireTimeMax", longest.as_millis());
        }
        if let Some(directory) = &self.directory {
            directory.describe(values);
        }
    }

    fn leave_out_supplied(&self, values: &mut Values) {
        values.retain(|key, _| !self.supplied.contains_key(key));
        if self.supplied.contains_key(format::TRANSFERRED_IN_4) {
            values.remove(format::TRANSFERRED);
        }
    }
}
