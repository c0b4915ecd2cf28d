//! Rows with a fixed place in every stripe, so that a handle needs no lookup.
//!
//! At each drain a handle's tally is added to the ordinary row of the same name. A handle therefore
//! refers to no series, and keeps working when its series is evicted or a limit is reached.

use std::fmt;
use std::sync::Arc;

use super::recorder::HandleName;
use super::shards::ENTRIES_PER_SHARD;
use super::stripes::Stripe;
use super::{Recorder, Row, Tally};
use crate::error::Quoted;

/// Counts puts or gets for one name.
#[derive(Clone)]
pub(crate) struct RowHandle {
    recorder: Arc<Recorder>,
    place: usize,
    _lease: Arc<Lease>,
}

impl fmt::Debug for RowHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The names are copied out, because the formatter is the host's code and must not run under
        // the lock.
        let handles = self.recorder.handles.lock();
        let name = handles.names.get(self.place).into_iter().flatten();
        let parts = name.flat_map(|name| [name.first.to_string(), name.second.to_string()]);
        let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
        drop(handles);
        write!(f, "{}, {}", self.recorder.broker, Quoted(&parts.join("@")))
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
        let recorder = Arc::clone(recorder);
        Self {
            _lease: Arc::new(Lease {
                recorder: Arc::clone(&recorder),
                place,
            }),
            recorder,
            place,
        }
    }

    #[inline(always)]
    pub fn record(&self, tally: Tally) {
        let mut stripe = self.recorder.stripes.lock_any();
        match stripe.handle_tallies.get_mut(self.place) {
            Some(held) => held.add(tally),
            None => self.make_room(&mut stripe, tally),
        }
    }

    /// Grows a stripe's list of handles' tallies to include this handle's place, and records `tally`
    /// there.
    #[cold]
    fn make_room(&self, stripe: &mut Stripe, tally: Tally) {
        if self.recorder.registry.is_closed() {
            return self.recorder.registry.refuse();
        }
        stripe.handle_tallies.resize(self.place, Tally::default());
        stripe.handle_tallies.push(tally);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut handles = self.recorder.handles.lock();
        if let Some(name) = handles.names.get_mut(self.place).and_then(Option::take) {
            for latch in self.recorder.stripes.all() {
                self.recorder.pass_on(&mut latch.lock(), self.place, &name);
            }
            handles.free.push(self.place);
        }
    }
}

impl Recorder {
    /// Moves every handle's tally to its ordinary row. After the close this also removes the handles'
    /// places, so that their later records are refused.
    pub(super) fn drain_handles(&self) {
        let handles = self.handles.lock();
        let is_closed = self.registry.is_closed();
        for latch in self.stripes.all() {
            let mut stripe = latch.lock();
            for (place, name) in handles.names.iter().enumerate() {
                name.iter()
                    .for_each(|name| self.pass_on(&mut stripe, place, name));
                if (place + 1) % ENTRIES_PER_SHARD == 0 && !is_closed {
                    stripe = latch.take_turns(stripe);
                }
            }
            if is_closed {
                stripe.handle_tallies = Vec::new();
            }
        }
    }

    fn pass_on(&self, stripe: &mut Stripe, place: usize, name: &HandleName) {
        let tally = stripe.handle_tallies.get_mut(place).map(std::mem::take);
        if let Some(tally) = tally.filter(|tally| !tally.is_idle()) {
            let row = Row::new(name.call, &name.first, &name.second);
            self.add_to(stripe, row, tally);
        }
    }
}
