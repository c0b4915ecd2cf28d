//! The recording methods for RocketMQ's other stats: disk reads, retries, acknowledgements and
//! connections.

use super::Broker;
use crate::model::stats::{CHANNEL_ACTIVITY, CHANNEL_KEYS, Call};
use crate::record::Tally;

/// What happened to a client's connection.
// The variants are in the order of `CHANNEL_KEYS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelEvent {
    /// It was opened.
    Connect,
    /// It was closed.
    Close,
    /// It was silent for too long.
    Idle,
    /// It failed.
    Exception,
}

impl Broker {
    /// Counts the part of a pull that came from the disk, in `GROUP_GET_FROM_DISK_{NUMS,SIZE}` and
    /// `BROKER_GET_FROM_DISK_{NUMS,SIZE}`. Call [`Self::get`] for the whole pull too.
    #[inline]
    pub fn get_from_disk(&self, topic: &str, group: &str, messages: u64, bytes: u64) {
        self.record(Call::DiskGet, topic, group, Tally::new(1, messages, bytes));
    }

    /// Counts a message that `group` failed to consume and sent back, in `SNDBCK_PUT_NUMS`.
    /// `topic` is the one it was first sent to.
    #[inline]
    pub fn send_back(&self, topic: &str, group: &str) {
        self.count(Call::SendBack, topic, group, 1);
    }

    /// Counts a message that ran out of retries, in `SNDBCK2DLQ_TIMES` under the key
    /// `null@topic@group@SEND_BACK_TO_DLQ`. RocketMQ also counts it as a [`Self::send_back`].
    #[inline]
    pub fn dead_letter(&self, topic: &str, group: &str) {
        self.count(Call::DeadLetter, topic, group, 1);
    }

    /// Counts one request that acknowledges popped messages, in `GROUP_ACK_NUMS` and
    /// `BROKER_ACK_NUMS`.
    #[inline]
    pub fn ack(&self, topic: &str, group: &str, messages: u64) {
        self.count(Call::Ack, topic, group, messages);
    }

    /// Counts one write of pop checkpoints, in `GROUP_CK_NUMS` and `BROKER_CK_NUMS`.
    #[inline]
    pub fn checkpoint(&self, topic: &str, group: &str, checkpoints: u64) {
        self.count(Call::Checkpoint, topic, group, checkpoints);
    }

    /// Counts an event in `CHANNEL_ACTIVITY`.
    #[inline]
    pub fn channel(&self, event: ChannelEvent) {
        self.add(CHANNEL_ACTIVITY, CHANNEL_KEYS[event as usize], 1, 1);
    }

    #[inline]
    pub(super) fn count(&self, call: Call, topic: &str, group: &str, amount: u64) {
        self.record(call, topic, group, Tally::new(1, amount, 0));
    }
}
