//! Tells rocketmq-exporter from other tools, before it has had an answer that it would misreport.
//!
//! Only the exporter asks for producers (328) and also for figures. But that is one of seven tasks
//! that it starts together in each round, so on a new connection other requests come first. Those
//! show it in another way: its tasks share a connection, so their requests overlap, while `mqadmin`
//! awaits each answer. A new connection's requests therefore wait briefly, to
//! see what arrives behind them.

#[cfg(test)]
mod tests;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::AsyncRead;
use tokio::time::{Instant, timeout_at};

use super::incoming::Incoming;
use super::resumed_round::ResumedRound;
use crate::rocketmq::responder::{Caller, Responder};
use crate::rocketmq::wire::Frame;
use crate::rocketmq::wire::codes::request::*;

/// Each task begins with one of these requests to the name server.
const LISTS: [i32; 2] = [GET_BROKER_CLUSTER_INFO, GET_ALL_TOPIC_LIST_FROM_NAMESERVER];
/// What the tasks then ask the brokers, where the answer depends on the [`Caller`]. Requests for
/// routes are no evidence, because every Java client also sends them from a background thread.
const FIGURES: [i32; 4] = [
    GET_BROKER_RUNTIME_INFO,
    GET_TOPIC_STATS_INFO,
    QUERY_TOPIC_CONSUME_BY_WHO,
    VIEW_BROKER_STATS_DATA,
];

/// The exporter's five threads each ask for a list at once. Two would prove less, because two of
/// rocketmq-dashboard's pooled clients can share a connection.
const OVERLAPPING_LISTS: usize = 3;
/// How long a request for a list waits for those of other tasks.
const LIST_WAIT: Duration = Duration::from_millis(250);
/// The exporter asks for one list when it starts and for eight in a round. A connection that has
/// asked for so many, one at a time, is not kept waiting again.
const LIST_WAITS: u8 = 9;
/// How long the exporter may take to reach a broker, and its next task to follow. The Java tools
/// give up on an answer after 3 seconds or more.
const BROKER_WAIT: Duration = Duration::from_secs(2);

/// What has been seen of exporters, on any of the server's connections.
#[derive(Default)]
pub(super) struct ExporterActivity {
    /// When one last began a task or reached a broker. That is when it connects to brokers, so
    /// connections made at other times need not wait for figures.
    last: Mutex<Option<Instant>>,
    resumed_round: ResumedRound,
}

/// What is known of the tool at the other end of one connection.
pub(super) struct Recognizer<'a> {
    activity: &'a ExporterActivity,
    responder: &'a Responder,
    caller: Caller,
    has_asked: bool,
    list_waits_left: u8,
    figures_wait_until: Option<Instant>,
}

impl<'a> Recognizer<'a> {
    /// For a connection that has just been made.
    pub fn new(activity: &'a ExporterActivity, responder: &'a Responder) -> Self {
        let is_expected = (activity.last.lock()).is_some_and(|at| at.elapsed() < BROKER_WAIT);
        Self {
            activity,
            responder,
            caller: Caller::Other,
            has_asked: false,
            list_waits_left: LIST_WAITS,
            figures_wait_until: is_expected.then(|| Instant::now() + BROKER_WAIT),
        }
    }

    /// Who sent `request`, which was the last to be read from `incoming`.
    pub async fn caller(
        &mut self,
        request: &Frame,
        incoming: &mut Incoming<impl AsyncRead + Unpin>,
    ) -> Caller {
        let resumed_round = &self.activity.resumed_round;
        if !std::mem::replace(&mut self.has_asked, true) && self.responder.admits(request) {
            resumed_round.note_first(request);
        }
        let Some(code) = self.evidence(request) else {
            return self.caller;
        };
        let is_active = match self.caller {
            Caller::Other => self.is_exporter(code, incoming).await,
            Caller::Exporter => !FIGURES.contains(&code),
        };
        if is_active {
            self.caller = Caller::Exporter;
            *self.activity.last.lock() = Some(Instant::now());
        }
        // The connection is not marked for good, since any tool that runs for long can look so.
        match resumed_round.includes(request) {
            true => Caller::Exporter,
            false => self.caller,
        }
    }

    async fn is_exporter(
        &mut self,
        code: i32,
        incoming: &mut Incoming<impl AsyncRead + Unpin>,
    ) -> bool {
        if code == GET_ALL_PRODUCER_INFO {
            return true;
        }
        let Some(deadline) = self.deadline(code) else {
            return false;
        };
        loop {
            let behind = incoming.peek().await;
            let behind = behind.iter().filter_map(|request| self.evidence(request));
            if is_exporters_overlap(code, &Vec::from_iter(behind)) {
                return true;
            }
            // A connection that has failed fails again when it is next used.
            let Ok(Ok(true)) = timeout_at(deadline, incoming.fetch_more()).await else {
                return false;
            };
        }
    }

    /// Until when a request waits for others, if it waits at all.
    fn deadline(&mut self, code: i32) -> Option<Instant> {
        let now = Instant::now();
        if FIGURES.contains(&code) {
            return self.figures_wait_until.filter(|until| now < *until);
        }
        self.list_waits_left = self.list_waits_left.checked_sub(1)?;
        Some(now + LIST_WAIT)
    }

    /// The request's code, if the exporter's tasks send it. A request that will be refused counts
    /// for nothing, so that a client without the keys cannot make others wait.
    fn evidence(&self, request: &Frame) -> Option<i32> {
        let code = request.code;
        let is_sent =
            code == GET_ALL_PRODUCER_INFO || LISTS.contains(&code) || FIGURES.contains(&code);
        (is_sent && request.wants_reply() && self.responder.admits(request)).then_some(code)
    }
}

/// Whether the requests `behind` an unanswered one show the exporter.
fn is_exporters_overlap(waiting: i32, behind: &[i32]) -> bool {
    if FIGURES.contains(&waiting) {
        // Waiting for 328 alone could block all of its five threads before that task has started.
        return !behind.is_empty();
    }
    let lists = 1 + behind.iter().filter(|code| LISTS.contains(code)).count();
    lists >= OVERLAPPING_LISTS || behind.contains(&GET_ALL_PRODUCER_INFO)
}
