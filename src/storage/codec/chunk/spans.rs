//! Which slots a chunk covers. They are stored as *edges*: the slots at which covering starts or
//! stops.

use super::ans::{RansReader, Sink};
use super::slot_set::{SLOTS, below, slots};
use super::tables::{EDGE_COUNT, ESCAPE};
use crate::model::Point;
use crate::storage::codec::Malformed;

/// Where a span ends unless the chunk says otherwise: most chunks are an hour of minutes.
const USUAL_END: usize = 60;
/// An idle slot inside a span costs about 1.4 bits per call expected in it, and an edge about
/// 6 bits. So a gap is worth an edge once this many calls were expected in it.
const CALLS_PER_EDGE: u64 = 4;

/// Chooses the slots to cover: the `active` slots, and each gap that is cheaper to store as zeros
/// than to skip.
pub(super) fn cover(active: u64, points: &[(u8, Point)]) -> u64 {
    let count = |point: Point| match point.times {
        0 => point.sum.min(256),
        times => times.min(256),
    };
    let total: u64 = points.iter().map(|&(_, point)| count(point)).sum();
    let len = points.len() as u64;
    // `mean` and `rate` are calls per slot, in 64ths. Active slots with the mean m come from a
    // Poisson rate near m - 1/m.
    let mean = (total * 64).checked_div(len).unwrap_or(0).max(64);
    let rate = (mean - 64 * 64 / mean).max(len);
    let worth_skipping = |gap: usize, edges| gap as u64 * rate >= edges * CALLS_PER_EDGE * 64;

    let (mut covered, mut next) = (active, 0);
    for start in slots(active & !(active << 1)) {
        if !worth_skipping(start - next, if next == 0 { 1 } else { 2 }) {
            covered |= below(start) & !below(next);
        }
        next = start + (active >> start).trailing_ones() as usize;
    }
    if next < USUAL_END && !worth_skipping(USUAL_END - next, 1) {
        covered |= below(USUAL_END) & !below(next);
    }
    covered
}

pub(super) fn write(covered: u64, sink: &mut impl Sink) {
    // Bit i says that slot i + 1 differs from slot i.
    let mut edges = covered ^ covered >> 1;
    if edges >> (USUAL_END - 1) == 1 {
        edges &= below(USUAL_END - 1);
    }
    if !EDGE_COUNT.has(edges.count_ones().into()) {
        sink.symbol(&EDGE_COUNT, ESCAPE);
        return sink.bits(covered, u64::BITS);
    }
    sink.symbol(&EDGE_COUNT, edges.count_ones() as usize);
    sink.bits(covered, 1);
    let mut at = 0;
    for edge in slots(edges) {
        sink.bits((edge - at) as u64, width(at));
        at = edge + 1;
    }
}

pub(super) fn read(reader: &mut RansReader) -> Result<u64, Malformed> {
    let edges = match reader.symbol(&EDGE_COUNT) {
        ESCAPE => return Ok(reader.bits(u64::BITS)),
        edges => edges,
    };
    let mut inside = reader.bits(1) == 1;
    let (mut covered, mut at) = (0, 0);
    for _ in 0..edges {
        let end = at + 1 + reader.bits(width(at)) as usize;
        if end > SLOTS {
            return Err(Malformed);
        }
        if inside {
            covered |= below(end) & !below(at);
        }
        (inside, at) = (!inside, end);
    }
    match inside {
        false => Ok(covered),
        true if at < USUAL_END => Ok(covered | below(USUAL_END) & !below(at)),
        true => Err(Malformed),
    }
}

/// The bits needed for the length, less one, of any run that starts at slot `at`.
fn width(at: usize) -> u32 {
    usize::BITS - (SLOTS - 1).saturating_sub(at).leading_zeros()
}
