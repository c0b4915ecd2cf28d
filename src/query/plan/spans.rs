//! What one broker's sources covered, as plain data that comes from the file or from memory.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::error::Result;
pub(crate) use crate::model::limits::MISSED_FOR;
use crate::model::stats::PUT;
use crate::model::{BrokerName, Omitted, Quality, Ranges, SENDER_LEASE, Source, SourceFacts};
use crate::storage::Snapshot;
use crate::time::MAX_UNIX;

/// How late a host's own coverage may be. A running host commits it at least once a minute.
const RECORDER_DELAY: i64 = 90;
/// What a poll may take, on top of the interval, before it is late.
const POLL_DELAY: i64 = 60;
/// The collector reads a broker's minute windows once a minute, whatever its interval.
const WINDOW_DELAY: i64 = 60 + POLL_DELAY;

/// For each broker that records in this process, observed time whose records are all in the file.
/// Quiet time is committed only once a minute, so the file's own coverage lags behind this.
pub(crate) type QuietTime = BTreeMap<BrokerName, Range<i64>>;

/// The spans of one broker, by source and quality.
#[derive(Clone, Debug, Default)]
pub(crate) struct BrokerSpans {
    sources: Vec<SourceSpans>,
}

/// The spans of one source, at one quality.
#[derive(Clone, Debug)]
struct SourceSpans {
    source: Source,
    quality: Quality,
    /// From the start of its first span to the end of its last, whatever range was loaded.
    extent: Range<i64>,
    spans: Ranges<i64>,
}

/// What one broker's sources did for some stats.
#[derive(Debug, Default)]
pub(crate) struct Supply {
    /// Observed or estimated.
    pub covered: Ranges<i64>,
    pub estimated: Ranges<i64>,
    pub with_calls: Ranges<i64>,
    /// The time of every source, whatever it supplied.
    pub watched: Ranges<i64>,
    /// From the last report until now, while the next one is not yet overdue.
    pub pending: Range<i64>,
    /// From the first second that was covered to the last, or until now if the broker is missed.
    pub in_service: Option<Range<i64>>,
}

impl BrokerSpans {
    pub fn load(snapshot: &Snapshot, broker: u16, seconds: &Range<i64>) -> Result<Self> {
        let mut sources = Vec::new();
        for (origin, extent) in snapshot.coverage_keys(broker)? {
            let is_near = extent.start <= seconds.end && seconds.start <= extent.end;
            let spans = match is_near {
                true => snapshot.spans(origin, seconds)?,
                false => Vec::new(),
            };
            sources.push(SourceSpans {
                source: origin.source,
                quality: origin.quality,
                extent,
                spans: Ranges::from_iter(spans),
            });
        }
        Ok(Self { sources })
    }

    pub fn add(&mut self, source: Source, quality: Quality, span: Range<i64>) {
        let is_it =
            |origin: &&mut SourceSpans| (origin.source, origin.quality) == (source, quality);
        match self.sources.iter_mut().find(is_it) {
            _ if span.is_empty() => {}
            Some(origin) => {
                origin.extent =
                    origin.extent.start.min(span.start)..origin.extent.end.max(span.end);
                origin.spans.insert(span);
            }
            None => self.sources.push(SourceSpans {
                source,
                quality,
                extent: span.clone(),
                spans: Ranges::from_iter([span]),
            }),
        }
    }

    /// From the first second to the last that any of the chosen sources ever covered.
    pub fn extent(&self, is_chosen: impl Fn(Source) -> bool) -> Option<Range<i64>> {
        let chosen = self
            .sources
            .iter()
            .filter(|origin| is_chosen(origin.source));
        extent_of(chosen.map(|origin| origin.extent.clone()))
    }

    /// The end of the backfill of `stat`, if it had one. A backfill spreads its counts over hours, so its
    /// minutes say nothing of a pace.
    pub fn backfilled_until(&self, facts: &SourceFacts, stat: &str) -> Option<i64> {
        let backfill = self.extent(|source| source.is_backfill() && facts.can_supply(source, stat));
        Some(backfill?.end)
    }

    /// The loaded spans of the chosen sources.
    pub fn spans(&self, is_chosen: impl Fn(Source) -> bool) -> Ranges<i64> {
        let chosen = self
            .sources
            .iter()
            .filter(|origin| is_chosen(origin.source));
        chosen.flat_map(|origin| origin.spans.iter()).collect()
    }

    /// When the sender of events last spoke, if it has been silent for longer than its lease and
    /// is still missed.
    pub fn silent_since(&self, now: i64) -> Option<i64> {
        let spans = self.spans(|source| source == Source::Sender);
        let last = spans.overlapping(now - MISSED_FOR..now + 1).last()?;
        (last.end <= now).then_some(last.end - SENDER_LEASE)
    }

    /// Whether any source covers the second `now`, or its next report was not yet overdue then.
    pub(crate) fn is_reporting(&self, facts: &SourceFacts, now: i64) -> bool {
        self.sources
            .iter()
            .filter(|origin| origin.source != Source::DatedEvents)
            .any(|origin| {
                let delay = reporting_delay(origin.source, facts);
                let waiting = origin.extent.end..origin.extent.end + delay;
                origin.spans.overlaps(now + 1 - delay.max(1)..now + 1) || waiting.contains(&now)
            })
    }

    /// Whether the collector's next report of `stat` is not overdue, and no host has taken over.
    pub(crate) fn is_being_collected(&self, facts: &SourceFacts, stat: &str, now: i64) -> bool {
        let hosted_until = self.extent(|it| it == Source::Recorder).map(|it| it.end);
        self.sources
            .iter()
            .any(|SourceSpans { source, extent, .. }| {
                source.is_collector()
                    && facts.can_supply(*source, stat)
                    && Some(extent.end) > hosted_until
                    && now < extent.end + reporting_delay(*source, facts)
            })
    }

    /// The time within which a span of `source` counts as coverage of `stat`, or `None` if it never
    /// does.
    fn vouched_time(&self, facts: &SourceFacts, source: Source, stat: &str) -> Option<Range<i64>> {
        if !facts.can_supply(source, stat) {
            return None;
        }
        if source != Source::Sender {
            return Some(0..MAX_UNIX);
        }
        // A sender of events sees only part of a collected broker's traffic, so its spans stop
        // counting when the collector starts.
        let mut end = MAX_UNIX;
        if facts.poll_seconds.is_some() && Source::collector_supplies(stat) {
            let collected = self
                .sources
                .iter()
                .filter(|origin| origin.source.is_collector());
            let first_polls = collected.map(|origin| match origin.source {
                source if source.is_backfill() => origin.extent.end,
                _ => origin.extent.start,
            });
            end = first_polls.min().unwrap_or(0);
        }
        Some(*facts.sent_since.get(stat)?..end)
    }

    /// What was covered for any of `stats`, up to and including the second `now`.
    pub(crate) fn supply(&self, facts: &SourceFacts, stats: &[&str], now: i64) -> Supply {
        let (mut covered, mut estimated, mut with_calls) = (Vec::new(), Vec::new(), Vec::new());
        let mut supply = Supply {
            watched: self.spans(|source| source != Source::DatedEvents),
            ..Supply::default()
        };
        let mut overdue_at = None;
        for origin in &self.sources {
            let counts_calls = |stat: &&str| origin.source.counts_calls(stat);
            // What the collector estimates from offsets has no calls.
            if origin.quality == Quality::Observed || !origin.source.is_collector() {
                for stat in stats.iter().copied().filter(counts_calls) {
                    let within = match origin.source.is_collector() {
                        true => Some(0..MAX_UNIX),
                        false => self.vouched_time(facts, origin.source, stat),
                    };
                    let within = within.map_or(0..0, |it| it.start..it.end.min(now + 1));
                    with_calls.extend(origin.spans.within(within));
                }
            }
            let vouched_time = stats
                .iter()
                .filter_map(|stat| self.vouched_time(facts, origin.source, stat));
            let Some(Range { start, end }) = extent_of(vouched_time) else {
                continue;
            };
            let extent = origin.extent.start.max(start)..origin.extent.end.min(end);
            if extent.is_empty() {
                continue;
            }
            let spans = || origin.spans.within(start..end.min(now + 1));
            covered.extend(spans());
            // An import estimates only puts, so its other stats are exact even in an estimated
            // span.
            let is_estimated = origin.quality == Quality::Estimated
                && (!origin.source.is_log() || stats.iter().any(|stat| PUT.feeds(stat)));
            estimated.extend(spans().filter(|_| is_estimated));

            overdue_at = overdue_at.max(Some(extent.end + reporting_delay(origin.source, facts)));
            supply.pending.start = supply.pending.start.max(extent.end);

            // The end of an imported log does not mean that its broker fell silent, so no broker is
            // missed for that.
            let last_sign = extent.end.max(facts.failing_at.unwrap_or(0));
            let is_missed = !origin.source.is_log() && now - last_sign < MISSED_FOR;
            let end = if is_missed {
                extent.end.max(now + 1)
            } else {
                extent.end
            };
            supply.in_service =
                extent_of(supply.in_service.into_iter().chain(Some(extent.start..end)));
        }
        if overdue_at.is_some_and(|overdue_at| now < overdue_at) {
            supply.pending.end = now + 1;
        }
        let omitted = (facts.omissions).seconds(|it| {
            it.lacks == Omitted::Counts && stats.iter().all(|stat| it.has_stat(stat))
        });
        let kept = |spans: Vec<Range<i64>>| match omitted.is_empty() {
            true => Ranges::from_iter(spans),
            false => Ranges::from_iter(spans).without(&omitted),
        };
        Supply {
            covered: kept(covered),
            estimated: kept(estimated),
            with_calls: kept(with_calls),
            ..supply
        }
    }
}

/// How long after the end of its last span a working source takes to report again.
pub(crate) fn reporting_delay(source: Source, facts: &SourceFacts) -> i64 {
    match source {
        Source::Recorder => RECORDER_DELAY,
        Source::PutBytes | Source::BackfillBytes | Source::Deliveries | Source::SendBacks => {
            WINDOW_DELAY
        }
        _ if source.is_collector() => i64::from(facts.poll_seconds.unwrap_or(0)) + POLL_DELAY,
        _ => 0,
    }
}

/// Whether a stat comes from the broker's minute windows. A whole window counts in the minute in which
/// it ends, so a part of a minute says nothing of a rate.
pub(crate) fn lands_by_minute(facts: &SourceFacts, stat: &str) -> bool {
    let sources = [Source::PutBytes, Source::Deliveries, Source::SendBacks];
    facts.poll_seconds.is_some() && sources.iter().any(|source| facts.can_supply(*source, stat))
}

/// From the first start to the last end.
pub(crate) fn extent_of(ranges: impl IntoIterator<Item = Range<i64>>) -> Option<Range<i64>> {
    ranges
        .into_iter()
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
