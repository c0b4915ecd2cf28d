//! A disk in memory that fills up, stalls, fails and loses power when a test tells it to.
//!
//! It takes locks as a file does, so redb treats it exactly as it treats one.

mod builds;
mod handle;
mod locks;
mod medium;
mod probe;
mod random;
mod tests;

use std::fmt;
use std::io;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use redb::StorageBackend;

use crate::storage::Disk;
pub(crate) use builds::Migration;
use handle::Handle;
use locks::Locks;
use medium::Medium;
pub(crate) use probe::unsealed_frames;
pub(crate) use random::Random;

/// What goes wrong at a step. A step is one open, read, write, sync, or use of the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The step fails and does nothing.
    Refused,
    /// The step does its work and still reports failure.
    Misreported,
    /// The step fails half-way. A write stores its first half. A sync, as on Linux, gives up on
    /// what was waiting for it: that can still be read, but no later sync makes it durable.
    Abandoned,
    /// This step and every later one that would change the disk are refused.
    ReadOnly,
    /// This step and every later one are refused, as they are once the power is gone.
    Dead,
}

/// A disk whose faults a test controls. Clones are the same disk.
#[derive(Clone, Default)]
pub(crate) struct SimulatedDisk(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Signals a change to the locks or to the stall.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    exists: bool,
    medium: Medium,
    locks: Locks,
    capacity: Option<u64>,
    fails_writes: bool,
    is_dead: bool,
    is_stalled: bool,
    stalled_steps: usize,
    steps: u64,
    planned: Option<(u64, Fault)>,
    faults: u64,
}

impl State {
    /// Counts a step, and returns what goes wrong with it.
    fn step(&mut self, changes_the_disk: bool) -> Option<Fault> {
        let step = self.steps;
        self.steps += 1;
        let planned = self.planned.take_if(|(at, _)| *at == step);
        let planned = planned.map(|(_, fault)| fault);
        self.fails_writes |= planned == Some(Fault::ReadOnly);
        self.is_dead |= planned == Some(Fault::Dead);
        let fault = if self.is_dead || (self.fails_writes && changes_the_disk) {
            Some(Fault::Refused)
        } else {
            planned.filter(|fault| *fault != Fault::ReadOnly)
        };
        self.faults += u64::from(fault.is_some());
        fault
    }
}

fn failure() -> io::Error {
    io::Error::other("simulated input/output error")
}

impl SimulatedDisk {
    pub fn new() -> Self {
        Self::default()
    }

    /// Past `capacity` bytes, growing the file or writing where nothing was written finds no space.
    pub fn set_capacity(&self, capacity: Option<u64>) {
        self.0.state.lock().capacity = capacity;
    }

    /// Refuses writes, syncs and changes of length. Reads go on.
    pub fn fail_writes(&self, fail: bool) {
        self.0.state.lock().fails_writes = fail;
    }

    /// Makes writes, syncs and changes of length wait. Reads go on.
    pub fn stall(&self, stall: bool) {
        self.0.state.lock().is_stalled = stall;
        self.0.changed.notify_all();
    }

    /// Returns once a thread is held up by [`Self::stall`].
    pub fn wait_until_stalled(&self) {
        let mut state = self.0.state.lock();
        (self.0.changed).wait_while(&mut state, |state| state.stalled_steps == 0);
    }

    /// Lets `steps` more steps pass, and has `fault` strike the next.
    pub fn fail_after(&self, steps: u64, fault: Fault) {
        let mut state = self.0.state.lock();
        state.planned = Some((state.steps + steps, fault));
    }

    /// Ends every fault, whether planned or in force.
    pub fn clear_faults(&self) {
        let mut state = self.0.state.lock();
        (state.planned, state.fails_writes, state.is_dead) = (None, false, false);
    }

    /// How many steps have been asked for.
    pub fn steps(&self) -> u64 {
        self.0.state.lock().steps
    }

    /// How many steps have been made to fail.
    pub fn faults(&self) -> u64 {
        self.0.state.lock().faults
    }

    /// The file, as a read would find it.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.state.lock().medium.bytes().to_vec()
    }

    /// Another, healthy disk with what this one would hold if its process were killed now.
    pub fn after_kill(&self) -> Self {
        self.copy(Medium::clone)
    }

    /// Another, healthy disk with only what has been synced.
    pub fn synced(&self) -> Self {
        self.copy(Medium::synced)
    }

    /// Another, healthy disk with what this one might hold if the power went now.
    pub fn after_power_cut(&self, random: &mut Random) -> Self {
        self.copy(|medium| medium.after_power_cut(random))
    }

    fn copy(&self, medium: impl FnOnce(&Medium) -> Medium) -> Self {
        let state = self.0.state.lock();
        let copy = State {
            exists: state.exists,
            medium: medium(&state.medium),
            ..State::default()
        };
        Self(Arc::new(Shared {
            state: Mutex::new(copy),
            changed: Condvar::new(),
        }))
    }

    fn handle(&self, is_writable: bool) -> io::Result<Box<dyn StorageBackend>> {
        let mut state = self.0.state.lock();
        if state.step(false).is_some() {
            return Err(failure());
        }
        state.exists |= is_writable;
        if !state.exists {
            return Err(io::ErrorKind::NotFound.into());
        }
        let owner = state.locks.new_owner();
        Ok(Box::new(Handle::new(self.clone(), owner, is_writable)))
    }
}

impl Disk for SimulatedDisk {
    fn open(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.handle(false)
    }

    fn create(&self) -> io::Result<Box<dyn StorageBackend>> {
        self.handle(true)
    }

    fn size(&self) -> io::Result<u64> {
        let state = self.0.state.lock();
        let size = state.exists.then(|| state.medium.len());
        size.ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn is_shared(&self) -> bool {
        true
    }
}

impl fmt::Display for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the simulated disk")
    }
}

impl fmt::Debug for SimulatedDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimulatedDisk").finish_non_exhaustive()
    }
}
