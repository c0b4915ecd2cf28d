//! Merges the keys of several families into one list in byte order, in a fixed amount of memory.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Bound, ControlFlow};

use crate::error::Result;
use crate::storage::{FamilyId, Snapshot};

/// How many keys are buffered, for all the families together.
const KEYS_READ_AHEAD: usize = 8_192;

/// One family's series of a key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Holder {
    /// The index among the families asked about.
    pub family: usize,
    pub n: u32,
}

/// Visits each key past `after` once, with the families that hold it.
pub(crate) fn each_key(
    snapshot: &Snapshot,
    families: &[FamilyId],
    after: Option<&str>,
    mut visit: impl FnMut(&str, &[Holder]) -> ControlFlow<()>,
) -> Result<()> {
    let start = after.map_or(Bound::Unbounded, Bound::Excluded);
    if let [only] = *families {
        return snapshot.names(only, start, |key, name| {
            let (family, n) = (0, name.n);
            visit(key, &[Holder { family, n }])
        });
    }
    let mut cursors = Vec::from_iter(families.iter().map(|family| KeyCursor {
        snapshot,
        family: *family,
        batch: (KEYS_READ_AHEAD / families.len()).max(1),
        ahead: VecDeque::new(),
    }));
    let mut heads = BinaryHeap::new();
    for (family, cursor) in cursors.iter_mut().enumerate() {
        let head = cursor.next(start)?;
        heads.extend(head.map(|(key, n)| Reverse((key, Holder { family, n }))));
    }
    let mut holders = Vec::new();
    while let Some(Reverse((key, holder @ Holder { family, .. }))) = heads.pop() {
        holders.push(holder);
        let head = cursors[family].next(Bound::Excluded(&key))?;
        heads.extend(head.map(|(key, n)| Reverse((key, Holder { family, n }))));
        if heads.peek().is_none_or(|Reverse((next, _))| *next != key) {
            if visit(&key, &holders).is_break() {
                break;
            }
            holders.clear();
        }
    }
    Ok(())
}

/// Reads one family's keys in order, a batch at a time.
struct KeyCursor<'a> {
    snapshot: &'a Snapshot,
    family: FamilyId,
    batch: usize,
    ahead: VecDeque<(String, u32)>,
}

impl KeyCursor<'_> {
    /// The first key from `start` on. `start` must lie just past the key that was last returned.
    fn next(&mut self, start: Bound<&str>) -> Result<Option<(String, u32)>> {
        if self.ahead.is_empty() {
            self.snapshot.names(self.family, start, |key, name| {
                self.ahead.push_back((key.to_owned(), name.n));
                match self.ahead.len() < self.batch {
                    true => ControlFlow::Continue(()),
                    false => ControlFlow::Break(()),
                }
            })?;
        }
        Ok(self.ahead.pop_front())
    }
}
