//! The little that a series remembers in memory: its minute window, or its last reading.

use std::ops::Range;

use super::{Kind, Point, Reading};

const TICK_MS: i64 = 10_000;
const WINDOW_TICKS: i64 = 6;
/// The window's six ticks and the one under way.
const RING: i64 = WINDOW_TICKS + 1;

/// A counter holds counts, and a gauge its last reading.
#[derive(Clone, Debug, Default)]
pub(super) enum Recent {
    #[default]
    Nothing,
    Counts(Ring),
    Reading(Reading),
}

/// A counter's points for its latest ticks. A tick is a 10-second period, numbered from the Unix
/// epoch.
#[derive(Clone, Debug)]
pub(super) struct Ring {
    points: [Point; RING as usize],
    first_tick: i64,
    last_tick: i64,
}

/// RocketMQ's minute window: the last six whole 10-second periods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MinuteWindow {
    pub seconds: Range<i64>,
    pub point: Point,
}

impl MinuteWindow {
    /// The window's resolution. Counts within one tick can be added together without loss.
    pub const TICK_MS: i64 = TICK_MS;
    /// How far back a count can lie and still be in the window.
    pub const REACH_MS: i64 = RING * TICK_MS;

    /// The window of a series that has had no record since `since_ms`.
    pub fn idle(since_ms: i64, now_ms: i64) -> Self {
        let ticks = window_ticks(tick_of(since_ms), now_ms);
        let seconds = ticks.start * (TICK_MS / 1_000)..ticks.end * (TICK_MS / 1_000);
        let point = Point::default();
        Self { seconds, point }
    }
}

fn tick_of(at_ms: i64) -> i64 {
    at_ms.div_euclid(TICK_MS)
}

fn window_ticks(first_tick: i64, now_ms: i64) -> Range<i64> {
    let end = tick_of(now_ms);
    first_tick.clamp(end - WINDOW_TICKS, end)..end
}

fn place(tick: i64) -> usize {
    tick.rem_euclid(RING) as usize
}

impl Recent {
    /// Counts `point`, which happened at `at_ms`, within the last minute.
    pub fn count(&mut self, at_ms: i64, point: Point) {
        let tick = tick_of(at_ms);
        match self {
            Self::Counts(ring) if ring.last_tick - tick == RING => {}
            Self::Counts(ring) if ring.last_tick - tick < RING => {
                for stale in ring.last_tick + 1..=tick.min(ring.last_tick + RING) {
                    ring.points[place(stale)] = Point::default();
                }
                ring.first_tick = ring.first_tick.min(tick);
                ring.last_tick = ring.last_tick.max(tick);
                ring.points[place(tick)].merge(point, Kind::Counter);
            }
            // The first count, or the clock has stepped back past everything held.
            _ => {
                let mut points = [Point::default(); RING as usize];
                points[place(tick)] = point;
                *self = Self::Counts(Ring {
                    points,
                    first_tick: tick,
                    last_tick: tick,
                });
            }
        }
    }

    /// The window at `now_ms`. The window starts no earlier than the first count or
    /// `watched_since_ms`, whichever came first.
    pub fn window(&self, watched_since_ms: Option<i64>, now_ms: i64) -> Option<MinuteWindow> {
        let Self::Counts(ring) = self else {
            return None;
        };
        let first_count_ms = ring.first_tick * TICK_MS;
        let since_ms = watched_since_ms.map_or(first_count_ms, |ms| ms.min(first_count_ms));
        let mut window = MinuteWindow::idle(since_ms, now_ms);
        let held = ring.last_tick - RING + 1..=ring.last_tick;
        for tick in window_ticks(tick_of(since_ms), now_ms).filter(|tick| held.contains(tick)) {
            window.point.add(ring.points[place(tick)]);
        }
        Some(window)
    }

    pub fn reading(&self) -> Option<Reading> {
        match self {
            Self::Reading(reading) => Some(*reading),
            _ => None,
        }
    }
}
