//! Turns the names in a query into the series that they mean.

use std::ops::{Bound, ControlFlow, Range};
use std::sync::Arc;

use super::coverage::Known;
use super::filter::KeyFilter;
use super::spans::{BrokerSpans, QuietTime};
use super::suggestions::{KEYS_COMPARED, suggest};
use crate::error::{Error, Quoted, Result};
use crate::model::stats::{self, Combining, KeyShape};
use crate::model::{Kind, Quality, Source, names};
use crate::query::Query;
use crate::storage::{BrokerEntry, Catalog, FamilyId, NameRecord, Selection, Snapshot};
use crate::time::{Calendar, Timestamp};

/// What one question is answered from: a snapshot, the present moment, and the brokers that its
/// query chooses.
pub(crate) struct Scope<'a> {
    pub snapshot: &'a Snapshot,
    pub query: &'a Query,
    pub now_ms: i64,
    pub brokers: Vec<&'a BrokerEntry>,
    pub quiet: &'a QuietTime,
    pub filter: Arc<KeyFilter>,
}

/// The spans of the brokers in scope.
pub(crate) struct Spans<'a> {
    brokers: Vec<(&'a BrokerEntry, BrokerSpans)>,
    catalog: &'a Arc<Catalog>,
    now: i64,
}

impl Spans<'_> {
    /// What is known of `stats` on all the brokers, or on those of one cluster.
    pub fn known(&self, stats: &[&str], kind: Kind, cluster: Option<&str>) -> Known {
        let chosen = (self.brokers.iter())
            .filter(|(broker, _)| cluster.is_none_or(|only| only == broker.name().cluster()));
        Known::new(
            chosen.map(|(broker, spans)| (spans, &broker.facts)),
            stats,
            kind,
            self.catalog,
            self.now,
        )
    }
}

/// The series that a question is about: one stat, on those brokers in scope that have it.
pub(crate) struct SelectedStat<'a> {
    pub stat: &'a str,
    pub kind: Kind,
    pub combining: Combining,
    /// Set when only this key is meant.
    key: Option<String>,
    pub parts: Vec<BrokerSeries<'a>>,
}

impl<'a> SelectedStat<'a> {
    pub fn brokers(&self) -> Vec<&'a BrokerEntry> {
        self.parts.iter().map(|part| part.broker).collect()
    }

    /// Refuses what only a histogram can give.
    pub fn require_histogram(&self, parameter: &str) -> Result<()> {
        let Self { stat, kind, .. } = self;
        match kind {
            Kind::Histogram => Ok(()),
            _ => Err(Error::invalid(format!(
                "{parameter}: {stat} is a {kind}, and only a histogram has percentiles"
            ))),
        }
    }
}

/// The series of a [`SelectedStat`] that one broker holds.
pub(crate) struct BrokerSeries<'a> {
    pub broker: &'a BrokerEntry,
    pub selection: Selection,
    /// Set when the part is a single key.
    pub name: Option<NameRecord>,
    shape: KeyShape,
    filter: Arc<KeyFilter>,
}

impl BrokerSeries<'_> {
    pub fn is_filtered(&self) -> bool {
        !self.filter.is_empty()
    }

    /// Whether the query's filters let this key through.
    pub fn includes(&self, key: &str) -> bool {
        self.filter.includes(self.shape, key, &self.broker.profile)
    }
}

impl<'a> Scope<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        query: &'a Query,
        now_ms: i64,
        quiet: &'a QuietTime,
    ) -> Result<Self> {
        let brokers = choose_brokers(&snapshot.catalog, query)?;
        let filter = Arc::new(KeyFilter::new(snapshot, query, &brokers)?);
        Ok(Self {
            filter,
            snapshot,
            query,
            now_ms,
            brokers,
            quiet,
        })
    }

    /// Lends `read` the scope of one broker, for a caller that holds a snapshot and has no query.
    pub fn of_broker<T>(
        snapshot: &Snapshot,
        broker: &BrokerEntry,
        now: i64,
        read: impl FnOnce(&Scope<'_>) -> T,
    ) -> T {
        read(&Scope {
            snapshot,
            query: &Query::new().broker(broker.name().name()),
            now_ms: now * 1_000,
            brokers: vec![broker],
            quiet: &QuietTime::new(),
            filter: Arc::default(),
        })
    }

    /// The brokers in scope, and the stand-ins that hold the lifetime totals of those that would be
    /// in scope had they not been removed.
    pub fn with_stand_ins(&self) -> impl Iterator<Item = &'a BrokerEntry> {
        let is_chosen = |stand_in: &&BrokerEntry| {
            let cluster = stand_in.name().cluster();
            match (&self.query.broker, &self.query.cluster) {
                (None, None) => true,
                (None, Some(_)) => self.brokers.iter().any(|it| it.name().cluster() == cluster),
                (Some(_), _) => false,
            }
        };
        (self.brokers.iter().copied()).chain(self.catalog().stand_ins.iter().filter(is_chosen))
    }

    /// The brokers in scope, with the stand-ins if the values of `stat` add up over brokers.
    pub fn holders_of(&self, stat: &str) -> impl Iterator<Item = &'a BrokerEntry> {
        let adds_up = stats::combining(stat) != Combining::Never;
        (self.with_stand_ins()).filter(move |it| adds_up || !it.name().is_stand_in())
    }

    pub fn catalog(&self) -> &'a Catalog {
        &self.snapshot.catalog
    }

    pub fn calendar(&self) -> &'a Calendar {
        &self.catalog().calendar
    }

    pub fn now(&self) -> i64 {
        self.now_ms.div_euclid(1_000)
    }

    pub fn timestamp(&self, unix: i64) -> Timestamp {
        self.calendar().timestamp(unix)
    }

    /// Whether the query's filters let a broker's key of `stat` through.
    pub fn filter_of(&self, stat: &str) -> impl Fn(&BrokerEntry, &str) -> bool {
        let shape = stats::shape_of(stat);
        move |broker, key| self.filter.includes(shape, key, &broker.profile)
    }

    /// The seconds that `from` and `to` name. Without `from`, `default_from` works the start out
    /// from the end.
    pub fn range(
        &self,
        default_to: i64,
        default_from: impl FnOnce(i64) -> i64,
    ) -> Result<Range<i64>> {
        let (calendar, query) = (self.calendar(), self.query);
        let end_ms = query.to.as_ref().map(|to| to.end_ms(calendar, self.now_ms));
        let start_ms = query
            .from
            .as_ref()
            .map(|from| from.start_ms(calendar, self.now_ms));
        let end = end_ms.map_or(default_to, |ms| (ms + 999).div_euclid(1_000));
        let start = start_ms.map_or_else(|| default_from(end), |ms| ms.div_euclid(1_000));
        if start >= end {
            let (from, to) = (self.timestamp(start), self.timestamp(end));
            return Err(Error::invalid(format!(
                "`from` ({from}) must be before `to` ({to})"
            )));
        }
        Ok(start..end)
    }

    /// One broker's spans within `seconds`, with the quiet time that is not in the file yet.
    pub fn spans_of(&self, broker: &BrokerEntry, seconds: &Range<i64>) -> Result<BrokerSpans> {
        let mut spans = BrokerSpans::load(self.snapshot, broker.id, seconds)?;
        if let Some(quiet) = self.quiet.get(broker.name()) {
            spans.add(Source::Recorder, Quality::Observed, quiet.clone());
        }
        Ok(spans)
    }

    /// The spans of each broker in scope, within `seconds`.
    pub fn spans(&self, seconds: &Range<i64>) -> Result<Spans<'a>> {
        let load = |broker: &&'a BrokerEntry| Ok((*broker, self.spans_of(broker, seconds)?));
        Ok(Spans {
            brokers: self.brokers.iter().map(load).collect::<Result<_>>()?,
            catalog: &self.snapshot.catalog,
            now: self.now(),
        })
    }

    /// What is known of `target` within `seconds`.
    pub fn known(&self, target: &SelectedStat<'_>, seconds: &Range<i64>) -> Result<Known> {
        let known = (self.spans(seconds)?).known(&[target.stat], target.kind, None);
        Ok(match &target.key {
            Some(key) => known.of_keys([&**key]).into_owned(),
            None => known,
        })
    }

    /// As [`Self::known`], for the sum of the keys that the query's filters let through.
    pub fn known_of_sum(&self, target: &SelectedStat<'_>, seconds: &Range<i64>) -> Result<Known> {
        let known = self.known(target, seconds)?;
        if self.filter.is_empty() || target.key.is_some() {
            return Ok(known);
        }
        let mut omitted = Vec::new();
        for part in target.parts.iter().filter(|_| known.goes_by_key()) {
            self.snapshot.keys(&part.selection, |_, key| {
                omitted.extend(
                    (part.includes(key) && known.omits(key, seconds)).then(|| key.to_owned()),
                );
            })?;
        }
        Ok(known
            .of_keys(omitted.iter().map(String::as_str))
            .into_owned())
    }

    /// The stat that a typed name means, and its kind. A stored stat of exactly that name comes
    /// first, then a plain name such as `puts`, then a name in another case.
    pub fn stat(&self, typed: &str) -> Result<(&'a str, Kind)> {
        names::check_name("stat", typed)?;
        let stored = self
            .catalog()
            .named_stats()
            .map(|stat| (stat.name.as_str(), stat.kind));
        let all = || {
            stored
                .clone()
                .chain(stats::KNOWN.iter().map(|it| (it.name, it.kind)))
        };
        let plain = (stats::KNOWN.iter()).find(|it| {
            it.plain_name
                .is_some_and(|name| name.eq_ignore_ascii_case(typed))
        });
        let exactly = |wanted: &str| all().find(|(name, _)| *name == wanted);
        let mut alike = all().filter(|(name, _)| name.eq_ignore_ascii_case(typed));
        let only_alike = alike.next().filter(|first| alike.all(|it| it.0 == first.0));
        let found = exactly(typed)
            .or_else(|| exactly(plain?.name))
            .or(only_alike);
        found.ok_or_else(|| {
            let plain_names = stats::KNOWN.iter().filter_map(|it| it.plain_name);
            let advice = suggest(typed, all().map(|(name, _)| name).chain(plain_names))
                .unwrap_or_else(|| "`stats` lists those there are".to_owned());
            Error::not_found(format!("no stat {}; {advice}", Quoted(typed)))
        })
    }

    /// Every key of a stat that the query's filters let through, or only `key`.
    pub fn target(&self, typed: &str, key: Option<&str>) -> Result<SelectedStat<'a>> {
        let (stat, kind) = self.stat(typed)?;
        let (stored, shape) = (self.catalog().stat(stat), stats::shape_of(stat));
        self.filter.check_shape(stat, shape)?;
        let part = |broker: &'a BrokerEntry| {
            let family = FamilyId {
                broker: broker.id,
                stat: stored?.id,
            };
            Some(BrokerSeries {
                broker,
                selection: Selection::all(family, kind),
                name: None,
                shape,
                filter: Arc::clone(&self.filter),
            })
        };
        let combining = stats::combining(stat);
        let parts: Vec<_> = self.holders_of(stat).filter_map(part).collect();
        if combining == Combining::Never && parts.len() > 1 {
            return Err(Error::invalid(
                "runtime values of different brokers do not add up; name one `broker`",
            ));
        }
        let parts = match key {
            Some(key) => self.narrow(stat, parts, key)?,
            None => parts,
        };
        Ok(SelectedStat {
            stat,
            kind,
            combining,
            key: key.map(str::to_owned),
            parts,
        })
    }

    /// Narrows `parts` to the series of `key`, or fails with the nearest keys if no broker has that
    /// key.
    fn narrow(
        &self,
        stat: &str,
        mut parts: Vec<BrokerSeries<'a>>,
        key: &str,
    ) -> Result<Vec<BrokerSeries<'a>>> {
        names::check_key(key)?;
        for part in &mut parts {
            part.name = self.snapshot.name(part.selection.family, key)?;
            if let Some(name) = part.name {
                part.selection.numbers = name.n..=name.n;
            }
        }
        if parts.iter().any(|part| part.name.is_some()) {
            parts.retain(|part| part.name.is_some());
            return Ok(parts);
        }
        let mut keys = Vec::new();
        for part in &parts {
            self.snapshot
                .names(part.selection.family, Bound::Unbounded, |key, _| {
                    keys.push(key.to_owned());
                    if keys.len() < KEYS_COMPARED {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                })?;
        }
        let advice = suggest(key, keys.iter().map(String::as_str));
        let advice = advice.unwrap_or_else(|| "`series` lists those there are".to_owned());
        Err(Error::not_found(format!(
            "no key {} in {stat}; {advice}",
            Quoted(key)
        )))
    }
}

/// The brokers that the query's `cluster` and `broker` leave. An unknown or ambiguous name is an
/// error.
fn choose_brokers<'a>(catalog: &'a Catalog, query: &Query) -> Result<Vec<&'a BrokerEntry>> {
    let mut brokers: Vec<_> = catalog.brokers.iter().collect();
    let mut narrow = |what: &str, wanted: &str, name_of: fn(&BrokerEntry) -> &str| {
        names::check_broker_name(what, wanted)?;
        let stored: Vec<_> = brokers.iter().map(|broker| name_of(broker)).collect();
        if let Some(meant) = meant_name(wanted, &stored) {
            brokers.retain(|broker| name_of(broker) == meant);
            return Ok(());
        }
        let advice = suggest(wanted, brokers.iter().map(|broker| name_of(broker)));
        let advice = advice.unwrap_or_else(|| "`brokers` lists those there are".to_owned());
        Err(Error::not_found(format!(
            "no {what} {}; {advice}",
            Quoted(wanted)
        )))
    };
    if let Some(cluster) = &query.cluster {
        narrow("cluster", cluster, |broker| broker.name().cluster())?;
    }
    if let Some(name) = &query.broker {
        narrow("broker", name, |broker| broker.name().name())?;
        if brokers.len() > 1 {
            let clusters: Vec<_> = brokers
                .iter()
                .map(|broker| broker.name().cluster().escape_debug().to_string())
                .collect();
            let message = format!(
                "there is a broker {} in each of {}; name its `cluster`",
                Quoted(name),
                clusters.join(", ")
            );
            return Err(Error::invalid(message));
        }
    }
    Ok(brokers)
}

/// The stored name that equals `wanted`. Failing that, the only name that equals `wanted` once it
/// is trimmed, since nobody can see the spaces around a name in a table.
fn meant_name<'a>(wanted: &str, stored: &[&'a str]) -> Option<&'a str> {
    let exact = stored.iter().find(|name| **name == wanted);
    let mut padded = stored.iter().filter(|name| name.trim() == wanted);
    let only = padded
        .next()
        .filter(|first| padded.all(|name| name == *first));
    exact.or(only).copied()
}
