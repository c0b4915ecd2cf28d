//! The HTTP API, as a tower service that a host can mount.
//!
//! ```
//! # let store = brokerstats::Store::in_memory()?;
//! let api = brokerstats::http::service(&store).token("a-long-random-secret")?;
//! let app: axum::Router = axum::Router::new().nest_service("/stats", api);
//! # Ok::<(), brokerstats::Error>(())
//! ```
//!
//! The service answers the [`Reader`](crate::Reader)'s questions, and also serves metrics, health,
//! its own description and the dashboard. It writes to the store only if events are turned on. The
//! work and memory that requests take are bounded. It needs a tokio runtime with timers, and never
//! blocks its threads.

mod access;
mod admission;
mod body;
pub(crate) mod capacity;
mod connection;
mod dashboard;
pub(crate) mod events;
mod failure;
mod info;
mod metrics;
mod openapi;
mod probes;
pub(crate) mod questions;
mod routes;
mod server;
mod service;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use access::Token;
pub use body::ResponseBody;
pub(crate) use server::{WANTED_FILES, serve};
pub use service::{Service, service};
