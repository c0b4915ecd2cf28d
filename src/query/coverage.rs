//! How much of a bucket is known, and what its sources could tell.

use std::ops::Range;

use serde::Serialize;

use super::Figure;
use super::scope::{Scope, Target};
use crate::error::Result;
use crate::model::{Kind, Point, Quality, Ranges, Source};

/// Tells a quiet stretch of time from one that nobody watched.
///
/// Seconds that are neither observed nor estimated are unknown. Over several brokers it is the
/// least among those in service at the time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Coverage {
    /// The full length, the future included.
    pub seconds: u64,
    /// Seconds whose counts lie where they happened.
    pub observed_seconds: u64,
    /// Seconds over which counts were spread, because their exact minute is unknown.
    pub estimated_seconds: u64,
}

/// The spans of the brokers in scope, within one range.
pub(super) struct Spans {
    brokers: Vec<BrokerSpans>,
    by_source: [Ranges<i64>; 4],
}

#[derive(Default)]
struct BrokerSpans {
    in_service: Range<i64>,
    covered: Ranges<i64>,
    estimated: Ranges<i64>,
}

/// From the first start to the last end.
pub(super) fn hull(ranges: impl IntoIterator<Item = Range<i64>>) -> Option<Range<i64>> {
    ranges
        .into_iter()
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

impl Spans {
    pub fn load(scope: &Scope<'_>, seconds: &Range<i64>) -> Result<Self> {
        let mut by_source: [Ranges<i64>; 4] = Default::default();
        let mut brokers = Vec::new();
        for broker in &scope.brokers {
            let lanes = scope.snapshot.lanes(broker.id)?;
            let mut spans = BrokerSpans {
                in_service: hull(lanes.iter().map(|(_, extent)| extent.clone()))
                    .unwrap_or_default(),
                ..BrokerSpans::default()
            };
            for (lane, _) in lanes {
                for span in scope.snapshot.spans(lane, seconds)? {
                    if lane.quality == Quality::Estimated {
                        spans.estimated.insert(span.clone());
                    }
                    spans.covered.insert(span.clone());
                    by_source[lane.source as usize].insert(span);
                }
            }
            brokers.push(spans);
        }
        Ok(Self { brokers, by_source })
    }

    /// A second that one node observed and another estimated is estimated, as their sum is.
    pub fn coverage(&self, seconds: &Range<i64>) -> Coverage {
        let in_service = |broker: &&BrokerSpans| {
            broker.in_service.start < seconds.end && seconds.start < broker.in_service.end
        };
        let lengths = self.brokers.iter().filter(in_service).map(|broker| {
            let covered = broker.covered.length_within(seconds.clone());
            (
                covered - broker.estimated.length_within(seconds.clone()),
                covered,
            )
        });
        let (observed, covered) = lengths
            .reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)))
            .unwrap_or_default();
        Coverage {
            seconds: seconds.end.abs_diff(seconds.start),
            observed_seconds: observed,
            estimated_seconds: covered - observed,
        }
    }

    /// Makes the figures of one stat.
    pub fn figures(&self, target: &Target<'_>) -> Figures<'_> {
        Figures {
            spans: self,
            kind: target.kind,
            supplies: Source::ALL.map(|source| source.supplies(target.stat)),
        }
    }
}

/// Turns points into figures, which are `None` where a zero would only mean that no source could
/// tell.
pub(super) struct Figures<'a> {
    spans: &'a Spans,
    kind: Kind,
    supplies: [bool; 4],
}

impl Figures<'_> {
    pub fn of(&self, point: Point, seconds: &Range<i64>) -> Figure {
        let Point { sum, times } = point;
        let kind = self.kind;
        if kind == Kind::Gauge {
            let (value, times) = ((times > 0).then_some(sum), Some(times));
            return Figure { kind, value, times };
        }
        let can_tell = |can: &dyn Fn(Source) -> bool| {
            let present =
                |source: &Source| self.spans.by_source[*source as usize].overlaps(seconds.clone());
            let mut sources = Source::ALL.into_iter().filter(present).peekable();
            sources.peek().is_none() || sources.any(can)
        };
        Figure {
            kind,
            value: (!point.is_idle() || can_tell(&|source| self.supplies[source as usize]))
                .then_some(sum),
            times: (times > 0 || can_tell(&Source::counts_calls)).then_some(times),
        }
    }
}
