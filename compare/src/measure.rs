//! Takes measurements.

use anyhow::Result;

/// Gives each of `N` contenders one turn a round, and returns the median of each one's figures.
/// `turn` is told the contender and the round. Who goes first changes with every round.
pub fn interleave<const N: usize>(
    rounds: usize,
    mut turn: impl FnMut(usize, usize) -> Result<f64>,
) -> Result<[f64; N]> {
    let mut figures = [const { Vec::new() }; N];
    for round in 0..rounds {
        for contender in (0..N).map(|place| (place + round) % N) {
            figures[contender].push(turn(contender, round)?);
        }
    }
    Ok(figures.map(median))
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    let count = figures.len();
    (figures[(count - 1) / 2] + figures[count / 2]) / 2.0
}
