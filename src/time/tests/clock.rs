use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;

use crate::time::{Clock, MAX_UNIX, MIN_UNIX, ManualClock, system_time, unix_ms};

const START_MS: i64 = 1_772_933_400_000;

fn clocks() -> (ManualClock, Clock) {
    let manual = ManualClock::new(system_time(START_MS));
    (manual.clone(), manual.into())
}

#[test]
fn advancing_passes_time_and_setting_does_not() {
    let (manual, clock) = clocks();
    let step = Duration::from_millis(1500);
    manual.advance(step);
    assert_eq!((clock.now_ms(), clock.steady()), (START_MS + 1500, step));
    manual.set(system_time(START_MS - 7));
    assert_eq!((clock.now_ms(), clock.steady()), (START_MS - 7, step));
    assert!(clock.is_manual() && !Clock::default().is_manual());
}

#[test]
fn a_live_listener_reads_the_clock_before_and_after_each_move() {
    let (manual, clock) = clocks();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let listener: Arc<dyn Fn() + Send + Sync> = Arc::new({
        let (clock, seen) = (clock.clone(), seen.clone());
        move || seen.lock().push(clock.now_ms() - START_MS)
    });
    clock.on_move(Arc::downgrade(&listener));
    manual.advance(Duration::from_millis(5));
    manual.set(system_time(START_MS + 2));
    drop(listener);
    manual.advance(Duration::from_millis(5));
    assert_eq!(*seen.lock(), [0, 5, 5, 2]);
}

#[test]
fn clocks_stop_at_the_ends_of_the_range() {
    let (manual, clock) = clocks();
    manual.advance(Duration::MAX);
    assert_eq!(clock.now(), MAX_UNIX);
    manual.set(UNIX_EPOCH - Duration::from_secs(1));
    assert_eq!(clock.now(), MIN_UNIX);
    assert_eq!(unix_ms(system_time(i64::MIN)), MIN_UNIX * 1000);
    assert_eq!(unix_ms(system_time(i64::MAX)), MAX_UNIX * 1000);
}
