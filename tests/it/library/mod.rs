//! The library, through its public API.

mod days;
mod parity;
mod recording;
mod restarts;
mod runtime;
mod vocabulary;
mod windows;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use brokerstats::{Builder, Date, ManualClock, Query, Store};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = Duration::from_secs(86_400);
const PUTS: &str = "TOPIC_PUT_NUMS";

fn utc(rfc_3339: &str) -> SystemTime {
    humantime::parse_rfc3339(rfc_3339).unwrap()
}

fn days(from: &str, to: &str) -> Query {
    let [from, to] = [from, to].map(|date| date.parse::<Date>().unwrap());
    Query::new().from(from).to(to)
}

/// A file and a clock, which outlast the stores that are opened on them.
struct Host {
    folder: TempDir,
    clock: ManualClock,
    zone: &'static str,
}

impl Host {
    fn new(zone: &'static str, start: &str) -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            clock: ManualClock::new(utc(start)),
            zone,
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("stats.redb")
    }

    fn builder(&self) -> Builder {
        Store::builder(self.path())
            .zone(self.zone)
            .clock(&self.clock)
    }

    fn open(&self) -> Store {
        self.builder().open().unwrap()
    }

    /// Leaves the file as `kill -9` would: as it is now, with nothing that closing adds.
    fn kill(&self, store: Store) {
        let bytes = std::fs::read(self.path()).unwrap();
        drop(store);
        std::fs::write(self.path(), bytes).unwrap();
    }
}
