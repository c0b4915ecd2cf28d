//! Adds a request's events up by subject and tick, so that memory and look-ups in the registry
//! follow the distinct series and not the events.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::claims::{Claims, too_many_series};
use super::subject::{Amount, Subject};
use super::{Event, Place};
use crate::error::{Error, Result};
use crate::model::{Batch, BrokerName, Kind, MinuteWindow, Reading, limits};
use crate::record::Refusal;
use crate::store::Engine;

/// An event dated further back than this says nothing of whether its broker is being watched now.
const CURRENT_MS: i64 = 60_000;

pub(super) struct Tally<'a, 'e> {
    engine: &'e Engine,
    now_ms: i64,
    claims: Claims,
    subjects: HashMap<(BrokerName, Subject<'a>), Seen>,
    /// By subject's number and the start of a tick.
    amounts: HashMap<(usize, i64), Amount>,
}

struct Seen {
    /// Subjects are numbered as they first come.
    number: usize,
    first_place: Place,
    /// Of two events with one time, the later in the request.
    latest: Reading,
}

impl<'a, 'e> Tally<'a, 'e> {
    pub fn new(engine: &'e Engine, now_ms: i64) -> Self {
        Self {
            engine,
            now_ms,
            claims: Claims::default(),
            subjects: HashMap::default(),
            amounts: HashMap::default(),
        }
    }

    /// Checks and counts an event, and changes nothing in the store.
    pub fn add(&mut self, event: Event<'a>) -> Result<()> {
        let place = event.place;
        self.count(event).map_err(|error| error.at(place))
    }

    fn count(&mut self, event: Event<'a>) -> Result<()> {
        let at_ms = self.time_of(&event)?;
        let (subject, amount) = event.operation.split()?;
        let (kind, value, number) = (subject.kind(), amount.point.sum, self.subjects.len());
        let reading = Reading { value, at_ms };
        let seen = match self.subjects.entry((event.broker, subject)) {
            Entry::Occupied(seen) => seen.into_mut(),
            Entry::Vacant(new) => {
                let (broker, subject) = new.key();
                subject.check()?;
                self.claims.add(self.engine, broker, subject)?;
                new.insert(Seen {
                    number,
                    first_place: event.place,
                    latest: reading,
                })
            }
        };
        if reading.supersedes(seen.latest, self.now_ms) {
            seen.latest = reading;
        }
        let tick_ms = at_ms - at_ms.rem_euclid(MinuteWindow::TICK_MS);
        let held = self.amounts.entry((seen.number, tick_ms)).or_default();
        held.point.merge(amount.point, kind);
        held.bytes = held.bytes.saturating_add(amount.bytes);
        Ok(())
    }

    fn time_of(&self, event: &Event<'_>) -> Result<i64> {
        match event.at_ms {
            None => Ok(self.now_ms),
            Some(at_ms) if at_ms < limits::EARLIEST_EVENT_MS => {
                Err(Error::invalid("ts: it is before the year 2000"))
            }
            Some(at_ms) if at_ms > self.now_ms + limits::EVENT_AHEAD_MS => Err(Error::invalid(
                "ts: it is more than 5 minutes ahead; check both clocks and the zone",
            )),
            Some(at_ms) => Ok(at_ms.min(self.now_ms)),
        }
    }

    /// Admits the series. Returns what to commit, and the brokers that had a current event.
    pub fn admit(self) -> Result<(Batch, BTreeSet<BrokerName>)> {
        drop(self.claims);
        let mut subjects: Vec<_> = self.subjects.into_iter().collect();
        subjects.sort_unstable_by_key(|(_, seen)| seen.number);
        let mut amounts: Vec<_> = self.amounts.into_iter().collect();
        amounts.sort_unstable_by_key(|(key, _)| *key);
        let runs = amounts.chunk_by(|((a, _), _), ((b, _), _)| a == b);

        let (mut batch, mut current) = (Batch::default(), BTreeSet::new());
        for (((broker, subject), seen), ticks) in subjects.into_iter().zip(runs) {
            let ticks = ticks.iter().map(|&((_, at_ms), amount)| (at_ms, amount));
            admit(
                self.engine,
                &broker,
                &subject,
                seen.latest,
                ticks,
                &mut batch,
            )
            .map_err(|error| error.at(seen.first_place))?;
            current.extend((self.now_ms - seen.latest.at_ms <= CURRENT_MS).then_some(broker));
        }
        Ok((batch, current))
    }
}

fn admit(
    engine: &Engine,
    broker: &BrokerName,
    subject: &Subject<'_>,
    latest: Reading,
    ticks: impl Iterator<Item = (i64, Amount)> + Clone,
    batch: &mut Batch,
) -> Result<()> {
    let (recorder, registry) = (engine.recorder(broker)?, &engine.registry);
    let is_system = |topic: &str| recorder.is_system_topic(topic);
    subject.each_feed(broker.cluster(), is_system, |feed| {
        let series = registry.admit(broker, feed.stat, feed.kind, feed.key);
        let series = series.map_err(|refusal| match refusal {
            Refusal::TooManySeries => too_many_series(registry),
            // Only another request, between the check and now, can bring the others about.
            _ => Error::invalid(format!(
                "stat: {} has just been given another kind, or no room is left",
                feed.stat
            )),
        })?;
        for (at_ms, amount) in ticks.clone() {
            batch.count(&series, at_ms, (feed.share)(amount));
        }
        if feed.kind == Kind::Gauge {
            batch.readings.push((series, latest));
        }
        Ok(())
    })
}
