//! The rows of one stripe. The same name may have a row in several stripes.

use std::sync::Arc;

use super::Tally;
use super::buckets::Buckets;
use super::fingerprint::{Ends, Fingerprint, LongName, RowName};
use super::shards::{Hashed, Shards, ShortHash};
use crate::model::stats::{Call, Share};
use crate::model::{Kind, Series};

/// The series that a row feeds.
#[derive(Debug)]
pub(super) struct RowSeries {
    pub amount: Arc<Series>,
    pub extra: Option<Arc<Series>>,
}

/// The order of the fields is fixed, so that a record finds the name and the tally side by side.
#[derive(Debug)]
#[repr(C)]
struct StripeRow<Name> {
    name: Name,
    tally: Tally,
    details: RowDetails,
}

/// What a drain needs to know of a row.
#[derive(Debug)]
pub(super) struct RowDetails {
    pub call: Call,
    pub hash: ShortHash,
    pub targets: RowSeries,
    /// Only a histogram's row has these.
    pub buckets: Option<Box<Buckets>>,
    /// The typed call, and its share, as which a row that names its stat counts in the broker's totals.
    pub counts_as: Option<(Call, Share)>,
    /// When the row last had a record, in seconds on the steady clock.
    pub active_at: u32,
    pub is_system: bool,
    /// Whether the row's topic or group has been deleted, so that the next drain removes the row.
    pub is_deleted: bool,
}

impl<Name> Hashed for StripeRow<Name> {
    fn hash(&self) -> ShortHash {
        self.details.hash
    }
}

/// Long names have a table of their own, so that short ones do not pay for their room.
#[derive(Debug, Default)]
pub(super) struct RowTable {
    short: Shards<StripeRow<Ends>>,
    long: Shards<StripeRow<LongName>>,
}

/// The next shard of each table.
#[derive(Default)]
pub(super) struct Walk([usize; 2]);

impl RowTable {
    /// Adds `tally` to a row, and returns whether there is such a row. `call` is the row's own. It is
    /// passed in because it is a constant on the hot path.
    #[inline(always)]
    pub fn add(
        &mut self,
        hash: ShortHash,
        name: &Fingerprint<'_>,
        tally: Tally,
        call: Call,
    ) -> bool {
        match name.is_long() {
            true => self.long.add(hash, name, tally, call),
            false => self.short.add(hash, name, tally, call),
        }
    }

    /// Adds an idle row that is not there yet.
    pub fn insert(&mut self, name: &Fingerprint<'_>, details: RowDetails) {
        match name.is_long() {
            true => self.long.insert_row(name, details),
            false => self.short.insert_row(name, details),
        }
    }

    /// Visits the next shard of a walk, and removes the rows that `keep` rejects. Returns whether there
    /// was such a shard.
    pub fn retain_next(
        &mut self,
        Walk([short, long]): &mut Walk,
        mut keep: impl FnMut(&mut Tally, &mut RowDetails) -> bool,
    ) -> bool {
        self.short.retain_next(short, &mut keep) || self.long.retain_next(long, &mut keep)
    }
}

impl<Name: RowName> Shards<StripeRow<Name>> {
    #[inline(always)]
    fn add(&mut self, hash: ShortHash, name: &Fingerprint<'_>, tally: Tally, call: Call) -> bool {
        let Some(row) = self.find(hash, |row| row.name.is(name)) else {
            return false;
        };
        row.tally.merge(tally, call);
        if call.kind() == Kind::Histogram
            && let Some(buckets) = &mut row.details.buckets
        {
            buckets.add(tally.extra, tally.calls);
        }
        true
    }

    fn insert_row(&mut self, name: &Fingerprint<'_>, details: RowDetails) {
        let (name, tally) = (Name::new(name), Tally::default());
        self.insert(StripeRow {
            name,
            tally,
            details,
        });
    }

    fn retain_next(
        &mut self,
        place: &mut usize,
        mut keep: impl FnMut(&mut Tally, &mut RowDetails) -> bool,
    ) -> bool {
        let removed = self.retain_in(*place, |row| keep(&mut row.tally, &mut row.details));
        *place += usize::from(removed.is_some());
        removed.is_some()
    }
}
