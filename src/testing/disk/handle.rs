//! An open file on the simulated disk.

use std::io;
use std::ops::Bound;

use parking_lot::MutexGuard;
use redb::{BackendError, StorageBackend};

use super::locks::{Lock, Owner};
use super::{Fault, SimulatedDisk, State, failure};

type Outcome<T> = Result<T, BackendError>;

#[derive(Debug)]
pub(super) struct Handle {
    disk: SimulatedDisk,
    owner: Owner,
    is_writable: bool,
}

fn no_space() -> BackendError {
    io::Error::new(io::ErrorKind::StorageFull, "No space left on device").into()
}

fn report(fault: Option<Fault>) -> Outcome<()> {
    fault.map_or(Ok(()), |_| Err(failure().into()))
}

impl Handle {
    pub fn new(disk: SimulatedDisk, owner: Owner, is_writable: bool) -> Self {
        Self {
            disk,
            owner,
            is_writable,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.disk.0.state.lock()
    }

    fn begin_read(&self) -> Outcome<MutexGuard<'_, State>> {
        let mut state = self.state();
        report(state.step(false)).map(|()| state)
    }

    /// Returns the fault, if any, that strikes while the change is being made.
    fn begin_change(&self) -> Outcome<(MutexGuard<'_, State>, Option<Fault>)> {
        if !self.is_writable {
            return Err(io::Error::other("the file is open only for reading").into());
        }
        let (mut state, changed) = (self.state(), &self.disk.0.changed);
        if state.is_stalled {
            state.stalled_steps += 1;
            changed.notify_all();
            changed.wait_while(&mut state, |state| state.is_stalled);
            state.stalled_steps -= 1;
        }
        match state.step(true) {
            Some(Fault::Refused) => Err(failure().into()),
            fault => Ok((state, fault)),
        }
    }

    fn wait_for(&self, lock: &Lock) -> Outcome<()> {
        let changed = &self.disk.0.changed;
        changed.wait_while(&mut self.state(), |state| !state.locks.try_take(lock));
        Ok(())
    }
}

impl StorageBackend for Handle {
    fn len(&self) -> Outcome<u64> {
        Ok(self.begin_read()?.medium.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome<()> {
        let state = self.begin_read()?;
        let rest = state.medium.bytes().get(offset as usize..);
        let bytes = rest.and_then(|rest| rest.get(..out.len()));
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Outcome<()> {
        let (mut state, fault) = self.begin_change()?;
        if len > state.medium.len() && state.capacity.is_some_and(|capacity| len > capacity) {
            return Err(no_space());
        }
        if fault != Some(Fault::Abandoned) {
            state.medium.set_len(len as usize);
        }
        report(fault)
    }

    fn sync_data(&self) -> Outcome<()> {
        let (mut state, fault) = self.begin_change()?;
        match fault {
            Some(Fault::Abandoned) => state.medium.abandon_unsynced_writes(),
            _ => state.medium.sync(),
        }
        report(fault)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Outcome<()> {
        const SECTOR: usize = super::medium::SECTOR;
        let (mut state, fault) = self.begin_change()?;
        let (offset, capacity) = (offset as usize, state.capacity.unwrap_or(u64::MAX));
        if !state.medium.has_room(offset, data.len(), capacity) {
            return Err(no_space());
        }
        let len = match fault {
            Some(Fault::Abandoned) => data.len() / 2 / SECTOR * SECTOR,
            _ => data.len(),
        };
        state.medium.write(offset, &data[..len]);
        report(fault)
    }

    fn close(&self) -> Outcome<()> {
        self.state().locks.release_all(self.owner);
        self.disk.0.changed.notify_all();
        Ok(())
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        let lock = Lock::new(self.owner, start, end, true);
        Ok(self.state().locks.try_take(&lock))
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        let lock = Lock::new(self.owner, start, end, false);
        Ok(self.state().locks.try_take(&lock))
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        self.wait_for(&Lock::new(self.owner, start, end, true))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        self.wait_for(&Lock::new(self.owner, start, end, false))
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<()> {
        let lock = Lock::new(self.owner, start, end, true);
        self.state().locks.release(&lock);
        self.disk.0.changed.notify_all();
        Ok(())
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        let lock = Lock::new(self.owner, start, end, true);
        Ok(self.state().locks.conflict_with(&lock))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
