//! The writer alone, without threads.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod failure;
mod golden;
mod limits;
mod quarantine;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::{Access, MemoryDisk, Options, Receipt, Submission, WriteVerdict, Writer};
use crate::model::{Batch, BrokerName, Family, Kind, Point, Series};
use crate::storage::Outcome;
use crate::time::{ManualClock, Zone};

/// 2024-03-04T10:00:00Z.
const NOW_MS: i64 = 1_709_546_400_000;

fn open() -> (Writer, Arc<Access>, ManualClock) {
    open_with(Options::default())
}

fn open_with(options: Options) -> (Writer, Arc<Access>, ManualClock) {
    let clock = ManualClock::new(UNIX_EPOCH + Duration::from_millis(NOW_MS.unsigned_abs()));
    let access = Arc::new(Access::new(MemoryDisk::default()));
    let options = Options {
        zone: Some(Zone::utc()),
        ..options
    };
    let writer = Writer::open(Arc::clone(&access), &options, clock.clone().into());
    (writer.unwrap(), access, clock)
}

fn broker() -> BrokerName {
    BrokerName::new("c", "b").unwrap()
}

fn series(stat: &str, kind: Kind, key: &str) -> Arc<Series> {
    Series::new(
        Arc::new(Family {
            broker: broker(),
            stat: stat.into(),
            kind,
        }),
        key,
    )
}

/// Five in two calls, for each key.
fn batch(stat: &str, keys: &[&str]) -> Batch {
    let mut batch = Batch::default();
    for key in keys {
        batch.count(&series(stat, Kind::Counter, key), NOW_MS, Point::new(5, 2));
    }
    batch
}

fn submit(writer: &mut Writer, batch: Batch, receipt: Option<(&str, u8)>) -> WriteVerdict {
    let receipt = receipt.map(|(key, body)| Receipt {
        key: key.to_owned(),
        digest: [body; 16],
        outcome: Outcome {
            accepted: 3,
            already_counted: 0,
        },
    });
    let submission = Submission {
        batch,
        receipt,
        strict: true,
    };
    writer
        .commit(&Batch::default(), &[&submission])
        .unwrap()
        .remove(0)
}
