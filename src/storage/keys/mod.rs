//! x

mod id;
mod slot;

pub(crate) use id::{FamilyId, Place, Selection, SeriesId};
pub(crate) use slot::{Level, PeriodName, Slot};
