//! The minute, hour and day windows, against RocketMQ's own.

use brokerstats::{Broker, ErrorKind, Window};
use serde::Deserialize;

use super::*;

/// What RocketMQ's `StatsItem` answered; the file says how it was driven.
#[derive(Deserialize)]
struct Vectors {
    scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
struct Scenario {
    name: String,
    /// Milliseconds after midnight, sum and times.
    events: Vec<(u64, u64, u64)>,
    checks: Vec<Check>,
}

#[derive(Deserialize)]
struct Check {
    t_ms: u64,
    exists: bool,
    minute: Answer,
    hour: Answer,
    day: Answer,
}

#[derive(Deserialize)]
struct Answer {
    sum: u64,
    times: u64,
    tps: f64,
    avgpt: f64,
}

impl Answer {
    fn assert_equals(&self, ours: Option<Window>, what: &str) {
        let ours = ours.unwrap();
        assert_eq!(
            (
                ours.sum,
                ours.times,
                ours.tps.to_bits(),
                ours.avgpt.map(f64::to_bits)
            ),
            (
                self.sum,
                Some(self.times),
                self.tps.to_bits(),
                Some(self.avgpt.to_bits())
            ),
            "{what}: {ours:?}"
        );
    }
}

fn compare(store: &Store, broker: &Broker, check: &Check, name: &str) {
    let what = format!("{name} at {} ms", check.t_ms);
    store.flush(PATIENCE).unwrap();
    let windows = store.reader().windows(PUTS, "orders", &Query::new());
    if !check.exists {
        return assert_eq!(windows.unwrap_err().kind(), ErrorKind::NotFound, "{what}");
    }
    let windows = windows.unwrap();
    check.minute.assert_equals(windows.minute, &what);
    check.hour.assert_equals(windows.hour, &what);
    check.day.assert_equals(windows.day, &what);
    match broker.minute(PUTS, "orders") {
        None => assert_eq!(
            check.minute.sum, 0,
            "{what}: only an idle series leaves memory"
        ),
        from_memory => check.minute.assert_equals(from_memory, &what),
    }
}

#[test]
fn the_windows_equal_rocketmqs_bit_for_bit() {
    let vectors = include_str!("../../fixtures/window-vectors.json");
    let Vectors { scenarios } = serde_json::from_str(vectors).unwrap();
    assert_eq!(scenarios.len(), 9);
    for scenario in scenarios {
        let midnight = utc("2024-03-03T18:15:00Z");
        let clock = ManualClock::new(midnight);
        let store = Store::builder_in_memory()
            .zone("Asia/Kathmandu")
            .clock(&clock)
            .open()
            .unwrap();
        let broker = store.broker("broker-a").unwrap();
        let move_to = |ms| {
            let time = midnight + Duration::from_millis(ms);
            clock.advance(time.duration_since(clock.now()).unwrap_or_default());
        };
        let mut events = scenario.events.into_iter().peekable();
        for check in &scenario.checks {
            while let Some((at_ms, sum, times)) = events.next_if(|event| event.0 <= check.t_ms) {
                move_to(at_ms);
                broker.add(PUTS, "orders", sum, times);
            }
            move_to(check.t_ms);
            compare(&store, &broker, check, &scenario.name);
        }
    }
}

#[test]
fn a_minute_of_forty_calls_gives_their_rate_and_average() {
    let host = Host::new("UTC", "2024-03-04T10:00:00Z");
    let store = host.open();
    let broker = store.broker("broker-a").unwrap();
    for _ in 0..40 {
        broker.put("orders", 3, 0);
        host.clock.advance(Duration::from_millis(1_500));
    }
    let expected = Answer {
        sum: 120,
        times: 40,
        tps: 2.0,
        avgpt: 3.0,
    };
    expected.assert_equals(broker.minute(PUTS, "orders"), "from memory");
    store.close(PATIENCE).unwrap();
    let stored = store
        .reader()
        .windows(PUTS, "orders", &Query::new())
        .unwrap();
    expected.assert_equals(stored.minute, "from the file");
}
