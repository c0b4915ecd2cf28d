//! The HTTP API, as a tower service that a host can mount.
//!
//! ```
//! # let store = brokerstats::Store::in_memory()?;
//! let api = brokerstats::http::service(&store).token("a-long-random-secret")?;
//! let app: axum::Router = axum::Router::new().nest_service("/stats", api);
//! # Ok::<(), brokerstats::Error>(())
//! ```
//!
//! The service needs a tokio runtime with timers, and never blocks its threads.

mod access;
mod admission;
mod body;
pub(crate) mod capacity;
mod connection;
mod context;
mod dashboard;
pub(crate) mod events;
mod failure;
mod info;
mod metrics;
mod openapi;
pub(crate) mod output;
pub(crate) mod parameters;
mod reads;
mod routes;
mod server;
mod service;
mod stream;
#[cfg(test)]
mod tests;

pub(crate) use access::Token;
pub use body::ResponseBody;
pub(crate) use server::{WANTED_FILES, serve};
pub use service::{Service, service};
