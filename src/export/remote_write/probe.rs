//! Requests that carry no statistics, and only find out what a receiver objects to.

use super::receiver::{Answer, Problem, Receiver};
use super::wire::WriteRequest;
use crate::error::Result;

const METRIC: &str = "brokerstats_remote_write_probe";

/// Fails unless the receiver is up and lets this sender in, as a request without samples shows.
pub(super) fn check_access(receiver: &Receiver) -> Result<(), Problem> {
    match receiver.send(&WriteRequest::default().compress()?) {
        Answer::Barred(problem) | Answer::Failed(problem) | Answer::ServerError(_, problem) => {
            Err(problem)
        }
        Answer::Accepted | Answer::Refused(..) => Ok(()),
    }
}

/// Whether it is their age for which the receiver answers `status` to samples from `then`.
///
/// Two samples that differ in little but their time are sent by turns, so that a receiver which
/// fails now and then is not taken for one that refuses. Both are stale markers, which no query
/// shows. The present one goes only after the old one has failed, because accepting it may move
/// the receiver's limit on age forward.
pub(super) fn refuses_for_age(
    receiver: &Receiver,
    status: u16,
    then: i64,
    now: i64,
) -> Result<bool> {
    let body = |age, unix| {
        let mut request = WriteRequest::default();
        request.add(
            vec![("__name__", METRIC), ("age", age)],
            [(unix, None)].into_iter(),
        );
        request.compress()
    };
    let (old, new) = (body("old", then)?, body("new", now)?);
    let old_fails =
        || matches!(receiver.send(&old), Answer::ServerError(same, _) if same == status);
    let new_passes = || matches!(receiver.send(&new), Answer::Accepted);
    Ok(old_fails() && (0..2).all(|_| new_passes() && old_fails()))
}
