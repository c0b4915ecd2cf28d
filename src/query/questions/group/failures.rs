//! A group's retries and dead letters.

use std::ops::Range;

use crate::error::Result;
use crate::model::stats::{self, FAILURES, PUT};
use crate::model::{Kind, Point};
use crate::query::Figure;
use crate::query::plan::found::KeySearch;
use crate::query::plan::scope::{Scope, Spans};
use crate::storage::BrokerEntry;

/// Counts what one group failed to consume in a range.
pub(super) struct Failures<'f, 'a> {
    pub scope: &'f Scope<'a>,
    pub spans: &'f Spans<'a>,
    pub seconds: &'f Range<i64>,
    pub group: &'f str,
}

impl Failures<'_, '_> {
    pub fn retries(&self) -> Result<Figure> {
        let mut sum = Point::default();
        for broker in &self.scope.brokers {
            sum.add(self.of_group(broker, FAILURES.retries)?);
        }
        self.figure(&[FAILURES.retries], sum)
    }

    /// A broker may count the same dead letter in up to three ways, so its highest count is taken.
    pub fn dead_letters(&self) -> Result<Figure> {
        let (topic, [first, second]) =
            (stats::dead_letter_topic(self.group), FAILURES.dead_letters);
        let mut sum = Point::default();
        for broker in &self.scope.brokers {
            let is_special = |_: &str| !broker.profile.is_generic;
            let put = self.sum(broker, PUT.nums, KeySearch::Among(&[&topic]), is_special)?;
            let counts = [
                put,
                self.of_group(broker, first)?,
                self.of_group(broker, second)?,
            ];
            sum.add(
                counts
                    .into_iter()
                    .max_by_key(|point| point.sum)
                    .unwrap_or_default(),
            );
        }
        self.figure(&[PUT.nums, first, second], sum)
    }

    fn of_group(&self, broker: &BrokerEntry, stat: &str) -> Result<Point> {
        let shape = stats::shape_of(stat);
        self.sum(broker, stat, KeySearch::Prefix(""), |key| {
            shape.group(key) == Some(self.group)
        })
    }

    fn sum(
        &self,
        broker: &BrokerEntry,
        stat: &str,
        search: KeySearch<'_>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Point> {
        let mut sum = Point::default();
        let points = self
            .scope
            .find(broker, stat, search, is_wanted)?
            .points(self.seconds)?;
        points.into_iter().for_each(|point| sum.add(point));
        Ok(sum)
    }

    /// The figure of a sum that any of `stats` may have counted.
    fn figure(&self, stats: &[&str], sum: Point) -> Result<Figure> {
        let known = |stats: &[&str]| self.spans.known(stats, Kind::Counter, None);
        for stat in stats {
            let of_stat = known(&[stat]);
            if of_stat.goes_by_key() {
                let keys = self.keys(stat)?;
                if keys.iter().any(|key| of_stat.omits(key, self.seconds)) {
                    let of_keys = of_stat.of_keys(keys.iter().map(String::as_str));
                    return Ok(of_keys.over(self.seconds).figure(sum));
                }
            }
        }
        Ok(known(stats).over(self.seconds).figure(sum))
    }

    /// The group's keys in `stat`. The group without a topic stands for those that are wholly forgotten.
    fn keys(&self, stat: &str) -> Result<Vec<String>> {
        if stat == PUT.nums {
            return Ok(vec![stats::dead_letter_topic(self.group)]);
        }
        let (shape, mut keys) = (
            stats::shape_of(stat),
            vec![stats::join_parts(&["", self.group])],
        );
        for broker in &self.scope.brokers {
            let is_own = |key: &str| shape.group(key) == Some(self.group);
            let found = self
                .scope
                .find(broker, stat, KeySearch::Prefix(""), is_own)?;
            keys.extend(found.keys().map(str::to_owned));
        }
        Ok(keys)
    }
}
