//! Chooses a column's model. Decoders do not depend on how, so this may improve freely.

use super::ans::{Cost, bit_length, log2_eighths};
use super::column::{Basis, FRACTION, MAX_SPREAD, Model, Noise};
use super::slot_set::SLOTS;
use super::tables::POISSON;

impl Model {
    /// The model that stores `values` most briefly, or nearly.
    pub fn fit(values: &[u64], times: Option<&[u64]>) -> Self {
        let first = values.first().copied().unwrap_or(0);
        if times == Some(values) {
            return Self::exact(Basis::Times, 0);
        }
        if values.iter().all(|&value| value == first) {
            return Self::exact(Basis::Flat, first);
        }
        if let Some(model) = times.and_then(|times| whole_multiple(values, times)) {
            return model;
        }
        let poisson = poisson(values);
        if let (Some((model, true)), None) = (poisson, times) {
            return model;
        }

        let len = values.len() as u32;
        let summarize =
            |basis, centre| ResidualSummary::new(Self::exact(basis, centre), values, times);
        let previous = summarize(Basis::Previous, first);
        let ratio = times.and_then(|times| Some(summarize(Basis::Ratio, ratio(values, times)?)));
        // A flat centre beats the previous value by only about half a bit, and a median is slow to
        // find. So it is tried only if a ratio is not clearly better.
        let flat = ratio
            .is_none_or(|ratio| previous.lengths < ratio.lengths + len)
            .then(|| summarize(Basis::Flat, median(values)));
        let best = |key: fn(&ResidualSummary) -> u32| {
            let summaries = [ratio, flat].into_iter().flatten();
            summaries
                .chain([previous])
                .min_by_key(key)
                .unwrap_or(previous)
        };
        let (smooth, rough) = (best(|s| s.bell_bits), best(|s| s.lengths));
        let bell = smooth.model(Noise::Bell, smooth.by_mean);

        // Without outliers, a bell costs about 1.5 bits a value more than the residuals' lengths.
        let outliers = smooth.bell_bits > rough.lengths + len * 7 / 4;
        if !outliers && poisson.is_none() {
            return bell;
        }
        let robust = outliers.then(|| {
            let plain = summarize(Basis::Zero, 0);
            [
                rough.model(Noise::Heavy, rough.by_length),
                rough.model(Noise::Bell, 0),
                plain.model(Noise::Heavy, plain.by_length),
            ]
        });
        let others = robust.into_iter().flatten().chain(poisson.map(|p| p.0));
        let cheapest = others.chain([bell]).min_by_key(|model| {
            let mut cost = Cost::default();
            model.write(values, times, &mut cost);
            cost.0
        });
        cheapest.unwrap_or(bell)
    }

    fn exact(basis: Basis, centre: u64) -> Self {
        Self {
            basis,
            noise: Noise::Exact,
            spread: 0,
            centre,
        }
    }
}

/// How large a column's residuals are under one basis.
#[derive(Clone, Copy)]
struct ResidualSummary<'a> {
    basis: Model,
    len: usize,
    times: Option<&'a [u64]>,
    /// The total of the residuals' bit lengths.
    lengths: u32,
    /// Roughly how many bits the residuals would cost under a bell.
    bell_bits: u32,
    /// The spread that the residuals' mean suggests.
    by_mean: u32,
    /// The spread that the residuals' lengths suggest, which outliers barely move.
    by_length: u32,
}

impl<'a> ResidualSummary<'a> {
    #[inline(always)]
    fn new(basis: Model, values: &[u64], times: Option<&'a [u64]>) -> Self {
        /// 256 × 2^(-i/4), to take a level's scale out of a residual.
        const SHRINK: [u64; 4] = [256, 215, 181, 152];
        let (mut lengths, mut levels, mut total) = (0, 0, 0);
        basis.residuals(values, times, |residual, level| {
            lengths += bit_length(residual);
            levels += level;
            total += (residual.min(1 << 49) * SHRINK[level as usize % 4]) >> (level / 4);
        });
        let len = values.len().max(1) as u32;
        // The mean is in 256ths, so this is 8 × (log2(mean) + 8). The offsets below undo that and
        // go from a mean to a width or an entropy; they were tuned by measurement.
        let log_mean = log2_eighths(total / u64::from(len));
        Self {
            basis,
            len: values.len(),
            times,
            lengths,
            bell_bits: (len * log_mean + 2 * levels).saturating_sub(53 * len) / 8,
            by_mean: log_mean.saturating_sub(43) / 4,
            by_length: (4 * lengths + 6 * len).saturating_sub(levels) / (2 * len),
        }
    }

    fn model(&self, noise: Noise, spread: u32) -> Model {
        let mut model = Model {
            noise,
            spread: spread.min(MAX_SPREAD),
            ..self.basis
        };
        let grain = model.grain(self.len, self.times);
        model.centre = model.centre.saturating_add(1 << grain >> 1) >> grain << grain;
        model
    }
}

/// An exact model if each value is the same whole multiple of its `times`, as with messages of one
/// size.
fn whole_multiple(values: &[u64], times: &[u64]) -> Option<Model> {
    let factor = values.first()?.checked_div(*times.first()?)?;
    let centre = factor.checked_mul(1 << FRACTION)?;
    let mut pairs = values.iter().zip(times);
    let holds = pairs.all(|(&value, &times)| times.checked_mul(factor) == Some(value));
    holds.then(|| Model::exact(Basis::Ratio, centre))
}

/// The nearest Poisson table, and whether the values' variance is what it predicts.
fn poisson(values: &[u64]) -> Option<(Model, bool)> {
    let (mut total, mut squares) = (0, 0);
    for &value in values {
        if value > 255 {
            return None;
        }
        total += value;
        squares += value * value;
    }
    let len = values.len() as u64;
    let root = (64 * total).checked_div(len)?.isqrt().div_ceil(2).max(1);
    let model = Model {
        noise: Noise::Poisson,
        spread: root as u32 - 1,
        ..Model::exact(Basis::Zero, 0)
    };
    // The variance and the mean are both scaled by len², which avoids dividing.
    let (variance, mean) = (len * squares - total * total, len * total);
    let convincing = (mean / 2..=mean * 3 / 2).contains(&variance);
    (root <= POISSON.len() as u64).then_some((model, convincing))
}

fn ratio(values: &[u64], times: &[u64]) -> Option<u64> {
    let total = |column: &[u64]| column.iter().map(|&v| u128::from(v)).sum::<u128>();
    let ratio = (total(values) << FRACTION).checked_div(total(times))?;
    ratio.try_into().ok()
}

fn median(values: &[u64]) -> u64 {
    let mut copy = [0; SLOTS];
    let copy = &mut copy[..values.len()];
    copy.copy_from_slice(values);
    *copy.select_nth_unstable(values.len() / 2).1
}
