//! Decides when a poll happened.
//!
//! This host's wall clock can be wrong, so it is checked against two others. The steady (monotonic)
//! clock shows that the wall clock has jumped, but not whether the jump was a correction. The
//! broker's clock shows in its uptime and in the store times of new messages, and settles that
//! question. While the wall clock is in doubt, a poll is dated by adding steady time to the last
//! good poll, so that traffic stays on its true day.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::{Instants, length_ms};

/// Clocks that are closer than this agree.
pub(super) const TOLERANCE_MS: i64 = 60_000;
/// A jump that no broker confirms or contradicts is believed once it has lasted this long.
const BELIEVED_AFTER: Duration = Duration::from_secs(10 * 60);
/// A broker gives its uptime in whole seconds, so it takes a few to see that its clock runs.
const TICKING_SEEN_AFTER: Duration = Duration::from_secs(3);

/// An uptime is rounded down to whole seconds, and read a little after its poll began.
const SKEW_ERROR_MS: i64 = 2_000;

/// What is remembered across restarts. The order of the fields is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ClockRecord {
    /// The broker's clock less ours, if it gives its uptime.
    pub skew_ms: Option<i64>,
    /// The last gap between two polls whose length the steady clock could not confirm.
    pub gap_ms: Option<Range<i64>>,
}

impl ClockRecord {
    /// The broker's clock less ours, or 0 where that is too small to tell from rounding.
    pub fn skew(&self) -> i64 {
        self.skew_ms
            .filter(|ms| ms.abs() > SKEW_ERROR_MS)
            .unwrap_or(0)
    }

    /// Clocks that were far apart and now agree show that one of them has been put right. If that
    /// was ours, the old skew would make the broker seem to contradict it for ever.
    fn note_correction(&mut self, wall_ms: i64, evidence: Evidence) {
        if let Some(seen_ms) = evidence.skew_near(0, wall_ms)
            && seen_ms.abs() <= TOLERANCE_MS.min(self.skew().abs())
            && (self.skew() - seen_ms).abs() > TOLERANCE_MS
        {
            self.skew_ms = Some(seen_ms);
        }
    }
}

/// What one poll shows of the broker's clock, in the broker's own time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence {
    /// Its boot time plus its uptime.
    pub broker_now_ms: Option<i64>,
    /// How long after the start of the poll that answer arrived.
    pub took_ms: i64,
    /// The latest store time of any message.
    pub newest_ms: Option<i64>,
    /// The latest store time in the queues that have risen since the last poll.
    pub risen_ms: Option<i64>,
}

impl Evidence {
    /// Of the skews that a poll at `now_ms` allows, the nearest to `expected_ms`. The broker may have
    /// read its clock at any time until its answer arrived.
    fn skew_near(&self, expected_ms: i64, now_ms: i64) -> Option<i64> {
        let most_ms = self.broker_now_ms?.saturating_sub(now_ms);
        Some(
            expected_ms
                .min(most_ms)
                .max(most_ms.saturating_sub(self.took_ms)),
        )
    }
}

/// Which clock dates the polls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum TrustedClock {
    #[default]
    Wall,
    /// This run began long after the last poll, at `since_ms`, and no broker has confirmed that.
    WallUnconfirmed { since_ms: i64 },
    /// The wall clock has jumped, and no broker has said who is right.
    SteadyUnconfirmed { since: Duration },
    /// The broker says that the wall clock is wrong.
    Steady,
}

/// The time of a poll.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct DatedPoll {
    pub now_ms: i64,
    /// Time that was recorded as a gap while the clock was ahead, and that lies in the future now
    /// that the clock has gone back.
    pub retracted_ms: Option<Range<i64>>,
}

/// Dates the polls of one broker during one run.
#[derive(Clone, Debug, Default)]
pub(super) struct PollClock {
    trust: TrustedClock,
    /// The last poll of this run: its time as it was decided, and the steady clock then.
    last: Option<Instants>,
    /// An earlier reading of the broker's clock, with the steady clock then.
    broker_reading: Option<Instants>,
}

impl PollClock {
    /// Dates a poll that began at `now`. `last_poll_ms` is when the queues were last read, possibly
    /// by an earlier run.
    pub fn date(
        &mut self,
        now: Instants,
        last_poll_ms: Option<i64>,
        evidence: Evidence,
        record: &mut ClockRecord,
    ) -> DatedPoll {
        let elapsed_ms = self.last.map(|last| length_ms(now.elapsed_since(last)));
        let expected_ms = self
            .last
            .zip(elapsed_ms)
            .map(|(last, elapsed)| last.wall_ms.saturating_add(elapsed));
        record.note_correction(now.wall_ms, evidence);
        // A rise dates the broker's clock only if the queues were read at the poll just before.
        let was_read = self.last.map(|last| last.wall_ms) == last_poll_ms;
        let broker_time = broker_time(evidence, record, elapsed_ms.filter(|_| was_read));
        let now_ms = match (expected_ms, last_poll_ms) {
            (Some(expected_ms), _) => self.within_run(now, expected_ms, broker_time),
            (None, Some(last_ms)) => self.at_start(now, last_ms, broker_time, evidence, record),
            (None, None) => now.wall_ms,
        };
        self.last = Some(Instants {
            wall_ms: now_ms,
            ..now
        });
        self.learn_skew(now_ms, now.steady, evidence, record);

        let mut retracted_ms = None;
        match expected_ms.or(last_poll_ms) {
            Some(before_ms) if now_ms > before_ms.saturating_add(TOLERANCE_MS) => {
                record.gap_ms = Some(before_ms..now_ms)
            }
            Some(before_ms) if now_ms < before_ms.saturating_sub(TOLERANCE_MS) => {
                let gap = record.gap_ms.take_if(|gap| is_in_gap(gap, now_ms));
                retracted_ms = gap.map(|gap| now_ms.max(gap.start)..gap.end);
            }
            _ => {}
        }
        DatedPoll {
            now_ms,
            retracted_ms,
        }
    }

    /// The time that a poll would get now if the broker's clock showed nothing.
    pub fn time_of(&self, now: Instants, last_poll_ms: Option<i64>, record: &ClockRecord) -> i64 {
        let Some(last) = self.last.filter(|last| now.steady < last.steady) else {
            let dated =
                self.clone()
                    .date(now, last_poll_ms, Evidence::default(), &mut record.clone());
            return dated.now_ms;
        };
        last.wall_ms - length_ms(last.elapsed_since(now))
    }

    /// Whether the wall clock is in doubt, so that polls are dated by the steady clock.
    pub fn doubts_wall_clock(&self) -> bool {
        matches!(
            self.trust,
            TrustedClock::Steady | TrustedClock::SteadyUnconfirmed { .. }
        )
    }

    fn within_run(
        &mut self,
        now: Instants,
        expected_ms: i64,
        broker_time: Option<Range<i64>>,
    ) -> i64 {
        let wall_ms = now.wall_ms;
        let has_jumped = (wall_ms - expected_ms).abs() > TOLERANCE_MS;
        let (trust, now_ms) = match (broker_time, self.trust) {
            (Some(seen), TrustedClock::WallUnconfirmed { since_ms }) if !has_jumped => {
                match distance(&seen, wall_ms) > TOLERANCE_MS
                    && (since_ms - TOLERANCE_MS..wall_ms).contains(&seen.start)
                {
                    true => (TrustedClock::Steady, seen.start.max(since_ms)),
                    false => (TrustedClock::Wall, wall_ms),
                }
            }
            (None, TrustedClock::WallUnconfirmed { .. }) if !has_jumped => (self.trust, wall_ms),
            _ if !has_jumped => (TrustedClock::Wall, wall_ms),
            (Some(seen), _) if distance(&seen, wall_ms) <= distance(&seen, expected_ms) => {
                (TrustedClock::Wall, wall_ms)
            }
            // After a start under a wrong clock, the steady clock does not know how long we were away.
            (Some(seen), _) => (
                TrustedClock::Steady,
                if seen.start - expected_ms > TOLERANCE_MS {
                    seen.start
                } else {
                    expected_ms
                },
            ),
            (None, TrustedClock::Steady) => (TrustedClock::Steady, expected_ms),
            (None, TrustedClock::SteadyUnconfirmed { since })
                if now.steady.saturating_sub(since) >= BELIEVED_AFTER =>
            {
                (TrustedClock::Wall, wall_ms)
            }
            (None, TrustedClock::SteadyUnconfirmed { .. }) => (self.trust, expected_ms),
            // A step back into a gap that nobody confirmed is the correction of the jump that made it.
            (None, TrustedClock::WallUnconfirmed { since_ms })
                if (since_ms - TOLERANCE_MS..expected_ms).contains(&wall_ms) =>
            {
                (TrustedClock::Wall, wall_ms)
            }
            (None, _) => (
                TrustedClock::SteadyUnconfirmed { since: now.steady },
                expected_ms,
            ),
        };
        self.trust = trust;
        now_ms
    }

    /// Between two runs there is no steady clock. Time does not go back, so of two clocks that
    /// disagree, the one that claims the shorter absence is believed.
    fn at_start(
        &mut self,
        now: Instants,
        last_ms: i64,
        broker_time: Option<Range<i64>>,
        evidence: Evidence,
        record: &ClockRecord,
    ) -> i64 {
        let wall_ms = now.wall_ms;
        let is_after_last = |ms: i64| ms >= last_ms.saturating_sub(TOLERANCE_MS);
        let newest_ms = evidence
            .newest_ms
            .map(|ms| ms.saturating_sub(record.skew_ms.unwrap_or(0)));
        let (trust, now_ms) = match broker_time {
            _ if wall_ms.abs_diff(last_ms) <= TOLERANCE_MS.unsigned_abs() => {
                (TrustedClock::Wall, wall_ms)
            }
            Some(seen)
                if distance(&seen, wall_ms) > TOLERANCE_MS
                    && is_after_last(seen.start)
                    && (seen.start < wall_ms || !is_after_last(wall_ms)) =>
            {
                (TrustedClock::Steady, seen.start.max(last_ms))
            }
            Some(_) => (TrustedClock::Wall, wall_ms),
            None if is_after_last(wall_ms) => {
                (TrustedClock::WallUnconfirmed { since_ms: last_ms }, wall_ms)
            }
            None if newest_ms.is_some_and(|ms| ms - wall_ms > TOLERANCE_MS) => (
                TrustedClock::Steady,
                last_ms.max(newest_ms.unwrap_or(last_ms)),
            ),
            None if record
                .gap_ms
                .as_ref()
                .is_some_and(|gap| is_in_gap(gap, wall_ms)) =>
            {
                (TrustedClock::Wall, wall_ms)
            }
            None => (
                TrustedClock::SteadyUnconfirmed { since: now.steady },
                last_ms,
            ),
        };
        self.trust = trust;
        now_ms
    }

    fn learn_skew(
        &mut self,
        now_ms: i64,
        steady: Duration,
        evidence: Evidence,
        record: &mut ClockRecord,
    ) {
        let skew_ms = evidence.skew_near(record.skew_ms.unwrap_or(0), now_ms);
        let (Some(wall_ms), Some(skew_ms)) = (evidence.broker_now_ms, skew_ms) else {
            return;
        };
        let reading = Instants { wall_ms, steady };
        let earlier = *self.broker_reading.get_or_insert(reading);
        let has_run = reading.elapsed_since(earlier) >= TICKING_SEEN_AFTER;
        if has_run {
            self.broker_reading = Some(reading);
        }
        // The first reading counts at once. If this run ended before its second poll, the next would
        // otherwise take the skew for an error of our clock.
        let is_news = record.skew_ms.is_none_or(|stored| {
            has_run
                && reading.jump_ms_since(earlier).is_none()
                && (stored - skew_ms).abs() > SKEW_ERROR_MS
        });
        if self.trust == TrustedClock::Wall && is_news {
            record.skew_ms = Some(skew_ms);
        }
    }
}

/// The times, on our clock, between which the broker says that it is now.
fn broker_time(
    evidence: Evidence,
    record: &ClockRecord,
    elapsed_ms: Option<i64>,
) -> Option<Range<i64>> {
    let is_plausible = |now_ms: &i64| {
        evidence
            .newest_ms
            .is_none_or(|ms| ms.saturating_sub(*now_ms) < TOLERANCE_MS)
    };
    let told = evidence
        .broker_now_ms
        .filter(|ms| record.skew_ms.is_some() && is_plausible(ms));
    let (start_ms, length_ms) = told
        .map(|ms| (ms, 1_000))
        .or(evidence.risen_ms.zip(elapsed_ms))?;
    let start_ms = start_ms.saturating_sub(record.skew_ms.unwrap_or(0));
    Some(start_ms..start_ms.saturating_add(length_ms))
}

fn distance(range: &Range<i64>, ms: i64) -> i64 {
    range
        .start
        .saturating_sub(ms)
        .max(ms.saturating_sub(range.end))
        .max(0)
}

fn is_in_gap(gap: &Range<i64>, ms: i64) -> bool {
    (gap.start.saturating_sub(TOLERANCE_MS)..gap.end).contains(&ms)
}
