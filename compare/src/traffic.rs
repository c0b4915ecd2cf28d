//! The synthetic workload as named series.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::workload::{self, Direction, Flow, TICK_SECONDS};

pub const DAY: Duration = Duration::from_secs(86_400);
pub const MINUTE: Duration = Duration::from_secs(60);

/// The midnight in UTC at which today began, less `days`. Peers keep only recent history.
pub fn days_ago(days: u32) -> SystemTime {
    let today = unix_seconds(SystemTime::now()) / DAY.as_secs();
    UNIX_EPOCH + DAY * (today as u32 - days)
}

pub fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

pub struct Series {
    pub stat: &'static str,
    pub key: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Point {
    pub sum: u64,
    pub times: u64,
}

pub struct Traffic {
    flows: Vec<Flow>,
    /// Each flow's NUMS, then its SIZE.
    pub series: Vec<Series>,
}

impl Traffic {
    pub fn new(series: usize) -> Self {
        let flows = workload::flows(series);
        let topics = flows
            .iter()
            .filter(|flow| flow.direction == Direction::Put)
            .count() as u64;
        let name = |flow: &Flow| {
            let topic = format!("topic-{}", flow.index % topics);
            let (stats, key) = match flow.direction {
                Direction::Put => (["TOPIC_PUT_NUMS", "TOPIC_PUT_SIZE"], topic),
                Direction::Get => (
                    ["GROUP_GET_NUMS", "GROUP_GET_SIZE"],
                    format!("{topic}@group-{}", flow.index),
                ),
            };
            stats.map(|stat| Series {
                stat,
                key: key.clone(),
            })
        };
        Self {
            series: flows.iter().flat_map(name).collect(),
            flows,
        }
    }

    /// What every series gets in these seconds, which are whole ticks.
    pub fn during(&self, seconds: Range<u64>) -> Vec<Point> {
        let of_flow = |flow: &Flow| {
            let starts = seconds.clone().step_by(TICK_SECONDS as usize);
            let (mut times, mut sums) = (0, [0, 0]);
            for tick in starts.filter_map(|second| flow.tick(second)) {
                times += tick.times;
                sums = [sums[0] + tick.msgs, sums[1] + tick.bytes];
            }
            sums.map(|sum| Point { sum, times })
        };
        self.flows.iter().flat_map(of_flow).collect()
    }

    pub fn minute(&self, minute: u64) -> Vec<Point> {
        self.during(minute * 60..(minute + 1) * 60)
    }

    /// Each tick's minute and points.
    pub fn ticks(&self, minutes: u64) -> impl Iterator<Item = (u64, Vec<Point>)> {
        let starts = (0..minutes * 60).step_by(TICK_SECONDS as usize);
        starts.map(|second| (second / 60, self.during(second..second + TICK_SECONDS)))
    }
}

/// The points that are not idle, each with the index of its series.
pub fn busy(points: &[Point]) -> impl Iterator<Item = (usize, Point)> {
    points
        .iter()
        .copied()
        .enumerate()
        .filter(|(_, point)| point.times > 0)
}
