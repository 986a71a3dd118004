//! Reads and updates the weight rows that sparse features point at.

use fearless_simd::{dispatch, prelude::*};

use super::Kernels;
use super::columns::{Block, ColumnWork, add_scaled, for_columns};

/// The features of one item. The last ones have `values`, and those before them are 1.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> Features<'a> {
    /// The indices whose value is 1, and those of `values`.
    #[inline(always)]
    pub fn split(&self) -> (&'a [u32], &'a [u32]) {
        self.indices.split_at(self.indices.len() - self.values.len())
    }

    /// Starts fetching the first of them.
    #[inline]
    pub fn prefetch(&self) {
        self.indices.iter().step_by(16).take(4).for_each(|index| super::prefetch(index));
        super::prefetch(self.values.as_ptr());
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let (units, others) = self.split();
        let others = others.iter().zip(self.values).map(|(&row, &value)| (row as usize, value));
        units.iter().map(|&row| (row as usize, 1.0)).chain(others)
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, f64)) {
        let (units, others) = self.split();
        for &row in units {
            visit(row as usize, 1.0);
        }
        for (&row, &value) in others.iter().zip(self.values) {
            visit(row as usize, value);
        }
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

/// The rows of a matrix that one item reads or updates.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    /// The distance between two rows.
    pub stride: usize,
    pub features: Features<'a>,
    pub scales: Option<RowScales<'a>>,
    /// Rows to fetch meanwhile, for the next item. Rare features miss every cache.
    pub upcoming: &'a [u32],
}

impl Kernels {
    /// `out += Σ value · scale · matrix[row]`, on the first `out.len()` columns.
    pub fn gather(self, matrix: &[f64], rows: Rows, out: &mut [f64]) {
        let columns = out.len();
        dispatch!(self.0, simd => for_columns(simd, columns, Gather { matrix, rows, out }));
    }

    /// `matrix[row] += value · scale · delta`, on the first `delta.len()` columns.
    pub fn scatter(self, matrix: &mut [f64], rows: Rows, delta: &[f64]) {
        dispatch!(self.0, simd => for_columns(simd, delta.len(), Scatter { matrix, rows, delta }));
    }

    /// The same, times `mask[row]`, unless that is empty.
    pub fn scatter_masked(self, matrix: &mut [f64], mask: &[f64], rows: Rows, delta: &[f64]) {
        if mask.is_empty() {
            return self.scatter(matrix, rows, delta);
        }
        let (columns, work) = (delta.len(), MaskedScatter(Scatter { matrix, rows, delta }, mask));
        dispatch!(self.0, simd => for_columns(simd, columns, work));
    }
}

impl Rows<'_> {
    /// Calls `visit` with the start of each row and its factor, and prefetches `block` of the
    /// upcoming rows, which is `N` vectors wide, in step with that.
    #[inline(always)]
    fn walk<const N: usize>(
        &self,
        matrix: *const f64,
        block: Block,
        mut visit: impl FnMut(usize, f64),
    ) {
        let Self { stride, features, scales, .. } = *self;
        let mut upcoming = self.upcoming.iter();
        let fetch = |&row: &u32| block.prefetch::<N>(matrix.wrapping_add(row as usize * stride));
        // Two loops, so that neither asks for the scales at each row.
        match scales {
            None => features.for_each(
                #[inline(always)]
                |row, value| {
                    upcoming.next().map(fetch);
                    visit(row * stride, value);
                },
            ),
            Some(scales) => features.for_each(
                #[inline(always)]
                |row, value| {
                    upcoming.next().map(fetch);
                    visit(row * stride, value * scales.of(row));
                },
            ),
        }
        upcoming.for_each(fetch);
    }
}

struct Gather<'a> {
    matrix: &'a [f64],
    rows: Rows<'a>,
    out: &'a mut [f64],
}

impl ColumnWork for Gather<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let (matrix, mut sums) = (self.matrix, block.load::<S, V, N>(simd, self.out, 0));
        self.rows.walk::<N>(
            matrix.as_ptr(),
            block,
            #[inline(always)]
            |start, factor| add_scaled(simd, &mut sums, factor, block.load(simd, matrix, start)),
        );
        block.store(sums, self.out, 0);
    }

    #[inline(always)]
    fn single_column(&mut self) {
        let (matrix, mut sum) = (self.matrix, self.out[0]);
        let add = |start: usize, factor: f64| sum += factor * matrix[start];
        self.rows.walk::<0>(matrix.as_ptr(), Block::FIRST_COLUMN, add);
        self.out[0] = sum;
    }
}

struct Scatter<'a> {
    matrix: &'a mut [f64],
    rows: Rows<'a>,
    delta: &'a [f64],
}

impl ColumnWork for Scatter<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let (matrix, delta) = (&mut *self.matrix, block.load::<S, V, N>(simd, self.delta, 0));
        self.rows.walk::<N>(
            matrix.as_ptr(),
            block,
            #[inline(always)]
            |start, factor| {
                let mut weights = block.load(simd, matrix, start);
                add_scaled(simd, &mut weights, factor, delta);
                block.store(weights, matrix, start);
            },
        );
    }

    #[inline(always)]
    fn single_column(&mut self) {
        let (matrix, delta) = (&mut *self.matrix, self.delta[0]);
        self.rows.walk::<0>(matrix.as_ptr(), Block::FIRST_COLUMN, |start, factor| {
            matrix[start] += factor * delta
        });
    }
}

struct MaskedScatter<'a>(Scatter<'a>, &'a [f64]);

impl ColumnWork for MaskedScatter<'_> {
    #[inline(always)]
    fn vectors<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
        &mut self,
        simd: S,
        block: Block,
    ) {
        let Self(Scatter { matrix, rows, delta }, mask) = self;
        let delta = block.load::<S, V, N>(simd, delta, 0);
        rows.walk::<N>(
            matrix.as_ptr(),
            block,
            #[inline(always)]
            |start, factor| {
                let (mut weights, mut change) =
                    (block.load(simd, matrix, start), block.load::<S, V, N>(simd, mask, start));
                for k in 0..N {
                    change[k] *= delta[k];
                }
                add_scaled(simd, &mut weights, factor, change);
                block.store(weights, matrix, start);
            },
        );
    }

    #[inline(always)]
    fn single_column(&mut self) {
        let Self(Scatter { matrix, rows, delta }, mask) = self;
        rows.walk::<0>(matrix.as_ptr(), Block::FIRST_COLUMN, |start, factor| {
            matrix[start] += factor * (delta[0] * mask[start])
        });
    }
}
