//! A persistent statistics store for message brokers.

mod error;
mod model;
mod storage;
mod time;

pub use error::{Error, ErrorKind, Result};
