//! Hashes and compares the name of a row without following a pointer, where the name is short.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use super::Row;
use super::shards::ShortHash;
use crate::model::stats::Call;

/// Two words hold a name of up to this length whole.
const INLINE_BYTES: usize = 16;
/// Lengths are capped at this to fit in 12 bits. No valid name is this long, so a capped length
/// matches no row.
const LONGEST: usize = 0xfff;

/// A row's name in five words. Only the middle of a part that is longer than `INLINE_BYTES` is left
/// out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Ends {
    first: [u64; 2],
    second: [u64; 2],
    /// Both lengths, the call and the queue.
    rest: u64,
}

/// The name of a row, read once for both hashing and comparing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fingerprint<'a> {
    ends: Ends,
    row: Row<'a>,
}

/// A part's first and last bytes. In a short part the two overlap, but with the length they still
/// identify the part.
#[inline(always)]
fn ends(part: &str) -> [u64; 2] {
    let bytes = part.as_bytes();
    if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return [*head, *tail].map(u64::from_le_bytes);
    }
    if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return [*head, *tail].map(|half| u32::from_le_bytes(half).into());
    }
    match bytes {
        [] => [0, 0],
        [only] => [u64::from(*only), 0],
        [head, .., tail] => [
            u64::from(*head),
            u64::from_le_bytes([bytes[1], *tail, 0, 0, 0, 0, 0, 0]),
        ],
    }
}

/// The bytes of a part that [`ends`] leaves out.
#[inline(always)]
fn middle(part: &str) -> &[u8] {
    let half = INLINE_BYTES / 2;
    part.as_bytes()
        .get(half..part.len().saturating_sub(half))
        .unwrap_or_default()
}

impl<'a> Fingerprint<'a> {
    #[inline(always)]
    pub fn of(row: Row<'a>) -> Self {
        let lengths = row.first.len().min(LONGEST) | row.second.len().min(LONGEST) << 12;
        let ends = Ends {
            first: ends(row.first),
            second: ends(row.second),
            rest: lengths as u64
                | (row.call as u64) << 24
                | u64::from(row.queue.cast_unsigned()) << 32,
        };
        Self { ends, row }
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        self.row.first.len().max(self.row.second.len()) > INLINE_BYTES
    }

    #[inline(always)]
    pub fn hash(&self, seed: &RandomState) -> ShortHash {
        let Ends {
            first,
            second,
            rest,
        } = self.ends;
        let mut hasher = seed.build_hasher();
        if self.is_long() {
            for middle in [self.row.first, self.row.second].map(middle) {
                if !middle.is_empty() {
                    hasher.write(middle);
                }
            }
        }
        if self.row.call != Call::Put {
            hasher.write_u64(second[0]);
            hasher.write_u64(second[1]);
        }
        hasher.write_u64(first[0]);
        hasher.write_u64(first[1].wrapping_add(rest));
        ShortHash(hasher.finish() as u32)
    }
}

/// The name of a row, as its table keeps it.
#[derive(Clone, Debug)]
pub(super) struct RowName {
    ends: Ends,
    middles: Box<[u8]>,
}

impl RowName {
    pub fn new(name: &Fingerprint<'_>) -> Self {
        Self {
            ends: name.ends,
            middles: [name.row.first, name.row.second]
                .map(middle)
                .concat()
                .into(),
        }
    }

    #[inline(always)]
    pub fn is(&self, name: &Fingerprint<'_>) -> bool {
        let (ours, theirs) = (&self.ends, &name.ends);
        // This compares all five words with one branch. A derived `==` would first write them to
        // memory.
        let difference = (ours.first[0] ^ theirs.first[0])
            | (ours.first[1] ^ theirs.first[1])
            | (ours.second[0] ^ theirs.second[0])
            | (ours.second[1] ^ theirs.second[1])
            | (ours.rest ^ theirs.rest);
        difference == 0 && (!name.is_long() || self.has_middles(name.row.first, name.row.second))
    }

    fn has_middles(&self, first: &str, second: &str) -> bool {
        // Comparing empty slices still calls `memcmp`, on a dangling pointer, which is slow.
        let same = |held: &[u8], part: &[u8]| part.is_empty() || held == part;
        let (first, second) = (middle(first), middle(second));
        let held = self.middles.split_at_checked(first.len());
        held.is_some_and(|(head, tail)| same(head, first) && same(tail, second))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_or_in_length_are_different_rows() {
        let mut parts = Vec::new();
        for length in 0..=19 {
            parts.push("a".repeat(length));
            parts.extend((0..length).map(|at| "a".repeat(at) + "b" + &"a".repeat(length - at - 1)));
        }
        let long = "a".repeat(20);
        let rows = parts.iter().flat_map(|part| {
            [
                (part.as_str(), long.as_str()),
                (long.as_str(), part.as_str()),
                (part.as_str(), "z"),
            ]
        });
        let rows: Vec<_> = rows
            .map(|(first, second)| Fingerprint::of(Row::new(Call::Get, first, second)))
            .collect();
        for (index, row) in rows.iter().enumerate() {
            let name = RowName::new(row);
            let equal: Vec<_> = (0..rows.len())
                .filter(|other| name.is(&rows[*other]))
                .collect();
            assert_eq!(equal, [index], "{row:?}");
            assert!(!name.is(&Fingerprint::of(row.row.in_queue(1))));
        }
    }
}
