//! The source of the current time.

use std::fmt;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use super::unix::length_ms;
use super::{MAX_UNIX, MIN_UNIX, unix_ms};

const EARLIEST: Duration = Duration::from_secs(MIN_UNIX.unsigned_abs());
const LATEST: Duration = Duration::from_secs(MAX_UNIX.unsigned_abs());

type MoveListener = Weak<dyn Fn() + Send + Sync>;

/// The system's clock by default, or a manual one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    manual: Option<ManualClock>,
}

/// What the wall clock and the steady clock showed at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instants {
    pub wall_ms: i64,
    pub steady: Duration,
}

impl Instants {
    /// The wall clock has jumped if it moves this much more, or less, than the steady clock.
    const JUMP_MS: u64 = 2_000;

    pub fn elapsed_since(self, earlier: Self) -> Duration {
        self.steady.saturating_sub(earlier.steady)
    }

    /// How far the wall clock has jumped since an earlier reading, if it has.
    pub fn jump_ms_since(self, earlier: Self) -> Option<i64> {
        let jump_ms =
            (self.wall_ms - earlier.wall_ms).saturating_sub(length_ms(self.elapsed_since(earlier)));
        (jump_ms.unsigned_abs() > Self::JUMP_MS).then_some(jump_ms)
    }
}

impl Clock {
    /// Reads both clocks together, so that a manual clock cannot move between the two readings.
    pub(crate) fn read(&self) -> Instants {
        let Some(manual) = &self.manual else {
            return Instants {
                wall_ms: self.now_ms(),
                steady: self.steady(),
            };
        };
        let reading = manual.0.reading.lock();
        Instants {
            wall_ms: unix_ms(UNIX_EPOCH + reading.since_epoch),
            steady: reading.steady,
        }
    }

    /// The wall time in Unix milliseconds, clamped. It can jump either way.
    pub(crate) fn now_ms(&self) -> i64 {
        let manual = self.manual.as_ref();
        unix_ms(manual.map_or_else(SystemTime::now, ManualClock::now))
    }

    pub(crate) fn now(&self) -> i64 {
        self.now_ms() / 1000
    }

    /// Time since an arbitrary origin. It never goes back, and ignores steps of the wall time.
    pub(crate) fn steady(&self) -> Duration {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        match &self.manual {
            Some(manual) => manual.0.reading.lock().steady,
            None => ORIGIN.elapsed(),
        }
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.manual.is_some()
    }

    /// Has a manual clock call `listener` just before and just after each move, on the thread that
    /// moves it. The system's clock never calls it.
    pub(crate) fn on_move(&self, listener: MoveListener) {
        if let Some(manual) = &self.manual {
            let mut listeners = manual.0.listeners.lock();
            listeners.retain(|listener| listener.strong_count() > 0);
            listeners.push(listener);
        }
    }
}

impl From<ManualClock> for Clock {
    fn from(manual: ManualClock) -> Self {
        let manual = Some(manual);
        Self { manual }
    }
}

/// A clock that moves only when told to, so that a test can cross midnight without waiting.
///
/// Clones share one time, which stays between 1970-01-03 and 5000-01-01.
#[derive(Clone)]
pub struct ManualClock(Arc<ManualState>);

struct ManualState {
    reading: Mutex<ManualReading>,
    listeners: Mutex<Vec<MoveListener>>,
}

struct ManualReading {
    since_epoch: Duration,
    steady: Duration,
}

impl ManualClock {
    /// A clock that stands at `start`.
    pub fn new(start: SystemTime) -> Self {
        Self(Arc::new(ManualState {
            reading: Mutex::new(ManualReading {
                since_epoch: since_epoch(start),
                steady: Duration::ZERO,
            }),
            listeners: Mutex::default(),
        }))
    }

    /// The time that the clock shows.
    pub fn now(&self) -> SystemTime {
        UNIX_EPOCH + self.0.reading.lock().since_epoch
    }

    /// Lets `duration` pass.
    pub fn advance(&self, duration: Duration) {
        let duration = duration.min(LATEST);
        self.make_move(|reading| {
            reading.since_epoch = (reading.since_epoch + duration).min(LATEST);
            reading.steady = reading.steady.saturating_add(duration);
        });
    }

    /// Steps the clock to `time`, forward or back, as an operator or NTP would. No time passes.
    pub fn set(&self, time: SystemTime) {
        self.make_move(|reading| reading.since_epoch = since_epoch(time));
    }

    fn make_move(&self, change: impl FnOnce(&mut ManualReading)) {
        // The list is copied, so that listeners run with no lock held and may use the clock.
        let listeners = self.0.listeners.lock().clone();
        let notify = || {
            for listener in listeners.iter().filter_map(Weak::upgrade) {
                listener();
            }
        };
        notify();
        change(&mut self.0.reading.lock());
        notify();
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.clamp(EARLIEST, LATEST)
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ManualClock").field(&self.now()).finish()
    }
}
