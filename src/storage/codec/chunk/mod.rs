//! The encoding of a chunk: what one series got in each slot of one period. A chunk is written once
//! and kept for long, so its encoding is built for size.
//!
//! A chunk is one entropy-coded stream of three parts: the slots that it covers (`spans`), a column
//! of their `times`, and a column of their sums. Each column names a model that predicts its
//! values, and then stores how far off each prediction is (`column`). `fit` chooses the model,
//! `tables` holds the probabilities, and `ans` turns them into bits.
//!
//! The encoding is lossless for any points, whichever model is chosen. It uses integers alone, so
//! every platform decodes the same values.

mod ans;
mod column;
mod fit;
mod slot_set;
mod spans;
mod tables;
#[cfg(test)]
mod tests;

use self::ans::{RansReader, RansWriter, Sink};
use self::column::Model;
use self::slot_set::{SLOTS, gather, slots};
use super::Malformed;
use crate::model::Point;

/// Appends `points`: at least one, in strictly ascending slots below 64.
pub(crate) fn encode(points: &[(u8, Point)], out: &mut Vec<u8>) {
    debug_assert!(points.is_sorted_by(|a, b| a.0 < b.0));
    debug_assert!(points.last().is_some_and(|p| usize::from(p.0) < SLOTS));
    let (mut times, mut sums, mut active) = ([0; SLOTS], [0; SLOTS], 0);
    for &(slot, point) in points {
        let slot = usize::from(slot) % SLOTS;
        (times[slot], sums[slot]) = (point.times, point.sum);
        active |= 1 << slot;
    }
    let covered = spans::cover(active, points);
    let uncounted = points.iter().any(|(_, point)| point.times == 0);
    let summed = if uncounted { covered } else { active };

    let mut writer = RansWriter::new();
    spans::write(covered, &mut writer);
    let mut column = times;
    let column = gather(&mut column, covered);
    write_column(column, None, &mut writer);
    if column.contains(&0) {
        // A flag says whether slots without calls have sums too. It is needed only if there is such
        // a slot.
        writer.bits(u64::from(uncounted), 1);
    }
    let times = gather(&mut times, summed);
    write_column(gather(&mut sums, summed), Some(times), &mut writer);
    writer.finish(out);
}

/// Visits the points in ascending order of slot.
pub(crate) fn decode(bytes: &[u8], mut visit: impl FnMut(u8, Point)) -> Result<(), Malformed> {
    let (mut times, mut sums) = ([0; SLOTS], [0; SLOTS]);
    let summed = read(bytes, &mut times, &mut sums)?;
    let mut outcome = Err(Malformed);
    for (slot, (sum, times)) in slots(summed).zip(sums.into_iter().zip(times)) {
        let point = Point::new(sum, times);
        if !point.is_idle() {
            visit(slot as u8, point);
            outcome = Ok(());
        }
    }
    outcome
}

/// Returns the slots that have a sum, and leaves their values at the front of each array.
fn read(bytes: &[u8], times: &mut [u64; SLOTS], sums: &mut [u64; SLOTS]) -> Result<u64, Malformed> {
    let mut reader = RansReader::new(bytes)?;
    let covered = spans::read(&mut reader)?;
    let mut len = covered.count_ones() as usize;
    column::read(&mut reader, &mut times[..len], None)?;

    let mut summed = covered;
    if times[..len].contains(&0) && reader.bits(1) == 0 {
        len = 0;
        for (index, slot) in slots(covered).enumerate() {
            let calls = times[index];
            times[len] = calls;
            len += usize::from(calls != 0);
            summed ^= u64::from(calls == 0) << slot;
        }
    }
    column::read(&mut reader, &mut sums[..len], Some(&times[..len]))?;
    reader.finish()?;
    Ok(summed)
}

fn write_column(values: &[u64], times: Option<&[u64]>, writer: &mut RansWriter) {
    Model::fit(values, times).write(values, times, writer);
}
