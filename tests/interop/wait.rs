//! The one way to wait for something that another process does.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(150);

/// Looks until it sees what `is_done` accepts, and returns that.
#[track_caller]
pub fn until<T: Debug>(look: impl FnMut() -> T, is_done: impl Fn(&T) -> bool) -> T {
    until_with_pause(Duration::from_millis(100), look, is_done)
}

/// The same for a long wait, in which frequent looks would only slow the other tests.
#[track_caller]
pub fn until_with_pause<T: Debug>(
    pause: Duration,
    mut look: impl FnMut() -> T,
    is_done: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let seen = look();
        if is_done(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up at {seen:#?}");
        thread::sleep(pause);
    }
}
