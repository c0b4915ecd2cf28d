//! Gets one request to the receiver. If the receiver refuses the whole request, every sample that
//! it will accept is still delivered, in smaller requests.

use std::collections::BTreeSet;

use super::parts::DividedRequest;
use super::receiver::Receiver;
use super::response::{ReceiverResponse, RejectionReason, SendFailure};
use super::wire::WriteRequest;
use crate::error::Result;

const PROBE_METRIC: &str = "brokerstats_remote_write_probe";
/// This many 5xx responses are put down to a passing fault, before the samples are suspected.
const TRUSTED_SERVER_ERRORS: u32 = 3;

/// A receiver, and what has been learnt about it while sending.
#[derive(Debug)]
pub(super) struct Delivery {
    pub receiver: Receiver,
    /// What is left of the request under way, once it has had to be divided.
    parts: Option<DividedRequest>,
    state: ReceiverState,
    /// The latest time that the receiver refused as too old, in the run of minutes being sent. The
    /// run's other requests are split there at once, and need not search for that limit again.
    too_old_ms: Option<i64>,
}

/// What the latest responses say about the receiver itself, as opposed to the samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ReceiverState {
    Accepting,
    /// The receiver turned down even an empty request, so no samples go until one passes.
    AccessDenied,
    /// The receiver has answered 5xx `errors` times since it last accepted a request. `was_up` says
    /// whether an empty request passed after the last of those errors.
    Failing {
        errors: u32,
        was_up: bool,
    },
}

/// What one attempt achieved.
#[derive(Debug)]
pub(super) enum AttemptOutcome {
    Accepted,
    /// Nothing is lost: the samples go again in parts, or the receiver has them already.
    Divided,
    /// The samples of these times are given up.
    Skipped(BTreeSet<i64>, SendFailure),
}

impl Delivery {
    pub fn new(receiver: Receiver) -> Self {
        Self {
            receiver,
            parts: None,
            state: ReceiverState::Accepting,
            too_old_ms: None,
        }
    }

    /// Starts a run of minutes. The receiver's limit on age is forgotten, since a clock may have
    /// stepped.
    pub fn begin_run(&mut self) {
        self.too_old_ms = None;
    }

    /// After a successful attempt, whether the same request needs another.
    pub fn is_unfinished(&self) -> bool {
        self.parts.is_some()
    }

    /// Sends `request`, or its next part. After an error, the same samples are to be sent again.
    pub fn attempt(&mut self, request: &[u8], now: i64) -> Result<AttemptOutcome, SendFailure> {
        if self.state == ReceiverState::AccessDenied {
            check_access(&self.receiver)?;
            self.state = ReceiverState::Accepting;
        }
        if let (None, Some(too_old_ms)) = (&self.parts, self.too_old_ms) {
            self.parts(request).split_at(too_old_ms);
        }
        let answer = match &self.parts {
            Some(parts) => self.receiver.send(&parts.body()?),
            None => self.receiver.send(request),
        };
        let progress = match answer {
            ReceiverResponse::Accepted => {
                self.state = ReceiverState::Accepting;
                self.parts.iter_mut().for_each(DividedRequest::pop);
                AttemptOutcome::Accepted
            }
            ReceiverResponse::Failed(problem) => return Err(problem),
            ReceiverResponse::ServerError(status, problem) => {
                if !self.is_about_age(request, status, now)? {
                    return Err(problem);
                }
                self.refuse(request, RejectionReason::TooOld, problem)
            }
            ReceiverResponse::AccessDenied(problem) => {
                // The protocol forbids retrying a 4xx, but a wrong token or path should not cost
                // the backlog. An empty request shows whether the samples are to blame.
                check_access(&self.receiver)
                    .inspect_err(|_| self.state = ReceiverState::AccessDenied)?;
                self.refuse(request, RejectionReason::Other, problem)
            }
            ReceiverResponse::Refused(refusal, problem) => self.refuse(request, refusal, problem),
        };
        self.parts.take_if(|parts| parts.is_empty());
        Ok(progress)
    }

    fn parts(&mut self, request: &[u8]) -> &mut DividedRequest {
        self.parts
            .get_or_insert_with(|| DividedRequest::new(request))
    }

    /// Handles the refusal of the part just sent, by dividing that part or giving it up.
    fn refuse(
        &mut self,
        request: &[u8],
        refusal: RejectionReason,
        problem: SendFailure,
    ) -> AttemptOutcome {
        let times = self.parts(request).times_ms();
        if refusal == RejectionReason::TooOld && times.last().copied() <= self.too_old_ms {
            self.parts(request).pop();
            return AttemptOutcome::Skipped(times, problem);
        }
        let Some(lost_ms) = self.parts(request).refuse(refusal) else {
            return AttemptOutcome::Divided;
        };
        if refusal == RejectionReason::TooOld {
            self.too_old_ms = Some(lost_ms);
        }
        AttemptOutcome::Skipped([lost_ms].into(), problem)
    }

    /// Whether an unexplained 5xx really means that the samples are too old, which no retry would
    /// change.
    fn is_about_age(&mut self, request: &[u8], status: u16, now: i64) -> Result<bool, SendFailure> {
        let times = match &self.parts {
            Some(parts) => parts.times_ms(),
            None => DividedRequest::new(request).times_ms(),
        };
        let Some((&oldest_ms, &newest_ms)) = times.first().zip(times.last()) else {
            return Ok(false);
        };
        if Some(newest_ms) <= self.too_old_ms {
            return Ok(true);
        }
        let (errors, was_up) = match self.state {
            ReceiverState::Failing { errors, was_up } => (errors.saturating_add(1), was_up),
            _ => (1, false),
        };
        // Empty requests must pass both before and after the failure. Otherwise the receiver may
        // simply have been down.
        let is_up = errors > TRUSTED_SERVER_ERRORS && check_access(&self.receiver).is_ok();
        self.state = ReceiverState::Failing {
            errors,
            was_up: is_up,
        };
        Ok(was_up && is_up && refuses_for_age(&self.receiver, status, oldest_ms / 1_000, now)?)
    }
}

/// Sends an empty request, which fails unless the receiver is up and lets this sender in.
fn check_access(receiver: &Receiver) -> Result<(), SendFailure> {
    match receiver.send(&WriteRequest::default().compress()?) {
        ReceiverResponse::AccessDenied(problem)
        | ReceiverResponse::Failed(problem)
        | ReceiverResponse::ServerError(_, problem) => Err(problem),
        ReceiverResponse::Accepted | ReceiverResponse::Refused(..) => Ok(()),
    }
}

/// Tests whether the receiver answers `status` to samples from the time `then` because of their
/// age.
///
/// An old sample and a current one are sent by turns, so that a receiver which fails now and then
/// is not mistaken for one that refuses old samples. Both are stale markers, which no query shows.
/// The current sample goes only after the old one has failed, because accepting it may move the
/// receiver's limit on age forward.
fn refuses_for_age(receiver: &Receiver, status: u16, then: i64, now: i64) -> Result<bool> {
    let body = |age, unix| {
        let mut request = WriteRequest::default();
        request.add(
            vec![("__name__", PROBE_METRIC), ("age", age)],
            [(unix, None)].into_iter(),
        );
        request.compress()
    };
    let (old, new) = (body("old", then)?, body("new", now)?);
    let old_fails =
        || matches!(receiver.send(&old), ReceiverResponse::ServerError(same, _) if same == status);
    let new_passes = || matches!(receiver.send(&new), ReceiverResponse::Accepted);
    Ok(old_fails() && (0..2).all(|_| new_passes() && old_fails()))
}
