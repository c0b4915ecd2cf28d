//! Finds the requests of a round that rocketmq-exporter began before this server started.
//!
//! Its tasks go on through the topics that they listed earlier, and ask for each one's route and then
//! for its figures. Nothing that [shows the exporter](super::recognizer) need come before its next
//! round. But a Java process numbers its requests from 0, over all its connections. So a connection
//! that opens with a route request of a high number is from a process that was at work before us, and
//! later requests with higher numbers are taken for that process's.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::rocketmq::wire::Frame;
use crate::rocketmq::wire::codes::request::GET_ROUTEINFO_BY_TOPIC;

/// A tool that has just started is far below this number. An exporter whose round outlasted a
/// restart is above it, because the requests that failed meanwhile were numbered too.
const LEAST_NUMBER: u32 = 100;
/// The exporter begins a round each minute, and is then recognized in the usual way.
const UNTIL_NEXT_ROUND: Duration = Duration::from_secs(75);

pub(super) struct ResumedRound {
    server_start: Instant,
    /// The number of the request that showed the round.
    first_number: Mutex<Option<u32>>,
}

impl Default for ResumedRound {
    fn default() -> Self {
        Self {
            server_start: Instant::now(),
            first_number: Mutex::default(),
        }
    }
}

impl ResumedRound {
    /// Looks at the first request of a connection.
    pub fn note_first(&self, request: &Frame) {
        let number = request.opaque.cast_unsigned();
        if request.code == GET_ROUTEINFO_BY_TOPIC && number >= LEAST_NUMBER {
            let mut first = self.first_number.lock();
            *first = Some(first.map_or(number, |first| first.min(number)));
        }
    }

    pub fn includes(&self, request: &Frame) -> bool {
        self.server_start.elapsed() < UNTIL_NEXT_ROUND
            && (self.first_number.lock()).is_some_and(|it| request.opaque.cast_unsigned() >= it)
    }
}
