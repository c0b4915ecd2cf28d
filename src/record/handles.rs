//! Rows with a fixed place, so that a handle needs no lookup. It counts in its thread's own tally if
//! it can, and otherwise in a stripe's.
//!
//! At each drain a handle's tally is added to the ordinary row of the same name. A handle therefore
//! refers to no series, and keeps working when its series is evicted or a limit is reached.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::recorder::{HandleName, HandleTable};
use super::shards::ENTRIES_PER_SHARD;
use super::thread_tallies::{Block, PLACES_PER_BLOCK};
use super::{Recorder, Row, Tally};
use crate::error::Quoted;

/// Counts puts or gets for one name.
#[derive(Clone)]
pub(crate) struct RowHandle {
    block: Arc<Block>,
    place: usize,
    lease: Arc<Lease>,
}

impl fmt::Debug for RowHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The names are copied out, because the formatter is the host's code and must not run under
        // the lock.
        let recorder = &self.lease.recorder;
        let handles = recorder.handles.lock();
        let name = handles.names.get(self.place).into_iter().flatten();
        let parts = name.flat_map(|name| [name.first.to_string(), name.second.to_string()]);
        let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
        drop(handles);
        write!(f, "{}, {}", recorder.broker, Quoted(&parts.join("@")))
    }
}

/// Gives the place back when the last clone of its handle goes.
#[derive(Debug)]
struct Lease {
    recorder: Arc<Recorder>,
    place: usize,
}

impl RowHandle {
    pub fn new(recorder: &Arc<Recorder>, row: Row<'_>) -> Self {
        let name = Some(HandleName {
            call: row.call,
            first: row.first.into(),
            second: row.second.into(),
        });
        let handles = &mut *recorder.handles.lock();
        let place = handles.free.pop().unwrap_or(handles.names.len());
        match handles.names.get_mut(place) {
            Some(vacant) => *vacant = name,
            None => handles.names.push(name),
        }
        let block = place / PLACES_PER_BLOCK;
        if handles.blocks.len() == block {
            handles.blocks.push(Arc::default());
        }
        let recorder = Arc::clone(recorder);
        Self {
            block: Arc::clone(&handles.blocks[block]),
            place,
            lease: Arc::new(Lease { recorder, place }),
        }
    }

    #[inline(always)]
    pub fn record(&self, tally: Tally) {
        if !self.block.add(self.place, tally) {
            self.record_in_stripe(tally);
        }
    }

    #[inline(never)]
    fn record_in_stripe(&self, tally: Tally) {
        self.block.admit_thread();
        let recorder = &self.lease.recorder;
        let tallies = &mut recorder.stripes.lock_any().handle_tallies;
        if tallies.len() <= self.place {
            tallies.resize(self.place + 1, Tally::default());
        }
        tallies[self.place].add(tally);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let handles = &mut *self.recorder.handles.lock();
        self.recorder
            .drain_places(handles, self.place..self.place + 1);
        handles.names[self.place] = None;
        handles.free.push(self.place);
    }
}

impl Recorder {
    /// Moves every handle's tally to its ordinary row. Once `is_last` has been given, it counts them as
    /// refused instead.
    pub fn drain_handles(&self, is_last: bool) {
        let handles = &mut *self.handles.lock();
        self.drain_places(handles, 0..handles.names.len());
        handles.is_ended |= is_last;
    }

    fn drain_places(&self, handles: &HandleTable, places: Range<usize>) {
        for (latch, index) in self.stripes.all().zip(0..) {
            let mut stripe = latch.lock();
            for place in places.clone() {
                let held = stripe.handle_tallies.get_mut(place);
                let mut tally = held.map(std::mem::take).unwrap_or_default();
                if index == 0 {
                    tally.add(handles.blocks[place / PLACES_PER_BLOCK].take(place));
                }
                match &handles.names[place] {
                    _ if tally.is_idle() => {}
                    Some(name) if !handles.is_ended => {
                        let row = Row::new(name.call, &name.first, &name.second);
                        self.add_to(&mut stripe, row, tally);
                    }
                    _ => drop(self.registry.refused.fetch_add(tally.calls, Relaxed)),
                }
                if (place + 1) % ENTRIES_PER_SHARD == 0 {
                    stripe = latch.take_turns(stripe);
                }
            }
        }
    }
}
