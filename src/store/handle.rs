//! The one owner of a running store.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;

use super::committer::Committer;
use super::health::LOGGER;
use super::{Broker, BrokerOptions, Builder, Engine, Health, sampler};
use crate::error::{Error, Result};
use crate::model::BrokerName;
use crate::model::names::check_key_part;
use crate::query::Reader;
use crate::storage::{Access, Writer};

const DROP_PATIENCE: Duration = Duration::from_secs(2);

/// An open store. Dropping it closes it, waiting up to 2 seconds for the disk.
#[derive(Debug)]
pub struct Store {
    pub(crate) engine: Arc<Engine>,
    /// Whether opening made a new store.
    pub(crate) created: bool,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Store {
    /// Starts opening the store at `path`.
    pub fn builder(path: impl Into<PathBuf>) -> Builder {
        Builder::new(Some(path.into()))
    }

    /// Starts opening a store without a file, for a host's tests.
    pub fn builder_in_memory() -> Builder {
        Builder::new(None)
    }

    /// Opens a store without a file, with the default settings, for a host's tests.
    pub fn in_memory() -> Result<Self> {
        Self::builder_in_memory().open()
    }

    pub(super) fn start(access: Arc<Access>, builder: &Builder) -> Result<Self> {
        let writer = Writer::open(Arc::clone(&access), &builder.options, builder.clock.clone())?;
        let engine = Engine::new(access, &writer, builder)?;
        let store = Self {
            engine: Arc::clone(&engine),
            created: writer.created,
            threads: Mutex::default(),
        };
        store.spawn("brokerstats-write", move |engine| {
            Committer::new(engine, writer).run()
        })?;
        if !engine.clock.is_manual() {
            store.spawn("brokerstats-sample", |engine| sampler::run(&engine))?;
        }
        Ok(store)
    }

    fn spawn(&self, name: &str, work: impl FnOnce(Arc<Engine>) + Send + 'static) -> Result<()> {
        let engine = Arc::clone(&self.engine);
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || work(engine));
        self.threads
            .lock()
            .push(thread.map_err(|cause| Error::io("start a thread", cause))?);
        Ok(())
    }

    /// The broker of this name in `DefaultCluster`. It counts as observed from now until the close.
    pub fn broker(&self, name: &str) -> Result<Broker> {
        self.broker_with(name, BrokerOptions::new())
    }

    /// As [`Self::broker`], with a cluster and further system topics.
    pub fn broker_with(&self, name: &str, options: BrokerOptions) -> Result<Broker> {
        let name = BrokerName::new(&options.cluster, name)?;
        options
            .system_topics
            .iter()
            .try_for_each(|topic| check_key_part("topic", topic))?;
        let recorder = self.engine.recorder(&name)?;
        self.engine.declare(&recorder, options.system_topics);
        self.engine.observe(&name);
        Ok(Broker::new(
            Arc::clone(&self.engine),
            recorder,
            options.queue_stats,
        ))
    }

    /// Reads what has been committed. It keeps working after the store is closed.
    pub fn reader(&self) -> Reader {
        self.engine.reader()
    }

    /// How the store is doing. It is answered from memory, so an async thread may ask.
    pub fn health(&self) -> Health {
        self.engine.health()
    }

    /// Commits everything recorded so far. After an error it stays pending, and is tried again.
    pub fn flush(&self, timeout: Duration) -> Result<()> {
        self.engine.flush(timeout)
    }

    /// Commits everything recorded so far, stops the threads and releases the file.
    ///
    /// Later records are counted as refused. Closing again gives the same outcome, or goes on
    /// waiting if the first call timed out.
    pub fn close(&self, timeout: Duration) -> Result<()> {
        self.engine.close(timeout)?;
        // Both have finished their work by now. A panic in one has already shown in the outcome.
        self.threads
            .lock()
            .drain(..)
            .for_each(|thread| drop(thread.join()));
        Ok(())
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let was_closed = self.engine.registry.is_closed();
        if let Err(error) = self.close(if was_closed {
            Duration::ZERO
        } else {
            DROP_PATIENCE
        }) && !was_closed
        {
            self.engine.call_host(LOGGER, || {
                tracing::warn!("the last statistics may not have been saved: {error}")
            });
        }
    }
}
