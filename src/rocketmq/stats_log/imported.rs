//! Tracks which lines of one node's logs have been imported, and which minutes other sources cover.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::ingest::overlap::PostedHour;
use crate::model::stats::FLOWS;
use crate::model::{Batch, BrokerName, Kind, Omission, Point, Quality, Ranges, Source, limits};
use crate::storage::logged::{LogCursorKeys, LogRowKind, MOST_SERIES, MinuteRecord, OWNER};
use crate::storage::{Access, BrokerEntry, Catalog, Level, Selection, Slot, Snapshot, record};
use crate::time::{MAX_UNIX, MINUTE};

/// Minute records are read 256 at a time: all whose keys differ only in the last byte.
const PAGE_BITS: u32 = 8;

/// What the store holds of one node's logs, together with what this import has yet to commit.
pub(super) struct ImportedLines<'a> {
    store: Option<&'a Access>,
    catalog: Option<Arc<Catalog>>,
    broker: BrokerName,
    keys: LogCursorKeys,
    node: u64,
    posted: PostedHour,
    /// Unix seconds that the store recorded or collected itself.
    recorded: Ranges<i64>,
    /// Unix seconds that this node's logs covered before this import.
    logged: Ranges<i64>,
    /// Unix seconds whose counts may hold more than the lines of this node's logs.
    shared: Ranges<i64>,
    /// Each series' stat, a space and its key. The index is the number by which records refer to
    /// the series.
    names: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u32>,
    committed_names: usize,
    scratch: String,
    page: Option<(u32, HashMap<u32, MinuteRecord>)>,
    changed: BTreeMap<u32, MinuteRecord>,
    /// The minute that [`Self::edited_peak`] was last asked about, and its peaks by name.
    peaks: (Option<Slot>, HashMap<String, u64>),
}

impl<'a> ImportedLines<'a> {
    pub fn load(store: Option<&'a Access>, broker: &BrokerName, node: u64) -> Result<Self> {
        let keys = LogCursorKeys::new(broker, node);
        let read = |snapshot: &Snapshot| {
            let catalog = Some(Arc::clone(&snapshot.catalog));
            let recorded = recorded_seconds(snapshot, broker, node)?;
            let mut names = Vec::<Arc<str>>::new();
            snapshot.each_logged_name(&keys, |_, name| names.push(name.into()))?;
            let coverage = snapshot.coverage(broker, &Ranges::from_iter(Some(0..MAX_UNIX)))?;
            let (mut logged, mut shared) = (Ranges::default(), Ranges::default());
            for (key, spans) in &coverage {
                let is_own = key.source.is_log() && key.node == node;
                logged.extend(spans.iter().filter(|_| is_own));
                let is_shared = !is_own || key.quality == Quality::Estimated;
                shared.extend(spans.iter().filter(|_| is_shared));
            }
            Ok((catalog, recorded, logged, shared, names))
        };
        let (catalog, recorded, logged, shared, names) = store
            .map(|store| store.read(read))
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            store,
            catalog,
            broker: broker.clone(),
            keys,
            node,
            posted: PostedHour::default(),
            recorded,
            logged,
            shared,
            numbers: names.iter().cloned().zip(0..).collect(),
            committed_names: names.len(),
            names,
            scratch: String::new(),
            page: None,
            changed: BTreeMap::new(),
            peaks: Default::default(),
        })
    }

    /// Whether an embedding broker or the collector covered any part of this Unix minute.
    pub fn is_recorded(&self, minute: i64) -> bool {
        (self.recorded).overlaps(minute * MINUTE..(minute + 1) * MINUTE)
    }

    /// Leaves the time since the last poll to a collector that is running, which will count it.
    pub fn leave_present_to_collector(&mut self) {
        if let Some(recorded) = self.recorded.extent() {
            self.recorded.insert(recorded.end..MAX_UNIX);
        }
    }

    /// Whether this node's logs covered a Unix minute before this import. If the minute has no record
    /// of its lines all the same, they have come by an export.
    pub fn was_logged(&self, minute: i64) -> bool {
        self.logged.contains(minute * MINUTE)
    }

    /// Whether a line of this series in a Unix minute has been forgotten since it was imported.
    pub fn is_forgotten(&self, stat: &str, key: &str, minute: i64) -> bool {
        self.forgets(minute).any(|it| it.has(stat, key))
    }

    /// The forgets that have taken some of this node's lines out of a Unix minute.
    fn forgets(&self, minute: i64) -> impl Iterator<Item = &Omission> {
        let broker = self.catalog.as_ref().and_then(|it| it.broker(&self.broker));
        (broker.into_iter().flat_map(|it| it.facts.omissions.iter()))
            .filter(move |it| it.logs.contains(&self.node) && it.seconds.contains(minute * MINUTE))
    }

    /// Whether a forget of some keys has reached a Unix minute whose counts came from this node's lines
    /// alone.
    pub fn has_lost_keys(&self, minute: i64) -> bool {
        self.forgets(minute).any(Omission::goes_by_key)
            && !(self.shared).overlaps(minute * MINUTE..(minute + 1) * MINUTE)
    }

    /// Whether the store has a Unix minute now. It may expire during the import.
    pub fn is_still_kept(&self, minute: i64) -> Result<bool> {
        let read = |snapshot: &Snapshot| Ok(keeps_minute(&snapshot.catalog, minute * MINUTE));
        self.store.map_or(Ok(false), |store| store.read(read))
    }

    /// The peak that the store has of a gauge in the minute of `stamp`. A reading is stored a minute
    /// after its line's counts, so at the edge of a `forget` the record of lines does not tell whether
    /// it is there. The outer `None` means that no edit has reached that minute, or that it has expired.
    pub fn edited_peak(&mut self, number: u32, stamp: i64) -> Result<Option<Option<u64>>> {
        let Some((store, catalog)) = self.store.zip(self.catalog.as_ref()) else {
            return Ok(None);
        };
        let slot = Slot::at(&catalog.calendar, stamp);
        let is_edited = |it: &&BrokerEntry| {
            it.facts
                .edited_until
                .is_some_and(|until| stamp < until + MINUTE)
        };
        let Some(entry) = catalog.broker(&self.broker).filter(is_edited) else {
            return Ok(None);
        };
        if !keeps_minute(catalog, stamp) {
            return Ok(None);
        }
        if self.peaks.0 != Some(slot) {
            self.peaks = (
                Some(slot),
                store.read(|snapshot| peaks_at(snapshot, entry.id, slot))?,
            );
        }
        let name = self.names.get(number as usize);
        Ok(Some(
            name.and_then(|name| self.peaks.1.get(&**name).copied()),
        ))
    }

    /// The series that events have fed in the hour around this minute.
    pub fn load_posted(&mut self, minute: i64) -> Result<&PostedHour> {
        let unix = minute * MINUTE;
        if let Some(store) = self.store.filter(|_| !self.posted.includes(unix)) {
            self.posted =
                store.read(|snapshot| PostedHour::load(snapshot, &self.broker, self.node, unix))?;
        }
        Ok(&self.posted)
    }

    pub fn posted(&self) -> &PostedHour {
        &self.posted
    }

    /// Whether events have ever fed `stat` on this broker.
    pub fn was_sent(&self, stat: &str) -> bool {
        let catalog = self.catalog.as_ref();
        let broker = catalog.and_then(|catalog| catalog.broker(&self.broker));
        broker.is_some_and(|broker| broker.facts.sent_since.contains_key(stat))
    }

    /// Refuses the import if the stats and series that it adds would not fit in the store.
    pub fn check_limits(&self) -> Result<()> {
        let new =
            (self.committed_names as u32..self.series_count()).map(|number| self.name(number));
        let new_stats: HashSet<_> = new
            .clone()
            .map(|(stat, _)| stat)
            .filter(|stat| self.stored_kind(stat).is_none())
            .collect();
        let (stats, brokers) = self.catalog.as_ref().map_or((0, 0), |catalog| {
            let is_new = catalog.broker(&self.broker).is_none();
            (
                catalog.named_stats().count(),
                if is_new { catalog.brokers.len() } else { 0 },
            )
        });
        if !new_stats.is_empty() && stats + new_stats.len() + FLOWS.len() > limits::STATS {
            return Err(limits::too_many_stats());
        }
        if brokers >= limits::BROKERS {
            return Err(limits::too_many_brokers());
        }
        let series = self.store.map_or(Ok(0), |store| {
            store.read(|snapshot| Ok(snapshot.state.series))
        })?;
        if new.len() > 0 && series + new.len() as u64 > limits::STORED_SERIES {
            return Err(limits::too_many_stored_series(limits::STORED_SERIES));
        }
        Ok(())
    }

    pub fn stored_kind(&self, stat: &str) -> Option<Kind> {
        Some(self.catalog.as_ref()?.stat(stat)?.kind)
    }

    pub fn find(&mut self, stat: &str, key: &str) -> Option<u32> {
        self.scratch.clear();
        self.scratch.extend([stat, " ", key]);
        self.numbers.get(self.scratch.as_str()).copied()
    }

    /// The number of a series, which gets the next one if it is new.
    pub fn number(&mut self, stat: &str, key: &str) -> Result<u32> {
        if let Some(number) = self.find(stat, key) {
            return Ok(number);
        }
        let number = self.series_count();
        if number >= MOST_SERIES {
            return Err(Error::conflict(format!(
                "one node's logs may name {MOST_SERIES} series; filter out the per-queue lines"
            )));
        }
        let name = Arc::<str>::from(self.scratch.as_str());
        self.names.push(Arc::clone(&name));
        self.numbers.insert(name, number);
        Ok(number)
    }

    pub fn series_count(&self) -> u32 {
        self.names.len() as u32
    }

    /// The stat and key of a series.
    pub fn name(&self, number: u32) -> (&str, &str) {
        let name = self.names.get(number as usize);
        name.and_then(|name| name.split_once(' '))
            .unwrap_or_default()
    }

    /// The record of the lines that have been imported for a Unix minute.
    pub fn minute(&mut self, minute: i64) -> Result<MinuteRecord> {
        let minute = minute as u32;
        if let Some(record) = self.changed.get(&minute) {
            return Ok(record.clone());
        }
        let page = minute >> PAGE_BITS;
        if let Some(store) = self.store
            && self.page.as_ref().is_none_or(|(held, _)| *held != page)
        {
            let mut prefix = self.keys.key(LogRowKind::Minute, minute).name;
            prefix.pop();
            let records = store.read(|snapshot| {
                let mut records = HashMap::default();
                snapshot.cursors(OWNER, &prefix, |name, value| {
                    records.insert(LogCursorKeys::number(name)?, record::decode(value)?);
                    Ok(())
                })?;
                Ok(records)
            })?;
            self.page = Some((page, records));
        }
        let stored = self.page.as_ref().and_then(|(_, page)| page.get(&minute));
        Ok(stored.cloned().unwrap_or_default())
    }

    pub fn set_minute(&mut self, minute: i64, record: MinuteRecord) {
        self.changed.insert(minute as u32, record);
    }

    /// Moves the changes into `batch`, which must be committed before the next look-up.
    pub fn drain_into(&mut self, batch: &mut Batch) -> Result<()> {
        for (name, number) in self.names.iter().zip(0..).skip(self.committed_names) {
            let key = self.keys.key(LogRowKind::Series, number);
            batch.cursors.insert(key, Some(name.as_bytes().to_vec()));
        }
        self.committed_names = self.names.len();
        for (minute, changed) in std::mem::take(&mut self.changed) {
            let key = self.keys.key(LogRowKind::Minute, minute);
            batch.cursors.insert(key, Some(record::encode(&changed)?));
        }
        self.page = None;
        Ok(())
    }

    /// Reads the stored points of the series `numbers` at one stamp. They need not equal the lines
    /// that were imported: other lines may have added to them, or they may have expired.
    pub fn history(&self, numbers: &[u32], minute: i64, stamp: i64) -> Result<Vec<Point>> {
        let read = |snapshot: &Snapshot| {
            let catalog = &snapshot.catalog;
            let mut stats = HashMap::<&str, HashMap<u32, Point>>::default();
            let mut points = Vec::new();
            for (stat, key) in numbers.iter().map(|number| self.name(*number)) {
                let found = catalog.family(&self.broker, stat).zip(catalog.stat(stat));
                let Some((family, kind)) = found.map(|(family, stat)| (family, stat.kind)) else {
                    points.push(Point::default());
                    continue;
                };
                if !stats.contains_key(stat) {
                    let slot = Slot::at(&catalog.calendar, dated(kind, minute, stamp));
                    let (slots, held) = (slot..slot.after(Level::Minute), stats.entry(stat));
                    let held = held.or_default();
                    let selection = Selection::all(family, kind);
                    snapshot.scan(Level::Minute, slots, &selection, |n, _, point| {
                        held.entry(n).or_default().merge(point, kind);
                    })?;
                }
                let name = snapshot.name(family, key)?;
                let point = name.and_then(|name| stats.get(stat)?.get(&name.n).copied());
                points.push(point.unwrap_or_default());
            }
            Ok(points)
        };
        self.store.map_or(Ok(Vec::new()), |store| store.read(read))
    }
}

fn keeps_minute(catalog: &Catalog, unix: i64) -> bool {
    let slot = Slot::at(&catalog.calendar, unix);
    !catalog.dropped(Level::Minute).contains(slot)
        && !catalog.incomplete(Level::Minute).contains(slot)
}

/// The peak of each of a broker's gauges in one minute, by its stat, a space and its key.
fn peaks_at(snapshot: &Snapshot, broker: u16, slot: Slot) -> Result<HashMap<String, u64>> {
    let mut peaks = HashMap::default();
    for (family, stat) in snapshot
        .catalog
        .families(broker)
        .filter(|(_, it)| it.kind == Kind::Gauge)
    {
        let (all, mut by_number) = (
            Selection::all(family, stat.kind),
            HashMap::<u32, Point>::default(),
        );
        snapshot.scan(
            Level::Minute,
            slot..slot.after(Level::Minute),
            &all,
            |n, _, point| {
                by_number.entry(n).or_default().merge(point, stat.kind);
            },
        )?;
        if !by_number.is_empty() {
            snapshot.keys(&all, |n, key| {
                peaks.extend(
                    by_number
                        .get(&n)
                        .map(|it| (format!("{} {key}", stat.name), it.sum)),
                );
            })?;
        }
    }
    Ok(peaks)
}

/// The Unix time under which a line is stored: a count in its minute, a reading at its stamp.
pub(super) fn dated(kind: Kind, minute: i64, stamp: i64) -> i64 {
    match kind {
        Kind::Counter | Kind::Histogram => minute * MINUTE,
        Kind::Gauge => stamp,
    }
}

/// The time in which an embedding broker or the collector covered this node. Events are left out,
/// because their overlap with a log is decided series by series.
fn recorded_seconds(snapshot: &Snapshot, broker: &BrokerName, node: u64) -> Result<Ranges<i64>> {
    let (mut seconds, catalog) = (Ranges::default(), &snapshot.catalog);
    // A broker that was reclaimed took the record of its lines with it, while its totals stayed.
    if catalog.heirs_of(broker).next().is_some() {
        seconds = catalog.seconds_of(catalog.dropped(Level::Day));
    }
    let Some(broker) = snapshot.catalog.broker(broker) else {
        return Ok(seconds);
    };
    for (coverage, _) in snapshot.coverage_keys(broker.id)? {
        let holds_this_node = match coverage.source {
            Source::Recorder => coverage.node == node,
            // The collector counts for the whole broker, whichever node served the messages.
            source => source.is_collector(),
        };
        if holds_this_node {
            seconds.extend(snapshot.spans(coverage, &(0..MAX_UNIX))?);
        }
    }
    Ok(seconds)
}
