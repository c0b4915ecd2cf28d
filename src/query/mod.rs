//! The [`Reader`] and its answers: one file for each kind of question.

mod baselines;
mod brokers;
mod coverage;
mod daily;
mod figure;
mod grid;
mod history;
mod info;
mod listing;
mod params;
mod question;
mod ranking;
mod reader;
mod report;
pub(crate) mod running;
mod runtime;
mod scope;
mod top;
mod windows;

pub(crate) use baselines::Ledger;
pub use baselines::{Baseline, Baselines};
pub use brokers::{BrokerInfo, NodeInfo};
pub use coverage::Coverage;
pub use daily::{Daily, DayTotals};
pub use figure::Figure;
pub use history::{History, HistoryPoint};
pub use info::Info;
pub use listing::{SeriesInfo, SeriesPage, StatInfo};
pub use params::{Query, Sort, Step};
pub(crate) use question::Question;
pub(crate) use reader::LiveWindows;
pub use reader::Reader;
pub use report::{Report, ReportRow};
pub use runtime::Runtime;
pub use top::{Compared, Top, TopKey};
pub use windows::{Window, Windows};
