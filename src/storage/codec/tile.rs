//! The encoding of a tile: the chunks of neighbouring series for one period, packed to fill a page.

use std::{iter, mem};

use super::{Malformed, varint};

const PAGE: usize = 4096;
/// What a redb leaf with one entry takes: its header, and the offsets of the key's and value's
/// ends.
const LEAF_OVERHEAD: usize = 4 + 4 + 4;
const KEY: usize = 12;
/// The codec byte and the checksum.
const ENVELOPE: usize = 5;

/// The longest tile that fits one page. One byte more and redb allocates two.
pub(crate) const CAPACITY: usize = PAGE - LEAF_OVERHEAD - KEY - ENVELOPE;

/// Collects chunks into a tile.
#[derive(Debug, Default)]
pub(crate) struct TileBuilder {
    bytes: Vec<u8>,
    last: Option<u32>,
}

impl TileBuilder {
    /// Whether the tile would stay within [`CAPACITY`]. An empty tile takes any chunk.
    pub fn fits(&self, n: u32, chunk: &[u8]) -> bool {
        let header: usize = self.header(n, chunk).map(varint::len).sum();
        self.last.is_none() || self.bytes.len() + header + chunk.len() <= CAPACITY
    }

    /// Adds the chunk of series `n`, which must be above every `n` in the tile.
    pub fn push(&mut self, n: u32, chunk: &[u8]) {
        debug_assert!(self.last < Some(n));
        for field in self.header(n, chunk) {
            varint::put(field, &mut self.bytes);
        }
        self.bytes.extend_from_slice(chunk);
        self.last = Some(n);
    }

    /// Returns the tile's last series number and its bytes, unless it is empty, and starts a new
    /// tile.
    pub fn finish(&mut self) -> Option<(u32, Vec<u8>)> {
        Some((self.last.take()?, mem::take(&mut self.bytes)))
    }

    /// The varints before a chunk: its length and a flag, and then how many series were skipped, if
    /// any.
    fn header(&self, n: u32, chunk: &[u8]) -> impl Iterator<Item = u64> + use<> {
        let next = self.last.map_or(0, |last| last.wrapping_add(1));
        let gap = u64::from(n.wrapping_sub(next)).checked_sub(1);
        iter::once((chunk.len() as u64) << 1 | u64::from(gap.is_some())).chain(gap)
    }
}

/// The number and the chunk of each series in a tile, in ascending order. It ends after an error.
pub(crate) fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = Result<(u32, &[u8]), Malformed>> {
    let mut next = 0;
    iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let entry = take_entry(&mut bytes, next);
        match entry {
            Ok((n, _)) => next = u64::from(n) + 1,
            Err(Malformed) => bytes = &[],
        }
        Some(entry)
    })
}

#[inline]
fn take_entry<'a>(bytes: &mut &'a [u8], next: u64) -> Result<(u32, &'a [u8]), Malformed> {
    let head = varint::take(bytes)?;
    let n = match head & 1 {
        1 => varint::take(bytes)?.saturating_add(next + 1),
        _ => next,
    };
    let n = u32::try_from(n).map_err(|_| Malformed)?;
    let len = usize::try_from(head >> 1).map_err(|_| Malformed)?;
    Ok((n, bytes.split_off(..len).ok_or(Malformed)?))
}
