//! Gets a snapshot of a store, whether its writer is here, elsewhere, stopped or was killed.

use std::io;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use redb::{
    BackendError, Database, DatabaseError, ReadTransaction, ReadableDatabase, StorageBackend,
};

use super::disk::{self, Backend};
use super::failure::{guarded, not_a_store, translate};
use super::meta::{self, State};
use super::migrate::{self, Step};
use super::overlay::Overlay;
use super::table::{Table, Tables};
use super::{Catalog, Disk, Snapshot, migrations};
use crate::error::{Error, ErrorKind, Result};

/// How long to wait for a file that is locked only while someone else opens or reads it.
pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Access {
    pub(super) disk: Box<dyn Disk>,
    pub(super) steps: &'static [Step],
    /// The handle of the writer in this process, while there is one.
    pub(super) database: RwLock<Option<Database>>,
    pub(super) catalog: Mutex<Option<Arc<Catalog>>>,
}

/// What a look at the file found.
pub(crate) enum Found<T> {
    /// No file, or one whose creation was cut short.
    Nothing,
    Store {
        answer: T,
        /// Whether it could be read only in an overlay, which locks writers out meanwhile.
        overlaid: bool,
    },
}

impl Access {
    pub fn new(disk: impl Disk) -> Self {
        Self {
            disk: Box::new(disk),
            steps: migrations::STEPS,
            database: RwLock::new(None),
            catalog: Mutex::new(None),
        }
    }

    pub fn disk(&self) -> &dyn Disk {
        self.disk.as_ref()
    }

    /// Runs `query` on the latest commit. It runs again if the handle under it fails.
    ///
    /// A snapshot pins every later commit, so `query` must not wait for anything else.
    pub fn read<T>(&self, mut query: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        // The second try meets the new handle if the writer has just reopened.
        for _ in 0..2 {
            match guarded(|| self.through_writer(&mut query)) {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::Io => {}
                Err(error) => return Err(self.blame(error)),
            }
        }
        let _no_reopening = self.database.read();
        match self.look(query)? {
            Found::Store { answer, .. } => Ok(answer),
            Found::Nothing => Err(Error::not_found(format!(
                "there is no store at {}; check the path, or create one with `brokerstats serve` or `brokerstats import`",
                self.disk
            ))),
        }
    }

    /// Names the file in an error that is about the file.
    pub(super) fn blame(&self, error: Error) -> Error {
        use ErrorKind::*;
        match error.kind() {
            InUse | Incompatible | Damaged | Io => error.at(&self.disk),
            _ => error,
        }
    }

    fn through_writer<T>(&self, query: impl FnOnce(&Snapshot) -> Result<T>) -> Result<Option<T>> {
        let transaction = self.database.read().as_ref().map(Database::begin_read);
        match transaction.transpose().map_err(translate)? {
            Some(transaction) => self.snapshot(transaction)?.as_ref().map(query).transpose(),
            None => Ok(None),
        }
    }

    /// Opens the file for one query, so that an idle reader holds no lock and follows a new writer.
    pub fn look<T>(&self, mut query: impl FnMut(&Snapshot) -> Result<T>) -> Result<Found<T>> {
        let look = || guarded(|| self.look_once(&mut query));
        retry_while_in_use(LOCK_PATIENCE, look).map_err(|error| self.blame(error))
    }

    fn look_once<T>(&self, query: impl FnOnce(&Snapshot) -> Result<T>) -> Result<Found<T>> {
        let file = match self.disk.open() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Found::Nothing),
            file => file.map_err(translate)?,
        };
        if is_unborn(file.as_ref())? {
            return Ok(Found::Nothing);
        }
        require_whole(file.as_ref())?;
        let answer = |transaction, overlaid| match self.snapshot(transaction)? {
            Some(snapshot) => query(&snapshot).map(|answer| Found::Store { answer, overlaid }),
            None => Ok(Found::Nothing),
        };
        let builder = disk::builder(self.disk.is_shared());
        match builder.open_read_only_with_backend(Backend(file.into())) {
            Ok(database) => {
                let transaction = database.begin_read().map_err(translate)?;
                match migrate::version(&transaction, self.steps)? {
                    0 => return Ok(Found::Nothing),
                    version if version == self.steps.len() => return answer(transaction, false),
                    _ => {}
                }
            }
            Err(DatabaseError::RepairAborted) => {}
            Err(error) => return Err(translate(error)),
        }
        let database = self.overlay()?;
        answer(database.begin_read().map_err(translate)?, true)
    }

    /// A view of the file that takes writes into memory, and keeps writers out while it lives.
    pub(super) fn locked_view(&self) -> Result<Overlay> {
        let file = self.disk.open().map_err(translate)?;
        // A writer that started meanwhile would reuse the pages being read.
        if self.disk.is_shared()
            && !file
                .try_lock_shared_range(Unbounded, Unbounded)
                .map_err(from_backend)?
        {
            return Err(translate(DatabaseError::DatabaseAlreadyOpen));
        }
        Overlay::new(file).map_err(from_backend)
    }

    /// Repairs and migrates the file in memory.
    pub(super) fn overlay(&self) -> Result<Database> {
        let database = disk::builder(false)
            .create_with_backend(self.locked_view()?)
            .map_err(translate)?;
        migrate::run(&database, self.steps)?;
        Ok(database)
    }

    /// `None` until the store has had its first commit.
    pub(super) fn snapshot(&self, transaction: ReadTransaction) -> Result<Option<Snapshot>> {
        let state = transaction
            .rows(Table::Meta)?
            .record::<State>(meta::STATE)?;
        let Some(state) = state else {
            // The first commit writes both, so one without the other is damage.
            let settings = transaction
                .rows(Table::Meta)?
                .get(meta::SETTINGS, |_| Ok(()))?;
            return settings.map_or(Ok(None), |()| Err(Table::Meta.damaged(meta::STATE)));
        };
        let cached = self.catalog.lock().clone();
        let catalog = match cached.filter(|catalog| catalog.stamp == state.catalog_stamp) {
            Some(catalog) => catalog,
            None => {
                let catalog = Arc::new(Catalog::load(&transaction, state.catalog_stamp)?);
                *self.catalog.lock() = Some(Arc::clone(&catalog));
                catalog
            }
        };
        Ok(Some(Snapshot {
            transaction,
            catalog,
            state,
            format: self.steps.len(),
        }))
    }
}

pub(super) fn from_backend(error: BackendError) -> Error {
    translate(redb::StorageError::from(error))
}

/// Whether redb never finished creating this file. It sizes a new file, writes the header, and
/// writes the magic number last. Anything else without the magic number is somebody else's.
pub(super) fn is_unborn(file: &dyn StorageBackend) -> Result<bool> {
    const MAGIC: &[u8] = b"redb\x1a\x0a\xa9\x0d\x0a";
    const NEW_FILE_BYTES: u64 = 72 << 10;
    const HEADER_BYTES: usize = 4096;
    let len = file.len().map_err(from_backend)?;
    let mut bytes = vec![0; len.min(MAGIC.len() as u64) as usize];
    file.read(0, &mut bytes).map_err(from_backend)?;
    if len == 0 || bytes == MAGIC {
        return Ok(len == 0);
    }
    if len == NEW_FILE_BYTES
        && bytes
            .iter()
            .zip(MAGIC)
            .all(|(byte, magic)| [0, *magic].contains(byte))
    {
        bytes.resize(len as usize, 0);
        file.read(0, &mut bytes).map_err(from_backend)?;
        if bytes.iter().skip(HEADER_BYTES).all(|byte| *byte == 0) {
            return Ok(true);
        }
    }
    Err(not_a_store())
}

/// Refuses a closed file that is shorter than its header says. redb lets a reader open one, since
/// a writer may be resizing it.
fn require_whole(file: &dyn StorageBackend) -> Result<()> {
    const IS_OPEN: u8 = 2;
    let (mut header, mut again) = ([0; 32], [0; 32]);
    file.read(0, &mut header).map_err(from_backend)?;
    let len = file.len().map_err(from_backend)?;
    file.read(0, &mut again).map_err(from_backend)?;
    let number = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
    let [page, _, region_pages, regions, last_pages] =
        [12, 16, 20, 24, 28].map(|at| u128::from(number(at)));
    let least = page * (1 + regions * region_pages + last_pages);
    if header == again && header[9] & IS_OPEN == 0 && u128::from(len) < least {
        return Err(translate(io::Error::from(io::ErrorKind::UnexpectedEof)));
    }
    Ok(())
}

pub(super) fn retry_while_in_use<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::InUse && started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
