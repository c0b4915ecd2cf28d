//! Tests against real RocketMQ releases. The script `run` prepares and starts them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![cfg_attr(clippy, deny(warnings))]

mod cluster;
mod collecting;
mod collector;
mod mqadmin;
mod noon;
mod parity;
mod process;
#[expect(dead_code, reason = "the other test binary uses the rest")]
#[path = "../it/program.rs"]
mod program;
mod release;
mod responder;
mod serve;
mod totals;
mod traffic;
mod wait;
