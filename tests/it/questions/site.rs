//! A small store for the questions to be asked of.

use std::path::PathBuf;
use std::time::Duration;

use brokerstats::{Broker, ManualClock, Query, Store, When};
use tempfile::TempDir;

pub(super) const PATIENCE: Duration = Duration::from_secs(60);
pub(super) const MINUTE: Duration = Duration::from_secs(60);
pub(super) const HOUR: Duration = Duration::from_secs(3_600);

/// A store in UTC, with two brokers and a clock that the test moves.
pub(super) struct TwoBrokers {
    pub folder: TempDir,
    pub db: PathBuf,
    pub clock: ManualClock,
    pub store: Store,
    pub a: Broker,
    pub b: Broker,
}

impl TwoBrokers {
    /// Starts at 2024-03-01 00:00, and keeps minutes and hours for so many days.
    pub fn keeping(minutes: u32, hours: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let db = folder.path().join("stats.redb");
        let clock = ManualClock::new(humantime::parse_rfc3339("2024-03-01T00:00:00Z").unwrap());
        let builder = Store::builder(&db).zone("UTC").clock(&clock);
        let store = builder
            .keep_minutes(24 * HOUR * minutes)
            .keep_hours(24 * HOUR * hours)
            .open()
            .unwrap();
        let [a, b] = ["broker-a", "broker-b"].map(|name| store.broker(name).unwrap());
        Self {
            folder,
            db,
            clock,
            store,
            a,
            b,
        }
    }

    /// Lets time pass until a day of March 2024 and a time, such as `02 09:30`.
    pub fn go_to(&self, time: &str) {
        let time = humantime::parse_rfc3339_weak(&format!("2024-03-{time}:00")).unwrap();
        self.clock
            .advance(time.duration_since(self.clock.now()).unwrap());
    }

    pub fn reader(&self) -> brokerstats::Reader {
        self.store.flush(PATIENCE).unwrap();
        self.store.reader()
    }

    /// Waits until the minutes, or the hours, of the first morning have expired.
    pub fn wait_for_expiry(&self, step: brokerstats::Step) {
        let morning = Query::new()
            .from(when("2024-03-01 09:00"))
            .to(when("2024-03-01 10:00"))
            .step(step);
        for _ in 0..2_000 {
            let history = self.reader().history("puts", &morning);
            if !history.is_ok_and(|it| !it.points.is_empty()) {
                return;
            }
            self.clock.advance(MINUTE);
            std::thread::sleep(Duration::from_millis(5));
        }
        panic!("nothing expired");
    }
}

pub(super) fn when(text: &str) -> When {
    text.parse().unwrap()
}
