//! A recorder's rows, spread over a few separately locked tables called stripes, so that threads
//! which record at the same time rarely contend.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::Tally;
use super::latch::{Latch, Locked};
use super::shards::ShortHash;
use super::table::{RowDetails, RowTable, Walk};

const MOST_STRIPES: usize = 16;

thread_local! {
    /// The stripe that this thread tries first. A `const` cell has no destructor, so recording
    /// still works while other thread-locals are being destroyed.
    static PREFERRED: Cell<usize> = const { Cell::new(usize::MAX) };
}

#[derive(Debug, Default)]
pub(super) struct Stripe {
    pub rows: RowTable,
    /// The tallies of handles, by place.
    pub handle_tallies: Vec<Tally>,
}

#[derive(Debug)]
pub(super) struct Stripes {
    latches: Box<[CachePadded<Latch<Stripe>>]>,
    /// How many threads have been given their first stripe here.
    threads_seen: AtomicUsize,
}

impl Stripes {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::with_count(cores.next_power_of_two().min(MOST_STRIPES))
    }

    fn with_count(count: usize) -> Self {
        Self {
            latches: (0..count).map(|_| CachePadded::default()).collect(),
            threads_seen: AtomicUsize::new(0),
        }
    }

    /// The thread's own stripe, or the next free one, which then becomes its own.
    #[inline(always)]
    pub fn lock_any(&self) -> Locked<'_, Stripe> {
        let preferred = PREFERRED.get();
        self.latches
            .get(preferred)
            .and_then(|latch| latch.try_lock())
            .unwrap_or_else(|| self.lock_another(preferred))
    }

    /// Finds a stripe for a thread that has none yet, or whose stripe is busy. New threads are
    /// dealt different stripes, because a thread that moves must create its rows again in the next
    /// stripe.
    #[cold]
    fn lock_another(&self, busy: usize) -> Locked<'_, Stripe> {
        let count = self.latches.len();
        let first = match busy < count {
            true => (busy + 1) % count,
            false => self.threads_seen.fetch_add(1, Relaxed) % count,
        };
        let attempt = || {
            (first..count).chain(0..first).find_map(|index| {
                let locked = self.latches[index].try_lock();
                locked.inspect(|_| PREFERRED.set(index))
            })
        };
        attempt().unwrap_or_else(|| self.latches[busy % count].wait(attempt))
    }

    pub fn all(&self) -> impl Iterator<Item = &Latch<Stripe>> {
        self.latches.iter().map(|padded| &**padded)
    }

    /// Locks the one stripe that belongs to a row's hash. Gauges use this, so that the last reading
    /// in their row really is the last.
    #[inline]
    pub fn lock_for(&self, hash: ShortHash) -> Locked<'_, Stripe> {
        // The hash is mixed again, because its bits already choose the shard and the bucket.
        let mixed = hash.0.wrapping_mul(0x9e37_79b1) >> 24;
        self.latches[mixed as usize & (self.latches.len() - 1)].lock()
    }

    /// Visits every row at least once, and removes the rows that `keep` rejects. Threads that wait
    /// to record are let in after each shard.
    pub fn retain(&self, mut keep: impl FnMut(&mut Tally, &mut RowDetails) -> bool) {
        for latch in self.all() {
            let (mut stripe, mut walk) = (latch.lock(), Walk::default());
            while stripe.rows.retain_next(&mut walk, &mut keep) {
                stripe = latch.take_turns(stripe);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_threads_take_different_stripes_and_keep_them() {
        let stripes = Stripes::with_count(4);
        let mark_twice =
            || (0..2).for_each(|_| stripes.lock_any().handle_tallies.push(Tally::default()));
        for _ in 0..4 {
            std::thread::scope(|scope| drop(scope.spawn(mark_twice)));
        }
        let marks = stripes.all().map(|latch| latch.lock().handle_tallies.len());
        assert_eq!(marks.collect::<Vec<_>>(), [2; 4]);
    }
}
