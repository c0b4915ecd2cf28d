//! The peers that are not Rust crates for metrics.

pub mod rocketmq;
pub mod sqlite;
pub mod victoria;
