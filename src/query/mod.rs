//! Reads a store: the [`Reader`], the questions that it answers, and the rule for what is known.
//!
//! Every answer comes from one snapshot, so its figures add up, and each figure says how well it is
//! known. Keys are read a page at a time, or up to a limit where a list is sorted. This layer
//! reads `storage` and never writes to it.
//!
//! Each question is defined by one file in [`questions`], from the table in [`parameters`] and the
//! steps in [`plan`]. `http` and `cli` make their routes and commands from those definitions.

mod committed;
pub(crate) mod cumulative;
mod figure;
mod info;
#[cfg(feature = "http")]
mod marks;
pub(crate) mod parameters;
#[cfg(feature = "http")]
mod percentile_columns;
mod plan;
mod question;
pub(crate) mod questions;
mod reader;
pub(crate) mod running;
#[cfg(feature = "http")]
mod traffic_cells;

pub(crate) use committed::CommittedTotals;
pub use figure::{Caveat, Figure, Percentiles};
pub use info::Info;
pub use parameters::{Comparison, Grouping, Query, Sort, Step};
pub use plan::coverage::Coverage;
pub(crate) use plan::grid::{RangePieces, bucket_at, widen};
pub(crate) use plan::lag::shares::judged_statuses;
pub(crate) use plan::lag::{LagTime, fresh_seconds};
pub(crate) use plan::pages;
pub(crate) use plan::scope::Scope;
pub(crate) use plan::spans::{BrokerSpans, MISSED_FOR, QuietTime};
pub(crate) use plan::suggestions::suggest;
pub(crate) use plan::sums::each_sum;
pub(crate) use question::Question;
#[cfg(feature = "http")]
pub(crate) use question::QuestionRequest;
pub use questions::answers::*;
pub(crate) use questions::baselines::of_broker;
pub use reader::Reader;
pub(crate) use reader::{LiveFault, LiveWindows};
