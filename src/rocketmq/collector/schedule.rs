//! When to poll: at multiples of the interval from each midnight, and less often after failures.

use std::collections::BTreeMap;
use std::time::Duration;

use super::discovery::Addresses;
use crate::store::Engine;

/// A poll that starts no later than this is dated as if on time.
const PUNCTUAL_MS: i64 = 2_000;
/// The wall clock can step during a sleep.
const LONGEST_SLEEP_MS: i64 = 1_000;
const MOST_SKIPPED_POLLS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tick {
    pub at_ms: i64,
    pub is_midnight: bool,
}

pub(super) async fn next_tick(engine: &Engine, interval: Duration) -> Tick {
    let mut due = tick_after(engine, interval, engine.clock.now_ms());
    loop {
        let now_ms = engine.clock.now_ms();
        match now_ms - due.at_ms {
            0..PUNCTUAL_MS => return due,
            PUNCTUAL_MS.. => {
                return Tick {
                    at_ms: now_ms,
                    ..due
                };
            }
            _ => due = tick_after(engine, interval, now_ms),
        }
        let pause_ms = (due.at_ms - now_ms).clamp(1, LONGEST_SLEEP_MS);
        tokio::time::sleep(Duration::from_millis(pause_ms.unsigned_abs())).await;
    }
}

fn tick_after(engine: &Engine, interval: Duration, now_ms: i64) -> Tick {
    let day = engine.catalog().calendar.day_at(now_ms / 1_000);
    let (start_ms, end_ms) = (day.start * 1_000, day.end * 1_000);
    let step_ms = i64::try_from(interval.as_millis())
        .unwrap_or(i64::MAX)
        .max(1);
    let last_ms = now_ms - (now_ms - start_ms) % step_ms;
    let at_ms = last_ms.saturating_add(step_ms).min(end_ms);
    Tick {
        at_ms,
        is_midnight: at_ms == end_ms,
    }
}

/// Spares the addresses whose polls have yielded nothing.
#[derive(Debug, Default)]
pub(super) struct BackOff(BTreeMap<String, Failing>);

#[derive(Debug, Default)]
struct Failing {
    failures: u32,
    to_skip: u32,
}

impl BackOff {
    pub fn is_due(&self, address: &str) -> bool {
        self.0
            .get(address)
            .is_none_or(|failing| failing.to_skip == 0)
    }

    /// Follows a poll. `answered` tells, by broker id, how it went for the nodes that were asked.
    pub fn note(&mut self, listed: &Addresses, answered: &BTreeMap<u64, bool>) {
        let mut before = std::mem::take(&mut self.0);
        for (id, address) in listed {
            let mut failing = before.remove(address).unwrap_or_default();
            match answered.get(id) {
                Some(true) => continue,
                Some(false) => {
                    failing.to_skip = failing.failures.min(MOST_SKIPPED_POLLS);
                    failing.failures = failing.failures.saturating_add(1);
                }
                None => failing.to_skip = failing.to_skip.saturating_sub(1),
            }
            self.0.insert(address.clone(), failing);
        }
    }
}
