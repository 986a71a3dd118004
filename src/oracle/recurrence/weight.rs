//! exp(score/μ) with an exponent of its own. Sums then need no logarithm for each rule, and never overflow.

use std::f64::consts::{LN_2, LOG2_E};

use crate::weights::kernels::Kernels;

/// Adding this rounds a number of up to 2⁵¹ to an integer, which is left in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const ROUNDS_UP_TO: f64 = (1u64 << 51) as f64;

/// No sum of usable scores overflows at this factor, and a smaller μ would change nothing that shows.
const MAX_SCALE: f64 = 1e40;

/// Smaller powers are raised to this one, so that no product is subnormal, which would be slow.
const LEAST_POWER: f64 = -600.0;

/// A sum keeps its exponent until a term is this many powers of two above it.
const HEADROOM: f64 = 256.0;

/// `mantissa` · 2^`exponent`, with a whole exponent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Weight {
    pub mantissa: f64,
    pub exponent: f64,
}

/// The factor from a score to the base-2 logarithm of its weight.
pub(super) fn scale(mu: f64) -> f64 {
    (LOG2_E / mu).min(MAX_SCALE)
}

/// A whole exponent above `log`, and the natural logarithm of the mantissa.
#[inline(always)]
fn split(log: f64) -> (f64, f64) {
    let exponent = (log + ROUNDER) - (ROUNDER - 1.0);
    match log.abs() < ROUNDS_UP_TO {
        true => (exponent, (log - exponent) * LN_2),
        false => (log, if log == f64::NEG_INFINITY { log } else { 0.0 }),
    }
}

/// 2^`power`, for a whole power of up to 1023.
#[inline(always)]
fn two_to(power: f64) -> f64 {
    let power = if power > LEAST_POWER { power } else { LEAST_POWER };
    f64::from_bits((power + (ROUNDER + 1023.0)).to_bits() << 52)
}

impl Weight {
    /// The compiler drops a product with it.
    pub const ONE: Self = Self { mantissa: 1.0, exponent: -0.0 };

    /// Its exponent is finite, so that differences from it are never NaN.
    pub const EMPTY_SUM: Self = Self { mantissa: 0.0, exponent: f64::MIN };

    pub fn of(score: f64, scale: f64) -> Self {
        let (exponent, rest) = split(score * scale);
        Self { mantissa: rest.exp(), exponent }
    }

    /// The same for many scores. `buffer` is as long as they are.
    pub fn of_all(scores: &[f64], scale: f64, buffer: &mut [f64], weights: &mut Vec<Self>) {
        buffer.iter_mut().zip(scores).for_each(|(rest, score)| *rest = split(score * scale).1);
        Kernels::detect().exp(buffer, 1.0);
        weights.clear();
        let weight = |(&mantissa, score)| Self { mantissa, exponent: split(score * scale).0 };
        weights.extend(buffer.iter().zip(scores).map(weight));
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
