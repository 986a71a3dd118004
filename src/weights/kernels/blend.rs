//! Reads rows of weights that are kept as two vectors, without writing them out.

use fearless_simd::{dispatch, prelude::*};

use super::columns::{Block, ColumnWork, add_scaled, for_columns};
use super::{Kernels, Rows};
use crate::weights::penalty::soft;

/// The weights soft(a·`first` + b·`second`, threshold), with those three numbers for each group of rows.
#[derive(Clone, Copy)]
pub(crate) struct Blend<'a> {
    pub first: &'a [f64],
    pub second: &'a [f64],
    pub group_of_row: &'a [u8],
    pub of_group: &'a [[f64; 3]],
    /// False if all thresholds are zero.
    pub is_thresholded: bool,
}

impl Blend<'_> {
    #[inline(always)]
    pub fn of_row(&self, row: usize) -> [f64; 3] {
        self.of_group[usize::from(self.group_of_row[row])]
    }

    #[inline(always)]
    pub fn at(&self, index: usize, [a, b, threshold]: [f64; 3]) -> f64 {
        soft(a * self.first[index] + b * self.second[index], threshold)
    }
}

impl Kernels {
    /// `out += Σ value · blend[row]`. The rows have no scales.
    pub fn gather_blend(self, blend: Blend, rows: Rows, out: &mut [f64]) {
        let columns = out.len();
        dispatch!(self.0, simd => for_columns(simd, columns, GatherBlend { blend, rows, out }));
    }
}

struct GatherBlend<'a> {
    blend: Blend<'a>,
    rows: Rows<'a>,
    out: &'a mut [f64],
}

impl ColumnWork for GatherBlend<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let (blend, Rows { stride, features, upcoming, .. }) = (self.blend, self.rows);
        let (mut sums, mut upcoming) = (block.load::<S, V, N>(simd, self.out, 0), upcoming.iter());
        let fetch = |&row: &u32| {
            for matrix in [blend.first, blend.second] {
                block.prefetch::<N>(matrix.as_ptr().wrapping_add(row as usize * stride));
            }
        };
        features.for_each(
            #[inline(always)]
            |row, value| {
                upcoming.next().map(fetch);
                let [a, b, threshold] = blend.of_row(row);
                let first = block.load::<S, V, N>(simd, blend.first, row * stride);
                let mut second = block.load::<S, V, N>(simd, blend.second, row * stride);
                if !blend.is_thresholded {
                    add_scaled(simd, &mut sums, value * a, first);
                    return add_scaled(simd, &mut sums, value * b, second);
                }
                let (high, low) = (V::splat(simd, threshold), V::splat(simd, -threshold));
                for k in 0..N {
                    let free = first[k] * a + second[k] * b;
                    second[k] = free - free.max(low).min(high);
                }
                add_scaled(simd, &mut sums, value, second);
            },
        );
        upcoming.for_each(fetch);
        block.store(sums, self.out, 0);
    }

    #[inline(always)]
    fn single_column(&mut self) {
        let Self { blend, rows, out } = self;
        rows.features.for_each(|row, value| {
            out[0] += value * blend.at(row * rows.stride, blend.of_row(row))
        });
    }
}
