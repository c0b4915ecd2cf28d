//! How long puts took: RocketMQ's 13 buckets, and percentiles from finer bins that nest in them.

use std::time::Duration;

use super::format::{self, Values};
use crate::model::runtime;

/// Each bucket's label, and the milliseconds at which it starts.
const BUCKETS: [(&str, u64); 13] = [
    ("<=0ms", 0),
    ("0~10ms", 1),
    ("10~50ms", 10),
    ("50~100ms", 50),
    ("100~200ms", 100),
    ("200~500ms", 200),
    ("500ms~1s", 500),
    ("1~2s", 1_000),
    ("2~3s", 2_000),
    ("3~4s", 3_000),
    ("4~5s", 4_000),
    ("5~10s", 5_000),
    ("10s~", 10_000),
];

pub(super) const BINS: usize = 76;

/// The milliseconds at which each bin starts. The last has no end.
const STARTS: [u64; BINS] = {
    let mut starts = [0; BINS];
    let mut bin = 1;
    while bin < BINS {
        let before = starts[bin - 1];
        starts[bin] = before
            + match before {
                0..20 => 1,
                20..50 => 2,
                50..100 => 5,
                100..200 => 10,
                200..500 => 50,
                500..1_000 => 100,
                _ => 1_000,
            };
        bin += 1;
    }
    starts
};

#[inline]
pub(super) fn bin_of(millis: u64) -> usize {
    match millis {
        0..20 => millis as usize,
        _ => STARTS.partition_point(|start| *start <= millis) - 1,
    }
}

/// A histogram of put times.
#[derive(Debug)]
pub(super) struct PutTimes {
    pub bins: [u64; BINS],
    pub longest_micros: u64,
}

impl PutTimes {
    fn count(&self) -> u64 {
        self.bins.iter().sum()
    }

    /// `None` if no put was timed.
    pub fn longest(&self) -> Option<Duration> {
        (self.count() > 0).then(|| Duration::from_micros(self.longest_micros))
    }

    /// A percentile in milliseconds. It is interpolated within its bin, and is never more than the
    /// longest put.
    fn percentile(&self, thousandths: u64) -> f64 {
        let longest = self.longest_micros as f64 / 1_000.0;
        let mut rank = self.count().saturating_mul(thousandths).div_ceil(1_000);
        for (bin, &count) in self.bins.iter().enumerate() {
            if (1..=count).contains(&rank) {
                let start = STARTS[bin] as f64;
                let end = STARTS
                    .get(bin + 1)
                    .map_or(longest, |end| longest.min(*end as f64));
                // `end` can be below `start`, because a put that races with the end of a minute may
                // have its bin counted in one minute and its length in the other.
                return start + (end - start).max(0.0) * rank as f64 / count as f64;
            }
            rank = rank.saturating_sub(count);
        }
        0.0
    }

    pub fn describe(&self, values: &mut Values) {
        let mut text = String::new();
        for (index, (label, start)) in BUCKETS.into_iter().enumerate() {
            let end = BUCKETS
                .get(index + 1)
                .map_or(BINS, |(_, next)| bin_of(*next));
            let count: u64 = self.bins[bin_of(start)..end].iter().sum();
            text += &format!("[{label}]:{count} ");
        }
        format::set(values, runtime::PUT_TIME_BUCKETS, text);
        let millis = |thousandths| format!("{:.2}", self.percentile(thousandths));
        format::set(values, runtime::PUT_LATENCY_99, millis(990));
        format::set(values, runtime::PUT_LATENCY_999, millis(999));
    }
}
