//! The probability tables. All are built at compile time, from integers alone.

/// Probabilities are multiples of 2^-PRECISION.
pub(super) const PRECISION: u32 = 10;
/// Stands in for any symbol to which a table gives no share.
pub(super) const ESCAPE: usize = 127;

const TOTAL: usize = 1 << PRECISION;
const ESCAPE_SHARE: usize = 4;

/// How many edges the covered slots have.
pub(super) static EDGE_COUNT: Distribution =
    Distribution::new(&[28, 26, 26, 14, 8, 4, 4, 2, 2, 1, 1]);
/// Which model a column of `times` uses, in the order of `column::KINDS`.
pub(super) static TIMES_KIND: Distribution = Distribution::new(&[40, 3, 8, 5, 4, 2, 2]);
/// Which model a column of sums uses.
pub(super) static SUM_KIND: Distribution = Distribution::new(&[2, 2, 2, 2, 2, 1, 2, 22, 3, 24, 2]);
/// The bit length of a number that could be anything.
pub(super) static ANY_LENGTH: Distribution = Distribution::new(&[
    4, 6, 8, 14, 20, 20, 14, 10, 8, 6, 4, 4, 2, 2, 2, 2, 1, 1, 1, 1,
]);
/// The bit length of a heavy-tailed residual, once its scale is shifted out.
pub(super) static HEAVY_LENGTH: Distribution =
    Distribution::new(&[112, 80, 104, 88, 48, 26, 16, 12, 8, 6, 4, 3, 2, 1, 1, 1]);

/// Poisson distributions: table `i` has the mean ((i + 1) / 4)².
pub(super) static POISSON: [Distribution; 32] = {
    let mut tables = [const { Distribution::new(&[1]) }; 32];
    let mut i = 0;
    while i < tables.len() {
        let root = i as u128 + 1;
        tables[i] = Distribution::recurrence(root * root, 0, 16);
        i += 1;
    }
    tables
};

/// Half bells, a little heavier in the tail than a normal: table `i` is 2^(i/4 - 2) wide.
pub(super) static BELL: [Distribution; 20] = {
    let mut tables = [const { Distribution::new(&[1]) }; 20];
    let mut i = 0;
    while i < tables.len() {
        let variance = (256u128 << i).isqrt();
        tables[i] = Distribution::recurrence(variance, variance, 256);
        i += 1;
    }
    tables
};

/// A symbol's part of the range `0..2^PRECISION`.
#[derive(Clone, Copy)]
pub(super) struct SymbolRange {
    pub start: u16,
    pub len: u16,
}

/// A distribution over the symbols `0..=ESCAPE`.
pub(super) struct Distribution {
    pub shares: [SymbolRange; ESCAPE + 1],
    /// The symbol that owns each value of the range.
    pub owners: [u8; TOTAL],
}

impl Distribution {
    /// Symbol `k` weighs `factor / (base + step × k)` times as much as the one before it.
    const fn recurrence(factor: u128, base: u128, step: u128) -> Self {
        let mut weights = [1 << 16; ESCAPE];
        let mut k = 1;
        while k < ESCAPE {
            weights[k] = weights[k - 1] * factor / (base + step * k as u128);
            k += 1;
        }
        Self::new(&weights)
    }

    const fn new(weights: &[u128]) -> Self {
        let (mut total, mut symbol) = (0, 0);
        while symbol < weights.len() {
            total += weights[symbol];
            symbol += 1;
        }
        let shared = TOTAL - ESCAPE_SHARE;
        let mut table = Self {
            shares: [SymbolRange { start: 0, len: 0 }; ESCAPE + 1],
            owners: [0; TOTAL],
        };
        let (mut so_far, mut start, mut symbol) = (0, 0, 0);
        while symbol < weights.len() {
            so_far += weights[symbol];
            let end = ((so_far * shared as u128 + total / 2) / total) as usize;
            table.assign(symbol, start, end);
            (start, symbol) = (end, symbol + 1);
        }
        table.assign(ESCAPE, shared, TOTAL);
        table
    }

    const fn assign(&mut self, symbol: usize, mut start: usize, end: usize) {
        self.shares[symbol] = SymbolRange {
            start: start as u16,
            len: (end - start) as u16,
        };
        while start < end {
            self.owners[start] = symbol as u8;
            start += 1;
        }
    }

    /// Whether `symbol` can be written without an escape.
    pub fn has(&self, symbol: u64) -> bool {
        symbol < ESCAPE as u64 && self.shares[symbol as usize].len > 0
    }
}
