//! A column of values: a model that predicts each one, then how far off each prediction is.
//!
//! All arithmetic on values wraps, so a poor model costs bits but never loses anything.

use super::ans::{RansReader, Sink};
use super::slot_set::SLOTS;
use super::tables::{self, ANY_LENGTH, BELL, Distribution, ESCAPE, HEAVY_LENGTH, POISSON};
use crate::storage::codec::Malformed;

/// How many fractional bits the centre has when it is a ratio.
pub(super) const FRACTION: u32 = 16;
const SPREAD_BITS: u32 = 7;
pub(super) const MAX_SPREAD: u32 = (1 << SPREAD_BITS) - 1;
const POISSON_BITS: u32 = POISSON.len().ilog2();

/// What a value is expected to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    /// Nothing is expected: values are stored as they are, without a sign.
    Zero,
    /// Each value is expected to equal the model's centre.
    Flat,
    /// Each value is expected to equal the value before it, and the first to equal the centre.
    Previous,
    /// Each sum is expected to equal its slot's `times`.
    Times,
    /// Each sum is expected to be its slot's `times` multiplied by the centre. The noise grows with
    /// the square root of `times`.
    Ratio,
}

/// How values stray from what is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Noise {
    /// Every value is exactly as expected.
    Exact,
    /// The values are small counts of independent events.
    Poisson,
    /// The values stray by about the model's spread.
    Bell,
    /// The values stray by about the spread, and often by orders of magnitude more.
    Heavy,
}

/// The models that can be stored. Those that need `times` come last.
const KINDS: [(Basis, Noise); 11] = [
    (Basis::Zero, Noise::Poisson),
    (Basis::Zero, Noise::Heavy),
    (Basis::Flat, Noise::Exact),
    (Basis::Flat, Noise::Bell),
    (Basis::Previous, Noise::Bell),
    (Basis::Flat, Noise::Heavy),
    (Basis::Previous, Noise::Heavy),
    (Basis::Times, Noise::Exact),
    (Basis::Ratio, Noise::Exact),
    (Basis::Ratio, Noise::Bell),
    (Basis::Ratio, Noise::Heavy),
];

/// Predicts the values of a column. A *residual* is the difference between a value and its
/// prediction.
#[derive(Clone, Copy, Debug)]
pub(super) struct Model {
    pub basis: Basis,
    pub noise: Noise,
    /// The residuals' scale in half octaves, or which Poisson table.
    pub spread: u32,
    /// The typical value or ratio. It has no bits set below [`Model::grain`].
    pub centre: u64,
}

impl Model {
    /// Writes the model and `values`. A column of sums comes with its slots' `times`.
    pub fn write(self, values: &[u64], times: Option<&[u64]>, sink: &mut impl Sink) {
        let kind = KINDS.iter().take_while(|&&k| k != (self.basis, self.noise));
        sink.symbol(kinds(times), kind.count());
        sink.bits(self.spread.into(), self.spread_bits());
        if self.has_centre() {
            sink.number(&ANY_LENGTH, self.centre >> self.grain(values.len(), times));
        }
        match self.noise {
            Noise::Exact => {}
            Noise::Poisson => {
                for &value in values {
                    write_symbol(&POISSON[self.spread as usize], value, sink);
                }
            }
            Noise::Bell => self.residuals(values, times, |residual, level| {
                let (table, shift) = bell(level);
                write_symbol(table, residual >> shift, sink);
                sink.bits(residual, shift);
            }),
            Noise::Heavy => self.residuals(values, times, |residual, level| {
                let shift = heavy_shift(level);
                sink.number(&HEAVY_LENGTH, residual >> shift);
                sink.bits(residual, shift);
            }),
        }
    }

    /// Visits each value's residual, and its expected scale in quarter octaves.
    #[inline(always)]
    pub fn residuals(self, values: &[u64], times: Option<&[u64]>, mut visit: impl FnMut(u64, u32)) {
        let mut previous = self.centre;
        for (&value, &times) in values.iter().zip(times.unwrap_or(&[0; SLOTS])) {
            let (expected, level) = self.predict(previous, times);
            let error = value.wrapping_sub(expected) as i64;
            let residual = match self.basis {
                Basis::Zero => value,
                _ => (error << 1 ^ error >> 63) as u64,
            };
            visit(residual, level);
            previous = value;
        }
    }

    /// The inverse of [`Model::residuals`].
    #[inline(always)]
    fn restore(self, values: &mut [u64], times: Option<&[u64]>, mut next: impl FnMut(u32) -> u64) {
        let mut previous = self.centre;
        for (value, &times) in values.iter_mut().zip(times.unwrap_or(&[0; SLOTS])) {
            let (expected, level) = self.predict(previous, times);
            let residual = next(level);
            *value = match self.basis {
                Basis::Zero => residual,
                _ => expected.wrapping_add(residual >> 1 ^ (residual & 1).wrapping_neg()),
            };
            previous = *value;
        }
    }

    /// The expected value, and the expected scale of its residual in quarter octaves.
    #[inline(always)]
    fn predict(self, previous: u64, times: u64) -> (u64, u32) {
        let level = 2 * self.spread;
        match self.basis {
            Basis::Zero => (0, level),
            Basis::Flat => (self.centre, level),
            Basis::Previous => (previous, level),
            Basis::Times => (times, level),
            Basis::Ratio => {
                let product = u128::from(self.centre) * u128::from(times);
                let expected = (product + (1 << (FRACTION - 1))) >> FRACTION;
                (expected as u64, level + weight(times).pow(2).ilog2())
            }
        }
    }

    /// How many low bits of the centre go unstored. A mean is only known to within its standard
    /// error, so finer bits would cost more than they save.
    pub fn grain(self, len: usize, times: Option<&[u64]>) -> u32 {
        let (fraction, samples) = match (self.basis, times) {
            (Basis::Ratio, Some(times)) => (FRACTION, times.iter().map(|&t| weight(t)).sum()),
            _ => (0, len as u64),
        };
        if self.noise == Noise::Exact {
            return fraction;
        }
        let half_octaves = (2 * fraction + self.spread).saturating_sub((samples | 1).ilog2() + 3);
        (half_octaves / 2).min(63)
    }

    fn spread_bits(self) -> u32 {
        match self.noise {
            Noise::Exact => 0,
            Noise::Poisson => POISSON_BITS,
            Noise::Bell | Noise::Heavy => SPREAD_BITS,
        }
    }

    fn has_centre(self) -> bool {
        !matches!(self.basis, Basis::Zero | Basis::Times)
    }
}

/// Fills `values` from a column that [`Model::write`] wrote.
pub(super) fn read(
    source: &mut RansReader,
    values: &mut [u64],
    times: Option<&[u64]>,
) -> Result<(), Malformed> {
    // A local copy stays in registers.
    let mut reader = *source;
    let &(basis, noise) = KINDS.get(reader.symbol(kinds(times))).ok_or(Malformed)?;
    let mut model = Model {
        basis,
        noise,
        spread: 0,
        centre: 0,
    };
    model.spread = reader.bits(model.spread_bits()) as u32;
    if model.has_centre() {
        model.centre = reader.number(&ANY_LENGTH) << model.grain(values.len(), times);
    }
    match noise {
        Noise::Exact => model.restore(values, times, |_| 0),
        Noise::Poisson => {
            let table = &POISSON[model.spread as usize];
            values.fill_with(|| read_symbol(table, &mut reader));
        }
        Noise::Bell => model.restore(values, times, |level| {
            let (table, shift) = bell(level);
            read_symbol(table, &mut reader) << shift | reader.bits(shift)
        }),
        Noise::Heavy => model.restore(values, times, |level| {
            let shift = heavy_shift(level);
            reader.number(&HEAVY_LENGTH) << shift | reader.bits(shift)
        }),
    }
    *source = reader;
    Ok(())
}

#[inline(always)]
fn write_symbol(table: &Distribution, value: u64, sink: &mut impl Sink) {
    if table.has(value) {
        sink.symbol(table, value as usize);
    } else {
        sink.symbol(table, ESCAPE);
        sink.number(&ANY_LENGTH, value);
    }
}

#[inline(always)]
fn read_symbol(table: &Distribution, reader: &mut RansReader) -> u64 {
    match reader.symbol(table) {
        ESCAPE => reader.number(&ANY_LENGTH),
        symbol => symbol as u64,
    }
}

fn kinds(times: Option<&[u64]>) -> &'static Distribution {
    match times {
        None => &tables::TIMES_KIND,
        Some(_) => &tables::SUM_KIND,
    }
}

/// The distribution for residuals of a scale, and how many of their low bits are stored raw. Scales
/// past the widest distribution reuse the last octave, with more raw bits.
fn bell(level: u32) -> (&'static Distribution, u32) {
    let shift = (level / 4).saturating_sub(4);
    (&BELL[(level - 4 * shift) as usize], shift.min(63))
}

fn heavy_shift(level: u32) -> u32 {
    (level / 4).saturating_sub(3).min(63)
}

/// `times`, bounded so that neither its square nor a column's total overflows.
fn weight(times: u64) -> u64 {
    times.clamp(1, u32::MAX.into())
}
