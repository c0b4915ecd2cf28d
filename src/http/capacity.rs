//! Bounds on the work and the memory that requests take. Past one, requests wait in line.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::failure::{Code, Failure};

/// A body up to this size takes no share of a budget, so large ones cannot hold it up.
pub(crate) const SMALL_BODY_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct Capacity {
    pub queries: Pool,
    /// A report that is being sent holds one period's rows.
    pub reports: Pool,
    /// Each waits for its commit on a thread, and all that wait share the next commit.
    pub commits: Pool,
    pub request_bytes: Pool,
    pub answer_bytes: Pool,
    /// A scrape books its bytes before it knows them, which must not hold up other answers.
    pub scrape_bytes: Pool,
    /// How long a request's body may pause.
    pub body_pause: Duration,
    /// How long all of it may take.
    pub body_time: Duration,
}

impl Default for Capacity {
    fn default() -> Self {
        let patience = Duration::from_secs(30);
        Self {
            queries: Pool::new("queries", 8, patience),
            reports: Pool::new("reports", 8, patience),
            commits: Pool::new("writes", 128, patience),
            request_bytes: Pool::new("bytes of request bodies", 32 << 20, patience),
            // The wait is short because the answer keeps its query's place meanwhile.
            answer_bytes: Pool::new("bytes of unsent answers", 128 << 20, patience / 10),
            scrape_bytes: Pool::new("bytes of scrapes", 128 << 20, patience),
            body_pause: Duration::from_secs(10),
            body_time: Duration::from_secs(120),
        }
    }
}

/// A fixed amount of something, handed out first come, first served.
#[derive(Clone, Debug)]
pub(crate) struct Pool {
    unit: &'static str,
    size: u32,
    patience: Duration,
    free: Arc<Semaphore>,
}

/// Goes back to its pool when dropped.
pub(crate) type Share = OwnedSemaphorePermit;

/// A body that keeps its share of a budget until the last of it is sent.
pub(super) fn counted_body(bytes: Vec<u8>, _share: Share) -> Body {
    Body::from(Bytes::from_owner(Counted { bytes, _share }))
}

struct Counted {
    bytes: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A pool had no room in time. The message names its limit.
#[derive(Debug)]
pub(crate) struct Busy(pub String);

impl From<Busy> for Failure {
    fn from(Busy(message): Busy) -> Self {
        Self::new(Code::Busy, message)
    }
}

impl Pool {
    pub fn new(unit: &'static str, size: u32, patience: Duration) -> Self {
        let free = Arc::new(Semaphore::new(size as usize));
        Self {
            unit,
            size,
            patience,
            free,
        }
    }

    /// Waits for `amount`, or for the whole pool if that is less.
    pub async fn take(&self, amount: usize) -> Result<Share, Busy> {
        let amount = u32::try_from(amount).unwrap_or(u32::MAX).min(self.size);
        let share = Arc::clone(&self.free).acquire_many_owned(amount);
        match tokio::time::timeout(self.patience, share).await {
            Ok(Ok(share)) => Ok(share),
            _ => Err(self.busy()),
        }
    }

    /// One unit, if it can be had without waiting.
    pub(super) fn try_take_one(&self) -> Option<Share> {
        Arc::clone(&self.free).try_acquire_owned().ok()
    }

    pub(super) fn busy(&self) -> Busy {
        Busy(format!(
            "the server is at its limit of {} {} at once; try again",
            self.size, self.unit
        ))
    }

    /// Runs `work` on a thread that may block. Its place stays taken until it ends, even if the
    /// client leaves, and is then the caller's.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> crate::error::Result<T> + Send + 'static,
    ) -> Result<(T, Share), Failure> {
        let place = self.take(1).await?;
        match tokio::task::spawn_blocking(move || (work(), place)).await {
            Ok((outcome, place)) => Ok((outcome?, place)),
            Err(cause) => {
                tracing::error!("a request failed: {cause}");
                let message = format!("the request was cut short: {cause}");
                Err(Failure::new(Code::Internal, message))
            }
        }
    }
}
