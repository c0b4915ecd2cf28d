//! Rows with a fixed place in every stripe, so that a handle needs no lookup.
//!
//! A pinned tally is passed on by name at each drain. It holds no series, so it knows nothing of
//! limits or eviction, and keeps working across both.

use std::fmt;
use std::sync::Arc;

use super::shards::ENTRIES_PER_SHARD;
use super::stripes::Stripe;
use super::{Recorder, Row, Shape, Tally};
use crate::error::Quoted;

#[derive(Debug)]
struct Name {
    shape: Shape,
    first: Box<str>,
    second: Box<str>,
}

/// The names of the places in use.
#[derive(Debug, Default)]
pub(super) struct Pins {
    names: Vec<Option<Name>>,
    free: Vec<usize>,
}

/// Counts puts or gets for one name.
#[derive(Clone)]
pub(crate) struct Pinned {
    recorder: Arc<Recorder>,
    place: usize,
    _lease: Arc<Lease>,
}

impl fmt::Debug for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Copied first, because the formatter is the host's code and must not run under the lock.
        let pins = self.recorder.pins.lock();
        let name = pins.names.get(self.place).into_iter().flatten();
        let parts = name.flat_map(|name| [name.first.to_string(), name.second.to_string()]);
        let parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
        drop(pins);
        write!(f, "{}, {}", self.recorder.broker, Quoted(&parts.join("@")))
    }
}

/// Gives the place back when the last clone of its handle goes.
#[derive(Debug)]
struct Lease {
    recorder: Arc<Recorder>,
    place: usize,
}

impl Pinned {
    pub fn new(recorder: &Arc<Recorder>, row: Row<'_>) -> Self {
        let name = Some(Name {
            shape: row.shape,
            first: row.first.into(),
            second: row.second.into(),
        });
        let pins = &mut *recorder.pins.lock();
        let place = pins.free.pop().unwrap_or(pins.names.len());
        match pins.names.get_mut(place) {
            Some(vacant) => *vacant = name,
            None => pins.names.push(name),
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
        match stripe.pinned.get_mut(self.place) {
            Some(held) => held.add(tally),
            None => self.make_room(&mut stripe, tally),
        }
    }

    #[cold]
    fn make_room(&self, stripe: &mut Stripe, tally: Tally) {
        if self.recorder.registry.is_closed() {
            return self.recorder.registry.refuse();
        }
        stripe.pinned.resize(self.place, Tally::default());
        stripe.pinned.push(tally);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pins = self.recorder.pins.lock();
        if let Some(name) = pins.names.get_mut(self.place).and_then(Option::take) {
            for latch in self.recorder.stripes.all() {
                self.recorder.pass_on(&mut latch.lock(), self.place, &name);
            }
            pins.free.push(self.place);
        }
    }
}

impl Recorder {
    /// Moves every pinned tally to its row. After the close it also takes the places away, so that
    /// later records are refused.
    pub(super) fn drain_pins(&self) {
        let pins = self.pins.lock();
        let is_closed = self.registry.is_closed();
        for latch in self.stripes.all() {
            let mut stripe = latch.lock();
            for (place, name) in pins.names.iter().enumerate() {
                name.iter()
                    .for_each(|name| self.pass_on(&mut stripe, place, name));
                if (place + 1) % ENTRIES_PER_SHARD == 0 && !is_closed {
                    stripe = latch.take_turns(stripe);
                }
            }
            if is_closed {
                stripe.pinned = Vec::new();
            }
        }
    }

    fn pass_on(&self, stripe: &mut Stripe, place: usize, name: &Name) {
        let tally = stripe.pinned.get_mut(place).map(std::mem::take);
        if let Some(tally) = tally.filter(|tally| !tally.is_idle()) {
            self.add_to(
                stripe,
                Row::new(name.shape, &name.first, &name.second),
                tally,
            );
        }
    }
}
