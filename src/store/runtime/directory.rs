//! Measures the space on the commit log's disk. The system call can hang, so it runs on a thread of
//! its own, for which nothing waits, not even the close.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;

use super::format::{self, Values};
use crate::error::{Error, Result, contain};
use crate::model::runtime;

/// The last measurement is left out once the thread has been too busy to accept this many polls in
/// a row.
const STALE_AFTER_POLLS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct DiskSpace {
    pub total: u64,
    pub free: u64,
    /// What is free and not reserved for the superuser.
    pub available: u64,
}

impl DiskSpace {
    fn of(path: &Path) -> io::Result<Self> {
        let stats = fs4::statvfs(path)?;
        Ok(Self {
            total: stats.total_space(),
            free: stats.free_space(),
            available: stats.available_space(),
        })
    }

    /// The used part of the usable space, rounded up to a whole percent as `df` does.
    fn used_ratio(self) -> Option<f64> {
        let used = u128::from(self.total.saturating_sub(self.free));
        let usable = used + u128::from(self.available);
        (usable > 0).then(|| (used * 100).div_ceil(usable) as f64 / 100.0)
    }
}

/// The thread that measures one directory's disk, and its last measurement.
#[derive(Debug)]
pub(super) struct DiskWatcher {
    path: PathBuf,
    /// The thread ends when this is dropped.
    polls: Option<SyncSender<()>>,
    answer: Arc<Mutex<Option<DiskSpace>>>,
    unanswered: u32,
}

impl DiskWatcher {
    pub fn watch(path: PathBuf) -> Result<Self> {
        Self::watch_with(path, DiskSpace::of)
    }

    pub fn watch_with(
        path: PathBuf,
        ask: impl Fn(&Path) -> io::Result<DiskSpace> + Send + 'static,
    ) -> Result<Self> {
        let (polls, asked) = mpsc::sync_channel(1);
        let answer = Arc::new(Mutex::new(None));
        let (watched, answered) = (path.clone(), Arc::clone(&answer));
        let run = move || {
            let mut was_failing = false;
            for () in std::iter::once(()).chain(asked) {
                let space = ask(&watched);
                *answered.lock() = space.as_ref().ok().copied();
                if let (Err(cause), false) = (&space, was_failing) {
                    // The logger is the host's code, and its panic must not end the watch.
                    let _ = contain(|| {
                        tracing::warn!(
                            "cannot measure the commit-log directory {watched:?}: {cause}"
                        )
                    });
                }
                was_failing = space.is_err();
            }
        };
        let spawned = thread::Builder::new()
            .name("brokerstats-space".to_owned())
            .spawn(run);
        spawned.map_err(|cause| Error::io("start a thread", cause))?;
        Ok(Self {
            path,
            polls: Some(polls),
            answer,
            unanswered: 0,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Asks the thread to measure again, without waiting for the result.
    pub fn poll(&mut self) {
        self.unanswered = match self.polls.as_ref().map(|thread| thread.try_send(())) {
            Some(Ok(())) => 0,
            _ => self.unanswered.saturating_add(1),
        };
    }

    pub fn stop(&mut self) {
        self.polls = None;
    }

    pub fn describe(&self, values: &mut Values) {
        let Some(space) = self
            .answer
            .lock()
            .filter(|_| self.unanswered < STALE_AFTER_POLLS)
        else {
            return;
        };
        let (total, free) = (format::size(space.total), format::size(space.available));
        let capacity = format!("Total : {total}, Free : {free}.");
        format::set(values, runtime::COMMIT_LOG_CAPACITY, capacity);
        if let Some(ratio) = space.used_ratio() {
            for key in runtime::DISK_RATIO_KEYS {
                format::set(values, key, format::double(ratio));
            }
        }
    }
}
