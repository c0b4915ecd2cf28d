//! The rules that a configuration adds: a stat above or below a figure.

use std::collections::BTreeMap;

use super::period::{Check, Moment, Period};
use super::table::{Columns, Table, combine};
use crate::error::Result;
use crate::model::alerts::rules::Rule;
use crate::model::alerts::tracker::{Finding, Verdict};
use crate::model::alerts::{AlertKey, Sentence, Severity, Subject};
use crate::model::stats::{self, Combining};
use crate::model::text::grouped;
use crate::model::{Kind, Patterns};
use crate::query::plan::coverage::Known;
use crate::query::plan::found::KeySearch;
use crate::query::plan::lag::{JUDGED_SECONDS, fresh_readings};
use crate::storage::{BrokerEntry, Level};
use crate::time::MINUTE;

/// A value within this share of its limit may be back over it soon, so its alert goes on for a while.
const MARGIN: f64 = 0.1;
const NEAR: Verdict = Verdict::Near {
    longest: 30 * MINUTE,
};

/// One rule, on the brokers of a cluster together, or on one broker if the stat does not add up.
pub(super) struct ThresholdCheck<'a> {
    rule: Rule,
    stat: &'a str,
    kind: Kind,
    /// The cluster and the broker of every subject.
    place: Subject,
    is_collected: bool,
    known: Known,
    columns: Columns,
    /// For a gauge in the present, the only column is its last reading.
    rows: BTreeMap<Box<str>, Vec<Cell>>,
    /// For each key that is a topic of retries or dead letters, the group that they are of.
    owning_groups: BTreeMap<Box<str>, String>,
}

#[derive(Clone, Copy)]
struct Cell {
    /// NaN if no broker has a reading.
    value: f64,
    /// Whether some broker that has the key has no reading of it.
    lacks_broker: bool,
}

impl<'a> ThresholdCheck<'a> {
    /// There is no check for a stat that nothing has sent yet, or that lacks the rule's percentile.
    pub fn read(
        period: &Period<'_, 'a>,
        (cluster, brokers): (&str, &[&BrokerEntry]),
        (rule, patterns): (&Rule, &Patterns),
    ) -> Result<Vec<Self>> {
        let scope = period.scope;
        let Some((stat, kind)) = rule.stat.as_ref().and_then(|typed| scope.stat(typed).ok()) else {
            return Ok(Vec::new());
        };
        if rule.of.is_some() && kind != Kind::Histogram {
            return Ok(Vec::new());
        }
        let (shape, combining) = (stats::shape_of(stat), stats::combining(stat));
        let is_wanted = |_: &BrokerEntry, key: &str| {
            let names = [Some(key), shape.topic(key), shape.group(key)];
            names
                .into_iter()
                .flatten()
                .any(|name| patterns.matches(name))
        };
        let is_last_reading = period.is_present && kind == Kind::Gauge;
        let look_back = if is_last_reading { 0 } else { JUDGED_SECONDS };
        let columns = Columns::new(
            scope.calendar(),
            Level::Minute,
            Some(period.seconds.start - look_back..period.seconds.end),
        );
        let is_apart = combining == Combining::Never;
        let read = |brokers: &[&BrokerEntry]| {
            let mut rows = BTreeMap::<Box<str>, Vec<Cell>>::new();
            if kind == Kind::Histogram {
                let percent = rule.of.unwrap_or_default().percent();
                let table =
                    Table::read_percentile(scope, brokers, (stat, percent), &columns, is_wanted)?;
                let cell = |value| Cell {
                    value,
                    lacks_broker: false,
                };
                rows.extend(
                    table
                        .rows
                        .into_iter()
                        .map(|(key, row)| (key, row.into_iter().map(cell).collect())),
                );
            }
            for broker in brokers.iter().filter(|_| kind != Kind::Histogram) {
                let (all, mut own) = (KeySearch::Prefix(""), Table::default());
                if is_last_reading {
                    let found = scope.find(broker, stat, all, |key| is_wanted(broker, key))?;
                    let values = fresh_readings(scope, broker, &found)?
                        .map(|it| vec![it.map_or(f64::NAN, |it| it as f64)]);
                    own.rows.extend(found.keys().map(Box::from).zip(values));
                } else {
                    own = Table::read(scope, &[broker], (stat, all), &columns, is_wanted)?;
                }
                for (key, values) in own.rows {
                    let empty = Cell {
                        value: f64::NAN,
                        lacks_broker: false,
                    };
                    let row = rows.entry(key).or_insert_with(|| vec![empty; values.len()]);
                    for (cell, value) in row.iter_mut().zip(values) {
                        cell.value = combine(cell.value, value, combining == Combining::Largest);
                        cell.lacks_broker |= value.is_nan();
                    }
                }
            }
            let mut owning_groups = BTreeMap::new();
            let shape = stats::shape_of(stat);
            for key in rows.keys().filter(|key| shape.group(key).is_none()) {
                if let Some(topic) = shape.topic(key)
                    && let Some(group) = scope.owning_group(topic)?
                {
                    owning_groups.insert(key.clone(), group.to_owned());
                }
            }
            let spans =
                scope.spans(&(period.seconds.start - JUDGED_SECONDS..period.seconds.end))?;
            Ok(Self {
                rule: rule.clone(),
                stat,
                kind,
                place: Subject {
                    cluster: Some(cluster.to_owned()),
                    broker: brokers
                        .first()
                        .filter(|_| is_apart)
                        .map(|it| it.name().name().to_owned()),
                    ..Subject::default()
                },
                is_collected: brokers.iter().all(|it| it.is_collected()),
                known: spans
                    .known(&[stat], kind, Some(cluster))
                    .read_by(Level::Minute),
                columns: columns.clone(),
                rows,
                owning_groups,
            })
        };
        brokers
            .chunks(if is_apart { 1 } else { brokers.len().max(1) })
            .map(read)
            .collect()
    }

    fn finding(&self, key: &str, value: f64, is_whole: bool) -> Option<Finding> {
        let rule = &self.rule;
        // A part of a figure can prove that the whole is too high, and never that it is too low.
        let above = rule
            .above
            .map(|limit| (value - limit, limit, "above", "高于"));
        let below = rule
            .below
            .filter(|_| is_whole)
            .map(|limit| (limit - value, limit, "below", "低于"));
        let sides = above.into_iter().chain(below);
        let (excess, limit, side, chinese_side) = sides.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let verdict = match excess {
            _ if excess > 0.0 => Verdict::Wrong {
                wait: rule.wait.unwrap_or(0),
            },
            _ if excess > -limit.abs() * MARGIN => NEAR,
            _ => return None,
        };
        let cluster = self.place.cluster.as_deref().unwrap_or_default();
        let of_key = Subject::of_key(cluster, stats::shape_of(self.stat), key);
        let subject = Subject {
            broker: self.place.broker.clone(),
            group: (self.owning_groups.get(key).cloned()).or(of_key.group),
            ..of_key
        };
        let (name, stat) = (&rule.name, rule.stat.as_deref().unwrap_or(self.stat));
        let stat = match self.kind {
            Kind::Histogram => format!("{stat} {}", rule.of.unwrap_or_default().name()),
            _ => stat.to_owned(),
        };
        let key = subject
            .broker
            .as_ref()
            .map_or(key.to_owned(), |broker| format!("{broker}/{key}"));
        let (value, limit) = (self.figure(value), self.figure(limit));
        Some(Finding {
            key: AlertKey {
                rule: name.clone(),
                subject,
                severity: rule.severity.unwrap_or(Severity::Warning),
            },
            verdict,
            since: None,
            sentence: Sentence {
                english: format!("{name}: {stat} of {key} is {value}, {side} {limit}."),
                chinese: format!("{name}：{key} 的 {stat} 为 {value}，{chinese_side} {limit}。"),
            },
        })
    }

    fn figure(&self, value: f64) -> String {
        let unit = if self.kind == Kind::Counter { "/s" } else { "" };
        match value.fract() == 0.0 || value >= 100.0 {
            true => grouped(value.round() as u64) + unit,
            false => format!("{value:.2}{unit}"),
        }
    }
}

impl Check for ThresholdCheck<'_> {
    fn judge(&self, moment: &mut Moment<'_, '_>) -> Result<()> {
        let (counted_until, at) = (moment.counted_until(&self.known), moment.at());
        let minute = match self.kind {
            Kind::Gauge => at..at + 1,
            Kind::Counter | Kind::Histogram => {
                let end = counted_until.unwrap_or((at + 1).div_euclid(MINUTE) * MINUTE);
                end - MINUTE..end
            }
        };
        let (column, unit) = (
            self.columns.within(&minute).start,
            if self.kind == Kind::Counter {
                MINUTE
            } else {
                1
            },
        );
        let cell = |key: &str| self.rows.get(key)?.get(column);
        let has_blind =
            (self.place.cluster.as_ref()).is_some_and(|it| moment.partly_blind.contains(it));
        // Senders may bring gauges without coverage, so theirs are whole unless one that has stopped
        // is missing from the sum.
        let is_whole = |key: &str| match self.kind == Kind::Gauge && !self.is_collected {
            true => !(has_blind && cell(key).is_some_and(|it| it.lacks_broker)),
            false => counted_until.is_some() && !self.known.omits(key, &minute),
        };
        let findings = self.rows.keys().filter_map(|key| {
            let value = Some(cell(key)?.value).filter(|it| !it.is_nan())?;
            // A part of a histogram's values proves nothing of the percentiles of them all.
            let is_judged = self.kind != Kind::Histogram || is_whole(key);
            self.finding(key, value / unit as f64, is_whole(key))
                .filter(|_| is_judged)
        });
        moment.findings.found.extend(findings);
        moment.unknown(&self.rule.name, |subject| {
            let is_own =
                (&subject.cluster, &subject.broker) == (&self.place.cluster, &self.place.broker);
            // While the collector watches, a key without a reading does not exist.
            let is_unsent = self.kind == Kind::Gauge
                && !self.is_collected
                && cell(&subject.name).is_some_and(|it| it.value.is_nan());
            is_own && (is_unsent || !is_whole(&subject.name))
        });
        Ok(())
    }
}
