//! Compares each level with the next, a few thousand series at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::inventory::Inventory;
use crate::error::Result;
use crate::model::Point;
use crate::storage::keys::{Level, Selection, Slot};
use crate::storage::tables::{Catalog, Snapshot};

/// With at most 32 slots to a period, this bounds a comparison's memory to a few megabytes.
const SERIES_AT_ONCE: u32 = 4_096;

/// The levels that are compared, finest first.
pub(super) const PAIRS: [(Level, Level); 2] =
    [(Level::Minute, Level::Hour), (Level::Hour, Level::Day)];

/// What one series has according to a finer level, and according to the coarser one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LevelSums {
    pub finer: Point,
    pub coarser: Point,
}

impl LevelSums {
    pub fn finer_lacks(self) -> bool {
        self.finer.sum < self.coarser.sum || self.finer.times < self.coarser.times
    }

    pub fn coarser_lacks(self) -> bool {
        self.coarser.sum < self.finer.sum || self.coarser.times < self.finer.times
    }
}

/// Whether the lifetime totals may hold more than the days do.
pub(super) fn have_days_expired(catalog: &Catalog) -> bool {
    !(catalog.dropped(Level::Day).is_empty() && catalog.incomplete[Level::Day as usize].is_empty())
}

/// Every series of the families that the catalog knows.
pub(super) fn selections(catalog: &Catalog, inventory: &Inventory) -> Vec<Selection> {
    let mut selections = Vec::new();
    for (&family, &count) in &inventory.series {
        let Ok(kind) = catalog.kind(family) else {
            continue;
        };
        let firsts = (0..count).step_by(SERIES_AT_ONCE as usize);
        let ranges = firsts.map(|first| first..=first + (SERIES_AT_ONCE - 1));
        selections.extend(ranges.map(|numbers| Selection::range(family, kind, numbers)));
    }
    selections
}

/// The periods of `coarser` in which either level has data.
pub(super) fn periods(
    snapshot: &Snapshot,
    (finer, coarser): (Level, Level),
) -> Result<Vec<Range<Slot>>> {
    let mut starts = BTreeSet::new();
    for level in [finer, coarser] {
        let periods = snapshot.periods(level, Slot::ALL.end)?;
        starts.extend(periods.iter().map(|own| own.start.period(coarser).start));
    }
    starts.retain(|start| !snapshot.catalog.dropped(coarser).contains(*start));
    Ok(starts.iter().map(|start| start.period(coarser)).collect())
}

/// The series and slots in which two levels disagree, within one period of the coarser level. Slots
/// whose finer level has expired are left out.
pub(super) fn differences(
    snapshot: &Snapshot,
    (finer, coarser): (Level, Level),
    period: &Range<Slot>,
    selection: &Selection,
) -> Result<BTreeMap<(u32, Slot), LevelSums>> {
    let dropped = snapshot.catalog.dropped(finer);
    let is_all_gone = |gone: Range<Slot>| gone.start <= period.start && period.end <= gone.end;
    if dropped.overlapping(period.clone()).any(is_all_gone) {
        return Ok(BTreeMap::new());
    }
    let mut all = foldhash::HashMap::<_, LevelSums>::default();
    snapshot.scan(finer, period.clone(), selection, |n, slot, point| {
        let sides = all.entry((n, slot.floor(coarser))).or_default();
        sides.finer.merge(point, selection.kind);
    })?;
    snapshot.scan(coarser, period.clone(), selection, |n, slot, point| {
        let sides = all.entry((n, slot)).or_default();
        sides.coarser.merge(point, selection.kind);
    })?;
    let incomplete = &snapshot.catalog.incomplete[finer as usize];
    all.retain(|(_, slot), sides| match incomplete.contains(*slot) {
        _ if dropped.contains(*slot) => false,
        true => sides.coarser_lacks(),
        false => sides.finer != sides.coarser,
    });
    Ok(all.into_iter().collect())
}

/// The series whose days do not add up to their lifetime total. The days are the finer side.
pub(super) fn lifetime_differences(
    snapshot: &Snapshot,
    selection: &Selection,
) -> Result<BTreeMap<u32, LevelSums>> {
    let mut all = BTreeMap::<_, LevelSums>::new();
    snapshot.scan(Level::Day, Slot::ALL, selection, |n, _, point| {
        all.entry(n).or_default().finer.merge(point, selection.kind);
    })?;
    snapshot.totals(selection, |n, point| {
        let sides = all.entry(n).or_default();
        sides.coarser.merge(point, selection.kind);
    })?;
    all.retain(|_, sides| sides.finer != sides.coarser);
    Ok(all)
}
