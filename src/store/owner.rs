//! Keeps a store open for as long as anything can record into it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::Engine;
use super::health::LOGGER;
use crate::error::{Error, Result};

const DROP_TIMEOUT: Duration = Duration::from_secs(2);

/// Every handle that can record shares one. When the last of them goes, the store is closed. The
/// threads hold only the engine, so they do not keep it open.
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

    pub(super) fn spawn(
        &self,
        name: &str,
        work: impl FnOnce(Arc<Engine>) + Send + 'static,
    ) -> Result<()> {
        let engine = Arc::clone(&self.engine);
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || work(engine));
        self.threads
            .lock()
            .push(thread.map_err(|cause| Error::io("start a thread", cause))?);
        Ok(())
    }

    pub(super) fn close(&self, timeout: Duration) -> Result<()> {
        self.engine.close(timeout)?;
        // Both have finished their work by now. A panic in one has already shown in the outcome.
        self.threads
            .lock()
            .drain(..)
            .for_each(|thread| drop(thread.join()));
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let was_closed = self.engine.registry.is_closed();
        let timeout = if was_closed {
            Duration::ZERO
        } else {
            DROP_TIMEOUT
        };
        if let Err(error) = self.close(timeout)
            && !was_closed
        {
            self.engine.call_host(LOGGER, || {
                tracing::warn!("the last statistics may not have been saved: {error}")
            });
        }
    }
}
