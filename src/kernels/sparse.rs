//! Reads and updates the weight rows that sparse features point at.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::Kernels;
use super::columns::{Block, ColumnWork, add_scaled, for_columns};

/// The features of one item. Without `values`, each is 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Features<'a> {
    pub indices: &'a [u32],
    pub values: Option<&'a [f64]>,
}

impl Features<'_> {
    #[inline(always)]
    pub fn value(&self, position: usize) -> f64 {
        self.values.map_or(1.0, |values| values[position])
    }

    #[inline(always)]
    fn factor(&self, position: usize, row: usize, scales: Option<RowScales>) -> f64 {
        self.value(position) * scales.map_or(1.0, |scales| scales.of(row))
    }
}

/// A factor for each weight row, stored once for each group of rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowScales<'a> {
    pub group_of_row: &'a [u8],
    pub of_group: &'a [f64],
}

impl RowScales<'_> {
    #[inline(always)]
    pub fn of(&self, row: usize) -> f64 {
        self.of_group[usize::from(self.group_of_row[row])]
    }
}

impl Kernels {
    /// `out += Σ value · scale · matrix[row]`, for rows as wide as `out`.
    pub fn gather(
        self,
        matrix: &[f64],
        features: Features,
        scales: Option<RowScales>,
        out: &mut [f64],
    ) {
        let width = out.len();
        dispatch!(self.0, simd => for_columns(simd, width, Gather { matrix, features, scales, out }));
    }

    /// `row += value · scale · delta` for the features within `rows`, which `shard` holds.
    pub fn scatter(
        self,
        shard: &mut [f64],
        rows: Range<usize>,
        features: Features,
        scales: Option<RowScales>,
        delta: &[f64],
    ) {
        dispatch!(self.0, simd => for_columns(simd, delta.len(), Scatter { shard, rows, features, scales, delta }));
    }

    /// Starts fetching rows that will be read soon. Rare features miss every cache.
    #[inline]
    pub fn prefetch_rows(self, matrix: &[f64], width: usize, rows: &[u32]) {
        const LINE: usize = 8;
        for &row in rows {
            let start = matrix.as_ptr().wrapping_add(row as usize * width);
            // The processor follows a longer row by itself.
            for offset in [0, LINE, 2 * LINE, 3 * LINE] {
                prefetch(start.wrapping_add(offset.min(width - 1)));
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
fn prefetch(address: *const f64) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither faults nor changes memory.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn prefetch(_address: *const f64) {}

struct Gather<'a> {
    matrix: &'a [f64],
    features: Features<'a>,
    scales: Option<RowScales<'a>>,
    out: &'a mut [f64],
}

impl ColumnWork for Gather<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let width = self.out.len();
        let mut sums: [V; N] = block.load(simd, self.out, 0);
        for (position, &row) in self.features.indices.iter().enumerate() {
            let row = row as usize;
            let factor = self.features.factor(position, row, self.scales);
            add_scaled(simd, &mut sums, factor, block.load(simd, self.matrix, row * width));
        }
        block.store(sums, self.out, 0);
    }

    #[inline(always)]
    fn single_column(&mut self) {
        for (position, &row) in self.features.indices.iter().enumerate() {
            let row = row as usize;
            self.out[0] += self.features.factor(position, row, self.scales) * self.matrix[row];
        }
    }
}

struct Scatter<'a> {
    shard: &'a mut [f64],
    rows: Range<usize>,
    features: Features<'a>,
    scales: Option<RowScales<'a>>,
    delta: &'a [f64],
}

impl ColumnWork for Scatter<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let delta: [V; N] = block.load(simd, self.delta, 0);
        for (position, &row) in self.features.indices.iter().enumerate() {
            let row = row as usize;
            if self.rows.contains(&row) {
                let start = (row - self.rows.start) * self.delta.len();
                let mut weights = block.load(simd, self.shard, start);
                add_scaled(
                    simd,
                    &mut weights,
                    self.features.factor(position, row, self.scales),
                    delta,
                );
                block.store(weights, self.shard, start);
            }
        }
    }

    #[inline(always)]
    fn single_column(&mut self) {
        for (position, &row) in self.features.indices.iter().enumerate() {
            let row = row as usize;
            if self.rows.contains(&row) {
                let factor = self.features.factor(position, row, self.scales);
                self.shard[row - self.rows.start] += factor * self.delta[0];
            }
        }
    }
}
