//! What should be known: the coverage rule, judged a second at a time from plain lists of spans.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::{DAY, MINUTE};
use super::model::{COUNTED, GAUGE, Pair};
use crate::Caveat;

const PUTS: [&str; 3] = ["TOPIC_PUT_NUMS", "BROKER_PUT_NUMS", COUNTED[0]];
pub const POLL_SECONDS: i64 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum By {
    Host,
    Sender,
    Log,
    Offsets { is_estimated: bool },
}

#[derive(Default)]
pub struct Sources {
    pub spans: BTreeMap<By, Vec<Range<i64>>>,
    pub sent_since: BTreeMap<String, i64>,
    is_collected: bool,
    /// The covered time in which some series were forgotten, or with `None` all.
    pub forgotten: Vec<(Option<Chosen>, Range<i64>)>,
}

/// Some series: those of a stat or of all, whose keys start with a prefix or are any.
#[derive(Clone, Copy, Debug)]
pub struct Chosen {
    pub stat: Option<&'static str>,
    pub prefix: Option<&'static str>,
}

impl Chosen {
    /// Whether it has the series of `key`, or without a key every series of the stat.
    pub fn has(self, stat: &str, key: Option<&str>) -> bool {
        let is_fed = |own| own == PUTS[0] && PUTS.contains(&stat);
        self.stat.is_none_or(|own| own == stat || is_fed(own))
            && (self.prefix).is_none_or(|prefix| key.is_some_and(|key| key.starts_with(prefix)))
    }
}

/// The parts of `spans` that lie outside `gone`.
pub fn without(spans: &[Range<i64>], gone: &Range<i64>) -> Vec<Range<i64>> {
    let parts = |it: &Range<i64>| {
        [
            it.start..it.end.min(gone.start),
            it.start.max(gone.end)..it.end,
        ]
    };
    spans
        .iter()
        .flat_map(parts)
        .filter(|it| !it.is_empty())
        .collect()
}

/// One source's spans, cut to the time in which it vouches for a stat.
struct Vouched {
    by: By,
    spans: Vec<Range<i64>>,
    extent: Range<i64>,
}

fn is_traffic(stat: &str) -> bool {
    stat.contains("_PUT_") || stat.contains("_GET_")
}

impl Sources {
    pub fn add(&mut self, by: By, seconds: Range<i64>) {
        self.is_collected |= matches!(by, By::Offsets { .. });
        self.spans.entry(by).or_default().push(seconds);
    }

    /// Whether the collector has polled a stat lately, and after the last second of any host.
    pub fn is_being_polled(&self, stat: &str, now: i64) -> bool {
        let end = |is_it: fn(&By) -> bool| {
            let spans = self.spans.iter().filter(|(by, _)| is_it(by));
            spans.flat_map(|(_, spans)| spans).map(|it| it.end).max()
        };
        let polled = end(|by| matches!(by, By::Offsets { .. }));
        PUTS.contains(&stat)
            && polled > end(|by| *by == By::Host)
            && polled > Some(now - POLL_SECONDS - 60)
    }

    fn first_poll(&self) -> Option<i64> {
        let polled = self
            .spans
            .iter()
            .filter(|(by, _)| matches!(by, By::Offsets { .. }));
        polled
            .flat_map(|(_, spans)| spans)
            .map(|span| span.start)
            .min()
            .or(self.is_collected.then_some(0))
    }

    fn vouched(&self, stat: &str) -> Vec<Vouched> {
        let is_collected = crate::model::Source::collector_supplies(stat);
        let mut all = Vec::new();
        for (&by, spans) in &self.spans {
            let window = match by {
                By::Host => Some(0..i64::MAX),
                By::Log => {
                    (is_traffic(stat) || !self.sent_since.contains_key(stat)).then_some(0..i64::MAX)
                }
                By::Offsets { .. } => PUTS.contains(&stat).then_some(0..i64::MAX),
                By::Sender => (self.sent_since.get(stat)).map(|since| {
                    *since
                        ..self
                            .first_poll()
                            .filter(|_| is_collected)
                            .unwrap_or(i64::MAX)
                }),
            };
            let Some(window) = window else { continue };
            let cut = |span: &Range<i64>| span.start.max(window.start)..span.end.min(window.end);
            let first = spans.iter().map(|span| span.start).min().unwrap();
            let extent = cut(&(first..spans.iter().map(|span| span.end).max().unwrap()));
            if !extent.is_empty() {
                all.push(Vouched {
                    by,
                    spans: spans.iter().map(cut).collect(),
                    extent,
                });
            }
        }
        all
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Seconds {
    pub observed: u64,
    pub estimated: u64,
    pub unknown: u64,
}

/// What is known of some stats on some brokers.
pub struct Expected<'a> {
    now: i64,
    is_gauge: bool,
    brokers: Vec<Broker<'a>>,
}

struct Broker<'a> {
    sources: &'a Sources,
    vouched: Vec<Vouched>,
    in_service: Range<i64>,
    pending: Range<i64>,
    /// The time in which it was in service, and of which nothing is left.
    forgotten: Vec<Range<i64>>,
}

impl<'a> Expected<'a> {
    pub fn new(
        brokers: impl Iterator<Item = &'a Sources>,
        stats: &[&str],
        keys: &[&str],
        now: i64,
    ) -> Self {
        let describe = |sources: &'a Sources| {
            let of = |stats: &[&str]| {
                Vec::from_iter(stats.iter().flat_map(|stat| sources.vouched(stat)))
            };
            let (mut vouched, mut forgotten) = (of(stats), Vec::new());
            for (chosen, gone) in &sources.forgotten {
                let mut keys = keys.iter().copied().map(Some).chain([None]);
                match chosen {
                    None => forgotten.push(gone.clone()),
                    Some(chosen) if keys.any(|key| stats.iter().all(|it| chosen.has(it, key))) => {
                        (vouched.iter_mut()).for_each(|it| it.spans = without(&it.spans, gone));
                    }
                    Some(_) => {}
                }
            }
            forgotten.retain(|_| is_traffic(stats[0]) || !vouched.is_empty());
            let serving = of(if is_traffic(stats[0]) {
                &crate::model::stats::TRAFFIC
            } else {
                stats
            });
            let end_of_service = |it: &Vouched| match it.by != By::Log && now - it.extent.end < DAY
            {
                true => i64::MAX,
                false => it.extent.end,
            };
            let is_awaited = |it: &Vouched| match it.by {
                By::Host => now < it.extent.end + 90,
                By::Offsets { .. } => now < it.extent.end + POLL_SECONDS + MINUTE,
                By::Sender | By::Log => false,
            };
            let last = vouched.iter().map(|it| it.extent.end).max().unwrap_or(0);
            Broker {
                sources,
                in_service: serving.iter().map(|it| it.extent.start).min().unwrap_or(0)
                    ..serving.iter().map(end_of_service).max().unwrap_or(0),
                pending: last..if vouched.iter().any(is_awaited) {
                    now + 1
                } else {
                    last
                },
                vouched,
                forgotten,
            }
        };
        Self {
            now,
            is_gauge: stats == [GAUGE],
            brokers: brokers.map(describe).collect(),
        }
    }

    pub fn seconds(&self, range: &Range<i64>) -> Seconds {
        let end = range.end.min(self.now).max(range.start);
        let mut edges = vec![range.start, end];
        for broker in &self.brokers {
            let spans = broker.vouched.iter().flat_map(|it| &it.spans);
            let spans = spans
                .chain([&broker.in_service, &broker.pending])
                .chain(&broker.forgotten);
            edges.extend(
                spans
                    .flat_map(|span| [span.start, span.end])
                    .filter(|edge| (range.start..end).contains(edge)),
            );
        }
        edges.sort_unstable();
        edges.dedup();
        let mut seconds = Seconds::default();
        for pair in edges.windows(2) {
            let at = pair[0];
            let covers = |it: &&Vouched| it.spans.iter().any(|span| span.contains(&at));
            let is_missing = |broker: &Broker<'_>| {
                (broker.in_service.contains(&at)
                    || broker.forgotten.iter().any(|it| it.contains(&at)))
                    && !broker.pending.contains(&at)
                    && !broker.vouched.iter().any(|it| covers(&it))
            };
            let covering = Vec::from_iter(
                self.brokers
                    .iter()
                    .flat_map(|broker| &broker.vouched)
                    .filter(covers),
            );
            *if self.brokers.iter().any(is_missing) {
                &mut seconds.unknown
            } else if self
                .brokers
                .iter()
                .any(|broker| broker.pending.contains(&at))
            {
                continue;
            } else if covering.is_empty() {
                &mut seconds.unknown
            } else if covering
                .iter()
                .any(|it| it.by == By::Offsets { is_estimated: true })
            {
                &mut seconds.estimated
            } else {
                &mut seconds.observed
            } += pair[1].abs_diff(at);
        }
        seconds
    }

    /// The value, times and caveat of what was `recorded` in `range`.
    pub fn figure(
        &self,
        range: &Range<i64>,
        recorded: Pair,
    ) -> (Option<u64>, Option<u64>, Option<Caveat>) {
        let meets = |span: &Range<i64>, end: i64| {
            span.start.max(range.start) < span.end.min(range.end).min(end)
        };
        let vouched = || self.brokers.iter().flat_map(|broker| &broker.vouched);
        let supplying = Vec::from_iter(
            vouched().filter(|it| it.spans.iter().any(|span| meets(span, self.now + 1))),
        );
        let spans = || {
            self.brokers
                .iter()
                .flat_map(|broker| broker.sources.spans.values().flatten())
        };
        let is_unsupplied = spans().any(|span| meets(span, i64::MAX))
            || (spans().count() > 0 && vouched().count() == 0);
        let is_pending = self
            .brokers
            .iter()
            .any(|broker| meets(&broker.pending, i64::MAX));
        let has_records = recorded != (0, 0);
        let (has_value, has_times) = match self.is_gauge {
            true => (has_records, true),
            false => (
                has_records || !supplying.is_empty() || is_pending || !is_unsupplied,
                recorded.1 > 0
                    || supplying
                        .iter()
                        .any(|it| !matches!(it.by, By::Offsets { .. }))
                    || !is_unsupplied,
            ),
        };
        let seconds = self.seconds(range);
        let caveat = match has_records || !supplying.is_empty() {
            _ if !has_value => Some(Caveat::Unknown),
            false if seconds.unknown > 0 => Some(Caveat::Unknown),
            false => Some(Caveat::Pending),
            true if seconds.estimated > 0 => Some(Caveat::Estimated),
            true => (seconds.unknown > 0).then_some(Caveat::Partial),
        };
        (
            has_value.then_some(recorded.0),
            has_times.then_some(recorded.1),
            caveat,
        )
    }
}
