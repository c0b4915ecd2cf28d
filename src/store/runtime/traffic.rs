//! Rates and totals since the boot, from what the sampler drains anyway.

use std::collections::VecDeque;

use super::Tick;
use super::format::{self, TRANSFERRED, Values};
use crate::model::Entry;
use crate::model::stats::{GROUP_GET_NUMS, TOPIC_PUT_NUMS, TOPIC_PUT_SIZE};

const LONGEST_WINDOW: i64 = 600;
const WINDOWS: [i64; 3] = [10, 60, LONGEST_WINDOW];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::store) struct Counts {
    put_messages: u64,
    put_bytes: u64,
    got_messages: u64,
    found: u64,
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

/// Times are Unix seconds, and move along when the clock is stepped.
#[derive(Debug)]
pub(super) struct Traffic {
    total: Counts,
    /// The recent seconds that had any, oldest first.
    seconds: VecDeque<(i64, Counts)>,
    boot: i64,
    /// The second under way, which no rate includes yet.
    now: i64,
}

impl Traffic {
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

    pub fn advance(&mut self, counts: Counts, tick: Tick) {
        self.add(counts);
        self.now = tick.now_ms.div_euclid(1_000);
        self.boot += tick.jump_seconds;
        self.seconds.retain_mut(|(second, _)| {
            *second += tick.jump_seconds;
            *second >= self.now - LONGEST_WINDOW
        });
    }

    /// A window longer than the broker's life is cut to it: a blank part would break the dashboard.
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
        rates("putTps", |sum| sum.put_messages);
        rates("getFoundTps", |sum| sum.found);
        rates("getMissTps", |sum| sum.missed);
        rates("getTotalTps", |sum| sum.found.saturating_add(sum.missed));
        rates(TRANSFERRED, |sum| sum.got_messages);
    }

    pub fn describe_totals(&self, values: &mut Values) {
        // The tools read these as Java's `long`.
        let long = |total: u64| i64::try_from(total).unwrap_or(i64::MAX);
        let Counts {
            put_messages,
            put_bytes,
            ..
        } = self.total;
        format::set(values, "putMessageTimesTotal", long(put_messages));
        format::set(values, "putMessageSizeTotal", long(put_bytes));
        let average = put_bytes as f64 / put_messages.max(1) as f64;
        format::set(values, "putMessageAverageSize", format::double(average));
    }
}
