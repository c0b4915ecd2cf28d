//! What the keys of stored points are made of: a slot says when, and a series id says whose.
//!
//! Every part of a key is big-endian, so the byte order in which redb sorts keys is the order of
//! time and then of series. One family's points in one slot are therefore a single range of keys.

mod id;
mod slot;

pub(crate) use id::{FamilyId, Place, Selection, SeriesId};
pub(crate) use slot::{Level, PeriodName, Slot};
