//! Byte-range locks that belong to an open file, as Linux's do.

use std::ops::{Bound, Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner(u64);

#[derive(Clone, Debug)]
pub(super) struct Lock {
    owner: Owner,
    bytes: Range<u128>,
    is_exclusive: bool,
}

impl Lock {
    pub fn new(owner: Owner, start: Bound<u64>, end: Bound<u64>, is_exclusive: bool) -> Self {
        let start = match start {
            Bound::Included(first) => u128::from(first),
            Bound::Excluded(before) => u128::from(before) + 1,
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(last) => u128::from(last) + 1,
            Bound::Excluded(past) => u128::from(past),
            Bound::Unbounded => u128::MAX,
        };
        Self {
            owner,
            bytes: start..end,
            is_exclusive,
        }
    }
}

#[derive(Default)]
pub(super) struct Locks {
    held: Vec<Lock>,
    owners: u64,
}

impl Locks {
    pub fn new_owner(&mut self) -> Owner {
        self.owners += 1;
        Owner(self.owners)
    }

    pub fn conflict_with(&self, wanted: &Lock) -> bool {
        self.held.iter().any(|held| {
            held.owner != wanted.owner
                && (held.is_exclusive || wanted.is_exclusive)
                && held.bytes.start < wanted.bytes.end
                && wanted.bytes.start < held.bytes.end
        })
    }

    pub fn try_take(&mut self, wanted: &Lock) -> bool {
        let is_free = !self.conflict_with(wanted);
        if is_free {
            self.release(wanted);
            self.held.push(wanted.clone());
        }
        is_free
    }

    pub fn release(&mut self, lock: &Lock) {
        self.held
            .retain(|held| held.owner != lock.owner || held.bytes != lock.bytes);
    }

    pub fn release_all(&mut self, owner: Owner) {
        self.held.retain(|held| held.owner != owner);
    }
}
