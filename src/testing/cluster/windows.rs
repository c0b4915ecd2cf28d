//! The minute windows that a node keeps in memory.

use std::collections::BTreeMap;

const TICK_MS: i64 = 10_000;
const CLUSTER: &str = "DefaultCluster";

type Periods = BTreeMap<i64, (u64, u64)>;

#[derive(Debug, Default)]
pub struct Windows {
    /// The time of its first tick.
    origin_ms: i64,
    /// By stat and key, the sum and the calls in each period between two ticks.
    periods: BTreeMap<&'static str, BTreeMap<String, Periods>>,
}

impl Windows {
    pub fn new(origin_ms: i64) -> Self {
        Self {
            origin_ms,
            ..Self::default()
        }
    }

    fn period(&self, at_ms: i64) -> i64 {
        (at_ms - self.origin_ms).div_euclid(TICK_MS)
    }

    /// Counts one call.
    pub fn add(&mut self, stat: &'static str, key: &str, at_ms: i64, amount: u64) {
        let period = self.period(at_ms);
        let periods = self
            .periods
            .entry(stat)
            .or_default()
            .entry(key.to_owned())
            .or_default();
        let (sum, calls) = periods.entry(period).or_default();
        (*sum, *calls) = (*sum + amount, *calls + 1);
    }

    pub fn put(&mut self, topic: &str, at_ms: i64, messages: u64, bytes: u64) {
        self.add("TOPIC_PUT_SIZE", topic, at_ms, bytes);
        self.add("BROKER_PUT_NUMS", CLUSTER, at_ms, messages);
    }

    pub fn get(&mut self, key: &str, at_ms: i64, messages: u64, bytes: u64) {
        self.add("GROUP_GET_NUMS", key, at_ms, messages);
        self.add("GROUP_GET_SIZE", key, at_ms, bytes);
        self.add("BROKER_GET_NUMS", CLUSTER, at_ms, messages);
    }

    /// Drops the windows of a topic and of its groups.
    pub fn forget(&mut self, topic: &str) {
        for keys in self.periods.values_mut() {
            keys.retain(|key, _| key.split('@').next() != Some(topic));
        }
    }

    /// The sum, the calls and the rate of the last six periods, if the key exists.
    pub fn read(&self, stat: &str, key: &str, now_ms: i64) -> Option<(u64, u64, f64)> {
        let (periods, now) = (self.periods.get(stat)?.get(key)?, self.period(now_ms));
        let last_six = periods.range(now - 6..now).map(|(_, period)| period);
        let (sum, calls) = last_six.fold((0, 0), |all, it| (all.0 + it.0, all.1 + it.1));
        // Ticks come a millisecond or two late, each by its own amount.
        let length_ms = 60_000 + now.rem_euclid(3);
        Some((sum, calls, sum as f64 * 1_000.0 / length_ms as f64))
    }
}
