//! A few locked hash tables, so that threads which record at once rarely meet.

use std::cell::Cell;
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use hashbrown::HashTable;

use super::fingerprint::{Fingerprint, RowName};
use super::latch::{Latch, Locked};
use super::{Shape, Tally};
use crate::model::Series;

const MOST_STRIPES: usize = 16;
/// How much of a table is drained in one hold of its lock.
pub(super) const ROWS_PER_HOLD: usize = 512;

thread_local! {
    /// A `const` cell has no destructor, so recording from another thread-local's destructor works.
    static PREFERRED: Cell<usize> = const { Cell::new(0) };
}

/// A row's hash, kept short so that a table can grow without reading any name.
#[derive(Clone, Copy, Debug)]
pub(super) struct ShortHash(pub u32);

impl ShortHash {
    /// hashbrown takes the bucket from the low bits and its tag from the high ones.
    #[inline]
    pub fn widen(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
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

#[derive(Debug, Default)]
pub(super) struct Stripe {
    rows: HashTable<Counted>,
    /// Rises whenever rows may have moved between buckets.
    layout: u64,
    /// The tallies of handles, by place.
    pub pinned: Vec<Tally>,
}

impl Stripe {
    #[inline(always)]
    pub fn find(&mut self, hash: ShortHash, name: &Fingerprint<'_>) -> Option<&mut Counted> {
        self.rows.find_mut(hash.widen(), |held| held.name.is(name))
    }

    pub fn insert(&mut self, counted: Counted) {
        self.layout += u64::from(self.rows.len() == self.rows.capacity());
        self.rows
            .insert_unique(counted.hash.widen(), counted, |held| held.hash.widen());
    }

    fn shrink(&mut self) {
        if self.rows.len() < self.rows.num_buckets() / 8 {
            self.layout += 1;
            self.rows.shrink_to_fit(|held| held.hash.widen());
        }
    }
}

#[derive(Debug)]
pub(super) struct Stripes(Box<[CachePadded<Latch<Stripe>>]>);

impl Stripes {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = cores.next_power_of_two().min(MOST_STRIPES);
        Self((0..count).map(|_| CachePadded::default()).collect())
    }

    #[inline]
    fn at(&self, index: usize) -> &Latch<Stripe> {
        &self.0[index & (self.0.len() - 1)]
    }

    /// The thread's own stripe, or the next free one, which then becomes its own.
    #[inline(always)]
    pub fn lock_any(&self) -> Locked<'_, Stripe> {
        let preferred = PREFERRED.get();
        self.at(preferred)
            .try_lock()
            .unwrap_or_else(|| self.lock_another(preferred))
    }

    #[cold]
    fn lock_another(&self, busy: usize) -> Locked<'_, Stripe> {
        let attempt = || {
            let mut others = (1..=self.0.len()).map(|step| busy.wrapping_add(step));
            others.find_map(|index| self.at(index).try_lock().inspect(|_| PREFERRED.set(index)))
        };
        attempt().unwrap_or_else(|| self.at(busy).wait(attempt))
    }

    pub fn all(&self) -> impl Iterator<Item = &Latch<Stripe>> {
        self.0.iter().map(|padded| &**padded)
    }

    /// Always the same stripe for one row, so that its records keep their order.
    #[inline]
    pub fn lock_for(&self, hash: ShortHash) -> Locked<'_, Stripe> {
        self.at((hash.0 >> 20) as usize).lock()
    }

    /// Visits every row at least once, and removes those for which `keep` says no. Recording
    /// threads get their turn every few hundred rows.
    pub fn retain(&self, mut keep: impl FnMut(&mut Counted) -> bool) {
        for latch in self.all() {
            let mut stripe = latch.lock();
            let mut next = 0;
            while next < stripe.rows.num_buckets() {
                for index in next..next + ROWS_PER_HOLD {
                    if let Ok(mut entry) = stripe.rows.get_bucket_entry(index)
                        && !keep(entry.get_mut())
                    {
                        entry.remove();
                    }
                }
                let layout = stripe.layout;
                stripe = latch.take_turns(stripe);
                next = if stripe.layout == layout {
                    next + ROWS_PER_HOLD
                } else {
                    0
                };
            }
            stripe.shrink();
        }
    }
}
