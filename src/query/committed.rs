//! What the writer's process keeps in memory of the last commit, so that baselines and health need
//! no disk.

use std::sync::Arc;

use foldhash::HashMap;

use super::plan::coverage::Known;
use super::questions::baselines::{Account, COUNTED, baselines};
use super::{Baselines, BrokerSpans, QuietTime};
use crate::error::{ErrorKind, Result};
use crate::model::{Batch, BrokerName, Kind, Quality, Source, SourceFacts};
use crate::storage::{Catalog, Level, Slot, Snapshot};
use crate::time::{DAY, Date, MAX_UNIX};

/// Every broker's daily totals and coverage, from yesterday on.
#[derive(Debug)]
pub(crate) struct CommittedTotals {
    pub catalog: Arc<Catalog>,
    /// The day for which it was loaded, until something happens that it cannot follow.
    date: Option<Date>,
    brokers: HashMap<BrokerName, BrokerLedger>,
}

#[derive(Debug, Default)]
struct BrokerLedger {
    accounts: [Account; 2],
    spans: BrokerSpans,
}

impl CommittedTotals {
    pub fn load(snapshot: &Snapshot, now: i64) -> Result<Self> {
        let catalog = Arc::clone(&snapshot.catalog);
        let date = catalog.calendar.day_at(now).date;
        // The extra day allows for a yesterday of 23 hours.
        let recent = catalog.calendar.day(date.add_days(-1)).start - DAY..MAX_UNIX;
        let mut brokers = HashMap::<_, BrokerLedger>::default();
        for broker in &catalog.brokers {
            let held = brokers.entry(broker.name().clone()).or_default();
            for (account, stat) in held.accounts.iter_mut().zip(COUNTED) {
                account.load(snapshot, broker.name(), stat, date.add_days(-1))?;
            }
            held.spans = match BrokerSpans::load(snapshot, broker.id, &recent) {
                // Recording must go on. That time reads as unknown here, and as damaged in the file.
                Err(error) if error.kind() == ErrorKind::Damaged => BrokerSpans::default(),
                spans => spans?,
            };
        }
        Ok(Self {
            catalog,
            date: Some(date),
            brokers,
        })
    }

    /// Whether it must be loaded again. After a step back to another day it lacks days, and after a
    /// step forward it holds some that it does not need.
    pub fn is_stale(&self, now: i64) -> bool {
        self.date != Some(self.catalog.calendar.day_at(now).date)
    }

    /// Takes in a batch that has been committed.
    pub fn apply(&mut self, batch: &Batch) {
        let fine =
            (batch.entries.iter()).map(|it| (&it.series.family, it.unix_seconds(), it.point));
        let coarse =
            (batch.coarse_entries.iter()).map(|it| (&it.series.family, it.seconds.start, it.point));
        for (family, unix, point) in fine.chain(coarse) {
            if let Some(direction) = COUNTED.iter().position(|stat| **stat == *family.stat) {
                let day = Slot::at(&self.catalog.calendar, unix).floor(Level::Day);
                let broker = self.brokers.entry(family.broker.clone()).or_default();
                broker.accounts[direction].add(day, point.sum);
            }
        }
        for (lane, spans) in &batch.spans {
            let broker = self.brokers.entry(lane.broker.clone()).or_default();
            (spans.iter()).for_each(|span| broker.spans.add(lane.source, lane.quality, span));
        }
        if !batch.retracted.is_empty() {
            self.date = None;
        }
    }

    pub fn spans(&self, broker: &BrokerName) -> Option<&BrokerSpans> {
        self.brokers.get(broker).map(|held| &held.spans)
    }

    pub fn baselines(&self, broker: &BrokerName, now: i64, quiet: &QuietTime) -> Baselines {
        let (empty, no_facts) = (BrokerLedger::default(), SourceFacts::default());
        let held = self.brokers.get(broker).unwrap_or(&empty);
        let facts = self
            .catalog
            .broker(broker)
            .map_or(&no_facts, |entry| &entry.facts);
        let mut spans = held.spans.clone();
        if let Some(quiet) = quiet.get(broker) {
            spans.add(Source::Recorder, Quality::Observed, quiet.clone());
        }
        let known = |stat: &str| {
            Known::new(
                [(&spans, facts)],
                &[stat],
                Kind::Counter,
                &self.catalog,
                now,
            )
        };
        baselines(
            &self.catalog,
            &held.accounts,
            self.catalog.calendar.day_at(now).date,
            known,
        )
    }
}
