//! Gets a stored request to the receiver: whole if it will take it, and otherwise all of it that it
//! will take.

use std::collections::BTreeSet;

use super::parts::Parts;
use super::probe::{check_access, refuses_for_age};
use super::receiver::{Answer, Problem, Receiver};
use super::refusal::Refusal;

/// A 5xx is taken for a passing fault this many times before the samples are suspected.
const TRUSTED_SERVER_ERRORS: u32 = 3;

#[derive(Debug)]
pub(super) struct Delivery {
    pub receiver: Receiver,
    /// What is left of the request under way, once it has had to be divided.
    parts: Option<Parts>,
    /// Whether the receiver turns down even a request without samples.
    is_barred: bool,
    /// The 5xx answers since a request was last accepted.
    server_errors: u32,
    /// Whether, after the last of those, a request without samples passed.
    was_up: bool,
    /// The latest time that was too old, among the minutes under way. It spares their other
    /// requests the search for that limit.
    too_old_ms: Option<i64>,
}

/// What one attempt achieved.
#[derive(Debug)]
pub(super) enum Progress {
    Accepted,
    /// Nothing is lost: the samples go again in parts, or the receiver has them already.
    Divided,
    /// The samples of these times are given up.
    Skipped(BTreeSet<i64>, Problem),
}

impl Delivery {
    pub fn new(receiver: Receiver) -> Self {
        Self {
            receiver,
            parts: None,
            is_barred: false,
            server_errors: 0,
            was_up: false,
            too_old_ms: None,
        }
    }

    /// Forgets what was learnt about earlier minutes, which a step of the clock may have undone.
    pub fn begin_minutes(&mut self) {
        self.too_old_ms = None;
    }

    /// After a successful attempt, whether the same request needs another.
    pub fn is_unfinished(&self) -> bool {
        self.parts.is_some()
    }

    /// Sends `request`, or its next part. After an error, the same samples are to be sent again.
    pub fn attempt(&mut self, request: &[u8], now: i64) -> Result<Progress, Problem> {
        if self.is_barred {
            self.check_access()?;
        }
        if let (None, Some(too_old_ms)) = (&self.parts, self.too_old_ms) {
            self.parts(request).split_at(too_old_ms);
        }
        let answer = match &self.parts {
            Some(parts) => self.receiver.send(&parts.body()?),
            None => self.receiver.send(request),
        };
        let progress = match answer {
            Answer::Accepted => {
                (self.server_errors, self.was_up) = (0, false);
                self.parts.iter_mut().for_each(Parts::pop);
                Progress::Accepted
            }
            Answer::Failed(problem) => return Err(problem),
            Answer::ServerError(status, problem) => {
                if !self.is_about_age(request, status, now)? {
                    return Err(problem);
                }
                self.refuse(request, Refusal::TooOld, problem)
            }
            Answer::Barred(problem) => {
                self.check_access()?;
                self.refuse(request, Refusal::Other, problem)
            }
            Answer::Refused(refusal, problem) => self.refuse(request, refusal, problem),
        };
        self.parts.take_if(|parts| parts.is_empty());
        Ok(progress)
    }

    fn parts(&mut self, request: &[u8]) -> &mut Parts {
        self.parts.get_or_insert_with(|| Parts::new(request))
    }

    fn refuse(&mut self, request: &[u8], refusal: Refusal, problem: Problem) -> Progress {
        let times = self.parts(request).times_ms();
        if refusal == Refusal::TooOld && times.last().copied() <= self.too_old_ms {
            self.parts(request).pop();
            return Progress::Skipped(times, problem);
        }
        let Some(lost_ms) = self.parts(request).refuse(refusal) else {
            return Progress::Divided;
        };
        if refusal == Refusal::TooOld {
            self.too_old_ms = Some(lost_ms);
        }
        Progress::Skipped([lost_ms].into(), problem)
    }

    /// A 4xx must not be retried, but a wrong token or path should not cost the backlog either.
    /// A request without samples tells whether it is they that the receiver objects to.
    fn check_access(&mut self) -> Result<(), Problem> {
        let outcome = check_access(&self.receiver);
        self.is_barred = outcome.is_err();
        outcome
    }

    /// Whether a 5xx that does not say so is a refusal of old samples, which no retry would mend.
    fn is_about_age(&mut self, request: &[u8], status: u16, now: i64) -> Result<bool, Problem> {
        let times = match &self.parts {
            Some(parts) => parts.times_ms(),
            None => Parts::new(request).times_ms(),
        };
        let Some((&oldest_ms, &newest_ms)) = times.first().zip(times.last()) else {
            return Ok(false);
        };
        if Some(newest_ms) <= self.too_old_ms {
            return Ok(true);
        }
        self.server_errors = self.server_errors.saturating_add(1);
        if self.server_errors <= TRUSTED_SERVER_ERRORS {
            return Ok(false);
        }
        // The receiver must be up both before and after the failure, or it has merely been down.
        let is_up = check_access(&self.receiver).is_ok();
        let was_up = std::mem::replace(&mut self.was_up, is_up);
        Ok(was_up && is_up && refuses_for_age(&self.receiver, status, oldest_ms / 1_000, now)?)
    }
}
