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
    /// Where any span starts or ends, in order.
    edges: Vec<i64>,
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
        let (mut brokers, mut edges) = (Vec::new(), Vec::new());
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
                    edges.extend([span.start, span.end]);
                    spans.covered.insert(span.clone());
                    by_source[lane.source as usize].insert(span);
                }
            }
            brokers.push(spans);
        }
        edges.sort_unstable();
        Ok(Self {
            brokers,
            by_source,
            edges,
        })
    }

    /// Until when every second after `unix` is known just as that one is.
    pub fn alike_until(&self, unix: i64) -> i64 {
        let next = self.edges.partition_point(|edge| *edge <= unix);
        self.edges.get(next).copied().unwrap_or(i64::MAX)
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
        self.idle(seconds).with(point)
    }

    pub fn idle(&self, seconds: &Range<i64>) -> Figure {
        let kind = self.kind;
        if kind == Kind::Gauge {
            return Figure {
                kind,
                value: None,
                times: Some(0),
            };
        }
        let can_tell = |can: &dyn Fn(Source) -> bool| {
            let present =
                |source: &Source| self.spans.by_source[*source as usize].overlaps(seconds.clone());
            let mut sources = Source::ALL.into_iter().filter(present).peekable();
            sources.peek().is_none() || sources.any(can)
        };
        Figure {
            kind,
            value: can_tell(&|source| self.supplies[source as usize]).then_some(0),
            times: can_tell(&Source::counts_calls).then_some(0),
        }
    }
}

impl Figure {
    /// The figure of `point`, in a stretch where an idle point gives `self`.
    pub(super) fn with(self, point: Point) -> Self {
        let has_value = match self.kind {
            Kind::Counter => self.value.is_some() || !point.is_idle(),
            Kind::Gauge => point.times > 0,
        };
        Self {
            value: has_value.then_some(point.sum),
            times: (self.times.is_some() || point.times > 0).then_some(point.times),
            ..self
        }
    }
}
