//! `alerts`: what is firing, what has fired, and what would have.
//!
//! The rules are in this folder, since a reader runs them too. [`evaluate`] reads what they need and
//! has them judge a moment, and the tracker in `model` turns their findings into alerts.

mod brokers;
mod dead_letters;
pub(super) mod evaluate;
mod groups;
mod habits;
mod past_lags;
mod period;
pub(super) mod problems;
mod table;
mod thresholds;
mod topics;
mod usual;

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[cfg(feature = "http")]
use super::rendering::*;
use crate::error::{Error, Result};
use crate::model::alerts::rules::{BLIND, DEGRADED, Rules};
use crate::model::alerts::tracker::{Findings, Tracker};
use crate::model::alerts::{AlertRecord, Sentence, Severity, Subject};
use crate::query::parameters::{AFTER_ROW, FROM, LIMIT, MATCH, REPLAY, SORT, TEAM, TO};
use crate::query::plan::grid;
use crate::query::plan::paging::{PAGE_ROWS, keep_page};
use crate::query::plan::scope::Scope;
use crate::query::{Coverage, LiveFault, Query, Question, Reader, Sort};
use crate::storage::Level;
use crate::storage::tables::alerts::AlertRow;
use crate::time::{DAY, MINUTE, Timestamp};

const LONGEST_REPLAY_DAYS: i64 = 35;
/// Where no server keeps the alerts up, this much is replayed. It is longer than any built-in wait.
const CATCH_UP: i64 = 30 * MINUTE;

pub(super) static QUESTION: Question = Question {
    name: "alerts",
    command_help: "List the alerts that are firing, that have fired, or that would have",
    route_summary: "The alerts that are firing, or those of a range",
    takes: &[
        FROM.help("List every alert since this time. Without a range, those firing now."),
        TO,
        REPLAY,
        SORT.choices(&["newest", "name"]).help("The order: by start, or by subject. By default, those that are firing come first, by severity."),
        MATCH.help("Only alerts whose rule, subject, topic or group matches one of these globs."),
        TEAM,
        LIMIT.help("The most alerts to list.").default(&PAGE_ROWS),
        AFTER_ROW,
    ],
    #[cfg(feature = "http")]
    handler: Handler {
        check_help: Some("Exit with 1 if an alert is listed"),
        ..Handler::new::<AlertPage>(|reader, request| Ok(Box::new(reader.alerts(&request.query)?)))
    },
};

/// One page of alerts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AlertPage {
    /// The start of the range. Without a range, that of the last half hour.
    pub from: Timestamp,
    /// The end of the range, which is left out.
    pub to: Timestamp,
    /// The range's length, and for how much of it the brokers' traffic is known.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// Whether these are the alerts that today's rules would have raised.
    pub replay: bool,
    /// Those that are firing first, by severity, and then the latest first, unless `sort` is set.
    pub alerts: Vec<Alert>,
    /// The silences that are in force.
    pub silences: Vec<Silence>,
    /// The number of alerts on all pages.
    pub total: usize,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

/// Something that a rule found wrong for long enough to tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Alert {
    /// A built-in rule, such as `stalled`, or the name of a configured one.
    pub rule: String,
    /// How urgent it is.
    pub severity: Severity,
    /// The subject's cluster, if it has one.
    pub cluster: Option<String>,
    /// `topic@group`, a topic, a group, a key, a broker, a name server's address, or `store`.
    pub subject: String,
    /// The topic in the subject, if there is one.
    pub topic: Option<String>,
    /// The group in the subject, or the one whose retries or dead letters its topic holds.
    pub group: Option<String>,
    /// The team of the group, or else of the topic.
    pub team: Option<String>,
    /// `firing` or `resolved`.
    pub state: String,
    /// When it began to fire.
    pub since: Timestamp,
    /// When it ended.
    pub until: Option<Timestamp>,
    /// Set while a silence holds its notifications back.
    pub silenced_until: Option<Timestamp>,
    /// What was wrong when it began, as a sentence for people.
    pub message: String,
    /// The same in Simplified Chinese.
    pub message_zh: String,
}

/// A request not to be told of some alerts for a while.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Silence {
    /// Globs for a rule, a subject, a topic or a group.
    #[serde(rename = "match")]
    pub matching: String,
    /// When it runs out.
    pub until: Timestamp,
}

impl Reader {
    /// The alerts that are firing, or with `from` or `to` all that fired in that range. With `replay`,
    /// those that today's rules would have raised there (default: in the last 24 hours).
    ///
    /// `brokerstats serve` keeps the alerts. Where it is not running, the last half hour is replayed.
    /// The query may also set `sort` (newest or name), `matching`, `team`, `limit` and `after`.
    pub fn alerts(&self, query: &Query) -> Result<AlertPage> {
        let is_replay = query.replay == Some(true);
        let has_range = is_replay || query.from.is_some() || query.to.is_some();
        let (seconds, rules, mut tracker, mut ended, replayed) =
            self.answer(&QUESTION, query, |scope| {
                let length = if has_range { DAY } else { CATCH_UP };
                let seconds = scope.range(scope.now() + 1, |end| end - length)?;
                let (mut tracker, mut ended) = (Tracker::default(), Vec::new());
                if !is_replay {
                    tracker = scope.snapshot.tracker()?;
                }
                if !is_replay && has_range {
                    scope
                        .snapshot
                        .each_alert_row(AlertRow::Ended, |it| ended.push(it))?;
                }
                let replayed = match is_replay {
                    true => replayable(scope, &seconds)?,
                    false if tracker.is_current(scope.now()) => 0..0,
                    false => replayable(
                        scope,
                        &((scope.now() - CATCH_UP)
                            .max(tracker.head.evaluated)
                            .min(scope.now())..scope.now()),
                    )?,
                };
                Ok((seconds, scope.snapshot.rules()?, tracker, ended, replayed))
            })?;
        let changed = self.replay(&rules, &mut tracker, replayed)?;
        ended.extend(
            changed
                .into_iter()
                .filter(|it| has_range && it.until.is_some()),
        );
        self.answer(&QUESTION, query, |scope| {
            let is_in_range = |it: &&AlertRecord| {
                !has_range
                    || ((is_replay || it.since < seconds.end)
                        && it.until.is_none_or(|until| until > seconds.start))
            };
            let all = tracker.firing().chain(&ended).filter(is_in_range);
            let mut found = Vec::from_iter(all.filter(|it| passes_filters(scope, it)));
            found.sort_by_key(|it| {
                (
                    it.until.is_some(),
                    it.until.is_none().then_some(it.key.severity),
                    -it.since,
                )
            });
            match query.sort {
                Some(Sort::Newest) => found.sort_by_key(|it| -it.since),
                Some(Sort::Name) => found.sort_by_key(|it| &it.key.subject.name),
                _ => {}
            }
            let (total, silences) = (found.len(), scope.snapshot.silences(scope.now())?);
            let next = keep_page(&mut found, query, PAGE_ROWS)?;
            let show = |it: &AlertRecord| {
                let is_open = it.until.is_none() && !is_replay;
                Alert::new(scope, it, silences.until(&it.key).filter(|_| is_open))
            };
            Ok(AlertPage {
                from: scope.timestamp(seconds.start),
                to: scope.timestamp(seconds.end),
                coverage: scope
                    .spans(&seconds)?
                    .known_of_traffic()
                    .over(&seconds)
                    .coverage,
                replay: is_replay,
                alerts: found.into_iter().map(show).collect(),
                silences: Vec::from_iter(silences.records().map(|it| Silence {
                    matching: it.matching.clone(),
                    until: scope.timestamp(it.until),
                })),
                total,
                next,
            })
        })
    }

    /// Advances `tracker` through whole minutes, and returns the alerts that began or ended. Each hour
    /// has its own snapshot, so that a long replay does not hold the file.
    fn replay(
        &self,
        rules: &Rules,
        tracker: &mut Tracker,
        mut seconds: Range<i64>,
    ) -> Result<Vec<AlertRecord>> {
        let mut all = Vec::new();
        while !seconds.is_empty() {
            let changed;
            (changed, *tracker, seconds.start) =
                self.answer(&QUESTION, &Query::new(), |scope| {
                    let hour =
                        grid::bucket_at(scope.calendar(), Level::Hour, seconds.start).seconds;
                    let (mut next, end) = (
                        tracker.clone(),
                        hour.end.clamp(seconds.start + MINUTE, seconds.end),
                    );
                    Ok((
                        evaluate::past(scope, (rules, &mut next), seconds.start..end)?,
                        next,
                        end,
                    ))
                })?;
            all.extend(changed);
        }
        Ok(all)
    }

    /// What has been wrong in the last minutes, for a server that starts. That nothing reported while
    /// it was stopped is left out.
    pub(crate) fn replay_lately(&self, rules: &Rules) -> Result<Tracker> {
        let lately = |scope: &Scope<'_>| replayable(scope, &(scope.now() - CATCH_UP..scope.now()));
        let mut tracker = Tracker::default();
        self.replay(
            rules,
            &mut tracker,
            self.answer(&QUESTION, &Query::new(), lately)?,
        )?;
        tracker.watches.retain(|key, _| key.rule != BLIND.name);
        Ok(tracker)
    }

    /// Fails, with the nearest names, unless a rule could use this stat now.
    pub(crate) fn check_stat(&self, typed: &str) -> Result<()> {
        self.answer(&QUESTION, &Query::new(), |scope| {
            scope.stat(typed).map(drop)
        })
    }

    /// What the rules find now, for the server that keeps `tracker`.
    /// A store that cannot be read is itself a finding.
    pub(crate) fn findings(&self, rules: &Rules, tracker: &Tracker) -> Findings {
        let mut faults = self.faults();
        let found = self.answer(&QUESTION, &Query::new(), |scope| {
            evaluate::present(
                scope,
                (rules, tracker),
                &faults,
                &evaluate::standings(scope)?,
            )
        });
        found.unwrap_or_else(|error| {
            faults.push(LiveFault {
                rule: &DEGRADED,
                subject: Subject::STORE.to_owned(),
                since: None,
                sentence: Sentence {
                    english: format!("The rules cannot be evaluated: {error}."),
                    chinese: format!("无法评估告警规则：{error}。"),
                },
            });
            Findings {
                is_partial: true,
                ..evaluate::of_faults(rules, &faults)
            }
        })
    }
}

/// The whole minutes of `seconds` that have passed.
fn replayable(scope: &Scope<'_>, seconds: &Range<i64>) -> Result<Range<i64>> {
    let [start, end] =
        [seconds.start, seconds.end.min(scope.now())].map(|it| it - it.rem_euclid(MINUTE));
    if end - start > LONGEST_REPLAY_DAYS * DAY + MINUTE {
        return Err(Error::invalid(format!(
            "a replay is of at most {LONGEST_REPLAY_DAYS} days; give a later `from`"
        )));
    }
    let kept = grid::unexpired(scope.catalog(), Level::Minute, start..end.max(start));
    if kept.start > start && scope.query.replay == Some(true) {
        let first = scope.timestamp(kept.start);
        return Err(Error::not_found(format!(
            "a replay needs minutes, and those before {first} have expired"
        )));
    }
    Ok(kept)
}

fn passes_filters(scope: &Scope<'_>, alert: &AlertRecord) -> bool {
    let subject = &alert.key.subject;
    problems::is_in_scope(scope, subject)
        && (scope.query.team.as_deref())
            .is_none_or(|team| subject.team(&scope.catalog().teams) == Some(team))
        && subject
            .names()
            .chain([alert.key.rule.as_str()])
            .any(|name| scope.filter.matches(name))
}

impl Alert {
    fn new(scope: &Scope<'_>, record: &AlertRecord, silenced_until: Option<i64>) -> Self {
        let AlertRecord {
            key,
            team,
            since,
            until,
            sentence,
        } = record.with_team(&scope.catalog().teams);
        Self {
            rule: key.rule,
            severity: key.severity,
            cluster: key.subject.cluster,
            subject: key.subject.name,
            topic: key.subject.topic,
            group: key.subject.group,
            team,
            state: if until.is_some() {
                "resolved"
            } else {
                "firing"
            }
            .to_owned(),
            since: scope.timestamp(since),
            until: until.map(|it| scope.timestamp(it)),
            silenced_until: silenced_until.map(|it| scope.timestamp(it)),
            message: sentence.english,
            message_zh: sentence.chinese,
        }
    }
}

#[cfg(feature = "http")]
impl Render for AlertPage {
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        csv.header("rule,severity,cluster,subject,topic,group,team,state,since,until,silenced_until,message,message_zh")?;
        csv.records(&self.alerts)
    }

    fn table(&mut self, _: &str, output: &mut Output) -> Result<()> {
        let (from, to) = (text::minute(self.from), text::minute(self.to));
        let title = if self.replay { "Replayed from" } else { "From" };
        output.line(format_args!(
            "{title} {from} to {to}: {}\n",
            shares(self.coverage)
        ))?;
        if self.alerts.is_empty() {
            output.line(nothing_listed("No alerts", self.coverage))?;
        }
        for alert in &self.alerts {
            let end = match (alert.until, alert.silenced_until) {
                (Some(until), _) => format!("to {}", text::minute(until)),
                (None, Some(until)) => format!("firing, silenced until {}", text::minute(until)),
                (None, None) if self.replay => "firing at the end".to_owned(),
                (None, None) => "firing".to_owned(),
            };
            let (severity, since) = (alert.severity.to_string(), text::minute(alert.since));
            output.line(text::wrapped(
                &format!("{severity:9} {since} {end}: {}", alert.rule),
                10,
            ))?;
            output.line(text::wrapped(&format!("{:9} {}", "", alert.message), 10))?;
        }
        self.silences.iter().try_for_each(|it| {
            output.line(text::wrapped(
                &format!("Silenced until {}: {}", text::minute(it.until), it.matching),
                2,
            ))
        })
    }

    fn next_page(&self) -> Option<&str> {
        self.next.as_deref()
    }

    fn is_unknown(&self) -> bool {
        self.alerts.is_empty() && is_unwatched(self.coverage)
    }

    fn fails_check(&self) -> bool {
        self.total > 0
    }
}
