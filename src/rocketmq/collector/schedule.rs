//! When to poll: at multiples of the interval from each midnight, and less often after failures.

use std::time::Duration;

use crate::store::Engine;

/// A poll that starts no later than this is dated as if on time.
const PUNCTUAL_MS: i64 = 2_000;
/// Sleeps are short, because the wall clock can be set while one lasts.
const LONGEST_SLEEP_MS: i64 = 1_000;
const MOST_SKIPPED_POLLS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct PollTime {
    pub at_ms: i64,
    pub is_midnight: bool,
}

pub(super) async fn next_poll(engine: &Engine, interval: Duration) -> PollTime {
    let mut due = poll_after(engine, interval, engine.clock.now_ms());
    loop {
        let now_ms = engine.clock.now_ms();
        match now_ms - due.at_ms {
            0..PUNCTUAL_MS => return due,
            PUNCTUAL_MS.. => {
                return PollTime {
                    at_ms: now_ms,
                    ..due
                };
            }
            _ => due = poll_after(engine, interval, now_ms),
        }
        let pause_ms = (due.at_ms - now_ms).clamp(1, LONGEST_SLEEP_MS);
        tokio::time::sleep(Duration::from_millis(pause_ms.unsigned_abs())).await;
    }
}

fn poll_after(engine: &Engine, interval: Duration, now_ms: i64) -> PollTime {
    let day = engine.catalog().calendar.day_at(now_ms / 1_000);
    let (start_ms, end_ms) = (day.start * 1_000, day.end * 1_000);
    let step_ms = i64::try_from(interval.as_millis())
        .unwrap_or(i64::MAX)
        .max(1);
    let last_ms = now_ms - (now_ms - start_ms) % step_ms;
    let at_ms = last_ms.saturating_add(step_ms).min(end_ms);
    PollTime {
        at_ms,
        is_midnight: at_ms == end_ms,
    }
}

/// Skips polls of a node that keeps failing.
#[derive(Debug, Default)]
pub(super) struct BackOff {
    failures: u32,
    to_skip: u32,
}

impl BackOff {
    /// Called at each scheduled time. Returns whether to poll then.
    pub fn is_due(&mut self) -> bool {
        let is_due = self.to_skip == 0;
        self.to_skip = self.to_skip.saturating_sub(1);
        is_due
    }

    pub fn note(&mut self, is_answered: bool) {
        *self = match is_answered {
            true => Self::default(),
            false => Self {
                to_skip: self.failures.min(MOST_SKIPPED_POLLS),
                failures: self.failures.saturating_add(1),
            },
        };
    }
}
