//! Tallies that only one thread writes, so that a handle's record takes no lock. Even a free lock
//! needs an atomic exchange, which would be most of such a record's time.
//!
//! A few threads each hold a number, and with it a tally for every handle. Those tallies only rise,
//! and a drain takes what they have gained since the last.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

use super::Tally;
use super::latch::pause;

/// Each such thread takes 56 bytes for a handle. Further threads record through the stripes.
const THREADS: usize = 16;
pub(super) const PLACES_PER_BLOCK: usize = 64;
/// With larger amounts a tally could wrap all the way round between two drains.
const LARGEST_AMOUNT: u64 = u32::MAX as u64;

const NOT_ASKED: usize = usize::MAX;
const NO_NUMBER: usize = THREADS;

static IS_HELD: [AtomicBool; THREADS] = [const { AtomicBool::new(false) }; THREADS];

thread_local! {
    /// A `const` cell has no destructor, which makes it quick to read and readable to the end.
    static NUMBER: Cell<usize> = const { Cell::new(NOT_ASKED) };
    static HOLDER: NumberHolder = NumberHolder::take();
}

/// Gives the thread's number back when the thread ends. Its next holder adds to the same tallies.
struct NumberHolder(Option<usize>);

impl NumberHolder {
    fn take() -> Self {
        Self(IS_HELD.iter().position(|it| !it.swap(true, Acquire)))
    }
}

impl Drop for NumberHolder {
    fn drop(&mut self) {
        NUMBER.set(NO_NUMBER);
        if let Some(number) = self.0 {
            IS_HELD[number].store(false, Release);
        }
    }
}

/// One thread's calls, amount and bytes for one handle.
#[derive(Debug, Default)]
struct RisingTally {
    /// Odd during a record, so that a drain never takes its messages without its bytes.
    version: AtomicU64,
    sums: [AtomicU64; 3],
}

impl RisingTally {
    #[inline(always)]
    fn add(&self, tally: Tally) {
        let version = self.version.load(Relaxed);
        self.version.store(version.wrapping_add(1), Relaxed);
        fence(Release);
        for (sum, more) in self
            .sums
            .iter()
            .zip([tally.calls, tally.amount, tally.extra])
        {
            sum.store(sum.load(Relaxed).wrapping_add(more), Relaxed);
        }
        self.version.store(version.wrapping_add(2), Release);
    }

    fn read(&self) -> [u64; 3] {
        let mut round = 0;
        loop {
            let version = self.version.load(Acquire);
            let sums = self.sums.each_ref().map(|sum| sum.load(Relaxed));
            fence(Acquire);
            if version.is_multiple_of(2) && self.version.load(Relaxed) == version {
                return sums;
            }
            pause(round);
            round = round.saturating_add(1);
        }
    }
}

/// One thread's part of a block. It is aligned so that no other thread writes to its cache lines.
#[derive(Debug)]
#[repr(align(128))]
struct ThreadTallies {
    rising: [RisingTally; PLACES_PER_BLOCK],
    /// What the drains have taken so far.
    taken: [[AtomicU64; 3]; PLACES_PER_BLOCK],
}

/// The tallies of handles with neighbouring places.
#[derive(Debug, Default)]
pub(super) struct Block([OnceLock<Box<ThreadTallies>>; THREADS]);

impl Block {
    /// Returns whether it could count `tally`. If not, the caller must.
    #[inline(always)]
    pub fn add(&self, place: usize, tally: Tally) -> bool {
        match self.0.get(NUMBER.get()).and_then(OnceLock::get) {
            Some(own) if tally.calls | tally.amount | tally.extra <= LARGEST_AMOUNT => {
                own.rising[place % PLACES_PER_BLOCK].add(tally);
                true
            }
            _ => false,
        }
    }

    /// Gives this thread tallies for its later records, if there is a number for it.
    pub fn admit_thread(&self) {
        if NUMBER.get() == NOT_ASKED {
            let number = HOLDER.try_with(|holder| holder.0);
            NUMBER.set(number.ok().flatten().unwrap_or(NO_NUMBER));
        }
        if let Some(own) = self.0.get(NUMBER.get()) {
            own.get_or_init(|| {
                Box::new(ThreadTallies {
                    rising: std::array::from_fn(|_| Default::default()),
                    taken: std::array::from_fn(|_| Default::default()),
                })
            });
        }
    }

    /// What all threads have added since the last call. Calls must not overlap.
    pub fn take(&self, place: usize) -> Tally {
        let (at, mut gained) = (place % PLACES_PER_BLOCK, Tally::default());
        for own in self.0.iter().filter_map(OnceLock::get) {
            let (sums, taken) = (own.rising[at].read(), &own.taken[at]);
            let [calls, amount, extra] = std::array::from_fn(|which| {
                let before = taken[which].load(Relaxed);
                taken[which].store(sums[which], Relaxed);
                sums[which].wrapping_sub(before)
            });
            gained.add(Tally::new(calls, amount, extra));
        }
        gained
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drain_beside_a_record_takes_all_of_it_or_none() {
        const RECORDS: u64 = 2_000_000;
        let own = RisingTally::default();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (0..RECORDS).for_each(|_| own.add(Tally::new(1, 3, 500))));
            while !writer.is_finished() {
                let [calls, amount, bytes] = own.read();
                assert_eq!([amount, bytes], [3 * calls, 500 * calls]);
            }
        });
        assert_eq!(own.read()[0], RECORDS);
    }
}
