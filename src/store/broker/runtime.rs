//! The host's side of the runtime table.

use std::path::PathBuf;
use std::time::Duration;

use super::Broker;
use crate::error::Result;
use crate::model::MASTER;
use crate::model::stats::RUNTIME;
use crate::query::Runtime;

impl Broker {
    /// Sets values in the runtime table; keys that are not named keep theirs. They win over the
    /// computed ones, except for the six daily totals.
    ///
    /// Numbers also become gauges of the stat `RUNTIME`, so a value that stood for only a moment
    /// shows as its minute's peak. A pair is counted as refused if its key is invalid, if its value
    /// is longer than 1,024 bytes, or if it would be the 513th key.
    ///
    /// ```
    /// # let store = brokerstats::Store::in_memory()?;
    /// let broker = store.broker("broker-a")?;
    /// broker.set_runtime([("brokerVersionDesc", "V5_3_3")]);
    /// broker.set_runtime([("sendThreadPoolQueueSize", 12), ("dispatchBehindBytes", 0)]);
    /// assert_eq!(broker.runtime().table["sendThreadPoolQueueSize"], "12");
    /// # Ok::<(), brokerstats::Error>(())
    /// ```
    pub fn set_runtime(&self, pairs: impl IntoIterator<Item = (impl AsRef<str>, impl ToString)>) {
        // The host's code runs before any lock is taken.
        let pairs = pairs
            .into_iter()
            .map(|(key, value)| (key.as_ref().to_owned(), value.to_string()));
        self.runtime
            .supply(pairs.collect(), &self.engine.registry, |key, value| {
                self.gauge(RUNTIME, key, value)
            });
    }

    /// The runtime table, from memory. Its six daily totals are as of the last commit.
    pub fn runtime(&self) -> Runtime {
        let table = self.runtime.table(&self.engine.clock);
        let calendar = &self.engine.catalog().calendar;
        Runtime::new(MASTER, Some(table), &self.baselines(), calendar)
    }

    /// Counts how long one put took, for `putMessageDistributeTime`, `putLatency99`,
    /// `putLatency999` and `putMessageEntireTimeMax`. It takes no lock.
    #[inline]
    pub fn put_time(&self, elapsed: Duration) {
        self.runtime.counters.put_time(elapsed);
    }

    /// Counts a pull that found nothing, for `getMissTps` and `getTotalTps`. It takes no lock.
    #[inline]
    pub fn get_miss(&self) {
        self.runtime.counters.get_miss();
    }

    /// Names the directory whose disk gives `commitLogDirCapacity` and the disk ratios.
    ///
    /// A thread of its own asks the disk every 10 seconds, and this fails only if that cannot be
    /// started. While the directory is missing or does not answer, the keys are left out.
    pub fn set_commit_log_dir(&self, directory: impl Into<PathBuf>) -> Result<()> {
        self.runtime.watch(directory.into())
    }
}
