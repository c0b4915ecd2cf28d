//! The small tables that every query needs, held in memory: settings, brokers, stats and days.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::meta::{self, Dropped, Settings};
use super::quarantine::{self, SetAside};
use super::table::{CONTINUE, EVERY_KEY, RowsMut, Table, Tables};
use super::transaction::Transaction;
use super::{FamilyId, Level, Slot, Snapshot};
use crate::error::{Error, Result};
use crate::model::{BrokerName, Family, Kind, Ranges, SourceFacts, SystemTopics};
use crate::time::{Calendar, Date, Day, Zone};

#[derive(Clone, Debug)]
pub(crate) struct Catalog {
    pub settings: Settings,
    pub calendar: Calendar,
    /// In id order, as are `stats`.
    pub brokers: Vec<BrokerEntry>,
    pub stats: Vec<StatEntry>,
    pub(super) dropped: Dropped,
    /// Periods that hold less than the coarser level does: those of a gap that was written coarsely,
    /// and expired ones that took writes again.
    pub(super) incomplete: Dropped,
    pub(super) set_aside: Vec<SetAside>,
    pub(super) stamp: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct BrokerEntry {
    pub id: u16,
    pub system_topics: SystemTopics,
    pub facts: SourceFacts,
}

impl BrokerEntry {
    pub fn name(&self) -> &BrokerName {
        &self.system_topics.broker
    }
}

#[derive(Clone, Debug)]
pub(crate) struct StatEntry {
    pub id: u16,
    pub name: String,
    pub kind: Kind,
}

#[derive(Serialize, Deserialize)]
struct BrokerRecord {
    cluster: String,
    name: String,
    system_topics: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct StatRecord {
    name: String,
    is_gauge: bool,
}

impl Catalog {
    pub(super) fn load(tables: &impl Tables, stamp: u64) -> Result<Self> {
        let settings: Settings = meta::require(tables, meta::SETTINGS)?;
        let zone = Zone::named(&settings.zone).map_err(|error| error.at("the store's zone"))?;
        let mut brokers = numbered(tables, Table::Brokers, |id, record: BrokerRecord| {
            let broker = BrokerName::new(&record.cluster, &record.name).ok()?;
            let extra = record.system_topics;
            let system_topics = SystemTopics { broker, extra };
            let facts = SourceFacts::default();
            Some(BrokerEntry {
                id,
                system_topics,
                facts,
            })
        })?;
        let sources = tables.rows(Table::Sources)?;
        sources.scan(EVERY_KEY, |key, payload| {
            let id = key.try_into().map(u16::from_be_bytes).ok();
            let broker = id.and_then(|id| brokers.get_mut(usize::from(id)));
            broker.ok_or_else(|| sources.damaged(key))?.facts = sources.decode(key, payload)?;
            CONTINUE
        })?;
        let incomplete = tables.rows(Table::Meta)?.record(meta::INCOMPLETE)?;
        let stats = numbered(tables, Table::Stats, |id, StatRecord { name, is_gauge }| {
            let kind = if is_gauge { Kind::Gauge } else { Kind::Counter };
            Some(StatEntry { id, name, kind })
        })?;
        Ok(Self {
            calendar: Calendar::new(zone, days(tables)?),
            dropped: meta::require(tables, meta::DROPPED)?,
            incomplete: incomplete.unwrap_or_default(),
            set_aside: quarantine::load(tables)?,
            settings,
            brokers,
            stats,
            stamp,
        })
    }

    pub fn broker(&self, name: &BrokerName) -> Option<&BrokerEntry> {
        self.brokers.iter().find(|broker| broker.name() == name)
    }

    pub fn stat(&self, name: &str) -> Option<&StatEntry> {
        self.stats.iter().find(|stat| stat.name == name)
    }

    pub fn family(&self, broker: &BrokerName, stat: &str) -> Option<FamilyId> {
        let (broker, stat) = (self.broker(broker)?.id, self.stat(stat)?.id);
        Some(FamilyId { broker, stat })
    }

    /// The slots of `level` that have expired, and so are unknown and not zero.
    pub fn dropped(&self, level: Level) -> &Ranges<Slot> {
        &self.dropped[level as usize]
    }

    /// The slots of `level` that hold only part of what the coarser level has for them.
    pub fn incomplete(&self, level: Level) -> &Ranges<Slot> {
        &self.incomplete[level as usize]
    }

    /// The slots of `level` from which the coarser level cannot be rebuilt.
    pub(super) fn lacking(&self, level: Level) -> Ranges<Slot> {
        self.dropped(level)
            .iter()
            .chain(self.incomplete(level).iter())
            .collect()
    }

    pub(super) fn note_incomplete(&mut self, level: Level, slots: Range<Slot>) {
        self.incomplete[level as usize].insert(slots);
    }

    pub(super) fn kind(&self, family: FamilyId) -> Result<Kind> {
        let stat = self.stats.get(usize::from(family.stat));
        stat.map(|stat| stat.kind)
            .ok_or_else(|| Table::Stats.damaged(&[]))
    }

    /// Names a family, for messages.
    pub(super) fn describe(&self, family: FamilyId) -> String {
        let stat = self.stats.get(usize::from(family.stat));
        match (stat, self.brokers.get(usize::from(family.broker))) {
            (Some(stat), Some(broker)) => format!("{} of {}", stat.name, broker.name()),
            _ => "an unknown stat".to_owned(),
        }
    }
}

/// Reads a table whose keys are the ids 0, 1, 2 and so on.
fn numbered<R: serde::de::DeserializeOwned, T>(
    tables: &impl Tables,
    table: Table,
    convert: impl Fn(u16, R) -> Option<T>,
) -> Result<Vec<T>> {
    let rows = tables.rows(table)?;
    let mut entries = Vec::new();
    rows.scan(EVERY_KEY, |key, payload| {
        let id = u16::try_from(entries.len())
            .ok()
            .filter(|id| id.to_be_bytes() == key);
        let record = rows.decode(key, payload)?;
        entries.push(
            id.and_then(|id| convert(id, record))
                .ok_or_else(|| rows.damaged(key))?,
        );
        CONTINUE
    })?;
    Ok(entries)
}

fn days(tables: &impl Tables) -> Result<Vec<Day>> {
    let rows = tables.rows(Table::Days)?;
    let mut days = Vec::new();
    rows.scan(EVERY_KEY, |key, payload| {
        let slot = key.try_into().ok().map(u32::from_be_bytes).map(Slot);
        let date = slot.and_then(Slot::date).ok_or_else(|| rows.damaged(key))?;
        let (start, end) = rows.decode(key, payload)?;
        days.push(Day { date, start, end });
        CONTINUE
    })?;
    Ok(days)
}

impl Snapshot {
    /// The days that have been written to and have not expired, in order.
    pub fn days_with_data(&self) -> Result<Vec<Date>> {
        let is_kept = |date: &Date| {
            !self
                .catalog
                .dropped(Level::Day)
                .contains(Slot::of_date(*date))
        };
        Ok(days(&self.transaction)?
            .iter()
            .map(|day| day.date)
            .filter(is_kept)
            .collect())
    }
}

fn next_id(held: usize, what: &str) -> Result<u16> {
    u16::try_from(held).map_err(|_| Error::invalid(format!("the store holds too many {what}")))
}

impl Transaction {
    /// The id of a broker, which is added if new and gains `system_topics`.
    pub(super) fn broker_id(
        &mut self,
        name: &BrokerName,
        system_topics: &BTreeSet<String>,
    ) -> Result<u16> {
        let mut entry = match self.catalog.broker(name) {
            Some(entry) if entry.system_topics.extra.is_superset(system_topics) => {
                return Ok(entry.id);
            }
            Some(entry) => entry.clone(),
            None => BrokerEntry {
                id: next_id(self.catalog.brokers.len(), "brokers")?,
                system_topics: SystemTopics::new(name.clone()),
                facts: SourceFacts::default(),
            },
        };
        entry
            .system_topics
            .extra
            .extend(system_topics.iter().cloned());
        let record = BrokerRecord {
            cluster: name.cluster().to_owned(),
            name: name.name().to_owned(),
            system_topics: entry.system_topics.extra.clone(),
        };
        let id = entry.id;
        RowsMut::open(&self.raw, Table::Brokers)?.put_record(&id.to_be_bytes(), &record)?;
        let brokers = &mut self.catalog_mut().brokers;
        match brokers.get_mut(usize::from(id)) {
            Some(held) => *held = entry,
            None => brokers.push(entry),
        }
        Ok(id)
    }

    pub(super) fn add_facts(&mut self, broker: &BrokerName, added: &SourceFacts) -> Result<()> {
        let id = self.broker_id(broker, &BTreeSet::new())?;
        let held = &self.catalog.brokers[usize::from(id)].facts;
        let mut facts = held.clone();
        facts.merge(added);
        if facts != *held {
            RowsMut::open(&self.raw, Table::Sources)?.put_record(&id.to_be_bytes(), &facts)?;
            self.catalog_mut().brokers[usize::from(id)].facts = facts;
        }
        Ok(())
    }

    pub(super) fn family_id(&mut self, family: &Family) -> Result<FamilyId> {
        let broker = self.broker_id(&family.broker, &BTreeSet::new())?;
        if let Some(stat) = self.catalog.stat(&family.stat) {
            return Ok(FamilyId {
                broker,
                stat: stat.id,
            });
        }
        let id = next_id(self.catalog.stats.len(), "stats")?;
        let (name, kind) = (family.stat.to_string(), family.kind);
        let record = StatRecord {
            name: name.clone(),
            is_gauge: kind == Kind::Gauge,
        };
        RowsMut::open(&self.raw, Table::Stats)?.put_record(&id.to_be_bytes(), &record)?;
        self.catalog_mut().stats.push(StatEntry { id, name, kind });
        Ok(FamilyId { broker, stat: id })
    }

    /// The slot of an instant. Its day's bounds are fixed from now on, because zone rules change.
    pub(super) fn slot_at(&mut self, unix: i64) -> Result<Slot> {
        let day = self.catalog.calendar.day_at(unix);
        if !self.catalog.calendar.is_stored(day.date) {
            let key = Slot::of_date(day.date).0.to_be_bytes();
            RowsMut::open(&self.raw, Table::Days)?.put_record(&key, &(day.start, day.end))?;
            self.catalog_mut().calendar.store(day);
        }
        Ok(Slot::within(day, unix))
    }
}
