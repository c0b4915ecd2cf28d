//! Tells from a connection's requests which tool is asking.
//!
//! The protocol cannot say that a figure is unknown. `mqadmin` is also used to look back, so it gets
//! whatever the store has. rocketmq-exporter sends the same requests, but publishes each answer as
//! the state of now, so it must get [only what is current](super::current).

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::rocketmq::wire::codes::request;

/// What is known of the tool at the other end of one connection.
#[derive(Debug, Default)]
pub(crate) struct Caller {
    has_listed_producers: AtomicBool,
    has_listed_topics: AtomicBool,
}

impl Caller {
    pub(super) fn note(&self, code: i32) {
        match code {
            request::GET_ALL_PRODUCER_INFO => self.has_listed_producers.store(true, Relaxed),
            request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER => {
                self.has_listed_topics.store(true, Relaxed)
            }
            _ => {}
        }
    }

    /// The exporter asks each master for its producers in every round. No other tool asks for them
    /// and then for figures.
    pub(super) fn is_exporter(&self) -> bool {
        self.has_listed_producers.load(Relaxed)
    }

    /// The exporter may have a separate connection to the name server, on which it asks for no
    /// producers. It does list the topics there, which `mqadmin clusterList` does not.
    pub(super) fn may_be_exporter(&self) -> bool {
        self.has_listed_topics.load(Relaxed)
    }
}
