//! When polls fall.

use std::pin::pin;

use futures_util::FutureExt;

use super::super::schedule::{BackOff, next_poll};
use super::*;
use crate::store::Store;
use crate::time::ManualClock;

#[tokio::test]
async fn a_poll_falls_on_the_local_midnight_even_if_the_interval_does_not_divide_the_day() {
    let midnight = MONDAY + 18 * HOUR + 15 * MINUTE;
    let clock = ManualClock::new(time(midnight - 1));
    let builder = Store::builder_in_memory().zone("Asia/Kathmandu");
    let store = builder.clock(&clock).open().unwrap();
    for (due, is_midnight) in [(midnight, true), (midnight + 7, false)] {
        clock.set(time(due) - Duration::from_millis(1));
        let mut tick = pin!(next_poll(&store.engine, span(7)));
        assert!((&mut tick).now_or_never().is_none());
        clock.advance(Duration::from_millis(30));
        let tick = tokio::time::timeout(AGES, tick).await.unwrap();
        assert_eq!((tick.at_ms, tick.is_midnight), (due * 1_000, is_midnight));
    }
}

#[test]
fn a_failing_node_is_asked_less_and_less_often_until_it_answers() {
    let (mut back_off, mut asked) = (BackOff::default(), Vec::new());
    for poll in 0..18 {
        if back_off.is_due() {
            asked.push(poll);
            back_off.note(poll > 12);
        }
    }
    assert_eq!(asked, [0, 1, 3, 6, 10, 14, 15, 16, 17]);
}
