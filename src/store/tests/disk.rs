//! A disk that stalls, and a process that dies between any two writes.

use std::ops::Bound;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::{fmt, fs, io, thread};

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

use super::*;
use crate::storage::{Disk, FileDisk};
use crate::{ErrorKind, Reader};

type Hook = Arc<dyn Fn() + Send + Sync>;

/// A disk, or its open bytes, that calls a hook before every change.
struct Hooked<T>(T, Hook);

impl<T> fmt::Debug for Hooked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> fmt::Display for Hooked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the hooked disk")
    }
}

impl Disk for Hooked<FileDisk> {
    fn open(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.0.open()
    }

    fn create(&self) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(Hooked(self.0.create()?, Arc::clone(&self.1))))
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn is_shared(&self) -> bool {
        true
    }
}

macro_rules! delegate {
    ($hooked:literal: $($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        $(fn $method(&self, $($argument: $type),*) -> Result<$output, BackendError> {
            if $hooked {
                (self.1)();
            }
            self.0.$method($($argument),*)
        })*
    };
}

impl StorageBackend for Hooked<Box<dyn StorageBackend>> {
    delegate! { true:
        set_len(len: u64) -> ();
        sync_data() -> ();
        write(offset: u64, data: &[u8]) -> ();
    }
    delegate! { false:
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}

fn open_hooked(path: &Path, clock: &ManualClock, hook: impl Fn() + Send + Sync + 'static) -> Store {
    let disk = Hooked(FileDisk::new(path), Arc::new(hook));
    Store::builder(path)
        .zone("UTC")
        .clock(clock)
        .open_on(Access::new(disk))
        .unwrap()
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
    let images = Arc::new(Mutex::new(Vec::new()));
    let (source, sink) = (path.clone(), Arc::clone(&images));
    let store = open_hooked(&path, &clock, move || {
        sink.lock().push(fs::read(&source).unwrap())
    });
    let mut images = std::mem::take(&mut *images.lock());
    drop(store);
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
    let folder = tempfile::tempdir().unwrap();
    let (gate, clock) = (Arc::new(Mutex::new(())), ManualClock::new(time(MONDAY)));
    let ((stalls, has_stalled), disk_gate) = (mpsc::channel(), Arc::clone(&gate));
    let store = open_hooked(&folder.path().join("slow"), &clock, move || {
        if disk_gate.try_lock().is_none() {
            stalls.send(()).unwrap();
            drop(disk_gate.lock());
        }
    });
    let stall = gate.lock();
    let broker = store.broker("broker-a").unwrap();
    clock.advance(span(1));
    has_stalled.recv().unwrap();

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

    drop(stall);
    store.flush(PATIENCE).unwrap();
    assert_eq!(
        (lifetime(&store.reader()), broker.baselines().put.now),
        (8_000_000, 8_000_000)
    );
}
