//! What one series got in each slot of one period.

use super::{Malformed, frame};
use crate::model::Point;

/// Appends `points`: at least one, in strictly ascending slots below 64.
pub(crate) fn encode(points: &[(u8, Point)], out: &mut Vec<u8>) {
    frame::encode(points, out);
}

/// Visits the points in ascending order of slot.
pub(crate) fn decode(bytes: &[u8], mut visit: impl FnMut(u8, Point)) -> Result<(), Malformed> {
    let mut valid = !bytes.is_empty();
    frame::decode(bytes, |slot, point| match slot {
        0..64 => visit(slot, point),
        _ => valid = false,
    })?;
    valid.then_some(()).ok_or(Malformed)
}
