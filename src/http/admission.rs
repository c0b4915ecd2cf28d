//! Which connections are served, and which are given up when too many are open.
//!
//! Only so many connections are served at once, and each of those is said to have a turn. A request
//! for anything but `/health` or `/live` needs a turn. While connections wait for a turn, those
//! that have one close after their next answer or a short silence, so that keep-alive clients
//! cannot keep all the turns. To shed a connection is to close it in order to free its descriptor.

use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use super::capacity::{Busy, Permit, PermitPool};

pub(super) struct Admission {
    turns: PermitPool,
    /// How many connections wait for a turn. Only a rise from zero wakes its watchers.
    waiting: watch::Sender<usize>,
    /// Holds a permit while the accept loop wants one connection to close.
    shedding: Semaphore,
}

impl Admission {
    pub fn new(turns: usize, wait: Duration) -> Self {
        let turns = u32::try_from(turns).unwrap_or(u32::MAX);
        Self {
            turns: PermitPool::new("connections", turns, wait),
            waiting: watch::Sender::new(0),
            shedding: Semaphore::new(0),
        }
    }

    /// A turn, if one is free and nobody waits for it.
    pub fn free_turn(&self) -> Option<Permit> {
        self.turns.try_take_one()
    }

    /// Waits in line for a turn, unless the wait is too long or `give_up` completes.
    pub async fn turn(&self, give_up: impl Future<Output = ()>) -> Result<Permit, Busy> {
        let _waiting = WaitingGuard::begin(&self.waiting);
        tokio::select! {
            biased;
            turn = self.turns.take(1) => turn,
            () = give_up => Err(self.turns.busy()),
        }
    }

    pub fn is_contended(&self) -> bool {
        *self.waiting.borrow() > 0
    }

    /// Completes once some connection waits for a turn.
    pub async fn contended(&self) {
        // The wait fails only if the sender is gone, and `self` holds the sender.
        let _ = self.waiting.subscribe().wait_for(|count| *count > 0).await;
    }

    /// Completes when the caller's connection must close. The connection that has waited longest is
    /// closed first.
    pub async fn shed(&self) {
        if let Ok(permit) = self.shedding.acquire().await {
            permit.forget();
        }
    }

    /// Asks for one connection to be shed, until the request is dropped.
    pub fn request_shedding(&self) -> SheddingRequest<'_> {
        self.shedding.add_permits(1);
        SheddingRequest(&self.shedding)
    }
}

pub(super) struct SheddingRequest<'a>(&'a Semaphore);

impl Drop for SheddingRequest<'_> {
    fn drop(&mut self) {
        self.0.forget_permits(usize::MAX);
    }
}

/// Counts a connection as waiting until it is dropped.
struct WaitingGuard<'a>(&'a watch::Sender<usize>);

impl<'a> WaitingGuard<'a> {
    fn begin(waiting: &'a watch::Sender<usize>) -> Self {
        waiting.send_if_modified(|count| {
            *count += 1;
            *count == 1
        });
        Self(waiting)
    }
}

impl Drop for WaitingGuard<'_> {
    fn drop(&mut self) {
        self.0.send_if_modified(|count| {
            *count -= 1;
            false
        });
    }
}
