use std::fmt;
use std::io;
use std::ops::Bound::{self, Included};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use redb::{BackendError, ReadableDatabase, StorageBackend};

use super::backend::{Backend, forward, redb_builder};
use super::{Attempt, Header, View};
use crate::storage::tables::{CONTINUE, EVERY_KEY, Table, Tables};
use crate::storage::{Access, Disk, FileDisk};
use crate::testing::disk::{Migration, SimulatedDisk};
use crate::{ErrorKind, ManualClock, Query, Reader, Result, Store};

const PATIENCE: Duration = Duration::from_secs(60);
const TOPICS: u64 = 30;

struct Running {
    store: Store,
    clock: ManualClock,
}

impl Running {
    fn on(disk: impl Disk) -> Result<Self> {
        let clock = ManualClock::new(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        let builder = Store::builder_in_memory().zone("UTC").clock(&clock);
        let store = builder.open_on(Access::new(disk))?;
        Ok(Self { store, clock })
    }

    /// Each commit has one put to every topic.
    fn commit(&self, commits: u64) {
        let broker = self.store.broker("broker-a").unwrap();
        for _ in 0..commits {
            (0..TOPICS).for_each(|topic| broker.put(&format!("topic-{topic}"), 1, 1));
            self.store.flush(PATIENCE).unwrap();
        }
    }

    /// Commits until a pin that was just taken has used up its first allowance.
    fn outrun_a_reader(&self) {
        self.commit(150);
    }

    fn reader(&self, access: Access) -> Reader {
        Reader::new(Arc::new(access), self.clock.clone().into(), None)
    }
}

/// The puts of each topic.
fn puts(reader: &Reader) -> Result<Vec<u64>> {
    let top = reader.top("TOPIC_PUT_NUMS", &Query::new().limit(100))?;
    Ok(top.keys.iter().filter_map(|key| key.figure.value).collect())
}

fn every_row(tables: &impl Tables) -> Result<Vec<Vec<u8>>> {
    let mut rows = Vec::new();
    for table in Table::ALL {
        tables.rows(*table)?.scan(EVERY_KEY, |key, payload| {
            rows.push([key, payload].concat());
            CONTINUE
        })?;
    }
    Ok(rows)
}

type Hook = dyn FnMut(u64) -> io::Result<()> + Send;

/// A disk that calls a hook before each read, with the offset.
#[derive(Clone)]
struct Hooked(SimulatedDisk, Arc<Mutex<Hook>>);

#[derive(Debug)]
struct HookedFile(Box<dyn StorageBackend>, Hooked);

impl StorageBackend for HookedFile {
    forward!(0: len, write, set_len, sync_data, locks, query_lock_range);

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.1.1.lock()(offset)?;
        self.0.read(offset, out)
    }
}

impl Disk for Hooked {
    fn open(&self) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(HookedFile(self.0.open()?, self.clone())))
    }

    fn create(&self) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(HookedFile(self.0.create()?, self.clone())))
    }

    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn is_shared(&self) -> bool {
        true
    }
}

impl fmt::Display for Hooked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Hooked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hooked").field(&self.0).finish()
    }
}

#[test]
fn a_query_that_is_paused_at_any_read_stops_no_commit_and_answers_from_one_commit() {
    pause_at_each_read(&[]);
}

#[test]
fn a_query_that_migrates_in_memory_can_be_paused_at_any_read_too() {
    pause_at_each_read(&[Migration::AppendA]);
}

fn pause_at_each_read(later: &[Migration]) {
    let disk = SimulatedDisk::new();
    let running = Arc::new(Running::on(disk.clone()).unwrap());
    running.commit(1);
    for pause_at in 0.. {
        let before = puts(&running.store.reader()).unwrap();
        let (writer, mut reads) = (Arc::clone(&running), 0..);
        let hook = move |_| {
            if reads.next() == Some(pause_at) {
                writer.outrun_a_reader();
            }
            Ok(())
        };
        let mut access = disk.access(later);
        access.disk = Box::new(Hooked(disk.clone(), Arc::new(Mutex::new(hook))));
        let answer = puts(&running.reader(access)).unwrap();
        let after = puts(&running.store.reader()).unwrap();
        assert!(answer == before || answer == after, "at read {pause_at}");
        if before == after {
            assert!(pause_at > 5, "the query made only {pause_at} reads");
            break;
        }
    }
    assert!(disk.size().unwrap() < 12 << 20);
}

#[test]
fn a_read_that_a_busy_writer_outruns_is_given_more_room_the_next_time() {
    // With a later migration, the reader has the file in an overlay.
    for later in [&[][..], &[Migration::AppendA]] {
        let disk = SimulatedDisk::new();
        let running = Running::on(disk.clone()).unwrap();
        running.commit(1);
        let (mut attempts, mut right) = (0, Vec::new());
        let rows = disk.access(later).read(|snapshot| {
            attempts += 1;
            right = (disk.access(later).read(|now| every_row(&now.transaction))).unwrap();
            running.outrun_a_reader();
            every_row(&snapshot.transaction)
        });
        assert_eq!((attempts, rows.unwrap() == right), (2, true));
    }
}

#[test]
fn a_read_that_loses_its_commit_at_every_attempt_fails_and_does_not_report_damage() {
    let disk = SimulatedDisk::new();
    Running::on(disk.clone()).unwrap().commit(1);
    let outcome = Access::new(disk.clone()).read(|snapshot| {
        // A writer keeps nothing for a reader from before the writer before it.
        (0..2).for_each(|_| Running::on(disk.clone()).unwrap().commit(10));
        every_row(&snapshot.transaction)
    });
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::InUse && error.to_string().contains("try again"));
}

#[test]
fn a_reader_of_an_earlier_release_keeps_its_commit() {
    let disk = SimulatedDisk::new();
    let running = Running::on(disk.clone()).unwrap();
    running.commit(1);
    let right = Access::new(disk.clone()).read(|snapshot| every_row(&snapshot.transaction));
    let file = Backend(disk.open().unwrap().into());
    let database = redb_builder(true).open_read_only_with_backend(file);
    let transaction = database.unwrap().begin_read().unwrap();
    running.outrun_a_reader();
    assert!(every_row(&transaction).unwrap() == right.unwrap());
}

#[test]
fn a_writer_names_a_reader_that_has_locked_the_whole_file() {
    let disk = SimulatedDisk::new();
    Running::on(disk.clone()).unwrap().commit(1);
    let reader = disk.open().unwrap();
    let locked = reader.try_lock_shared_range(Bound::Unbounded, Bound::Unbounded);
    assert!(locked.unwrap());
    let error = Running::on(disk).err().unwrap();
    assert!(error.to_string().contains("a reader of an earlier release"));
}

#[test]
fn the_header_is_read_where_a_writers_lock_forbids_reading_it_as_on_windows() {
    let disk = SimulatedDisk::new();
    let running = Running::on(disk.clone()).unwrap();
    running.commit(2);
    // The writer is taken to have the lock whenever the reader has not.
    let other = disk.open().unwrap();
    let hook = move |offset| {
        let has_lock = other.query_lock_range(Included(0), Included(0)).unwrap();
        match offset < Header::BYTES as u64 && !has_lock {
            true => Err(io::Error::other("another process has locked the range")),
            false => Ok(()),
        }
    };
    let access = Access::new(Hooked(disk.clone(), Arc::new(Mutex::new(hook))));
    assert_eq!(puts(&running.reader(access)).unwrap(), [2; TOPICS as usize]);
    let (start, end) = Header::LOCK;
    running.store.close(PATIENCE).unwrap();
    assert!(!disk.open().unwrap().query_lock_range(start, end).unwrap());
}

#[test]
fn a_writer_that_checked_nothing_beforehand_still_takes_no_page_of_another_commit() {
    let disk = SimulatedDisk::new();
    let running = Running::on(disk.clone()).unwrap();
    running.commit(5);
    let (early, mut refused) = (disk.after_kill(), 0);
    for _ in 0..6 {
        running.commit(1);
        let (old, new) = (early.bytes(), disk.bytes());
        let pages = old.chunks(4_096).zip(new.chunks(4_096)).zip(0..).skip(1);
        for ((_, page), number) in pages.filter(|((old, new), _)| old != new) {
            let copy = early.after_kill();
            copy.create().unwrap().write(number * 4_096, page).unwrap();
            match Running::on(copy).and_then(|copy| puts(&copy.store.reader())) {
                Ok(puts) => assert_eq!(puts, [5; TOPICS as usize]),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
                    refused += u32::from(error.to_string().contains("a page fails its checksum"));
                }
            }
        }
    }
    assert_ne!(refused, 0);
}

#[test]
fn a_file_is_told_from_its_copies_even_from_one_that_was_put_over_it() {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy] = ["stats.redb", "copy.redb"].map(|name| folder.path().join(name));
    let may_be_copy = |path| {
        let disk = FileDisk::new(path);
        let view = View::open(&disk, Attempt::First).unwrap().unwrap();
        disk.may_be_copy(view.header())
    };
    let running = Running::on(FileDisk::new(&path)).unwrap();
    running.commit(1);
    std::fs::copy(&path, &copy).unwrap();
    running.commit(1);
    running.store.close(PATIENCE).unwrap();
    #[cfg(unix)]
    if xattr::set(&copy, "user.probe", b"").is_ok() {
        assert!(!may_be_copy(&path));
    }
    assert!(may_be_copy(&copy));
    std::fs::write(&path, std::fs::read(&copy).unwrap()).unwrap();
    assert!(may_be_copy(&path));
}
