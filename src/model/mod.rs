//! What is counted: series, points, names and limits.

mod batch;
mod coverage;
mod decimal;
mod happening;
pub(crate) mod limits;
pub(crate) mod names;
mod node;
mod point;
mod ranges;
mod recent;
pub(crate) mod runtime;
mod series;
pub(crate) mod stats;
mod topics;

pub(crate) use batch::{Batch, CoarseEntry, CursorKey, Entry, Origin};
pub(crate) use coverage::{CoverageKey, Quality, SENDER_LEASE, Source, SourceFacts};
pub(crate) use happening::{Happening, HappeningKind};
pub(crate) use names::BrokerName;
pub(crate) use node::{MASTER, Node};
pub use node::{NodeState, Role};
pub use point::Kind;
pub(crate) use point::{Point, Reading, share};
pub(crate) use ranges::Ranges;
pub(crate) use recent::MinuteWindow;
pub(crate) use runtime::RuntimeTable;
pub(crate) use series::{Family, Series, Stored};
pub(crate) use topics::SystemTopics;
pub use topics::Topics;
