//! Rates and totals since the boot, from what the sampler drains anyway.

use std::collections::VecDeque;

use super::format::{self, Values};
use crate::model::stats::{GROUP_GET_NUMS, TOPIC_PUT_NUMS, TOPIC_PUT_SIZE};
use crate::model::{Entry, runtime};
use crate::store::sampler::SampleTime;

const LONGEST_WINDOW: i64 = 600;
const WINDOWS: [i64; 3] = [10, 60, LONGEST_WINDOW];

/// The traffic of some stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::store) struct Counts {
    put_messages: u64,
    put_bytes: u64,
    got_messages: u64,
    /// The gets that found messages.
    found: u64,
    /// The gets that found none.
    missed: u64,
}

impl Counts {
    pub fn of<'a>(drained: impl IntoIterator<Item = &'a Entry>, missed: u64) -> Self {
        let mut all = Self {
            missed,
            ..Self::default()
        };
        for Entry { series, point, .. } in drained {
            let mut one = Self::default();
            match &*series.family.stat {
                TOPIC_PUT_NUMS => one.put_messages = point.sum,
                TOPIC_PUT_SIZE => one.put_bytes = point.sum,
                GROUP_GET_NUMS => (one.got_messages, one.found) = (point.sum, point.times),
                _ => continue,
            }
            all.add(one);
        }
        all
    }

    fn add(&mut self, other: Self) {
        self.put_messages = self.put_messages.saturating_add(other.put_messages);
        self.put_bytes = self.put_bytes.saturating_add(other.put_bytes);
        self.got_messages = self.got_messages.saturating_add(other.got_messages);
        self.found = self.found.saturating_add(other.found);
        self.missed = self.missed.saturating_add(other.missed);
    }
}

/// A broker's traffic since its boot, and in each recent second. Times are Unix seconds. They are
/// shifted when the clock jumps, so that a jump changes no rate.
#[derive(Debug)]
pub(super) struct TrafficRates {
    total: Counts,
    /// The recent seconds that had traffic, oldest first.
    seconds: VecDeque<(i64, Counts)>,
    boot: i64,
    /// The second under way, which no rate includes yet.
    now: i64,
}

impl TrafficRates {
    pub fn new(now: i64) -> Self {
        Self {
            total: Counts::default(),
            seconds: VecDeque::new(),
            boot: now,
            now,
        }
    }

    /// Adds to the second under way.
    pub fn add(&mut self, counts: Counts) {
        self.total.add(counts);
        match self.seconds.back_mut() {
            Some((second, held)) if *second >= self.now => held.add(counts),
            _ if counts == Counts::default() => {}
            _ => self.seconds.push_back((self.now, counts)),
        }
    }

    /// Adds `counts` to the second under way, and moves on to the second of the sample.
    pub fn advance(&mut self, counts: Counts, tick: SampleTime) {
        self.add(counts);
        let jump_seconds = tick.jump_ms.unwrap_or(0) / 1_000;
        self.now = tick.second();
        self.boot += jump_seconds;
        self.seconds.retain_mut(|(second, _)| {
            *second += jump_seconds;
            *second >= self.now - LONGEST_WINDOW
        });
    }

    /// Sets the rates over 10, 60 and 600 seconds. A window that is longer than the broker's uptime
    /// is shortened to the uptime, because RocketMQ's dashboard cannot parse a blank rate.
    pub fn describe_rates(&self, values: &mut Values) {
        let windows = WINDOWS.map(|length| {
            let mut sum = Counts::default();
            let within =
                |(second, _): &&(i64, Counts)| (self.now - length..self.now).contains(second);
            self.seconds
                .iter()
                .filter(within)
                .for_each(|(_, counts)| sum.add(*counts));
            (sum, (self.now - self.boot).clamp(1, length))
        });
        let mut rates = |key, count: fn(Counts) -> u64| {
            let rates =
                windows.map(|(sum, seconds)| format::double(count(sum) as f64 / seconds as f64));
            format::set(values, key, rates.join(" "));
        };
        rates(runtime::PUT_TPS, |sum| sum.put_messages);
        rates(runtime::GET_FOUND_TPS, |sum| sum.found);
        rates(runtime::GET_MISS_TPS, |sum| sum.missed);
        rates(runtime::GET_TOTAL_TPS, |sum| {
            sum.found.saturating_add(sum.missed)
        });
        rates(runtime::TRANSFERRED_TPS, |sum| sum.got_messages);
    }

    pub fn describe_totals(&self, values: &mut Values) {
        // The tools read these as Java's `long`.
        let long = |total: u64| i64::try_from(total).unwrap_or(i64::MAX);
        let (put_messages, put_bytes) = (self.total.put_messages, self.total.put_bytes);
        format::set(values, runtime::PUT_MESSAGES_TOTAL, long(put_messages));
        format::set(values, runtime::PUT_BYTES_TOTAL, long(put_bytes));
        let average = put_bytes as f64 / put_messages.max(1) as f64;
        format::set(values, runtime::PUT_AVERAGE_SIZE, format::double(average));
    }
}
