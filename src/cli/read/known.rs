//! Shows how well a figure is known, so that a zero, an estimate and an unknown look different.

use crate::cli::terminal::Output;
use crate::cli::text::grouped;
use crate::error::Result;
use crate::query::Coverage;
use crate::time::Timestamp;

/// A running writer commits at least once a minute.
const COMMIT_LAG_SECONDS: i64 = 90;
/// Coverage is passed on in whole seconds, so it trails the commit that holds it.
const SAMPLE_LAG_SECONDS: u64 = 2;

/// A figure that the source may have been unable to supply.
pub(super) fn or_unknown(value: Option<u64>) -> String {
    value.map_or_else(|| "?".into(), grouped)
}

/// Marks figures, and explains the marks that it has used.
#[derive(Debug)]
pub(super) struct Marks {
    /// Time after this is not unknown: it has yet to happen, or to be committed.
    horizon: i64,
    used_unknown: bool,
    used_estimate: bool,
}

impl Marks {
    pub fn new(now: i64, last_commit: Timestamp) -> Self {
        let last_commit = last_commit.unix_seconds();
        let is_running = (now - COMMIT_LAG_SECONDS..=now).contains(&last_commit);
        Self {
            horizon: if is_running { last_commit } else { now },
            used_unknown: false,
            used_estimate: false,
        }
    }

    pub fn figure(&mut self, value: Option<u64>, coverage: Coverage) -> String {
        let was_watched = coverage.observed_seconds + coverage.estimated_seconds > 0;
        match value.filter(|value| *value > 0 || was_watched) {
            None => {
                self.used_unknown = true;
                "?".into()
            }
            Some(value) if coverage.estimated_seconds > 0 => {
                self.used_estimate = true;
                format!("~{}", grouped(value))
            }
            Some(value) => grouped(value),
        }
    }

    /// `observed`, or the shares that were not, such as `9% estimated, 4% unknown`.
    pub fn coverage(&self, start: Timestamp, coverage: Coverage) -> String {
        let (observed, estimated) = (coverage.observed_seconds, coverage.estimated_seconds);
        let elapsed = u64::try_from(self.horizon - start.unix_seconds()).unwrap_or(0);
        let is_under_way = elapsed < coverage.seconds;
        let unknown = match elapsed
            .min(coverage.seconds)
            .saturating_sub(observed + estimated)
        {
            ..=SAMPLE_LAG_SECONDS if is_under_way => 0,
            unknown => unknown,
        };
        let whole = observed + estimated + unknown;
        let share = |seconds: u64, what: &str| match seconds {
            0 => None,
            _ if seconds == whole => Some(what.to_owned()),
            _ if seconds * 100 < whole => Some(format!("<1% {what}")),
            _ => Some(format!(
                "{}% {what}",
                ((seconds * 100 + whole / 2) / whole).min(99)
            )),
        };
        let shares: Vec<_> = [share(estimated, "estimated"), share(unknown, "unknown")]
            .into_iter()
            .flatten()
            .collect();
        let text = match (observed, shares.is_empty()) {
            (0, true) => "unknown".into(),
            (_, true) => "observed".into(),
            (_, false) => shares.join(", "),
        };
        if is_under_way { text + " so far" } else { text }
    }

    pub fn explain(&self, output: &mut Output) -> Result<()> {
        if self.used_unknown || self.used_estimate {
            output.line("")?;
        }
        if self.used_unknown {
            output.line("? unknown: nothing was measuring this then, so it may not be zero")?;
        }
        if self.used_estimate {
            output.line(
                "~ estimated: includes counts that were spread over time that nobody observed",
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Zone;

    fn day(observed_seconds: u64, estimated_seconds: u64) -> Coverage {
        Coverage {
            seconds: 86_400,
            observed_seconds,
            estimated_seconds,
        }
    }

    fn at(unix: i64) -> Timestamp {
        Zone::utc().timestamp(1_800_000_000 + unix)
    }

    #[test]
    fn a_zero_an_estimate_and_an_unknown_look_different() {
        let mut marks = Marks::new(at(0).unix_seconds(), at(0));
        assert_eq!(marks.figure(Some(0), day(60, 0)), "0");
        assert_eq!(marks.figure(Some(0), day(0, 0)), "?");
        assert_eq!(marks.figure(None, day(60, 0)), "?");
        assert_eq!(marks.figure(Some(1_200), day(0, 0)), "1,200");
        assert_eq!(marks.figure(Some(1_200), day(60, 60)), "~1,200");
    }

    #[test]
    fn a_past_day_shows_the_shares_that_were_not_observed() {
        let marks = Marks::new(at(200_000).unix_seconds(), at(0));
        let show = |observed, estimated| marks.coverage(at(0), day(observed, estimated));
        assert_eq!(show(86_400, 0), "observed");
        assert_eq!(show(86_399, 0), "<1% unknown");
        assert_eq!(show(1, 0), "99% unknown");
        assert_eq!(show(21_600, 21_600), "25% estimated, 50% unknown");
        assert_eq!(show(0, 0), "unknown");
    }

    #[test]
    fn the_rest_of_today_is_not_unknown_but_time_since_the_writer_stopped_is() {
        let show =
            |now| Marks::new(at(now).unix_seconds(), at(3_601)).coverage(at(0), day(3_600, 0));
        assert_eq!(show(3_640), "observed so far");
        assert_eq!(show(7_200), "50% unknown so far");
    }
}
