//! Reads and updates the weight rows that sparse features point at.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};

use super::Kernels;
use super::columns::{Block, ColumnWork, add_scaled, for_columns};
use crate::weights::penalty::soft;

/// The features of one item. The last ones have `values`, and those before them are 1.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> Features<'a> {
    /// The indices whose value is 1, and those of `values`.
    #[inline(always)]
    fn split(&self) -> (&'a [u32], &'a [u32]) {
        self.indices.split_at(self.indices.len() - self.values.len())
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

/// Those features of an item that lie within a range of rows, numbered from its start.
#[derive(Default)]
pub(crate) struct Selection {
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Selection {
    /// It writes every feature and keeps some, because a branch on each could not be predicted.
    pub fn select(&mut self, features: Features, rows: &Range<usize>) {
        let ((units, others), start) = (features.split(), rows.start as u32);
        self.indices.resize(features.indices.len(), 0);
        self.values.resize(others.len(), 0.0);
        let (indices, values) = (&mut self.indices[..], &mut self.values[..]);
        let is_within = |row: u32| usize::from((row.wrapping_sub(start) as usize) < rows.len());
        let (mut kept_units, mut kept_others) = (0, 0);
        for &row in units {
            indices[kept_units] = row.wrapping_sub(start);
            kept_units += is_within(row);
        }
        for (&row, &value) in others.iter().zip(features.values) {
            indices[kept_units + kept_others] = row.wrapping_sub(start);
            values[kept_others] = value;
            kept_others += is_within(row);
        }
        self.indices.truncate(kept_units + kept_others);
        self.values.truncate(kept_others);
    }

    pub fn features(&self) -> Features<'_> {
        Features { indices: &self.indices, values: &self.values }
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

    /// `out += factor · soft(a · first + b · second, threshold)`
    #[inline]
    pub fn add_thresholded(
        self,
        out: &mut [f64],
        factor: f64,
        [first, second]: [&[f64]; 2],
        [a, b, threshold]: [f64; 3],
    ) {
        dispatch!(self.0, _ => {
            for (out, (first, second)) in out.iter_mut().zip(first.iter().zip(second)) {
                *out += factor * soft(a * first + b * second, threshold);
            }
        });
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
