//! What is counted: series, points, names and limits.

mod point;

pub use point::Kind;
pub(crate) use point::Point;
