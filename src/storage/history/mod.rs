//! x

pub(super) mod budget;
mod coarse;
mod commit;
mod frames;
mod retention;
mod scan;
mod seal;
mod tiles;

pub(crate) use budget::BudgetAction;
pub(crate) use commit::{BatchWriter, CommitLimits, Submission};
pub(crate) use frames::FrameWriter;
pub(crate) use tiles::TileWriter;
