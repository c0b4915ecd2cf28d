//! The first pass, which learns what the logs hold without looking at any store.

use std::collections::BTreeSet;

use super::arrivals::VersionSigns;
use super::file::LogFile;
use super::line::{Line, StatLine};
use crate::editing::Advance;
use crate::error::{Error, Quoted, Result};
use crate::model::names::{INVALID, is_name};
use crate::model::stats::{self, GET, KeyShape, PUT};
use crate::model::{Ranges, limits};
use crate::time::MINUTE;

/// The most cluster names that are remembered. One broker cannot have had more, and they would only
/// fill memory.
const MOST_CLUSTERS: usize = 8;

/// The Unix minute that ends nearest to a stamp.
pub(super) fn minute_of(stamp: i64) -> i64 {
    (stamp + MINUTE / 2).div_euclid(MINUTE) - 1
}

/// What the later passes need to know about the logs as a whole. Minutes are Unix minutes.
#[derive(Default)]
pub(super) struct LogSurvey {
    pub clusters: BTreeSet<String>,
    /// The minutes for which the broker logged its own daily totals, as it does from 5.1.
    pub with_totals: Ranges<i64>,
    /// The broker's totals that have any line.
    pub logged_totals: BTreeSet<&'static str>,
    /// The minutes that come more than once.
    pub revisited: Ranges<i64>,
    pub visited: Ranges<i64>,
    pub version_signs: VersionSigns,
}

impl LogSurvey {
    pub fn add(&mut self, log: &LogFile, now: i64, advance: Advance<'_>) -> Result<()> {
        let (mut is_brokers, mut is_clients) = (false, false);
        let mut current = None;
        log.read(advance, |line, position| {
            match line {
                Line::StatLine(stat_line) => {
                    let place = || format!("{}, line {}", log.input.name, position.number);
                    check_stamp(position.at, now).map_err(|error| error.at(place()))?;
                    is_brokers = is_brokers || stats::known(stat_line.stat).is_some();
                    let minute = minute_of(position.at);
                    if current.replace(minute) != Some(minute) {
                        self.visit(minute);
                    }
                    self.note_total(stat_line.stat, stat_line.key, minute);
                    self.version_signs
                        .note(stat_line.stat, stat_line.key, minute);
                }
                Line::Repeat(stat) => is_brokers = is_brokers || stats::known(stat).is_some(),
                Line::Client => is_clients = true,
                Line::Unreadable | Line::Other => {}
            }
            Ok(())
        })?;
        // The totals of a file's last minute may be in the next file, or not written yet.
        if let Some(last) = current.filter(|last| self.with_totals.contains(last - 1)) {
            self.with_totals.insert(last..last + 1);
        }
        if is_brokers {
            return Ok(());
        }
        let hint = match is_clients {
            true => "it is a client's log, with stats such as CONSUME_RT",
            false => {
                "none reads like `2026-03-08 09:30:00 INFO - [TOPIC_PUT_NUMS] [orders] Stats In One Minute, SUM: 60 TPS: 1.00 AVGPT: 1.00`"
            }
        };
        Err(Error::not_found(format!(
            "{} has no broker stats line: {hint}; import the broker's logs/rocketmqlogs/stats.log",
            log.input.name
        )))
    }

    fn visit(&mut self, minute: i64) {
        if self.visited.contains(minute) {
            self.revisited.insert(minute..minute + 1);
        }
        self.visited.insert(minute..minute + 1);
    }

    fn note_total(&mut self, stat: &str, cluster: &str, minute: i64) {
        let is_counted = [PUT.counted, GET.counted].contains(&stat);
        if is_counted {
            self.with_totals.insert(minute..minute + 1);
        }
        let totals = [PUT.counted, GET.counted, PUT.broker, GET.broker];
        if let Some(total) = totals.into_iter().find(|total| *total == stat) {
            self.logged_totals.insert(total);
            if self.clusters.len() < MOST_CLUSTERS {
                self.clusters.insert(cluster.to_owned());
            }
        }
    }

    /// Whether the logs give one of the broker's totals for a minute in which it is not 0.
    pub fn has_total(&self, total: &str, minute: i64) -> bool {
        self.logged_totals.contains(total)
            && (self.with_totals.contains(minute) || ![PUT.counted, GET.counted].contains(&total))
    }

    /// The stat and key under which a line is stored. A broker's totals have its cluster for their
    /// key, and `cluster` replaces the name that the log gives.
    pub fn series_of<'f>(&self, stat_line: &StatLine<'f>, cluster: &'f str) -> (&'f str, &'f str) {
        let &StatLine { stat, key, .. } = stat_line;
        if !is_name(stat) {
            (INVALID, INVALID)
        } else if self.clusters.contains(key) && stats::shape_of(stat) == KeyShape::Cluster {
            (stat, cluster)
        } else {
            (stat, key)
        }
    }

    /// The cluster that the logs name, if any.
    pub fn cluster(&self) -> Result<Option<&str>> {
        let mut clusters = self.clusters.iter();
        match (clusters.next(), clusters.next()) {
            (Some(one), Some(other)) => Err(Error::invalid(format!(
                "the logs name the clusters {} and {}; import one broker's logs at a time, \
                 or give --cluster if its cluster was renamed",
                Quoted(one),
                Quoted(other)
            ))),
            (only, _) => Ok(only.map(String::as_str)),
        }
    }
}

fn check_stamp(at: i64, now: i64) -> Result<()> {
    if at > now + limits::EVENT_AHEAD_MS / 1_000 {
        return Err(Error::conflict(format!(
            "the stamp is {} minutes in the future; check this host's clock, \
             and name the zone of the log's stamps with --log-zone",
            (at - now) / MINUTE
        )));
    }
    if at < limits::EARLIEST_EVENT_MS / 1_000 {
        return Err(Error::conflict(
            "the stamp is before the year 2000; remove the lines written under a wrong clock",
        ));
    }
    Ok(())
}
