//! The put times and missed gets that recording threads count for the runtime table. The counters
//! are atomic, and striped so that threads rarely contend.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::put_times::{BINS, PutTimes, bin_of};

const STRIPES: usize = 16;

static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's stripe. A `const` cell has no destructor, so recording still works while other
    /// thread-locals are being destroyed.
    static OWN_STRIPE: Cell<Option<usize>> = const { Cell::new(None) };
}

#[derive(Debug)]
struct CounterStripe {
    misses: AtomicU64,
    longest_micros: AtomicU64,
    bins: [AtomicU64; BINS],
}

#[derive(Debug)]
pub(in crate::store) struct RuntimeCounters([CachePadded<CounterStripe>; STRIPES]);

impl RuntimeCounters {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| {
            CachePadded::new(CounterStripe {
                misses: AtomicU64::new(0),
                longest_micros: AtomicU64::new(0),
                bins: [const { AtomicU64::new(0) }; BINS],
            })
        }))
    }

    #[inline]
    fn own(&self) -> &CounterStripe {
        let index = OWN_STRIPE.get().unwrap_or_else(|| {
            let index = THREADS_SEEN.fetch_add(1, Relaxed);
            OWN_STRIPE.set(Some(index));
            index
        });
        &self.0[index % STRIPES]
    }

    #[inline]
    pub fn get_miss(&self) {
        self.own().misses.fetch_add(1, Relaxed);
    }

    #[inline]
    pub fn put_time(&self, elapsed: Duration) {
        let stripe = self.own();
        let micros = u64::try_from(elapsed.as_micros()).unwrap_or(u64::MAX);
        if micros > stripe.longest_micros.load(Relaxed) {
            stripe.longest_micros.fetch_max(micros, Relaxed);
        }
        stripe.bins[bin_of(micros / 1_000)].fetch_add(1, Relaxed);
    }

    pub fn take_misses(&self) -> u64 {
        self.0
            .iter()
            .map(|stripe| stripe.misses.swap(0, Relaxed))
            .sum()
    }

    /// The puts timed since they were last taken.
    pub(super) fn put_times(&self) -> PutTimes {
        self.gather(|counter| counter.load(Relaxed))
    }

    pub(super) fn take_put_times(&self) -> PutTimes {
        self.gather(|counter| counter.swap(0, Relaxed))
    }

    fn gather(&self, read: impl Fn(&AtomicU64) -> u64) -> PutTimes {
        let stripes = || self.0.iter();
        PutTimes {
            bins: std::array::from_fn(|bin| stripes().map(|stripe| read(&stripe.bins[bin])).sum()),
            longest_micros: stripes()
                .map(|stripe| read(&stripe.longest_micros))
                .fold(0, u64::max),
        }
    }
}
