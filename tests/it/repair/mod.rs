//! Verify, backup, compact and salvage, and what damage does to everything else.

#[cfg(feature = "cli")]
mod commands;
mod copies;
mod damage;
#[cfg(all(feature = "cli", unix))]
mod files;
mod flips;
mod readers;
mod slow_copies;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use brokerstats::{Maintenance, ManualClock, Query, Reader, Result, Salvaged, Step, Store};
use redb::{ReadableTable, TableDefinition};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3_600);
const PUTS: &str = "TOPIC_PUT_NUMS";
const DEPTH: &str = "QUEUE_DEPTH";
/// The sample has traffic in every third hour, from January 30 into February 3.
const LAST_HOUR: u32 = 99;

fn at(hour: u32) -> SystemTime {
    humantime::parse_rfc3339("2025-01-30T00:00:00+00:00").unwrap() + HOUR * hour - HOUR * 8
}

/// A store with tiles and frames at every level, whose first minutes and hours have expired.
static SAMPLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sample.redb");
    let clock = ManualClock::new(at(0));
    let builder = Store::builder(&path).zone("Asia/Shanghai").clock(&clock);
    let builder = builder.keep_minutes(HOUR * 12).keep_hours(HOUR * 48);
    let store = builder.open().unwrap();
    let broker = store.broker("broker-a").unwrap();
    for hour in (0..=LAST_HOUR).step_by(3) {
        for minute in 0..3 {
            let time = at(hour) + Duration::from_secs(minute * 60);
            clock.advance(time.duration_since(clock.now()).unwrap());
            for topic in 0..40 {
                let messages = 1 + (u64::from(hour) * 7_919 + minute * 31 + topic) * topic % 1_009;
                broker.put(&format!("topic-{topic}"), messages, messages * 517);
            }
            broker.gauge(DEPTH, "orders", u64::from(hour) + minute);
            clock.advance(Duration::from_secs(1));
            store.flush(PATIENCE).unwrap();
        }
    }
    store.close(PATIENCE).unwrap();
    // A backup has no dead pages for a flip to land in.
    let packed = folder.path().join("packed.redb");
    Maintenance::new(&path).backup(&packed).unwrap();
    fs::read(packed).unwrap()
});

static TRUTH: LazyLock<Figures> = LazyLock::new(|| figures(&Scene::new().db).unwrap());

/// By stat, step and time: the value, the calls and the seconds observed.
type Figures = BTreeMap<(&'static str, usize, i64), (Option<u64>, Option<u64>, u64)>;

/// Every figure of a few stats that has not expired. Step 3 is the lifetime total.
fn figures(db: &Path) -> Result<Figures> {
    let reader = Reader::open(db)?;
    let mut all = Figures::new();
    for stat in [PUTS, "TOPIC_PUT_SIZE", "BROKER_PUT_NUMS", DEPTH] {
        for (index, step) in [Step::Minute, Step::Hour, Step::Day]
            .into_iter()
            .enumerate()
        {
            let from = at(if step == Step::Minute { 72 } else { 0 });
            let query = Query::new().from(from).to(at(LAST_HOUR + 1)).step(step);
            for point in reader.history(stat, &query)?.points {
                let seconds = point.coverage.observed_seconds;
                let figure = (point.figure.value, point.figure.times, seconds);
                all.insert((stat, index, point.start.unix_seconds()), figure);
            }
        }
    }
    let query = Query::new().date(at(LAST_HOUR));
    all.insert(
        ("now", 3, 0),
        (Some(reader.baselines(&query)?.put.now), None, 0),
    );
    Ok(all)
}

/// A copy of the sample in a folder of its own.
struct Scene {
    folder: TempDir,
    db: PathBuf,
    copy: PathBuf,
}

impl Scene {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [db, copy] = ["stats.redb", "copy.redb"].map(|name| folder.path().join(name));
        fs::write(&db, &*SAMPLE).unwrap();
        Self { folder, db, copy }
    }

    /// The sample as `kill -9` leaves it.
    fn killed() -> Self {
        let scene = Self::new();
        let (store, _clock) = scene.open();
        store.flush(PATIENCE).unwrap();
        let killed = scene.bytes();
        drop(store);
        fs::write(&scene.db, killed).unwrap();
        scene
    }

    fn job(&self) -> Maintenance<'static> {
        Maintenance::new(&self.db)
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(&self.db).unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(self.folder.path()).unwrap().count()
    }

    fn open(&self) -> (Store, ManualClock) {
        self.try_open().unwrap()
    }

    fn try_open(&self) -> Result<(Store, ManualClock)> {
        let clock = ManualClock::new(at(LAST_HOUR) + Duration::from_secs(130));
        Ok((Store::builder(&self.db).clock(&clock).open()?, clock))
    }

    /// Flips a bit of the first row that `choose` accepts in the file itself, so that the row's
    /// page fails its checksum too.
    fn flip_in_row(&self, table: &str, choose: impl Fn(&[u8]) -> bool) {
        let (mut bytes, mut value) = (self.bytes(), Vec::new());
        self.edit(table, |rows| {
            value.clone_from(&rows.iter().find(|row| choose(&row.0)).unwrap().1);
        });
        let start = bytes.windows(value.len()).position(|held| held == value);
        bytes[start.unwrap() + value.len() / 2] ^= 2;
        fs::write(&self.db, bytes).unwrap();
    }

    /// Changes a table through redb, so that its pages stay sound.
    fn edit(&self, table: &str, change: impl FnOnce(&mut Vec<(Vec<u8>, Vec<u8>)>)) {
        let database = redb::Database::open(&self.db).unwrap();
        let transaction = database.begin_write().unwrap();
        let definition = TableDefinition::<&[u8], &[u8]>::new(table);
        let mut table = transaction.open_table(definition).unwrap();
        let rows = table.iter().unwrap().map(|row| row.unwrap());
        let rows = rows.map(|(key, value)| (key.value().to_vec(), value.value().to_vec()));
        let mut rows: Vec<_> = rows.collect();
        change(&mut rows);
        table.retain(|_, _| false).unwrap();
        for (key, value) in &rows {
            table.insert(&key[..], &value[..]).unwrap();
        }
        drop(table);
        transaction.commit().unwrap();
    }

    /// Flips a bit in the payload of each row whose key `choose` accepts.
    fn spoil(&self, table: &str, choose: impl Fn(&[u8]) -> bool) {
        self.edit(table, |rows| {
            let chosen = rows.iter_mut().filter(|(key, _)| choose(key));
            let flip = |(_, value): &mut (Vec<u8>, Vec<u8>)| {
                let last_of_payload = value.len() - 5;
                value[last_of_payload] ^= 2;
            };
            assert_ne!(chosen.map(flip).count(), 0, "no row of {table} was chosen");
        });
    }

    fn damage(&self) -> Vec<String> {
        let found = self.job().verify().unwrap().damage;
        found.iter().map(ToString::to_string).collect()
    }

    /// Salvages, and checks what holds for every salvage.
    fn salvage(&self) -> (Salvaged, Figures) {
        let before = self.bytes();
        let salvaged = self.job().salvage(&self.copy).unwrap();
        assert!(self.bytes() == before, "the source changed");
        assert!(Maintenance::new(&self.copy).verify().unwrap().is_sound());
        let figures = figures(&self.copy).unwrap();
        assert_honest(&figures, &salvaged);
        (salvaged, figures)
    }
}

const PUTS_PER_COMMIT: u64 = 40;

/// Makes `commits` commits, each with one put to every topic.
fn commit_puts(store: &Store, clock: &ManualClock, commits: u64) {
    let broker = store.broker("broker-a").unwrap();
    for _ in 0..commits {
        for topic in 0..PUTS_PER_COMMIT {
            broker.put(&format!("topic-{topic}"), 1, 100);
        }
        clock.advance(Duration::from_millis(1));
        store.flush(PATIENCE).unwrap();
    }
}

/// Each figure is right, or gone, or owns up to time that it does not cover.
fn assert_honest(figures: &Figures, salvaged: &Salvaged) {
    if salvaged.lost.is_empty() {
        assert!(*figures == *TRUTH, "a loss was not reported: {salvaged:?}");
    }
    for (place, figure) in figures.iter().filter(|(place, _)| place.1 < 3) {
        let truth = TRUTH.get(place).copied().unwrap_or_default();
        assert!(
            *figure == truth || figure.2 < truth.2,
            "{place:?} is {figure:?}, not {truth:?}, after {salvaged:?}"
        );
    }
}

/// Chooses the frames or tiles of the stat with id 0 at a local time in 2025.
fn place(month: u32, day: u32, hour: u32, minute: u32) -> impl Fn(&[u8]) -> bool {
    let slot = (55 * 12 + month - 1) << 16 | (day - 1) << 11 | hour << 6 | minute;
    move |key| key[..4] == slot.to_be_bytes() && key[4..8] == [0; 4]
}
