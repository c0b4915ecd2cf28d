//! Bounds on the work and the memory that requests take. A request that would pass a bound waits in
//! line.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use super::failure::{ApiError, Code};

/// A body up to this size counts against no budget, so it never waits behind large bodies.
pub(crate) const SMALL_BODY_BYTES: usize = 64 << 10;

/// The limits that all of a service's requests share.
#[derive(Clone, Debug)]
pub(super) struct Capacity {
    pub queries: PermitPool,
    /// The streamed answers that are being sent. Each holds one period's rows.
    pub reports: PermitPool,
    /// The requests that post events. All that wait share the next commit.
    pub commits: PermitPool,
    pub request_bytes: PermitPool,
    pub answer_bytes: PermitPool,
    /// A scrape reserves bytes before it knows its size. It has its own budget so that this holds
    /// up no other answer.
    pub scrape_bytes: PermitPool,
    /// How long a request's body may pause.
    pub body_pause: Duration,
    /// How long a request's whole body may take.
    pub body_time: Duration,
}

impl Default for Capacity {
    fn default() -> Self {
        let timeout = Duration::from_secs(30);
        Self {
            queries: PermitPool::new("queries", 8, timeout),
            reports: PermitPool::new("reports", 8, timeout),
            commits: PermitPool::new("writes", 128, timeout),
            request_bytes: PermitPool::new("bytes of request bodies", 32 << 20, timeout),
            // This timeout is short because a waiting answer still holds its permit to query.
            answer_bytes: PermitPool::new("bytes of unsent answers", 128 << 20, timeout / 10),
            scrape_bytes: PermitPool::new("bytes of scrapes", 128 << 20, timeout),
            body_pause: Duration::from_secs(10),
            body_time: Duration::from_secs(120),
        }
    }
}

/// A fixed number of permits, such as for queries or for bytes, handed out first come, first
/// served.
#[derive(Clone, Debug)]
pub(crate) struct PermitPool {
    unit: &'static str,
    size: u32,
    timeout: Duration,
    free: Arc<Semaphore>,
}

/// Some of a pool's permits, which go back to the pool when this is dropped.
pub(crate) type Permit = OwnedSemaphorePermit;

/// A body that keeps its permits until its last byte is sent.
pub(super) fn counted_body(bytes: Vec<u8>, _permit: Permit) -> Body {
    Body::from(Bytes::from_owner(CountedBytes { bytes, _permit }))
}

struct CountedBytes {
    bytes: Vec<u8>,
    _permit: Permit,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A pool had no room in time. The message names its limit.
#[derive(Debug)]
pub(crate) struct Busy(pub String);

impl From<Busy> for ApiError {
    fn from(Busy(message): Busy) -> Self {
        Self::new(Code::Busy, message)
    }
}

impl PermitPool {
    pub fn new(unit: &'static str, size: u32, timeout: Duration) -> Self {
        let free = Arc::new(Semaphore::new(size as usize));
        Self {
            unit,
            size,
            timeout,
            free,
        }
    }

    /// Waits for `amount`, or for the whole pool if that is less.
    pub async fn take(&self, amount: usize) -> Result<Permit, Busy> {
        let amount = u32::try_from(amount).unwrap_or(u32::MAX).min(self.size);
        let permit = Arc::clone(&self.free).acquire_many_owned(amount);
        match tokio::time::timeout(self.timeout, permit).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(self.busy()),
        }
    }

    /// One unit, if it can be had without waiting.
    pub(super) fn try_take_one(&self) -> Option<Permit> {
        Arc::clone(&self.free).try_acquire_owned().ok()
    }

    pub(super) fn busy(&self) -> Busy {
        Busy(format!(
            "the server is at its limit of {} {} at once; try again",
            self.size, self.unit
        ))
    }

    /// Takes a permit and runs `work` on a thread that may block. The permit stays taken until the
    /// work ends, even if the client leaves, and is then returned to the caller.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> crate::error::Result<T> + Send + 'static,
    ) -> Result<(T, Permit), ApiError> {
        let permit = self.take(1).await?;
        join(tokio::task::spawn_blocking(move || (work(), permit))).await
    }

    /// As [`Self::run`], for work that does not block.
    pub(super) async fn run_async<T: Send + 'static>(
        &self,
        work: impl Future<Output = crate::error::Result<T>> + Send + 'static,
    ) -> Result<(T, Permit), ApiError> {
        let permit = self.take(1).await?;
        join(tokio::spawn(async { (work.await, permit) })).await
    }
}

async fn join<T>(
    task: JoinHandle<(crate::error::Result<T>, Permit)>,
) -> Result<(T, Permit), ApiError> {
    match task.await {
        Ok((outcome, permit)) => Ok((outcome?, permit)),
        Err(cause) => {
            tracing::error!("a request failed: {cause}");
            let message = format!("the request was cut short: {cause}");
            Err(ApiError::new(Code::Internal, message))
        }
    }
}
