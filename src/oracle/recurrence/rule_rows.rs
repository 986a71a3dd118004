//! Vector kernels for a *row* of rules, in which rule k combines entry k of each of N lists.
//!
//! A weight is a mantissa and an integer exponent of 2. The kernels read full vectors, so every
//! list must have [`padded`] entries.

use std::f64::consts::LN_2;

use fearless_simd::{dispatch, f64x8, prelude::*, u64x8};

use crate::weights::kernels::{Kernels, exp_vector};

/// Smaller powers of 2 are raised to this one, so that no product is subnormal, which would be
/// slow.
pub(crate) const LEAST_POWER: f64 = -600.0;

/// Adding this rounds a number of up to 2⁵¹ to an integer, and leaves its biased exponent in the
/// low bits.
pub(crate) const TO_EXPONENT: f64 = 1.5 * (1u64 << 52) as f64 + 1023.0;
pub(crate) const ROUNDS_UP_TO: f64 = (1u64 << 50) as f64;

const LANES: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// A table of weights, and where each list starts in it.
type Lists<'a, const N: usize> = (&'a [[f64; 2]], [usize; N]);

#[inline]
pub(crate) fn padded(count: usize) -> usize {
    count.next_multiple_of(8)
}

impl Kernels {
    /// Writes 2^(score · `scale`) for each score, with a mantissa between 1/3 and 1, or 0 for −∞.
    pub fn write_weights(self, scores: &[f64], scale: f64, weights: &mut [[f64; 2]]) {
        dispatch!(self.0, simd => write_weights(simd, scores, scale, weights));
    }

    /// The largest of the first `count` sums.
    #[inline]
    pub fn best_of_row<const N: usize>(self, count: usize, lists: [&[f64]; N]) -> f64 {
        dispatch!(self.0, simd => best(simd, count, lists))
    }

    /// The sum of the first `count` products, at the largest of their exponents.
    #[inline]
    pub fn sum_of_row<const N: usize>(self, count: usize, lists: Lists<N>) -> [f64; 2] {
        dispatch!(self.0, simd => sum(simd, count, lists))
    }

    /// Multiplies each product by `unit[0]` · 2^−`unit[1]`, and adds the result to `uses` at the
    /// index of each of its factors. Returns the sum of those results.
    #[inline]
    pub fn share_row<const N: usize>(
        self,
        count: usize,
        lists: Lists<N>,
        unit: [f64; 2],
        uses: &mut [f64],
    ) -> f64 {
        dispatch!(self.0, simd => share(simd, count, lists, unit, uses))
    }
}

#[inline(always)]
fn write_weights<S: Simd>(simd: S, scores: &[f64], scale: f64, weights: &mut [[f64; 2]]) {
    let ((chunks, rest), mut last) = (scores.as_chunks::<8>(), [0.0; 8]);
    last[..rest.len()].copy_from_slice(rest);
    for (index, out) in
        weights[..padded(scores.len())].as_chunks_mut::<8>().0.iter_mut().enumerate()
    {
        let log = f64x8::from_slice(simd, chunks.get(index).unwrap_or(&last)) * scale;
        let is_small = log.abs().simd_lt(ROUNDS_UP_TO);
        let exponents = is_small.select((log + TO_EXPONENT) - (TO_EXPONENT - 1.0), log);
        let rests = is_small.select(log - exponents, f64x8::splat(simd, 0.0));
        let mantissas = exp_vector(simd, log.simd_eq(f64::NEG_INFINITY).select(log, rests), LN_2);
        let (low, high) = out.as_flattened_mut().split_at_mut(8);
        mantissas.zip_low(exponents).store_slice(low);
        mantissas.zip_high(exponents).store_slice(high);
    }
}

#[inline(always)]
fn first<S: Simd>(simd: S, count: usize, values: f64x8<S>, otherwise: f64) -> f64x8<S> {
    let is_wanted = f64x8::from_slice(simd, &LANES).simd_lt(count as isize as f64);
    is_wanted.select(values, f64x8::splat(simd, otherwise))
}

#[inline(always)]
fn best<S: Simd, const N: usize>(simd: S, count: usize, lists: [&[f64]; N]) -> f64 {
    let mut best = f64x8::splat(simd, f64::NEG_INFINITY);
    for chunk in 0..count.div_ceil(8) {
        let mut sums = f64x8::splat(simd, -0.0);
        for list in lists {
            sums += f64x8::from_slice(simd, &list[8 * chunk..][..8]);
        }
        best = best.max(first(simd, count - 8 * chunk, sums, f64::NEG_INFINITY));
    }
    best.reduce_max()
}

/// The mantissas and exponents of the eight products from `offset` on. Those past `count` are zero.
#[inline(always)]
fn products<S: Simd, const N: usize>(
    simd: S,
    count: usize,
    (table, starts): Lists<N>,
    offset: usize,
) -> [f64x8<S>; 2] {
    let (mut mantissas, mut exponents) = (f64x8::splat(simd, 1.0), f64x8::splat(simd, -0.0));
    for start in starts {
        let (low, high) = table[start + offset..][..8].as_flattened().split_at(8);
        let (low, high) = (f64x8::from_slice(simd, low), f64x8::from_slice(simd, high));
        (mantissas, exponents) =
            (mantissas * low.unzip_low(high), exponents + low.unzip_high(high));
    }
    [
        first(simd, count - offset, mantissas, 0.0),
        first(simd, count - offset, exponents, f64::NEG_INFINITY),
    ]
}

#[inline(always)]
fn two_to<S: Simd>(power: f64x8<S>) -> f64x8<S> {
    ((power.max(LEAST_POWER) + TO_EXPONENT).bitcast::<u64x8<S>>() << 52).bitcast()
}

#[inline(always)]
fn sum<S: Simd, const N: usize>(simd: S, count: usize, lists: Lists<N>) -> [f64; 2] {
    let (mut top, mut sum) = (f64x8::splat(simd, f64::MIN), f64x8::splat(simd, 0.0));
    for chunk in 0..count.div_ceil(8) {
        top = top.max(products(simd, count, lists, 8 * chunk)[1]);
    }
    let top = top.reduce_max();
    for chunk in 0..count.div_ceil(8) {
        let [mantissas, exponents] = products(simd, count, lists, 8 * chunk);
        sum = mantissas.mul_add(two_to(exponents - top), sum);
    }
    [sum.reduce_sum(), top]
}

#[inline(always)]
fn share<S: Simd, const N: usize>(
    simd: S,
    count: usize,
    lists: Lists<N>,
    unit: [f64; 2],
    uses: &mut [f64],
) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for chunk in 0..count.div_ceil(8) {
        let [mantissas, exponents] = products(simd, count, lists, 8 * chunk);
        let shares = mantissas * two_to(exponents - unit[1]) * unit[0];
        for start in lists.1 {
            let lanes = &mut uses[start + 8 * chunk..][..8];
            (f64x8::from_slice(simd, lanes) + shares).store_slice(lanes);
        }
        sum += shares;
    }
    sum.reduce_sum()
}

#[cfg(test)]
mod tests {
    use crate::weights::kernels::tests::{assert_close, for_each_case};

    #[test]
    fn a_row_of_rules_ignores_what_lies_past_it() {
        for_each_case(|kernels, width, numbers| {
            let len = super::padded(width);
            let [a, b] = [(); 2].map(|()| numbers(len));
            let best = (0..width).map(|k| a[k] + b[k]).fold(f64::MIN, f64::max);
            assert_eq!(kernels.best_of_row(width, [&a, &b]), best);

            let mut weights = vec![[0.0; 2]; 2 * len];
            kernels.write_weights(&[&a[..], &b[..width]].concat(), 1.0, &mut weights);
            let terms =
                Vec::from_iter((0..len).map(|k| f64::from(k < width) * (a[k] + b[k]).exp2()));
            let ([mantissa, exponent], mut uses) =
                (kernels.sum_of_row(width, (&weights, [0, len])), vec![0.0; 2 * len]);
            let shared = kernels.share_row(width, (&weights, [0, len]), [8.0, 3.0], &mut uses);
            assert_close(&[mantissa * exponent.exp2(), shared], &[terms.iter().sum(); 2]);
            assert_close(&uses, &terms.repeat(2));
        });
    }
}
