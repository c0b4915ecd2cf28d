//! The real program under `kill -9` and under hard use.

mod client;
mod kills;
mod limits;
