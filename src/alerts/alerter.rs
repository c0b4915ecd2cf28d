//! Evaluates the rules and delivers the notices. It starts no thread: its owner calls each step.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::digest;
use super::notice::{Links, Notice};
use super::receivers::DeliveryFailure;
use super::route::Route;
use super::stored::{AlertState, Rows};
use crate::error::Result;
use crate::model::alerts::rules::Rules;
use crate::model::alerts::silence::Silences;
use crate::query::Reader;
use crate::storage::Submission;
use crate::store::{Engine, ReceiverHealth};

/// The wait after a first failure, which doubles with each one up to the second figure.
const RETRY: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

/// What a configuration says about alerts.
#[derive(Default)]
pub(crate) struct AlertSettings {
    pub rules: Rules,
    pub routes: Vec<Arc<Route>>,
    /// The address that links lead to.
    pub dashboard: String,
}

pub(crate) struct Alerter {
    engine: Arc<Engine>,
    reader: Reader,
    /// It is never held during a read, a commit or a request.
    shared: Mutex<Shared>,
    /// The rows that the file holds. Holding this makes saves take turns.
    saved: Mutex<Rows>,
}

struct Shared {
    state: AlertState,
    silences: Silences,
    routes: Vec<Arc<Route>>,
    links: Links,
    /// By the receiver's name.
    attempts: BTreeMap<String, Attempts>,
}

#[derive(Default)]
struct Attempts {
    is_under_way: bool,
    /// The steady time before which nothing is sent.
    next_at: Duration,
    failures: u32,
    error: Option<String>,
}

impl Alerter {
    /// Goes on from the stored state, with the stored rules and no receivers.
    pub fn new(engine: Arc<Engine>) -> Result<Self> {
        let reader = engine.reader();
        let state = reader
            .access
            .read(AlertState::load)
            .unwrap_or_else(|error| {
                tracing::error!(
                    "alerts start afresh, since the stored ones cannot be read: {error}"
                );
                AlertState::default()
            });
        Ok(Self {
            saved: Mutex::new(state.rows()?),
            shared: Mutex::new(Shared {
                state,
                silences: Silences::default(),
                routes: Vec::new(),
                links: Links::default(),
                attempts: BTreeMap::new(),
            }),
            engine,
            reader,
        })
    }

    /// Replaces the rules and the receivers, and waits until the rules are in the file.
    pub fn configure(&self, settings: AlertSettings) -> Result<()> {
        for rule in settings.rules.list() {
            if let Some(Err(error)) = rule.stat.as_ref().map(|stat| self.reader.check_stat(stat)) {
                tracing::warn!(
                    "the rule {:?} does nothing until its stat is sent: {error}",
                    rule.name
                );
            }
        }
        let mut shared = self.shared.lock();
        let is_kept = |name: &String| settings.routes.iter().any(|route| route.name == *name);
        shared.state.outboxes.retain(|name, _| is_kept(name));
        shared.state.digests.retain(|name, _| is_kept(name));
        shared.attempts.retain(|name, _| is_kept(name));
        // The file may have mended what failed, so the wait for a retry is over.
        for failing in shared.attempts.values_mut().filter(|it| it.error.is_some()) {
            (failing.next_at, failing.failures) = (Duration::ZERO, 0);
        }
        (shared.state.rules, shared.routes) = (settings.rules, settings.routes);
        shared.links = Links(settings.dashboard);
        self.report(&shared);
        drop(shared);
        self.save()
    }

    /// Has the rules judge the present, queues what began and ended, and stores it.
    pub fn evaluate(&self) -> Result<()> {
        let (rules, mut tracker) = {
            let state = &self.shared.lock().state;
            (state.rules.clone(), state.tracker.clone())
        };
        let now = self.reader.clock.now();
        if !tracker.is_current(now) {
            // A past that cannot be read only makes the first alerts wait their full time.
            let replayed = self.reader.replay_lately(&rules).unwrap_or_default();
            tracker.resume(now, replayed);
        }
        let (findings, teams) = (
            self.reader.findings(&rules, &tracker),
            &self.engine.catalog().teams,
        );
        // A stop does not wait for an evaluation, which would take the closed store for a failed one.
        if self.engine.registry.is_closed() {
            return Ok(());
        }
        let changed = tracker.advance(now, findings, teams);

        let mut guard = self.lock_with_silences();
        let shared = &mut *guard;
        shared.state.tracker = tracker;
        for alert in changed {
            let state = if alert.until.is_some() {
                "resolved"
            } else {
                "firing"
            };
            tracing::info!("alert {state}: {}", alert.sentence.english.escape_debug());
            shared.state.note(alert);
        }
        let unsilenced =
            (shared.state.tracker.firing()).filter(|it| shared.silences.until(&it.key).is_none());
        for alert in unsilenced.map(|it| it.with_team(teams)) {
            for route in shared.routes.iter().filter(|route| route.takes(&alert)) {
                shared
                    .state
                    .outboxes
                    .entry(route.name.clone())
                    .or_default()
                    .offer(&alert);
            }
        }
        self.report(shared);
        drop(guard);
        self.save()
    }

    /// The receivers that have something to be sent now. Each is left out of later calls until it has
    /// been passed to [`Self::deliver`].
    pub fn take_ready(&self) -> Vec<Arc<Route>> {
        let (shared, clock) = (&mut *self.shared.lock(), &self.reader.clock);
        let mut ready = Vec::new();
        for route in &shared.routes {
            let attempts = shared.attempts.entry(route.name.clone()).or_default();
            let outbox = shared.state.outboxes.get(&route.name);
            let is_due = outbox.is_some_and(|it| !it.due(route, clock.now()).is_empty())
                || self.digest_date(&shared.state, route).is_some();
            if is_due && !attempts.is_under_way && attempts.next_at <= clock.steady() {
                attempts.is_under_way = true;
                ready.push(Arc::clone(route));
            }
        }
        ready
    }

    /// Sends one message, and stores that it arrived.
    pub fn deliver(&self, route: &Route) -> Result<()> {
        let outcome = self.send(route);
        let mut shared = self.shared.lock();
        let attempts = shared.attempts.entry(route.name.clone()).or_default();
        let mut wait = route.pause();
        match outcome {
            Ok(()) => *attempts = Attempts::default(),
            Err(failure) => {
                let backoff = RETRY[0].saturating_mul(2u32.saturating_pow(attempts.failures));
                wait = (backoff.min(RETRY[1]).max(route.kind.pause())).max(failure.retry_after);
                if attempts.error.as_ref() != Some(&failure.summary) {
                    tracing::warn!(
                        "alert receiver {}: {}; it is tried again",
                        route.name,
                        failure.summary
                    );
                }
                (attempts.error, attempts.failures) =
                    (Some(failure.summary), attempts.failures.saturating_add(1));
            }
        }
        (attempts.is_under_way, attempts.next_at) = (false, self.reader.clock.steady() + wait);
        self.report(&shared);
        drop(shared);
        self.save()
    }

    /// Sends the notices that are due, or else the digest.
    fn send(&self, route: &Route) -> Result<(), DeliveryFailure> {
        let (now, catalog) = (self.reader.clock.now(), self.engine.catalog());
        let (due, links, date) = {
            let Shared {
                state,
                links,
                silences,
                ..
            } = &mut *self.lock_with_silences();
            let due = state.outboxes.get_mut(&route.name).map(|outbox| {
                // Only here is none of its messages under way.
                if let dropped @ 1.. = outbox.tidy(silences) {
                    tracing::warn!(
                        "alert receiver {} will not be told of {dropped} old alerts",
                        route.name
                    );
                }
                outbox.due(route, now)
            });
            (
                due.unwrap_or_default(),
                links.clone(),
                self.digest_date(state, route),
            )
        };
        let at = catalog.calendar.timestamp(now);
        if !due.is_empty() {
            let notice = |alert| Notice::new(alert, route.language, &catalog.calendar, &links);
            route
                .receiver
                .send(&Vec::from_iter(due.iter().map(notice)), at, &links.home())?;
            if let Some(outbox) = self.shared.lock().state.outboxes.get_mut(&route.name) {
                outbox.mark_sent(&due, now);
            }
        } else if let Some(date) = date {
            let firing = Vec::from_iter(
                (self.shared.lock().state.tracker.firing()).map(|it| it.with_team(&catalog.teams)),
            );
            let digest = digest::compose(&self.reader, route, at.date(), firing, &links).map_err(
                |error| DeliveryFailure {
                    summary: format!("the digest cannot be made: {error}"),
                    retry_after: RETRY[1],
                },
            )?;
            route.receiver.send_digest(&digest, at)?;
            self.shared
                .lock()
                .state
                .digests
                .insert(route.name.clone(), date);
        }
        Ok(())
    }

    /// Reads the silences afresh. While the file cannot be read, those last seen hold until they run out.
    fn lock_with_silences(&self) -> MutexGuard<'_, Shared> {
        let now = self.reader.clock.now();
        let stored = self.reader.access.read(|snapshot| snapshot.silences(now));
        let mut shared = self.shared.lock();
        match stored {
            Ok(silences) => shared.silences = silences,
            Err(_) => shared.silences.expire(now),
        }
        shared
    }

    /// Today's date, if today's digest is due and has not been sent.
    fn digest_date(&self, state: &AlertState, route: &Route) -> Option<String> {
        let now = self
            .engine
            .catalog()
            .calendar
            .timestamp(self.reader.clock.now());
        let ((hour, minute, _), date) = (now.time_of_day(), now.date().to_string());
        (route.digest? <= (hour, minute) && state.digests.get(&route.name) != Some(&date))
            .then_some(date)
    }

    fn report(&self, shared: &Shared) {
        let health = shared.routes.iter().map(|route| ReceiverHealth {
            name: route.name.clone(),
            waiting: (shared.state.outboxes.get(&route.name)).map_or(0, |it| it.waiting() as u64),
            error: (shared.attempts.get(&route.name)).and_then(|it| it.error.clone()),
        });
        self.engine.note_receivers(health.collect());
    }

    fn save(&self) -> Result<()> {
        let mut saved = self.saved.lock();
        let (rows, batch, count) = {
            let state = &self.shared.lock().state;
            let rows = state.rows()?;
            let batch = state.changes(&saved, &rows)?;
            (rows, batch, state.unsaved.len())
        };
        if batch.is_empty() {
            return Ok(());
        }
        // A commit that fails may land all the same, so its rows are written again whatever they become.
        for key in batch.cursors.keys() {
            if rows.contains_key(key) || saved.contains_key(key) {
                saved.insert(key.clone(), Vec::new());
            }
        }
        let submission = Submission {
            batch,
            ..Submission::default()
        };
        self.engine.submit(submission)?;
        *saved = rows;
        self.shared.lock().state.unsaved.drain(..count);
        Ok(())
    }
}
