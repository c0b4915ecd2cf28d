//! A disk that stalls, and a process that dies between any two writes.

use std::{fs, thread};

use super::*;
use crate::testing::disk::{Fault, SimulatedDisk};
use crate::{ErrorKind, Reader};

fn open(disk: &SimulatedDisk, clock: &ManualClock) -> crate::Result<Store> {
    let builder = Store::builder_in_memory().zone("UTC").clock(clock);
    builder.open_on(Access::new(disk.clone()))
}

fn lifetime(reader: &Reader) -> u64 {
    let page = reader.series(PUTS, &Query::new()).unwrap();
    page.series
        .iter()
        .filter_map(|series| series.figure.value)
        .sum()
}

#[test]
fn a_kill_at_any_write_of_the_creation_leaves_a_file_that_starts() {
    let folder = tempfile::tempdir().unwrap();
    let (path, clock) = (folder.path().join("new"), ManualClock::new(time(MONDAY)));
    let whole = SimulatedDisk::new();
    let _store = open(&whole, &clock).unwrap();
    let killed_after = |steps| {
        let disk = SimulatedDisk::new();
        disk.fail_after(steps, Fault::Dead);
        let _opened = open(&disk, &clock);
        disk.bytes()
    };
    let mut images: Vec<_> = (0..whole.steps()).map(killed_after).collect();
    images.dedup();
    assert!(
        images.len() > 5 && images[0].is_empty(),
        "{} images",
        images.len()
    );

    for (write, image) in images.iter().enumerate() {
        fs::write(&path, image).unwrap();
        if let Err(error) = Reader::open(&path) {
            assert_eq!(error.kind(), ErrorKind::NotFound, "write {write}: {error}");
        }
        let opened = Store::builder(&path).zone("UTC").open();
        let store = opened.unwrap_or_else(|error| panic!("write {write}: {error}"));
        store.broker("broker-a").unwrap().put("orders", 1, 0);
        store.close(PATIENCE).unwrap();
        assert_eq!(lifetime(&store.reader()), 1, "write {write}");
    }
}

#[test]
fn eight_threads_record_a_million_each_while_the_disk_stalls() {
    let (disk, clock) = (SimulatedDisk::new(), ManualClock::new(time(MONDAY)));
    let store = open(&disk, &clock).unwrap();
    disk.stall(true);
    let broker = store.broker("broker-a").unwrap();
    clock.advance(span(1));
    disk.wait_until_stalled();

    // Anything here that waited for the disk would never return.
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..1_000_000).for_each(|_| broker.put("orders", 1, 0)));
        }
        (0..100).for_each(|_| clock.advance(span(1)));
    });
    assert_eq!(
        store.flush(Duration::ZERO).unwrap_err().kind(),
        ErrorKind::TimedOut
    );
    assert!(store.health().pending_points > 0);
    assert_eq!(
        broker.baselines().put.now,
        0,
        "a total was shown before it was on disk"
    );

    disk.stall(false);
    store.flush(PATIENCE).unwrap();
    assert_eq!(
        (lifetime(&store.reader()), broker.baselines().put.now),
        (8_000_000, 8_000_000)
    );
}
