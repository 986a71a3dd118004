//! The steps of a dynamic program that looks for a maximum.

use fearless_simd::{dispatch, f64x4, f64x8, prelude::*};

use super::Kernels;
use super::columns::{Block, ColumnWork, for_columns};

impl Kernels {
    /// `out[j] += max over i of (vector[i] + matrix[i][j])`
    pub fn add_max_plus(self, vector: &[f64], matrix: &[f64], out: &mut [f64]) {
        let width = out.len();
        dispatch!(self.0, simd => for_columns(simd, width, MaxPlus { vector, matrix, out }));
    }

    /// `best[j] = max(best[j], entry + row[j])`. Returns the smallest of them.
    pub fn raise(self, best: &mut [f64], entry: f64, row: &[f64]) -> f64 {
        dispatch!(self.0, simd => raise(simd, best, entry, row))
    }

    /// The largest `(a[i] + b[i]) + c[i]` of three equally long lists, without NaN.
    #[inline]
    pub fn max_of_sums(self, [a, b, c]: [&[f64]; 3]) -> f64 {
        let (len, b, c) = (a.len(), &b[..a.len()], &c[..a.len()]);
        if len < 4 {
            return (0..len).map(|i| (a[i] + b[i]) + c[i]).fold(f64::NEG_INFINITY, f64::max);
        }
        dispatch!(self.0, simd => max_of_sums(simd, [a, b, c]))
    }

    /// The largest of `values`, none of which is NaN; −∞ if there are none.
    pub fn max(self, values: &[f64]) -> f64 {
        dispatch!(self.0, simd => max(simd, values))
    }

    /// `best[j] = max(best[j], (base + gains[j]) − prices[j])`. Returns the largest of them.
    pub fn relax(self, best: &mut [f64], base: f64, gains: &[f64], prices: &[f64]) -> f64 {
        dispatch!(self.0, simd => {
            for (best, (gain, price)) in best.iter_mut().zip(gains.iter().zip(prices)) {
                let offer = (base + gain) - price;
                *best = if offer > *best { offer } else { *best };
            }
            max(simd, best)
        })
    }

    /// The place of the first of `values` that equals `wanted`, or their number.
    pub fn position(self, values: &[f64], wanted: f64) -> usize {
        dispatch!(self.0, _ => {
            let lacks = |chunk: &&[f64; 8]| chunk.iter().fold(true, |all, &v| all & (v != wanted));
            let skipped = 8 * values.as_chunks().0.iter().take_while(lacks).count();
            skipped + values[skipped..].iter().take_while(|&&value| value != wanted).count()
        })
    }

    /// Whether every value is −∞ or lies within ±`limit`.
    pub fn all_within(self, values: &[f64], limit: f64) -> bool {
        dispatch!(self.0, _ => values.iter().fold(true, |all, &v| all & ((v.abs() <= limit) | (v == f64::NEG_INFINITY))))
    }
}

/// For lists too short to be worth a kernel's call.
#[inline(always)]
pub(crate) fn highest(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

#[inline(always)]
fn max<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let Some(last) = values.last_chunk::<8>() else {
        return highest(values);
    };
    let mut best = f64x8::from_slice(simd, last);
    for chunk in values.as_chunks::<8>().0 {
        best = best.max(f64x8::from_slice(simd, chunk));
    }
    best.reduce_max()
}

#[inline(always)]
fn raise<S: Simd>(simd: S, best: &mut [f64], entry: f64, row: &[f64]) -> f64 {
    let ((chunks, rest), (row_chunks, row_rest)) =
        (best.as_chunks_mut::<8>(), row.as_chunks::<8>());
    let mut least = f64x8::splat(simd, f64::INFINITY);
    for (best, row) in chunks.iter_mut().zip(row_chunks) {
        let raised = f64x8::from_slice(simd, best).max(f64x8::from_slice(simd, row) + entry);
        raised.store_slice(best);
        least = least.min(raised);
    }
    rest.iter_mut().zip(row_rest).fold(least.reduce_min(), |least, (best, value)| {
        *best = best.max(value + entry);
        least.min(*best)
    })
}

#[inline(always)]
fn max_of_sums<S: Simd>(simd: S, [a, b, c]: [&[f64]; 3]) -> f64 {
    let last = a.len() - 4;
    let mut best = f64x4::from_slice(simd, &a[last..])
        + f64x4::from_slice(simd, &b[last..])
        + f64x4::from_slice(simd, &c[last..]);
    let [a, b, c] = [a, b, c].map(|list| list.as_chunks::<4>().0);
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        let sum = f64x4::from_slice(simd, a) + f64x4::from_slice(simd, b);
        best = best.max(sum + f64x4::from_slice(simd, c));
    }
    best.reduce_max()
}

struct MaxPlus<'a> {
    vector: &'a [f64],
    matrix: &'a [f64],
    out: &'a mut [f64],
}

impl ColumnWork for MaxPlus<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let mut best = [V::splat(simd, f64::NEG_INFINITY); N];
        for (&entry, row) in self.vector.iter().zip(self.matrix.chunks_exact(self.out.len())) {
            let row: [V; N] = block.load(simd, row, 0);
            for k in 0..N {
                best[k] = best[k].max(row[k] + entry);
            }
        }
        let base: [V; N] = block.load(simd, self.out, 0);
        for k in 0..N {
            best[k] += base[k];
        }
        block.store(best, self.out, 0);
    }

    #[inline(always)]
    fn single_column(&mut self) {
        let sums = self.vector.iter().zip(self.matrix).map(|(a, b)| a + b);
        self.out[0] += sums.fold(f64::NEG_INFINITY, f64::max);
    }
}
