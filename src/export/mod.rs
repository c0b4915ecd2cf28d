//! The store as Prometheus sees it: scraped, or sent by remote write, under the same names.

#[cfg(feature = "http")]
pub(crate) mod exposition;
mod names;
#[cfg(feature = "remote-write")]
pub(crate) mod remote_write;
#[cfg(all(test, feature = "http"))]
mod tests;
