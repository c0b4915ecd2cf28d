//! What a store holds: its stats and series.

use std::collections::BTreeMap;
use std::ops::{Bound, ControlFlow};

use foldhash::HashMap;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::grid::{self, Pieces};
use super::order::each_key;
use super::peaks::Addend;
use super::scope::{Part, Scope};
use super::{Figure, Query, Question, Reader};
use crate::error::Result;
use crate::model::{Kind, Point, Reading};
use crate::storage::{FamilyId, Level, Name, Selection};
use crate::time::{DAY, MAX_UNIX, MIN_UNIX, Timestamp};

const DEFAULT_LIMIT: usize = 100;

/// A stat that has data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StatInfo {
    /// Its name.
    pub stat: String,
    /// Its kind.
    pub kind: Kind,
    /// How many different keys it has.
    pub keys: u64,
}

/// Some keys of a stat, in byte order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct SeriesPage {
    /// The keys.
    pub series: Vec<SeriesInfo>,
    /// The `after` that gives the next page, if there is one.
    pub next: Option<String>,
    /// Names the columns, even where there are no keys.
    #[serde(skip)]
    pub(crate) kind: Kind,
}

/// One key of a stat.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SeriesInfo {
    /// The key.
    pub key: String,
    /// Its lifetime total.
    pub figure: Figure,
    /// The minute of its earliest record.
    pub first_seen: Timestamp,
    /// A gauge's last reading, added over brokers.
    pub last: Option<u64>,
    /// When that was taken.
    pub last_at: Option<Timestamp>,
}

impl Serialize for SeriesInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_gauge = self.figure.kind == Kind::Gauge;
        let mut fields = serializer.serialize_struct(
            "SeriesInfo",
            4 + 2 * usize::from(is_gauge) + usize::from(self.figure.caveat.is_some()),
        )?;
        fields.serialize_field("key", &self.key)?;
        self.figure.serialize_fields(&mut fields)?;
        fields.serialize_field("first_seen", &self.first_seen)?;
        if is_gauge {
            fields.serialize_field("last", &self.last)?;
            fields.serialize_field("last_at", &self.last_at)?;
        }
        fields.end()
    }
}

#[derive(Clone, Copy)]
struct Lifetime {
    total: Point,
    /// The largest value among the series that were added.
    largest: u64,
    first_seen: i64,
    last: Option<Reading>,
}

impl Lifetime {
    fn add(&mut self, other: Self) {
        self.total.add(other.total);
        self.largest = self.largest.max(other.largest);
        self.first_seen = self.first_seen.min(other.first_seen);
        self.last = self
            .last
            .into_iter()
            .chain(other.last)
            .reduce(|a, b| Reading {
                value: a.value.saturating_add(b.value),
                at_ms: a.at_ms.max(b.at_ms),
            });
    }
}

impl Reader {
    /// The stats that have data, by name.
    pub fn stats(&self, query: &Query) -> Result<Vec<StatInfo>> {
        self.answer(Question::Stats, query, |scope| {
            let mut stats = Vec::new();
            for stat in &scope.catalog().stats {
                let families = scope.brokers.iter().map(|broker| FamilyId {
                    broker: broker.id,
                    stat: stat.id,
                });
                let keys = distinct_keys(scope, &Vec::from_iter(families))?;
                stats.extend((keys > 0).then(|| StatInfo {
                    stat: stat.name.clone(),
                    kind: stat.kind,
                    keys,
                }));
            }
            stats.sort_by(|a, b| a.stat.cmp(&b.stat));
            Ok(stats)
        })
    }

    /// Up to `limit` (default: 100) keys of `stat`. The query may also set `prefix`, `contains`,
    /// `after` and `topics`.
    pub fn series(&self, stat: &str, query: &Query) -> Result<SeriesPage> {
        self.answer(Question::Series, query, |scope| {
            let target = scope.target(stat, None)?;
            let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
            let mut page = BTreeMap::<String, Lifetime>::new();
            for part in &target.parts {
                // One more than the page holds tells whether there is another.
                for (key, lifetime) in lifetimes(scope, part, first_names(scope, part, limit + 1)?)?
                {
                    page.entry(key)
                        .and_modify(|held| held.add(lifetime))
                        .or_insert(lifetime);
                }
                while page.len() > limit + 1 {
                    page.pop_last();
                }
            }
            let has_more = page.len() > limit;
            if target.kind == Kind::Gauge && target.parts.len() > 1 {
                correct_peaks(scope, &target.parts, &mut page)?;
            }
            let known = scope.known(&target, &(0..MAX_UNIX))?;
            let describe = |(key, lifetime): (String, Lifetime)| SeriesInfo {
                key,
                figure: known
                    .over(&(lifetime.first_seen..MAX_UNIX))
                    .lifetime_figure(lifetime.total),
                first_seen: scope.timestamp(lifetime.first_seen),
                last: lifetime.last.map(|reading| reading.value),
                last_at: lifetime
                    .last
                    .map(|reading| scope.timestamp(reading.at_ms.div_euclid(1_000))),
            };
            let series: Vec<_> = page.into_iter().take(limit).map(describe).collect();
            let next = series
                .last()
                .filter(|_| has_more)
                .map(|last| last.key.clone());
            Ok(SeriesPage {
                series,
                next,
                kind: target.kind,
            })
        })
    }
}

/// Replaces the added peaks of a page with the true ones, as far as the days are kept.
fn correct_peaks(
    scope: &Scope<'_>,
    parts: &[Part<'_>],
    page: &mut BTreeMap<String, Lifetime>,
) -> Result<()> {
    let mut addends = Vec::new();
    for ((key, lifetime), row) in page.iter().zip(0..) {
        for part in parts
            .iter()
            .filter(|part| lifetime.largest < lifetime.total.sum && part.includes(key))
        {
            let family = part.selection.family;
            addends.extend(scope.snapshot.name(family, key)?.map(|name| Addend {
                family,
                n: name.n,
                row,
            }));
        }
    }
    let ever = grid::widen(scope.calendar(), Level::Day, &(MIN_UNIX..MAX_UNIX - DAY));
    let peaks = scope.joint_peaks(&mut addends, &Pieces::new(scope.calendar(), &ever))?;
    for (lifetime, row) in page.values_mut().zip(0..) {
        lifetime.total.sum = lifetime.largest.max(peaks.get(&row).copied().unwrap_or(0));
    }
    Ok(())
}

fn distinct_keys(scope: &Scope<'_>, families: &[FamilyId]) -> Result<u64> {
    if let [family] = *families {
        return scope.snapshot.series_count(family).map(u64::from);
    }
    let mut count = 0;
    each_key(scope.snapshot, families, None, |_, _| {
        count += 1;
        ControlFlow::Continue(())
    })?;
    Ok(count)
}

fn first_names(scope: &Scope<'_>, part: &Part<'_>, count: usize) -> Result<Vec<(String, Name)>> {
    let prefix = scope.query.prefix.as_deref().unwrap_or("");
    let after = scope
        .query
        .after
        .as_deref()
        .filter(|after| *after >= prefix);
    let wanted = scope.query.contains.as_deref().map(str::to_lowercase);
    let matches = |key: &str| {
        wanted
            .as_ref()
            .is_none_or(|text| key.to_lowercase().contains(text))
    };
    let mut names = Vec::new();
    scope.snapshot.names(
        part.selection.family,
        after.map_or(Bound::Included(prefix), Bound::Excluded),
        |key, name| {
            if !key.starts_with(prefix) || names.len() == count {
                return ControlFlow::Break(());
            }
            names.extend((part.includes(key) && matches(key)).then(|| (key.to_owned(), name)));
            ControlFlow::Continue(())
        },
    )?;
    Ok(names)
}

fn lifetimes(
    scope: &Scope<'_>,
    part: &Part<'_>,
    names: Vec<(String, Name)>,
) -> Result<Vec<(String, Lifetime)>> {
    let numbers = || names.iter().map(|(_, name)| name.n);
    let Some((first, last)) = numbers().min().zip(numbers().max()) else {
        return Ok(Vec::new());
    };
    let selection = Selection {
        numbers: first..=last,
        ..part.selection.clone()
    };
    let mut found: HashMap<u32, (Point, Option<Reading>)> =
        numbers().map(|n| (n, Default::default())).collect();
    scope.snapshot.totals(&selection, |n, point| {
        found
            .entry(n)
            .and_modify(|(total, _)| total.merge(point, selection.kind));
    })?;
    scope.snapshot.readings(&selection, |n, reading| {
        found
            .entry(n)
            .and_modify(|(_, last)| *last = reading.current());
    })?;
    let lifetime = |(key, name): (String, Name)| {
        let (total, last) = found.get(&name.n).copied().unwrap_or_default();
        let first_seen = name.first_seen();
        (
            key,
            Lifetime {
                total,
                largest: total.sum,
                first_seen,
                last,
            },
        )
    };
    Ok(names.into_iter().map(lifetime).collect())
}
