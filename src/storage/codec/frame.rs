//! The encoding of a frame: what a block of 256 series got in one slot. A frame is rewritten at
//! every flush, so its encoding is built for speed.

use super::{Malformed, varint};
use crate::model::Point;

/// Appends `entries`, whose offsets must be strictly ascending.
pub(crate) fn encode(entries: impl IntoIterator<Item = (u8, Point)>, out: &mut Vec<u8>) {
    let mut next = 0;
    for (offset, point) in entries {
        let gap = offset.wrapping_sub(next);
        let sum_is_times = point.sum == point.times;
        varint::put(u64::from(gap) << 1 | u64::from(sum_is_times), out);
        varint::put(point.times, out);
        if !sum_is_times {
            varint::put(point.sum, out);
        }
        next = offset.wrapping_add(1);
    }
}

/// Visits the entries in ascending order of offset.
pub(crate) fn decode(bytes: &[u8], visit: impl FnMut(u8, Point)) -> Result<(), Malformed> {
    decode_through(bytes, u8::MAX, visit)
}

/// As [`decode`], but stops before the first offset that is past `last`.
pub(crate) fn decode_through(
    mut bytes: &[u8],
    last: u8,
    mut visit: impl FnMut(u8, Point),
) -> Result<(), Malformed> {
    let mut next = 0;
    while !bytes.is_empty() {
        let head = varint::take(&mut bytes)?;
        let offset = u8::try_from(next + (head >> 1)).map_err(|_| Malformed)?;
        if offset > last {
            break;
        }
        let times = varint::take(&mut bytes)?;
        let sum = match head & 1 {
            1 => times,
            _ => varint::take(&mut bytes)?,
        };
        let point = Point::new(sum, times);
        if point.is_idle() {
            return Err(Malformed);
        }
        visit(offset, point);
        next = u64::from(offset) + 1;
    }
    Ok(())
}
