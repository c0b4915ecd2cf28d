//! The space on the commit log's disk. Asking can hang, so a thread does nothing else, and nobody
//! waits for it, not even the close.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use parking_lot::Mutex;

use super::format::{self, Values};
use crate::error::{Error, Result, contain};

/// After this many questions in a row that the thread could not even take, its answer is stale.
const PATIENCE: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(super) struct Space {
    pub total: u64,
    pub free: u64,
    /// What is free and not reserved for the superuser.
    pub available: u64,
}

impl Space {
    fn of(path: &Path) -> io::Result<Self> {
        let stats = fs4::statvfs(path)?;
        Ok(Self {
            total: stats.total_space(),
            free: stats.free_space(),
            available: stats.available_space(),
        })
    }

    /// As `df` has it: of the space that can be used, in whole percent rounded up.
    fn used_ratio(self) -> Option<f64> {
        let used = u128::from(self.total.saturating_sub(self.free));
        let usable = used + u128::from(self.available);
        (usable > 0).then(|| (used * 100).div_ceil(usable) as f64 / 100.0)
    }
}

#[derive(Debug)]
pub(super) struct Directory {
    path: PathBuf,
    /// The thread ends when this is dropped.
    questions: Option<SyncSender<()>>,
    answer: Arc<Mutex<Option<Space>>>,
    unanswered: u32,
}

impl Directory {
    pub fn watch(path: PathBuf) -> Result<Self> {
        Self::watch_with(path, Space::of)
    }

    pub fn watch_with(
        path: PathBuf,
        ask: impl Fn(&Path) -> io::Result<Space> + Send + 'static,
    ) -> Result<Self> {
        let (questions, asked) = mpsc::sync_channel(1);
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
            questions: Some(questions),
            answer,
            unanswered: 0,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn ask_again(&mut self) {
        self.unanswered = match self.questions.as_ref().map(|thread| thread.try_send(())) {
            Some(Ok(())) => 0,
            _ => self.unanswered.saturating_add(1),
        };
    }

    pub fn stop(&mut self) {
        self.questions = None;
    }

    pub fn describe(&self, values: &mut Values) {
        let Some(space) = self.answer.lock().filter(|_| self.unanswered < PATIENCE) else {
            return;
        };
        let (total, free) = (format::size(space.total), format::size(space.available));
        format::set(
            values,
            "commitLogDirCapacity",
            format_args!("Total : {total}, Free : {free}."),
        );
        if let Some(ratio) = space.used_ratio() {
            for key in ["commitLogDiskRatio", "consumeQueueDiskRatio"] {
                format::set(values, key, format::double(ratio));
            }
        }
    }
}
