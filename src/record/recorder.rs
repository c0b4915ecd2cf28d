//! One broker's rows: finding them, and adding those that are new.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::admission::fold;
use super::buckets::Buckets;
use super::fingerprint::Fingerprint;
use super::stripes::{Stripe, Stripes};
use super::table::{RowDetails, RowSeries};
use super::thread_tallies::Block;
use super::{Refusal, Registry, Row, Tally};
use crate::model::limits::GENERIC_NAME_BYTES;
use crate::model::names::{INVALID, OVERFLOW, generic_name, is_name};
use crate::model::stats::{Call, FanOut};
use crate::model::{BrokerName, Kind, Profile, is_total};

/// The rows of one broker.
#[derive(Debug)]
pub(crate) struct Recorder {
    pub broker: BrokerName,
    pub(super) stripes: Stripes,
    /// To avoid a deadlock, this lock is always taken before a stripe's.
    pub(super) handles: Mutex<HandleTable>,
    hasher: RandomState,
    pub(super) registry: Arc<Registry>,
    profile: RwLock<Profile>,
}

/// The name of the row that a handle counts for.
#[derive(Debug)]
pub(super) struct HandleName {
    pub call: Call,
    pub first: Box<str>,
    pub second: Box<str>,
}

/// The places that handles use, with the name of each.
#[derive(Debug, Default)]
pub(super) struct HandleTable {
    pub names: Vec<Option<HandleName>>,
    pub free: Vec<usize>,
    pub blocks: Vec<Arc<Block>>,
    /// Whether the last drain has been made.
    pub is_ended: bool,
}

// A row that takes folded records has one of these in place of a group or a key. Records for system topics
// are folded into a separate row, so that the daily totals stay exact. No real row has these
// names, because stored names hold no zero byte.
const SYSTEM_FOLD: &str = "\0system";
const OTHER_FOLD: &str = "\0other";

impl Recorder {
    pub fn new(profile: Profile, registry: Arc<Registry>) -> Self {
        Self {
            broker: profile.broker.clone(),
            stripes: Stripes::new(),
            handles: Mutex::new(HandleTable {
                is_ended: registry.is_closed(),
                ..HandleTable::default()
            }),
            hasher: RandomState::default(),
            registry,
            profile: RwLock::new(profile),
        }
    }

    // This is inlined into every recording method, where the call is a constant. The compiler then
    // removes the branches that depend on the call.
    #[inline(always)]
    pub fn record(&self, row: Row<'_>, tally: Tally) {
        let name = Fingerprint::of(row);
        let hash = name.hash(&self.hasher);
        let mut stripe = if row.call.kind() == Kind::Gauge {
            self.stripes.lock_for(hash)
        } else {
            self.stripes.lock_any()
        };
        if !stripe.rows.add(hash, &name, tally, row.call) {
            self.record_new_row(&mut stripe, row, tally);
        }
    }

    #[cold]
    fn record_new_row(&self, stripe: &mut Stripe, row: Row<'_>, tally: Tally) {
        if self.registry.is_closed() {
            return self.registry.refuse();
        }
        self.add_to(stripe, row, tally);
    }

    /// Adds `tally` to the row, which is created if it is new. If the row's name is refused, the
    /// tally goes to a stand-in row. A refused name is never kept, so any number of them costs no
    /// memory.
    pub(super) fn add_to(&self, stripe: &mut Stripe, row: Row<'_>, tally: Tally) {
        // A row keeps its names, so one of any length is kept in the form in which it is stored.
        let is_long = row.first.len().max(row.second.len()) > GENERIC_NAME_BYTES;
        let is_cut = is_long && row.call.fan_out().is_some() && self.profile.read().is_generic;
        let names = [row.first, row.second].map(|name| match is_cut && !name.is_empty() {
            true => generic_name(name),
            false => name.into(),
        });
        let row = Row {
            first: &names[0],
            second: &names[1],
            ..row
        };
        let is_system = || row.is_system(&self.profile.read());
        let mut count = |row: Row<'_>, targets: &dyn Fn() -> Result<RowSeries, Refusal>| {
            let name = Fingerprint::of(row);
            let hash = name.hash(&self.hasher);
            if stripe.rows.add(hash, &name, tally, row.call) {
                return Ok(());
            }
            let details = RowDetails {
                targets: targets()?,
                call: row.call,
                hash,
                buckets: (row.call.kind() == Kind::Histogram).then(|| Buckets::new(row.call)),
                counts_as: row.counts_as(),
                active_at: self.registry.now(),
                is_system: is_system(),
                is_deleted: false,
            };
            stripe.rows.insert(&name, details);
            stripe.rows.add(hash, &name, tally, row.call);
            Ok(())
        };
        let Err(refusal) = count(row, &|| self.targets(row)) else {
            return;
        };
        let folded = match row.call.fan_out() {
            Some(fan_out) => {
                let is_invalid = refusal == Refusal::InvalidKey;
                let key = if is_invalid { INVALID } else { OVERFLOW };
                let class = if is_system() { SYSTEM_FOLD } else { OTHER_FOLD };
                let targets = || self.typed_targets(row.call, fan_out, key);
                count(Row::new(row.call, key, class), &targets)
            }
            None => match fold(refusal, row.first, row.call.kind()) {
                Some((stat, key)) => {
                    let stand_in = Row::new(row.call, stat, key);
                    let name = match is_system() {
                        true => Row::new(row.call, stat, SYSTEM_FOLD),
                        false => stand_in,
                    };
                    count(name, &|| self.targets(stand_in))
                }
                None => Err(refusal),
            },
        };
        // A put or a get may come from a handle, whose tally holds many records.
        let is_traffic = row.call.is_traffic();
        let records = if is_traffic { tally.calls } else { 1 };
        match folded {
            Ok(()) => self.registry.folded.fetch_add(records, Relaxed),
            Err(_) => self.registry.refused.fetch_add(records, Relaxed),
        };
    }

    /// Finds the series that a new row feeds, and admits those that are new to the registry.
    fn targets(&self, row: Row<'_>) -> Result<RowSeries, Refusal> {
        if let Some(fan_out) = row.call.fan_out() {
            let is_generic = self.profile.read().is_generic;
            let key = Row { is_generic, ..row }.key(fan_out.shape);
            return self.typed_targets(row.call, fan_out, &key.ok_or(Refusal::InvalidKey)?);
        }
        // The registry would take the name of a histogram's part, which a host may not use.
        if !is_name(row.first) {
            return Err(Refusal::InvalidStat);
        }
        if is_total(row.first) {
            return Err(Refusal::Total);
        }
        let (kind, extra) = (row.call.kind(), None);
        let amount = (self.registry).admit(&self.broker, row.first, kind, row.second)?;
        Ok(RowSeries { amount, extra })
    }

    fn typed_targets(&self, call: Call, fan_out: &FanOut, key: &str) -> Result<RowSeries, Refusal> {
        let (registry, kind, bytes) = (&self.registry, call.kind(), fan_out.bytes());
        let admit = |stat, room| registry.admit_with_room(&self.broker, stat, kind, key, room);
        Ok(RowSeries {
            amount: admit(fan_out.amount, 1 + usize::from(bytes.is_some()))?,
            extra: bytes.map(|stat| admit(stat, 1)).transpose()?,
        })
    }

    pub fn profile(&self) -> RwLockReadGuard<'_, Profile> {
        self.profile.read()
    }

    /// Adds to the broker's profile, and returns whether that changed it. Each row caches what the
    /// profile says of its names, so after a change the caller must evict every row.
    pub fn merge_profile(&self, declared: &Profile) -> bool {
        self.profile.write().merge(declared)
    }
}
