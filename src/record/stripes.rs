//! A few locked hash tables, so that threads which record at once rarely meet.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::fingerprint::{Fingerprint, RowName};
use super::latch::{Latch, Locked};
use super::shards::{Hashed, Shards, ShortHash};
use super::{Shape, Tally};
use crate::model::Series;

const MOST_STRIPES: usize = 16;

thread_local! {
    /// A `const` cell has no destructor, so recording from another thread-local's destructor works.
    static PREFERRED: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The series that a row feeds.
#[derive(Debug)]
pub(super) struct Targets {
    pub amount: Arc<Series>,
    pub extra: Option<Arc<Series>>,
}

#[derive(Debug)]
pub(super) struct Counted {
    pub name: RowName,
    pub shape: Shape,
    pub hash: ShortHash,
    pub tally: Tally,
    pub targets: Targets,
    /// When it last had a record, in seconds on the steady clock.
    pub active_at: u32,
    pub is_system: bool,
    /// Its topic or group is gone, so the next drain is its last.
    pub is_deleted: bool,
}

impl Hashed for Counted {
    fn hash(&self) -> ShortHash {
        self.hash
    }
}

#[derive(Debug, Default)]
pub(super) struct Stripe {
    pub rows: Shards<Counted>,
    /// The tallies of handles, by place.
    pub pinned: Vec<Tally>,
}

impl Stripe {
    #[inline(always)]
    pub fn find(&mut self, hash: ShortHash, name: &Fingerprint<'_>) -> Option<&mut Counted> {
        self.rows.find(hash, |held| held.name.is(name))
    }
}

#[derive(Debug)]
pub(super) struct Stripes {
    latches: Box<[CachePadded<Latch<Stripe>>]>,
    /// How many threads have been given their first stripe here.
    newcomers: AtomicUsize,
}

impl Stripes {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::with_count(cores.next_power_of_two().min(MOST_STRIPES))
    }

    fn with_count(count: usize) -> Self {
        Self {
            latches: (0..count).map(|_| CachePadded::default()).collect(),
            newcomers: AtomicUsize::new(0),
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

    /// New threads start on different stripes, because a move means adding all their rows again.
    #[cold]
    fn lock_another(&self, busy: usize) -> Locked<'_, Stripe> {
        let count = self.latches.len();
        let first = match busy < count {
            true => (busy + 1) % count,
            false => self.newcomers.fetch_add(1, Relaxed) % count,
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

    /// Always the same stripe for one row, so that its records keep their order.
    #[inline]
    pub fn lock_for(&self, hash: ShortHash) -> Locked<'_, Stripe> {
        // Mixed again, since every bit of the hash already has a use within the stripe.
        let mixed = hash.0.wrapping_mul(0x9e37_79b1) >> 24;
        self.latches[mixed as usize & (self.latches.len() - 1)].lock()
    }

    /// Visits every row at least once, and removes those for which `keep` says no. Recording
    /// threads get their turn after each shard.
    pub fn retain(&self, mut keep: impl FnMut(&mut Counted) -> bool) {
        for latch in self.all() {
            let (mut stripe, mut place) = (latch.lock(), 0);
            while stripe.rows.retain_in(place, &mut keep).is_some() {
                stripe = latch.take_turns(stripe);
                place += 1;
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
        let mark_twice = || (0..2).for_each(|_| stripes.lock_any().pinned.push(Tally::default()));
        for _ in 0..4 {
            std::thread::scope(|scope| drop(scope.spawn(mark_twice)));
        }
        let marks = stripes.all().map(|latch| latch.lock().pinned.len());
        assert_eq!(marks.collect::<Vec<_>>(), [2; 4]);
    }
}
