//! Cuts the stored series into pages that are read one at a time, which bounds memory.

use crate::error::Result;
use crate::model::Kind;
use crate::storage::{FamilyId, Selection, Snapshot};

/// The size of a page, for questions that hold a few numbers for each series.
pub(crate) const PAGE_SERIES: u32 = 32_768;
/// The size of a page of gauges, each of which holds its unsealed minutes, usually up to 60.
pub(crate) const GAUGE_PAGE_SERIES: u32 = 1_024;

/// The series of a family from number `first` on, `size` at a time.
pub(crate) fn pages(
    snapshot: &Snapshot,
    family: FamilyId,
    kind: Kind,
    first: u32,
    size: u32,
) -> Result<impl Iterator<Item = Selection>> {
    let count = snapshot.series_count(family)?;
    Ok((first..count)
        .step_by(size as usize)
        .map(move |start| Selection {
            family,
            kind,
            numbers: start..=count.min(start + size) - 1,
            among: None,
        }))
}
