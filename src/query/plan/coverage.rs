//! The one rule for what is known. Every figure of every answer is made by a [`Known`].
//!
//! A second is covered for a stat if every broker that was in service then had a source that
//! supplies the stat. It is estimated if any of those sources spread its counts over it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::grid::bucket_at;
use super::spans::{BrokerSpans, Supply};
use crate::model::{Kind, Omission, Omitted, Point, Ranges, Source, SourceFacts, stats};
use crate::query::{Caveat, Figure};
use crate::storage::{Catalog, Level};
use crate::time::MAX_UNIX;

/// Tells a quiet stretch of time from one that nobody watched.
///
/// Over several brokers, a second counts only if it is known of all that were in service then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Coverage {
    /// The full length, the future included.
    pub seconds: u64,
    /// Seconds whose counts lie where they happened.
    pub observed_seconds: u64,
    /// Seconds over which counts were spread, because their exact minute is unknown.
    pub estimated_seconds: u64,
    /// Seconds that have passed and are neither, apart from those that a source is about to
    /// report. JSON leaves it out where it is 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unknown_seconds: u64,
}

fn is_zero(seconds: &u64) -> bool {
    *seconds == 0
}

/// What is known of one stat on some brokers, within the range that their spans were loaded for.
#[derive(Clone, Debug)]
pub(crate) struct Known {
    kind: Kind,
    now: i64,
    covered: Ranges<i64>,
    estimated: Ranges<i64>,
    /// The time that some broker has yet to report. `pending` is the part of that time in which no
    /// other broker is missing.
    awaited: Ranges<i64>,
    pending: Ranges<i64>,
    /// The time in which at least one broker's sources supplied the stat. `with_calls` is the time
    /// in which they counted its calls.
    supplied: Ranges<i64>,
    with_calls: Ranges<i64>,
    /// The time of any source, whatever it supplied.
    watched: Ranges<i64>,
    /// The time whose counts were stored by the hour only, and the time whose counts were stored by
    /// the day only.
    coarse: [Ranges<i64>; 2],
    catalog: Arc<Catalog>,
    /// Whether there are sources, and none of them has ever supplied the stat.
    is_never_supplied: bool,
    /// Where any of the sets starts or ends, in order.
    edges: Vec<i64>,
    /// `None` unless some keys are unknown where others are known.
    by_key: Option<Arc<KeyOmissions>>,
}

/// What it takes to tell how well one key is known.
#[derive(Debug)]
struct KeyOmissions {
    stats: Vec<String>,
    /// What each broker's sources did, and its omissions that go by key.
    brokers: Vec<(Supply, Vec<Omission>)>,
}

impl KeyOmissions {
    fn has(&self, omission: &Omission, key: &str) -> bool {
        self.stats.iter().all(|stat| omission.has(stat, key))
    }
}

/// What a [`Known`] says of one stretch of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Certainty {
    pub coverage: Coverage,
    kind: Kind,
    /// Whether any broker's source covered any of the stretch.
    is_supplied: bool,
    /// Whether a point without records means a sum of 0. It does not where the sources could not
    /// have seen the traffic.
    has_sum: bool,
    has_times: bool,
}

impl Known {
    /// Combines the spans of `brokers`. With several `stats`, time is covered where any of them is
    /// covered.
    pub fn new<'a>(
        brokers: impl IntoIterator<Item = (&'a BrokerSpans, &'a SourceFacts)>,
        stats: &[&str],
        kind: Kind,
        catalog: &Arc<Catalog>,
        now: i64,
    ) -> Self {
        let is_traffic = stats.iter().any(|stat| stats::TRAFFIC.contains(stat));
        let [
            mut supplied,
            mut estimated,
            mut with_calls,
            mut watched,
            mut pending,
            mut missing,
        ] = [const { Vec::new() }; 6];
        let (mut has_sources, mut has_supplier) = (false, false);
        let (mut coarse, mut by_key) = ([const { Vec::new() }; 2], Vec::new());
        for (spans, facts) in brokers {
            let supply = spans.supply(facts, stats, now);
            has_sources |= spans
                .extent(|source| source != Source::DatedEvents)
                .is_some();
            has_supplier |= supply.in_service.is_some();
            // A broker that has puts also has gets, and the reverse. So it is in service for every
            // traffic stat, even for one that its sources cannot supply.
            let in_service = match is_traffic {
                true => spans.supply(facts, &stats::TRAFFIC, now).in_service,
                false => supply.in_service.clone(),
            };
            let mut in_service = Ranges::from_iter(in_service);
            let mut of_keys = Vec::new();
            for omission in facts.omissions.iter() {
                let seconds = omission.seconds.iter();
                match omission.lacks {
                    _ if !stats.iter().any(|stat| omission.of.has_stat(stat)) => {}
                    Omitted::Minutes => coarse[0].extend(seconds),
                    Omitted::Hours => coarse
                        .iter_mut()
                        .for_each(|it| it.extend(omission.seconds.iter())),
                    Omitted::Counts => {
                        of_keys.extend(omission.goes_by_key().then(|| omission.clone()))
                    }
                    Omitted::Coverage if is_traffic || !in_service.is_empty() => {
                        in_service.extend(seconds)
                    }
                    Omitted::Coverage => {}
                    Omitted::Precision => {
                        estimated.extend(supply.covered.shared_with(&omission.seconds).iter())
                    }
                }
            }
            let mut accounted = supply.covered.clone();
            accounted.insert(supply.pending.clone());
            missing.extend(in_service.without(&accounted).iter());
            supplied.extend(supply.covered.iter());
            estimated.extend(supply.estimated.iter());
            with_calls.extend(supply.with_calls.iter());
            watched.extend(supply.watched.iter());
            pending.push(supply.pending.clone());
            by_key.push((supply, of_keys));
        }
        let [supplied, estimated, with_calls, watched, pending, missing] =
            [supplied, estimated, with_calls, watched, pending, missing].map(Ranges::from_iter);
        let covered = supplied.without(&missing).without(&pending);
        let estimated = estimated.without(&missing).without(&pending);
        let (awaited, pending) = (pending.clone(), pending.without(&missing));

        let coarse = [Level::Minute, Level::Hour].map(|level| {
            let calendar = &catalog.calendar;
            let incomplete = catalog.incomplete(level).iter();
            let seconds =
                incomplete.map(|slots| slots.start.start(calendar)..slots.end.start(calendar));
            let spread = seconds.flat_map(|seconds| estimated.within(seconds));
            Ranges::from_iter(spread.chain(std::mem::take(&mut coarse[level as usize])))
        });
        let sets = [
            &coarse[0],
            &coarse[1],
            &covered,
            &estimated,
            &awaited,
            &pending,
            &supplied,
            &with_calls,
            &watched,
        ];
        let bounds = sets
            .into_iter()
            .flat_map(Ranges::iter)
            .flat_map(|span| [span.start, span.end]);
        let mut edges = Vec::from_iter(bounds.chain([now]));
        edges.sort_unstable();
        Self {
            kind,
            now,
            covered,
            estimated,
            awaited,
            pending,
            supplied,
            with_calls,
            watched,
            coarse,
            catalog: Arc::clone(catalog),
            is_never_supplied: has_sources && !has_supplier,
            edges,
            by_key: by_key.iter().any(|(_, it)| !it.is_empty()).then(|| {
                let stats = stats.iter().map(ToString::to_string).collect();
                Arc::new(KeyOmissions {
                    stats,
                    brokers: by_key,
                })
            }),
        }
    }

    /// Whether some keys may be unknown where the stat as a whole is known.
    pub fn goes_by_key(&self) -> bool {
        self.by_key.is_some()
    }

    /// Whether some of a key's history in `seconds` has been forgotten, or was never imported.
    pub fn omits(&self, key: &str, seconds: &Range<i64>) -> bool {
        self.by_key.as_ref().is_some_and(|by_key| {
            let mut omissions = by_key.brokers.iter().flat_map(|(_, omissions)| omissions);
            omissions.any(|it| it.seconds.overlaps(seconds.clone()) && by_key.has(it, key))
        })
    }

    /// What is known of the sum of some keys.
    pub fn of_keys<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Cow<'_, Self> {
        let Some(by_key) = &self.by_key else {
            return Cow::Borrowed(self);
        };
        let (keys, [mut omitted, mut supplied, mut with_calls]) =
            (Vec::from_iter(keys), [const { Vec::new() }; 3]);
        for (supply, omissions) in &by_key.brokers {
            let own = omissions
                .iter()
                .filter(|it| keys.iter().any(|key| by_key.has(it, key)));
            let own = Ranges::from_iter(own.flat_map(|it| it.seconds.iter()));
            omitted.extend(supply.covered.shared_with(&own).iter());
            supplied.extend(supply.covered.without(&own).iter());
            with_calls.extend(supply.with_calls.without(&own).iter());
        }
        if omitted.is_empty() {
            return Cow::Borrowed(self);
        }
        let (mut known, omitted) = (self.clone(), Ranges::from_iter(omitted));
        known.covered = known.covered.without(&omitted);
        known.estimated = known.estimated.without(&omitted);
        known.pending = known.pending.without(&omitted);
        known.with_calls = Ranges::from_iter(with_calls);
        known.supplied = known.supplied.shared_with(&Ranges::from_iter(supplied));
        // The spans of one broker may have lain wholly within another's, which are now gone.
        let changed = [&omitted, &known.supplied, &known.with_calls];
        let spans = changed.into_iter().flat_map(Ranges::iter);
        known
            .edges
            .extend(spans.flat_map(|span| [span.start, span.end]));
        known.edges.sort_unstable();
        Cow::Owned(known)
    }

    /// How well one key's figure of `seconds` is known, given `of_all`, which is [`Self::over`] them.
    pub fn of_key_over(&self, key: &str, seconds: &Range<i64>, of_all: Certainty) -> Certainty {
        match self.omits(key, seconds) {
            true => self.of_keys([key]).over(seconds),
            false => of_all,
        }
    }

    /// Adjusts for figures that are read from `level` alone. Such figures lack the counts that were
    /// stored only at a coarser level, so that time is not covered for them.
    pub fn read_by(mut self, level: Level) -> Self {
        if let Some(lacking) = self.coarse.get(level as usize) {
            for set in [&mut self.covered, &mut self.estimated, &mut self.supplied] {
                *set = set.without(lacking);
            }
            self.coarse = self.coarse.clone().map(|coarse| coarse.without(lacking));
        }
        self
    }

    /// The end of the stretch from `unix` on in which every second is equally well known.
    pub fn alike_until(&self, unix: i64) -> i64 {
        let next = self.edges.partition_point(|edge| *edge <= unix);
        self.edges.get(next).copied().unwrap_or(i64::MAX)
    }

    /// `unix`, or the start of the time around it that some broker has yet to report.
    pub fn reported_until(&self, unix: i64) -> i64 {
        let awaited = self.awaited.overlapping(unix..unix + 1).next();
        awaited.map_or(unix, |seconds| seconds.start)
    }

    /// The time whose counts a figure for `seconds` lacks, because they went to an hour or a day that
    /// lies only partly within it.
    fn too_fine(&self, seconds: &Range<i64>) -> Ranges<i64> {
        let mut lacking = Ranges::default();
        for (coarse, level) in self.coarse.iter().zip([Level::Hour, Level::Day]) {
            if coarse.overlaps(seconds.clone()) {
                for edge in [seconds.start, seconds.end - 1] {
                    let bucket = bucket_at(&self.catalog.calendar, level, edge).seconds;
                    if bucket.start < seconds.start || seconds.end < bucket.end {
                        lacking.extend(coarse.within(bucket));
                    }
                }
            }
        }
        lacking
    }

    /// How well the figures of `seconds` are known.
    pub fn over(&self, seconds: &Range<i64>) -> Certainty {
        self.over_all_but(seconds, &self.too_fine(seconds))
    }

    /// How well the lifetime total of a series is known. It has the counts of every level.
    pub fn since(&self, first_seen: i64) -> Certainty {
        self.over_all_but(&(first_seen..MAX_UNIX), &Ranges::default())
    }

    fn over_all_but(&self, seconds: &Range<i64>, lacking: &Ranges<i64>) -> Certainty {
        let elapsed = seconds.start..seconds.end.min(self.now).max(seconds.start);
        let [covered, estimated, pending] = [&self.covered, &self.estimated, &self.pending]
            .map(|set| set.length_within(elapsed.clone()));
        let [too_fine, too_fine_estimates] = [&self.covered, &self.estimated]
            .map(|set| lacking.shared_with(set).length_within(elapsed.clone()));
        let (covered, estimated) = (covered - too_fine, estimated - too_fine_estimates);
        let overlaps = |set: &Ranges<i64>| set.overlaps(seconds.clone());
        let is_watched = overlaps(&self.watched);
        let is_supplied = overlaps(&self.supplied);
        Certainty {
            coverage: Coverage {
                seconds: seconds.end.abs_diff(seconds.start),
                observed_seconds: covered - estimated,
                estimated_seconds: estimated,
                unknown_seconds: elapsed.end.abs_diff(elapsed.start) - covered - pending,
            },
            kind: self.kind,
            is_supplied: is_supplied && (too_fine == 0 || covered > 0),
            has_sum: is_supplied
                || overlaps(&self.awaited)
                || !(is_watched || self.is_never_supplied),
            has_times: overlaps(&self.with_calls) || !(is_watched || self.is_never_supplied),
        }
    }
}

impl Certainty {
    /// The figure of what was recorded in the stretch.
    #[inline]
    pub fn figure(&self, point: Point) -> Figure {
        let (has_value, has_times) = match self.kind {
            Kind::Counter | Kind::Histogram => (
                self.has_sum || !point.is_idle(),
                self.has_times || point.times > 0,
            ),
            Kind::Gauge => (point.times > 0, true),
        };
        Figure {
            kind: if self.kind == Kind::Gauge {
                Kind::Gauge
            } else {
                Kind::Counter
            },
            percentiles: None,
            value: has_value.then_some(point.sum),
            times: has_times.then_some(point.times),
            caveat: match has_value {
                true => self.caveat(!point.is_idle()),
                false => Some(Caveat::Unknown),
            },
        }
    }

    /// The figure of a series' whole life. Such a total is whatever was counted, so its gaps are
    /// no reason for a caveat.
    pub fn lifetime_figure(&self, point: Point) -> Figure {
        let mut figure = self.figure(point);
        figure.caveat.take_if(|caveat| *caveat == Caveat::Partial);
        figure
    }

    /// The caveat on the stretch's figures, given whether anything was recorded in the stretch.
    pub fn caveat(&self, has_records: bool) -> Option<Caveat> {
        let Coverage {
            estimated_seconds,
            unknown_seconds,
            ..
        } = self.coverage;
        match has_records || self.is_supplied {
            false if unknown_seconds > 0 || !self.has_sum => Some(Caveat::Unknown),
            false => Some(Caveat::Pending),
            true if estimated_seconds > 0 => Some(Caveat::Estimated),
            true => (unknown_seconds > 0).then_some(Caveat::Partial),
        }
    }
}
