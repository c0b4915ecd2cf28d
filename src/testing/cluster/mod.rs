//! A name server and brokers on loopback that answer as the captured ones did.
//!
//! They share no code with the crate, so a mistake in its codec cannot cancel out, and the
//! benchmark can include them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod broker;
mod frame;
mod messages;
mod name_server;
mod server;
mod windows;

pub use broker::{Clock, Node, Version};
pub use messages::{BYTES, Messages, Queue, Send};
pub use name_server::NameServer;
pub use windows::Windows;

/// Request codes.
pub mod code {
    pub const TOPICS: i64 = 21;
    pub const RUNTIME: i64 = 28;
    pub const OFFSET_BY_TIME: i64 = 29;
    pub const MAX_OFFSET: i64 = 30;
    pub const MIN_OFFSET: i64 = 31;
    pub const GROUP_OFFSETS: i64 = 43;
    pub const CLUSTER: i64 = 106;
    pub const GROUPS: i64 = 201;
    pub const TOPIC_OFFSETS: i64 = 202;
    pub const CLIENTS: i64 = 203;
    pub const SYSTEM_TOPICS: i64 = 305;
    pub const WINDOW: i64 = 315;
    pub const ENTRIES: i64 = 321;
    pub const POP_GROUPS: i64 = 402;
}
