//! Recognises a log that was imported before under another broker, node or zone.
//!
//! The store keeps a digest of the lines that it took with each stamp. So the logs are read as each
//! earlier import would have read them, and the digests are compared.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use super::Import;
use super::ledger::Ledger;
use super::line::Line;
use super::records::ImportRecord;
use super::survey::minute_of;
use crate::error::{Error, Quoted, Result};
use crate::model::BrokerName;
use crate::storage::logged::digest;
use crate::storage::{Access, Snapshot};
use crate::time::{HOUR, MINUTE, Zone};

/// No two zones are further apart.
const WIDEST_SHIFT: i64 = 27 * HOUR;
/// Once this many more stamps differ than agree, the log is another, and the rest is not read.
const DECISIVE_LEAD: u64 = 16;
/// The zone that an import takes by default. Format 1 did not record which one was used.
const USUAL_ZONE: &str = "GMT+8";

/// One way in which earlier logs were imported.
struct Earlier {
    broker: BrokerName,
    node: u64,
    zone: Zone,
    /// The imports that did so.
    records: Vec<(u32, ImportRecord)>,
}

#[derive(Default)]
struct Comparison {
    /// The stamps with traffic whose lines are all the same, and the stamps whose lines differ.
    same: u64,
    different: u64,
    first_same_minute: Option<i64>,
    minute: i64,
    /// For each stamp of that minute: the digest so far, and whether any line had traffic.
    stamps: BTreeMap<i64, (u32, bool)>,
}

pub(super) fn refuse(import: &Import, store: &Access) -> Result<()> {
    let Some(minutes) = import.survey.visited.extent() else {
        return Ok(());
    };
    let near = minutes.start * MINUTE - WIDEST_SHIFT..minutes.end * MINUTE + WIDEST_SHIFT;
    for earlier in store.read(|snapshot| earlier_imports(snapshot, &near, &import.logs.zone))? {
        let is_own_node = (&earlier.broker, earlier.node) == (import.broker(), import.node);
        if is_own_node && earlier.zone.same_as(&import.logs.zone) {
            continue;
        }
        let comparison = compare(import, store, &earlier, is_own_node)?;
        if let Some(minute) = comparison
            .first_same_minute
            .filter(|_| comparison.same > comparison.different)
        {
            return Err(refusal(&earlier, minute));
        }
    }
    Ok(())
}

fn earlier_imports(
    snapshot: &Snapshot,
    near: &Range<i64>,
    named_zone: &Zone,
) -> Result<Vec<Earlier>> {
    let (records, mut found) = (ImportRecord::all(snapshot)?, Vec::<Earlier>::new());
    for entry in &snapshot.catalog.brokers {
        let broker = entry.name();
        for (lane, extent) in snapshot.coverage_keys(entry.id)? {
            if !lane.source.is_log() || extent.end < near.start || near.end < extent.start {
                continue;
            }
            let own = Vec::from_iter(records.iter().filter(|(_, it)| {
                (&*it.cluster, &*it.broker, it.node) == (broker.cluster(), broker.name(), lane.node)
            }));
            let mut zones = Vec::from_iter(own.iter().map(|(_, it)| it.log_zone.as_str()));
            if own
                .iter()
                .all(|(_, it)| extent.start < it.minutes.start * MINUTE)
            {
                zones.extend([USUAL_ZONE, named_zone.name()]);
            }
            for name in zones {
                let zone = Zone::named(name)?;
                let is_listed = |it: &Earlier| {
                    (&it.broker, it.node) == (broker, lane.node) && it.zone.same_as(&zone)
                };
                if !found.iter().any(is_listed) {
                    let records = own
                        .iter()
                        .filter(|(_, it)| it.log_zone == name)
                        .map(|it| (*it).clone());
                    found.push(Earlier {
                        broker: broker.clone(),
                        node: lane.node,
                        zone,
                        records: records.collect(),
                    });
                }
            }
        }
    }
    Ok(found)
}

fn compare(
    import: &Import,
    store: &Access,
    earlier: &Earlier,
    is_own_node: bool,
) -> Result<Comparison> {
    let mut ledger = Ledger::load(Some(store), &earlier.broker, earlier.node)?;
    let mut comparison = Comparison::default();
    for log in &import.logs.files {
        log.in_zone(&earlier.zone)?
            .read_until(&|_| (), |line, position| {
                let Line::Figure(figure) = line else {
                    return Ok(ControlFlow::Continue(()));
                };
                if minute_of(position.at) != comparison.minute {
                    comparison.end_minute(&mut ledger)?;
                    comparison.minute = minute_of(position.at);
                }
                // A line that lands where it did before is simply skipped as already imported.
                let lands_alike =
                    || <[i64; 2]>::from(figure.stamp.instants(&log.zone)).contains(&position.at);
                if !(is_own_node && lands_alike()) {
                    let (stat, key) = import.survey.series_of(&figure, earlier.broker.cluster());
                    let number = ledger.find(stat, key).unwrap_or(u32::MAX);
                    let (sum, is_busy) = comparison.stamps.entry(position.at).or_default();
                    *sum = sum.wrapping_add(digest(number, figure.point));
                    *is_busy |= figure.point.sum > 0;
                }
                Ok(
                    match comparison.different > comparison.same + DECISIVE_LEAD {
                        true => ControlFlow::Break(()),
                        false => ControlFlow::Continue(()),
                    },
                )
            })?;
        comparison.end_minute(&mut ledger)?;
    }
    Ok(comparison)
}

impl Comparison {
    fn end_minute(&mut self, ledger: &mut Ledger<'_>) -> Result<()> {
        if self.stamps.is_empty() {
            return Ok(());
        }
        for taken in ledger.minute(self.minute)?.stamps {
            match self
                .stamps
                .get(&(self.minute * MINUTE + i64::from(taken.second)))
            {
                Some((digest, _)) if *digest != taken.digest => self.different += 1,
                // All idle brokers log the same.
                Some((_, true)) => {
                    self.same += 1;
                    self.first_same_minute.get_or_insert(self.minute);
                }
                _ => {}
            }
        }
        self.stamps.clear();
        Ok(())
    }
}

fn refusal(earlier: &Earlier, minute: i64) -> Error {
    let Earlier {
        broker,
        node,
        zone,
        records,
    } = earlier;
    let record = records.iter().find(|(_, it)| it.minutes.contains(&minute));
    let import = record.map_or_else(
        || "an earlier import".to_owned(),
        |(id, it)| {
            let file = Quoted(it.files.first().map_or("", String::as_str));
            format!(
                "import {id} of {file}, on {},",
                zone.timestamp(it.started_at)
            )
        },
    );
    Error::conflict(format!(
        "these lines are already imported: {import} took them as {broker}, broker id {node}, with \
         --log-zone {}, and they would count twice; if another broker really logged the very same \
         figures, add --allow-identical",
        zone.name()
    ))
}
