//! Keeps a store open for as long as anything can record into it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::Engine;
use super::health::LOGGER;
use crate::error::{Error, Result};

const DROP_TIMEOUT: Duration = Duration::from_secs(2);

/// Closes the store when it is dropped. Every handle that can record shares the one owner. The
/// threads hold only the engine, so they do not keep the store open.
#[derive(Debug)]
pub(crate) struct Owner {
    engine: Arc<Engine>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Owner {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        let threads = Mutex::default();
        Self { engine, threads }
    }

    /// Starts a thread that the close will wait for.
    pub(super) fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(work);
        let thread = spawned.map_err(|cause| Error::io("start a thread", cause))?;
        self.threads.lock().push(thread);
        Ok(())
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<()> {
        self.engine.close(timeout)?;
        // Both threads have finished their work by now. A panic in either has already been
        // reported.
        for thread in self.threads.lock().drain(..) {
            drop(thread.join());
        }
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if self.engine.registry.is_closed() {
            // The host has closed the store itself, and has heard the outcome.
            drop(self.close(Duration::ZERO));
        } else if let Err(error) = self.close(DROP_TIMEOUT) {
            self.engine.call_host(LOGGER, || {
                tracing::warn!("the last statistics may not have been saved: {error}")
            });
        }
    }
}
