//! Hashes and compares the name of a row without following a pointer, where the name is short.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;

use super::Row;
use super::shards::ShortHash;
use crate::model::stats::Call;

/// Two words hold a name of up to this length whole.
const INLINE_BYTES: usize = 16;
/// So many words of the middles lie in a row itself. They hold a topic and a group of 40 bytes each.
const WORDS_IN_ROW: usize = 4;
/// Lengths are capped at this to fit in 12 bits. No valid name is this long, so a capped length
/// matches no row.
const LONGEST: usize = 0xfff;

/// A row's name in five words. Only the middle of a part that is longer than `INLINE_BYTES` is left
/// out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ends {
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

/// Visits words that together hold the bytes which [`ends`] leaves out of a part. They may overlap,
/// which spares a loop over single bytes and a call of `memcmp`.
#[inline(always)]
fn each_middle_word(part: &str, mut visit: impl FnMut(u128)) {
    let bytes = part.as_bytes();
    let Some(last) = bytes.last_chunk().filter(|_| bytes.len() > INLINE_BYTES) else {
        return;
    };
    visit(u128::from_le_bytes(*last));
    // The first word is read outside the loop, since few names need more than these two.
    let Some((word, mut rest)) = bytes[INLINE_BYTES / 2..].split_first_chunk() else {
        return;
    };
    visit(u128::from_le_bytes(*word));
    while let Some((word, later @ [_, ..])) = rest.split_first_chunk() {
        visit(u128::from_le_bytes(*word));
        rest = later;
    }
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
    pub fn is_long(&self) -> bool {
        self.row.first.len().max(self.row.second.len()) > INLINE_BYTES
    }

    #[inline(always)]
    fn each_middle_word(&self, mut visit: impl FnMut(u128)) {
        each_middle_word(self.row.first, &mut visit);
        each_middle_word(self.row.second, visit);
    }

    #[inline(always)]
    pub fn hash(&self, seed: &RandomState) -> ShortHash {
        let Ends {
            first,
            second,
            rest,
        } = self.ends;
        // Each word is hashed by itself, so that the processor can work on several at once.
        let mut middles = 0_u64;
        self.each_middle_word(|word| middles = middles.rotate_left(23) ^ seed.hash_one(word));
        let mut hasher = seed.build_hasher();
        if self.row.call != Call::Put {
            hasher.write_u64(second[0]);
            hasher.write_u64(second[1]);
        }
        hasher.write_u64(first[0] ^ middles);
        hasher.write_u64(first[1].wrapping_add(rest));
        ShortHash(hasher.finish() as u32)
    }
}

/// The name of a row, as its table keeps it.
pub(super) trait RowName {
    fn new(name: &Fingerprint<'_>) -> Self;
    fn is(&self, name: &Fingerprint<'_>) -> bool;
}

/// The whole of a name that is not long.
impl RowName for Ends {
    fn new(name: &Fingerprint<'_>) -> Self {
        name.ends
    }

    #[inline(always)]
    fn is(&self, name: &Fingerprint<'_>) -> bool {
        let theirs = &name.ends;
        // This compares all five words with one branch. A derived `==` would first write them to
        // memory.
        let difference = (self.first[0] ^ theirs.first[0])
            | (self.first[1] ^ theirs.first[1])
            | (self.second[0] ^ theirs.second[0])
            | (self.second[1] ^ theirs.second[1])
            | (self.rest ^ theirs.rest);
        difference == 0
    }
}

#[derive(Debug)]
#[repr(C)]
pub(super) struct LongName {
    further_words: Box<[u128]>,
    /// Bytes need no alignment, where a `u128` would pad the row.
    words: [[u8; 16]; WORDS_IN_ROW],
    ends: Ends,
}

impl RowName for LongName {
    fn new(name: &Fingerprint<'_>) -> Self {
        let mut words = Vec::new();
        name.each_middle_word(|word| words.push(word));
        let mut words = words.into_iter();
        Self {
            words: std::array::from_fn(|_| words.next().unwrap_or(0).to_le_bytes()),
            further_words: words.collect(),
            ends: name.ends,
        }
    }

    #[inline(always)]
    fn is(&self, name: &Fingerprint<'_>) -> bool {
        let (mut at, mut difference) = (0, 0);
        name.each_middle_word(|word| {
            difference |= match self.words.get(at) {
                Some(held) => u128::from_le_bytes(*held) ^ word,
                None => (self.further_words.get(at - WORDS_IN_ROW)).map_or(1, |held| held ^ word),
            };
            at += 1;
        });
        self.ends.is(name) && difference == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_or_in_length_are_different_rows() {
        let mut parts = Vec::new();
        for length in (0..=26).chain(39..=42).chain(56..=57) {
            parts.push("a".repeat(length));
            parts.extend((0..length).map(|at| "a".repeat(at) + "b" + &"a".repeat(length - at - 1)));
        }
        let long = "a".repeat(50);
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
            let name = LongName::new(row);
            let equal: Vec<_> = (0..rows.len())
                .filter(|other| name.is(&rows[*other]))
                .collect();
            assert_eq!(equal, [index], "{row:?}");
            assert!(!name.is(&Fingerprint::of(row.row.in_queue(1))));
        }
    }
}
