//! The one thread on which lists of names are made. The allocator keeps freed memory for the thread
//! that took it, so lists made on a pool of threads would soon hold their size many times over.

use std::sync::mpsc::{self, Sender};
use std::thread;

use tokio::sync::oneshot;

use crate::error::{Error, Result, contain};

/// The thread ends when this is dropped.
pub(super) struct Lister(Sender<Box<dyn FnOnce() + Send>>);

impl Lister {
    pub fn start() -> Result<Self> {
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::Builder::new()
            .name("brokerstats-lister".to_owned())
            .spawn(|| jobs.into_iter().for_each(|job| _ = contain(job)))
            .map_err(|cause| Error::io("start a thread", cause))?;
        Ok(Self(sender))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = oneshot::channel();
        // A job that is lost drops its sender, which the wait reports.
        let _ = self.0.send(Box::new(|| drop(sender.send(work()))));
        outcome.await.map_err(|cause| Error::io("answer", cause))
    }
}
