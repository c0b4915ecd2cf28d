//! Today's figures, as the clients counted them or as a collector has them, and their differences.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

/// The names under which the day's totals stand beside the stats.
pub const DAILY_PUTS: &str = "daily puts";
pub const DAILY_GETS: &str = "daily gets";
pub const STATS: [&str; 5] = [
    "TOPIC_PUT_NUMS",
    "TOPIC_PUT_SIZE",
    "GROUP_GET_NUMS",
    "GROUP_GET_SIZE",
    "SNDBCK_PUT_NUMS",
];

/// Messages, their stored bytes, and the requests that carried them where those are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub messages: u64,
    pub bytes: u64,
    pub calls: Option<u64>,
}

impl Tally {
    pub fn new(messages: u64, bytes: u64, calls: Option<u64>) -> Self {
        Self {
            messages,
            bytes,
            calls,
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.messages += other.messages;
        self.bytes += other.bytes;
        self.calls = other.calls.map(|calls| calls + self.calls.unwrap_or(0));
    }
}

/// How close a collector must come to the clients' counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Exact,
    /// Puts are exact, other sums are within 2%, and calls are not compared.
    AcrossGaps,
    /// Puts are exact, and nothing else is compared.
    PutsOnly,
}

#[derive(Clone, Copy, Debug, Default)]
struct Figure {
    sum: u64,
    times: Option<u64>,
}

/// Figures by stat and key. One that is absent is 0.
#[derive(Debug, Default)]
pub struct Totals(BTreeMap<(&'static str, String), Figure>);

impl Totals {
    pub fn add(&mut self, stat: &'static str, key: &str, sum: u64, times: Option<u64>) {
        let figure = self.0.entry((stat, key.to_owned())).or_default();
        figure.sum += sum;
        figure.times = times;
    }

    pub fn put(&mut self, topic: &str, tally: Tally) {
        self.add(DAILY_PUTS, "", tally.messages, None);
        self.add("TOPIC_PUT_NUMS", topic, tally.messages, None);
        self.add("TOPIC_PUT_SIZE", topic, tally.bytes, tally.calls);
    }

    pub fn get(&mut self, key: &str, tally: Tally) {
        self.add(DAILY_GETS, "", tally.messages, None);
        self.add("GROUP_GET_NUMS", key, tally.messages, tally.calls);
        self.add("GROUP_GET_SIZE", key, tally.bytes, tally.calls);
    }

    /// For a topic that had messages before the first poll: a queue does not record requests.
    pub fn forget_calls(&mut self, topic: &str) {
        self.add("TOPIC_PUT_SIZE", topic, 0, None);
    }

    pub fn sum(&self, stat: &'static str, key: &str) -> u64 {
        self.figure(&(stat, key.to_owned())).sum
    }

    /// A line for each figure that is not what was expected.
    pub fn differences(&self, expected: &Self, accuracy: Accuracy) -> Vec<String> {
        let mut lines = Vec::new();
        for name in BTreeSet::from_iter(self.0.keys().chain(expected.0.keys())) {
            let ((stat, key), found, expected) = (name, self.figure(name), expected.figure(name));
            let is_puts = [DAILY_PUTS, "TOPIC_PUT_NUMS"].contains(stat);
            let tolerance = match (accuracy, is_puts) {
                (Accuracy::Exact, _) | (_, true) => 0,
                (Accuracy::AcrossGaps, false) => expected.sum / 50,
                (Accuracy::PutsOnly, false) => continue,
            };
            if found.sum.abs_diff(expected.sum) > tolerance {
                lines.push(format!("{stat} {key}: {} for {}", found.sum, expected.sum));
            }
            if let (Accuracy::Exact, Some(calls)) = (accuracy, expected.times)
                && found.times != Some(calls)
            {
                lines.push(format!("{stat} {key}: {:?} calls for {calls}", found.times));
            }
        }
        lines
    }

    fn figure(&self, name: &(&'static str, String)) -> Figure {
        self.0.get(name).copied().unwrap_or_default()
    }
}
