//! RocketMQ's "yesterday morning", "today morning" and "now".
//!
//! They are derived backwards from the lifetime total, so there is no midnight job to miss, nothing
//! can go negative, and the same rule answers for any past date.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::scope::Scope;
use super::{Query, Question, Reader};
use crate::error::{Error, Result};
use crate::model::stats::{GET, PUT};
use crate::model::{BrokerName, Entry, Kind};
use crate::storage::{Catalog, Level, Selection, Slot, Snapshot};
use crate::time::Date;

/// The messages that went in and out, system topics excluded, around one date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Baselines {
    /// The store's zone.
    pub zone: String,
    /// The day that is "today".
    pub date: Date,
    /// Messages received.
    pub put: Baseline,
    /// Messages delivered.
    pub get: Baseline,
}

/// The baselines of one direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Baseline {
    /// Messages on the day before.
    pub yesterday: u64,
    /// Messages on the day.
    pub today: u64,
    /// The lifetime total when the day before began.
    pub yesterday_morning: u64,
    /// The lifetime total when the day began.
    pub today_morning: u64,
    /// `today_morning + today`.
    pub now: u64,
}

const COUNTED: [&str; 2] = [PUT.counted, GET.counted];

/// One direction's lifetime total, and its days from some date on.
#[derive(Clone, Debug, Default)]
struct Account {
    lifetime: u64,
    days: BTreeMap<Slot, u64>,
}

impl Account {
    fn load(
        &mut self,
        snapshot: &Snapshot,
        broker: &BrokerName,
        stat: &str,
        since: Date,
    ) -> Result<()> {
        let Some(family) = snapshot.catalog.family(broker, stat) else {
            return Ok(());
        };
        let selection = Selection::all(family, Kind::Counter);
        snapshot.totals(&selection, |_, point| {
            self.lifetime = self.lifetime.saturating_add(point.sum)
        })?;
        let slots = Slot::of_date(since)..Slot::ALL.end;
        snapshot.scan(Level::Day, slots, &selection, |_, day, point| {
            self.add_to_day(day, point.sum)
        })
    }

    fn add_to_day(&mut self, day: Slot, sum: u64) {
        let held = self.days.entry(day).or_default();
        *held = held.saturating_add(sum);
    }

    fn baseline(&self, date: Date) -> Baseline {
        let on = |date| self.days.get(&Slot::of_date(date)).copied().unwrap_or(0);
        let (yesterday, today) = (on(date.add_days(-1)), on(date));
        let later = self.days.range(Slot::of_date(date)..);
        let today_morning = later.fold(self.lifetime, |total, (_, sum)| total.saturating_sub(*sum));
        Baseline {
            yesterday,
            today,
            yesterday_morning: today_morning.saturating_sub(yesterday),
            today_morning,
            now: today_morning.saturating_add(today),
        }
    }
}

fn baselines(catalog: &Catalog, [put, get]: &[Account; 2], date: Date) -> Baselines {
    Baselines {
        zone: catalog.settings.zone.clone(),
        date,
        put: put.baseline(date),
        get: get.baseline(date),
    }
}

/// The baselines of the brokers in scope.
pub(super) fn of_scope(scope: &Scope<'_>, date: Date) -> Result<Baselines> {
    let mut accounts: [Account; 2] = Default::default();
    for broker in &scope.brokers {
        for (account, stat) in accounts.iter_mut().zip(COUNTED) {
            account.load(scope.snapshot, broker.name(), stat, date.add_days(-1))?;
        }
    }
    Ok(baselines(scope.catalog(), &accounts, date))
}

impl Reader {
    /// The baselines for `date` (default: today).
    pub fn baselines(&self, query: &Query) -> Result<Baselines> {
        self.answer(Question::Baselines, query, |scope| {
            let calendar = scope.calendar();
            let at_ms = query
                .date
                .as_ref()
                .map_or(scope.now_ms, |date| date.start_ms(calendar, scope.now_ms));
            let date = calendar.day_at(at_ms.div_euclid(1_000)).date;
            let since = date.add_days(-1);
            let today = Slot::at(calendar, scope.now()).after(Level::Day);
            if scope
                .catalog()
                .dropped(Level::Day)
                .overlaps(Slot::of_date(since)..today)
            {
                return Err(Error::not_found(format!(
                    "the daily totals around {date} have expired; ask for a later date"
                )));
            }
            of_scope(scope, date)
        })
    }
}

/// Every broker's committed daily totals, kept in memory so that baselines need no disk.
#[derive(Debug)]
pub(crate) struct Ledger {
    pub catalog: Arc<Catalog>,
    /// The day for which it was loaded; it holds the days from the one before.
    date: Date,
    accounts: HashMap<BrokerName, [Account; 2]>,
}

impl Ledger {
    pub fn load(snapshot: &Snapshot, now: i64) -> Result<Self> {
        let catalog = Arc::clone(&snapshot.catalog);
        let date = catalog.calendar.day_at(now).date;
        let mut all = HashMap::default();
        for broker in &catalog.brokers {
            let accounts: &mut [Account; 2] = all.entry(broker.name().clone()).or_default();
            for (account, stat) in accounts.iter_mut().zip(COUNTED) {
                account.load(snapshot, broker.name(), stat, date.add_days(-1))?;
            }
        }
        Ok(Self {
            catalog,
            date,
            accounts: all,
        })
    }

    /// Whether the day has changed. After a step back it lacks days, and after a step forward it
    /// holds some that it no longer needs.
    pub fn is_stale(&self, now: i64) -> bool {
        self.catalog.calendar.day_at(now).date != self.date
    }

    /// Takes in entries that have been committed.
    pub fn apply(&mut self, entries: &[Entry]) {
        for entry in entries {
            let family = &entry.series.family;
            if let Some(direction) = COUNTED.iter().position(|stat| **stat == *family.stat) {
                let day = Slot::at(&self.catalog.calendar, entry.unix_seconds()).floor(Level::Day);
                let account =
                    &mut self.accounts.entry(family.broker.clone()).or_default()[direction];
                account.lifetime = account.lifetime.saturating_add(entry.point.sum);
                account.add_to_day(day, entry.point.sum);
            }
        }
    }

    pub fn baselines(&self, broker: &BrokerName, now: i64) -> Baselines {
        let date = self.catalog.calendar.day_at(now).date;
        baselines(
            &self.catalog,
            self.accounts.get(broker).unwrap_or(&Default::default()),
            date,
        )
    }
}
