//! Floats with a separate exponent, for weights exp(score/μ). Their sums never overflow, and need
//! no logarithm for each rule.

use std::cell::Cell;
use std::f64::consts::{LN_2, LOG2_E};

use super::graph::{NO_LOSS, rarely};
use super::rule_rows::{LEAST_POWER, ROUNDS_UP_TO, TO_EXPONENT};

const CACHED_LOSSES: usize = 64;

/// The largest `scale`. No sum of valid scores overflows at it, and a smaller μ would not change
/// the result visibly.
const MAX_SCALE: f64 = 1e40;

/// A sum keeps its exponent until a term is this many powers of two above it.
const HEADROOM: f64 = 256.0;

/// `mantissa` · 2^`exponent`, with an integer exponent.
#[derive(Clone, Copy, Debug)]
pub(super) struct ExtendedFloat {
    pub mantissa: f64,
    pub exponent: f64,
}

/// The factor from a score to the base-2 logarithm of its weight.
pub(super) fn scale(mu: f64) -> f64 {
    (LOG2_E / mu).min(MAX_SCALE)
}

/// 2^`power`, for an integer power of up to 1023.
#[inline(always)]
fn two_to(power: f64) -> f64 {
    let power = if power > LEAST_POWER { power } else { LEAST_POWER };
    f64::from_bits((power + TO_EXPONENT).to_bits() << 52)
}

/// Tables hold weights as pairs, which the kernels can read.
impl From<[f64; 2]> for ExtendedFloat {
    #[inline(always)]
    fn from([mantissa, exponent]: [f64; 2]) -> Self {
        Self { mantissa, exponent }
    }
}

impl From<ExtendedFloat> for [f64; 2] {
    #[inline(always)]
    fn from(weight: ExtendedFloat) -> Self {
        [weight.mantissa, weight.exponent]
    }
}

impl ExtendedFloat {
    /// The exponent is −0, so that the compiler can remove a multiplication by this.
    pub const ONE: Self = Self { mantissa: 1.0, exponent: -0.0 };

    /// Its exponent is finite, so that differences from it are never NaN.
    pub const EMPTY_SUM: Self = Self { mantissa: 0.0, exponent: f64::MIN };

    /// 2^`log` by a Taylor series, since calling `exp2` would force the caller's sums out of their
    /// registers.
    #[inline(always)]
    fn two_to_the(log: f64) -> Self {
        let exponent =
            if log.abs() < ROUNDS_UP_TO { (log + TO_EXPONENT) - TO_EXPONENT } else { log };
        let rest = (log - exponent) * LN_2;
        Self {
            mantissa: (1..14).rev().fold(1.0, |sum, k| 1.0 + sum * rest / f64::from(k)),
            exponent,
        }
    }

    /// Whether the exponent is small enough to be added without rounding.
    #[inline(always)]
    pub fn is_exact(self) -> bool {
        self.exponent.abs() < ROUNDS_UP_TO
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self { mantissa: self.mantissa * other.mantissa, exponent: self.exponent + other.exponent }
    }

    #[inline(always)]
    pub fn add(&mut self, term: Self) {
        if term.exponent - self.exponent > HEADROOM {
            self.mantissa = self.at(term.exponent) + term.mantissa;
            self.exponent = term.exponent;
        } else {
            self.mantissa += term.at(self.exponent);
        }
    }

    /// The mantissa that it would have at this exponent.
    #[inline(always)]
    pub fn at(self, exponent: f64) -> f64 {
        self.mantissa * two_to(self.exponent - exponent)
    }

    /// With its mantissa in [1, 2), unless it is zero.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        if self.mantissa == 0.0 {
            return Self { mantissa: 0.0, exponent: f64::NEG_INFINITY };
        }
        let (bits, one) = (self.mantissa.to_bits(), 1f64.to_bits());
        let power = f64::from((bits >> 52) as i32 - 1023);
        Self { mantissa: f64::from_bits(bits << 12 >> 12 | one), exponent: self.exponent + power }
    }

    pub fn score(self, scale: f64) -> f64 {
        (self.exponent + self.mantissa.log2()) / scale
    }
}

/// A cache of the weights of task losses, which take few distinct values.
pub(super) struct LossWeights {
    scale: f64,
    known: [Cell<(f64, ExtendedFloat)>; CACHED_LOSSES],
}

impl LossWeights {
    pub fn new(scale: f64) -> Self {
        Self { scale, known: std::array::from_fn(|_| Cell::new((0.0, ExtendedFloat::ONE))) }
    }

    #[inline(always)]
    pub fn of(&self, loss: f64) -> ExtendedFloat {
        if loss.to_bits() == NO_LOSS.to_bits() {
            return ExtendedFloat::ONE;
        }
        // The hash is the low bits of the exponent and the top bits of the mantissa, inverted for
        // negative losses.
        let index = (loss.to_bits() >> 49) ^ (loss.to_bits() as i64 >> 63) as u64;
        let known = &self.known[index as usize % CACHED_LOSSES];
        if known.get().0.to_bits() != loss.to_bits() {
            rarely();
            known.set((loss, ExtendedFloat::two_to_the(loss * self.scale)));
        }
        known.get().1
    }
}
