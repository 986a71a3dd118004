//! The exponential of non-positive numbers.

use std::f64::consts::LOG2_E;

use fearless_simd::{dispatch, f64x8, prelude::*, u64x8};

use super::Kernels;

/// Finite exponents are raised to this, about ln 10⁻¹⁰⁰. So only −∞ gives zero, and a product of
/// three results is never subnormal, which would be slow.
pub(crate) const EXP_FLOOR: f64 = -230.0;

/// ln 2 in two pieces. The first has few enough bits for its multiples to be exact.
const LN_2_HIGH: f64 = 0.693_145_751_953_125;
const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;

/// Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;

/// 1/k!. The next term is below 2⁻⁵² for |r| ≤ ln(2)/2.
const TAYLOR: [f64; 13] = {
    let mut terms = [1.0; 13];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

impl Kernels {
    /// Replaces each `v ≤ 0` by `exp(max(v / temperature, EXP_FLOOR))`, and −∞ by zero.
    pub fn exp(self, values: &mut [f64], temperature: f64) {
        // The reciprocal of a subnormal overflows, and 0 · ∞ is NaN.
        let scale = temperature.recip().min(f64::MAX);
        dispatch!(self.0, simd => exp_slice(simd, values, scale));
    }
}

#[inline(always)]
fn exp_slice<S: Simd>(simd: S, values: &mut [f64], scale: f64) {
    let (chunks, rest) = values.as_chunks_mut::<8>();
    for chunk in chunks {
        exp_vector(simd, f64x8::from_slice(simd, chunk), scale).store_slice(chunk);
    }
    if !rest.is_empty() {
        let mut padded = [0.0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        let result = exp_vector(simd, f64x8::from_slice(simd, &padded), scale);
        rest.copy_from_slice(&result.as_slice()[..rest.len()]);
    }
}

/// Writes x = k·ln 2 + r, so that eˣ = 2ᵏ·eʳ with a small r.
#[inline(always)]
pub(crate) fn exp_vector<S: Simd>(simd: S, value: f64x8<S>, scale: f64) -> f64x8<S> {
    let x = (value * scale).max(EXP_FLOOR);
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    let mut series = f64x8::splat(simd, TAYLOR[12]);
    for k in (0..12).rev() {
        series = series.mul_add(r, TAYLOR[k]);
    }
    let power: f64x8<S> = (shifted.bitcast::<u64x8<S>>() << 52).bitcast();
    value.simd_eq(f64::NEG_INFINITY).select(f64x8::splat(simd, 0.0), series * power)
}
