//! Tells the caller how far a long job has come.

use crate::error::contain;

/// How far one stage of a long job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in words for people, such as `checking rows`.
    pub stage: &'static str,
    /// The steps done in this stage.
    pub done: u64,
    /// The steps in this stage, or 0 if they cannot be counted beforehand.
    pub total: u64,
}

type ProgressListener<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

/// Counts the steps of a job, and reports them to a listener about a thousand times in each stage.
pub(crate) struct Meter<'a> {
    listener: Option<ProgressListener<'a>>,
    progress: Progress,
}

impl<'a> Meter<'a> {
    pub fn silent() -> Self {
        let (stage, done, total) = ("", 0, 0);
        Self {
            listener: None,
            progress: Progress { stage, done, total },
        }
    }

    pub fn new(listener: impl FnMut(Progress) + Send + 'a) -> Self {
        let listener = Some(Box::new(listener) as ProgressListener<'a>);
        Self {
            listener,
            ..Self::silent()
        }
    }

    pub(super) fn begin(&mut self, stage: &'static str, total: u64) {
        let done = 0;
        self.progress = Progress { stage, done, total };
        self.notify();
    }

    pub(super) fn step(&mut self) {
        self.progress.done += 1;
        let Progress { done, total, .. } = self.progress;
        if done == total || done.is_multiple_of((total / 1_000).max(1)) {
            self.notify();
        }
    }

    /// Calls the listener. A listener that panics is not called again, and the job goes on.
    fn notify(&mut self) {
        if let Some(listener) = &mut self.listener
            && let Err(panic) = contain(|| listener(self.progress))
        {
            tracing::warn!("the progress callback panicked: {panic}");
            let _ = contain(|| self.listener = None);
        }
    }
}
