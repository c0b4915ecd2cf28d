//! The lock of a stripe.
//!
//! A mutex that can park its waiters needs an atomic exchange to unlock as well as to lock, and
//! those two exchanges would be most of the cost of a record. A latch unlocks with a plain store,
//! and its waiters spin. That is affordable because a thread that finds its stripe busy takes
//! another stripe, and seldom waits.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub(super) use try_lock::Locked;
use try_lock::TryLock;

/// A waiter spins this many times, then yields, then sleeps. A record holds the latch for
/// nanoseconds, so a longer wait means that the holder is draining or has been descheduled.
const SPINS: u32 = 64;
const YIELDS: u32 = 16;
/// Sleeping lets a holder of lower priority run, which yielding may not.
const SLEEP: Duration = Duration::from_micros(50);

#[derive(Debug, Default)]
pub(super) struct Latch<T> {
    lock: TryLock<T>,
    waiters: AtomicUsize,
}

impl<T> Latch<T> {
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Locked<'_, T>> {
        self.lock.try_lock()
    }

    #[inline]
    pub fn lock(&self) -> Locked<'_, T> {
        self.try_lock()
            .unwrap_or_else(|| self.wait(|| self.try_lock()))
    }

    /// Counts as a waiter for this latch until `attempt` succeeds. The attempt may lock a different
    /// latch.
    #[cold]
    pub fn wait<R>(&self, mut attempt: impl FnMut() -> Option<R>) -> R {
        self.waiters.fetch_add(1, Relaxed);
        let mut round = 0;
        loop {
            if let Some(locked) = attempt() {
                self.waiters.fetch_sub(1, Relaxed);
                return locked;
            }
            pause(round);
            round = round.saturating_add(1);
        }
    }

    /// Releases the latch briefly if other threads are waiting, and locks it again. A long job
    /// calls this between its steps. The pause is bounded, so the job cannot starve.
    pub fn take_turns<'a>(&'a self, locked: Locked<'a, T>) -> Locked<'a, T> {
        if self.waiters.load(Relaxed) == 0 {
            return locked;
        }
        drop(locked);
        (0..SPINS + YIELDS + 2)
            .take_while(|_| self.waiters.load(Relaxed) > 0)
            .for_each(pause);
        self.lock()
    }
}

/// Waits a moment for another thread, and longer in later rounds.
pub(super) fn pause(round: u32) {
    if round < SPINS {
        std::hint::spin_loop();
    } else if round < SPINS + YIELDS {
        std::thread::yield_now();
    } else {
        std::thread::sleep(SLEEP);
    }
}
