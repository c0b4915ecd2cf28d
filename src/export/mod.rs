//! Gives a store's series to Prometheus, as text to scrape (`exposition`) or by remote write.
//!
//! Both ways use the metric names and labels of `names`, and show only what has been committed.
//! This layer reads the store through `query` and snapshots. The only thing that it writes is the
//! cursor of remote write, and the only peer that it contacts is the receiver that the user named.

#[cfg(feature = "http")]
pub(crate) mod exposition;
mod names;
#[cfg(feature = "remote-write")]
pub(crate) mod remote_write;
#[cfg(all(test, feature = "http"))]
mod tests;
