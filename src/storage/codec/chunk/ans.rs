//! The entropy coder: range asymmetric numeral systems (rANS), which decodes without dividing.
//!
//! The state starts at 1 rather than at its usual lower bound, and is stored without leading
//! zeros, so a stream of a few symbols takes a few bytes.

use super::tables::{Distribution, ESCAPE, PRECISION};
use crate::storage::codec::Malformed;

const EMPTY: u64 = 1;
/// The most raw bits that one step moves.
const STEP_BITS: u32 = 32;

/// Takes fields in the order in which a [`RansReader`] will ask for them.
pub(super) trait Sink {
    /// Narrows to `start..start + len` out of 2^`precision`.
    fn step(&mut self, start: u32, len: u16, precision: u32);

    /// A symbol that `table` has, or the escape.
    #[inline]
    fn symbol(&mut self, table: &Distribution, symbol: usize) {
        let share = table.shares[symbol];
        self.step(share.start.into(), share.len, PRECISION);
    }

    /// The low `count` bits of `value`.
    #[inline]
    fn bits(&mut self, mut value: u64, mut count: u32) {
        if count > STEP_BITS {
            self.step(value as u32, 1, STEP_BITS);
            (value, count) = (value >> STEP_BITS, count - STEP_BITS);
        }
        if count > 0 {
            self.step((value & mask(count)) as u32, 1, count);
        }
    }

    /// Any value: its bit length, then the bits under its top one.
    #[inline]
    fn number(&mut self, lengths: &Distribution, value: u64) {
        let length = bit_length(value);
        if lengths.has(length.into()) {
            self.symbol(lengths, length as usize);
        } else {
            self.symbol(lengths, ESCAPE);
            self.bits(u64::from(length - 1), 6);
        }
        self.bits(value, length.saturating_sub(1));
    }
}

/// Encodes fields. It collects the steps first, because rANS encodes them from last to first.
pub(super) struct RansWriter(Vec<(u32, u16, u8)>);

impl Sink for RansWriter {
    #[inline]
    fn step(&mut self, start: u32, len: u16, precision: u32) {
        self.0.push((start, len, precision as u8));
    }
}

impl RansWriter {
    pub fn new() -> Self {
        // Two steps for each value of two full columns.
        Self(Vec::with_capacity(4 * super::slot_set::SLOTS))
    }

    pub fn finish(self, out: &mut Vec<u8>) {
        let begin = out.len();
        let mut state = EMPTY;
        for &(start, len, precision) in self.0.iter().rev() {
            let (len, precision) = (u64::from(len), u32::from(precision));
            // Raw bits have a length of 1, and are common enough to be worth skipping the division.
            let quotient = if len < 2 { state } else { state / len };
            // Sheds the fewest bytes that keep the next state within 64 bits.
            let shed = (precision + 7).saturating_sub(quotient.leading_zeros()) / 8;
            out.extend_from_slice(&(state as u32).to_le_bytes());
            out.truncate(out.len() - 4 + shed as usize);
            let (kept, quotient) = (state >> (8 * shed), quotient >> (8 * shed));
            state = (quotient << precision) + (kept - quotient * len) + u64::from(start);
        }
        out.extend_from_slice(&state.to_le_bytes()[..bit_length(state).div_ceil(8) as usize]);
        out[begin..].reverse();
    }
}

/// Adds up what a [`RansWriter`] would spend, in eighths of a bit.
#[derive(Default)]
pub(super) struct Cost(pub u32);

impl Sink for Cost {
    #[inline]
    fn step(&mut self, _start: u32, len: u16, precision: u32) {
        const LOG2: [u8; 1 << PRECISION] = {
            let (mut logs, mut len) = ([0; 1 << PRECISION], 1);
            while len < logs.len() {
                logs[len] = log2_eighths(len as u64) as u8;
                len += 1;
            }
            logs
        };
        self.0 += 8 * precision - u32::from(LOG2[usize::from(len) % LOG2.len()]);
    }
}

/// Decodes fields. Any bytes yield some value, and only [`RansReader::finish`] tells whether the
/// bytes were a valid stream.
#[derive(Clone, Copy)]
pub(super) struct RansReader<'a> {
    state: u64,
    bytes: &'a [u8],
}

impl<'a> RansReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let [first @ 1..=u8::MAX, bytes @ ..] = bytes else {
            return Err(Malformed);
        };
        let mut reader = Self { state: 0, bytes };
        reader.refill(u64::from(*first));
        Ok(reader)
    }

    #[inline(always)]
    pub fn symbol(&mut self, table: &Distribution) -> usize {
        let at = self.state & mask(PRECISION);
        let symbol = usize::from(table.owners[at as usize]) % table.shares.len();
        let share = table.shares[symbol];
        let within = at - u64::from(share.start);
        self.refill((self.state >> PRECISION) * u64::from(share.len) + within);
        symbol
    }

    /// Reads `count` bits.
    #[inline(always)]
    pub fn bits(&mut self, count: u32) -> u64 {
        if count > STEP_BITS {
            self.step(STEP_BITS) | self.step(count - STEP_BITS) << STEP_BITS
        } else {
            self.step(count)
        }
    }

    #[inline(always)]
    pub fn number(&mut self, lengths: &Distribution) -> u64 {
        let length = match self.symbol(lengths) {
            ESCAPE => self.bits(6) as u32 + 1,
            length => length as u32,
        };
        match length.checked_sub(1) {
            Some(low) => 1 << low | self.bits(low),
            None => 0,
        }
    }

    pub fn finish(self) -> Result<(), Malformed> {
        let spent = self.state == EMPTY && self.bytes.is_empty();
        spent.then_some(()).ok_or(Malformed)
    }

    #[inline(always)]
    fn step(&mut self, count: u32) -> u64 {
        let value = self.state & mask(count);
        self.refill(self.state >> count);
        value
    }

    /// Sets the state, and shifts bytes in while its top byte is zero.
    #[inline(always)]
    fn refill(&mut self, mut state: u64) {
        if let Some(&word) = self.bytes.first_chunk::<8>() {
            // How many bytes are due is unpredictable, so this path has no branch.
            let room = (state | 1).leading_zeros() & 56;
            state = state << room | u64::from_be_bytes(word) >> 1 >> (63 - room);
            self.bytes = &self.bytes[room as usize / 8..];
        } else {
            while state >> 56 == 0
                && let Some(&byte) = self.bytes.split_off_first()
            {
                state = state << 8 | u64::from(byte);
            }
        }
        self.state = state;
    }
}

pub(super) fn bit_length(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// 8 × log2(`value`), rounded down; 0 for 0.
pub(super) const fn log2_eighths(value: u64) -> u32 {
    let Some(whole) = value.checked_ilog2() else {
        return 0;
    };
    let dropped = whole.saturating_sub(15);
    8 * dropped + ((value >> dropped) as u128).pow(8).ilog2()
}

fn mask(bits: u32) -> u64 {
    (1 << bits) - 1
}
