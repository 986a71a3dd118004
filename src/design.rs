//! The linear map from the weights to one example's part scores.

use std::ops::Range;

use crate::kernels::{Features, Kernels, RowScales};
use crate::{Result, SparseRows, check};

/// Rows of this many weights make up a design that has no features.
const IDENTITY_WIDTH: usize = 64;

/// The design matrix of one example: how its part scores follow linearly from the weights.
///
/// The weights are a `features × width` matrix W in row-major order, then `shared` more. The
/// part scores are the product X·W in row-major order, for the example's feature rows X, then
/// the shared weights as they are. Solvers that are given a design read and write only the rows
/// of W that the example uses.
#[derive(Clone, Copy, Debug)]
pub struct Design<'a> {
    items: Items<'a>,
    shape: Shape,
}

#[derive(Clone, Copy, Debug)]
enum Items<'a> {
    None,
    Sparse(&'a SparseRows),
    Dense { columns: &'a [u32], values: &'a [f64] },
}

/// The layout of the weights. The shared ones count as further rows, of which the last may be short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub features: usize,
    pub width: usize,
    pub shared: usize,
}

impl Shape {
    pub fn new(features: usize, width: usize, shared: usize) -> Result<Self> {
        check::at_least_one("the width", width)?;
        let weights = features as f64 * width as f64 + shared as f64;
        let fits = weights.max(features as f64) < f64::from(u32::MAX);
        check::parameter("the number of weights", weights, fits, "below 2^32")?;
        Ok(Self { features, width, shared })
    }

    pub fn num_weights(&self) -> usize {
        self.features * self.width + self.shared
    }

    pub fn num_rows(&self) -> usize {
        self.features + self.shared.div_ceil(self.width)
    }
}

impl<'a> Design<'a> {
    /// The design of sparse feature rows. Fails if a row uses a feature at or past `features`.
    pub fn sparse(
        rows: &'a SparseRows,
        features: usize,
        width: usize,
        shared: usize,
    ) -> Result<Self> {
        if let Some(largest) = rows.num_columns().checked_sub(1) {
            check::index("feature", largest, features)?;
        }
        Ok(Self { items: Items::Sparse(rows), shape: Shape::new(features, width, shared)? })
    }

    /// `columns` lists `0..features`, which is not empty, and `values` holds whole rows.
    pub(crate) fn dense(columns: &'a [u32], values: &'a [f64], shape: Shape) -> Self {
        Self { items: Items::Dense { columns, values }, shape }
    }

    /// The design whose scores are the weights.
    pub(crate) fn identity(dimension: usize) -> Self {
        Self {
            items: Items::None,
            shape: Shape { features: 0, width: IDENTITY_WIDTH, shared: dimension },
        }
    }

    /// The number of part scores.
    pub fn num_parts(&self) -> usize {
        self.num_items() * self.shape.width + self.shape.shared
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    #[inline]
    pub(crate) fn num_items(&self) -> usize {
        match self.items {
            Items::None => 0,
            Items::Sparse(rows) => rows.num_rows(),
            Items::Dense { columns, values } => values.len() / columns.len(),
        }
    }

    #[inline]
    pub(crate) fn item(&self, item: usize) -> Features<'a> {
        match self.items {
            Items::None => Features { indices: &[], values: None },
            Items::Sparse(rows) => rows.row(item),
            Items::Dense { columns, values } => Features {
                indices: columns,
                values: Some(&values[item * columns.len()..][..columns.len()]),
            },
        }
    }

    /// Adds the scores of `weights`, each row times its scale, to `scores`.
    pub(crate) fn add_scores(
        &self,
        weights: &[f64],
        scales: Option<RowScales>,
        scores: &mut [f64],
    ) {
        let Shape { features, width, .. } = self.shape;
        let kernels = Kernels::detect();
        let (matrix, shared_weights) = weights.split_at(features * width);
        let num_items = self.num_items();
        let (item_scores, shared_scores) = scores.split_at_mut(num_items * width);
        let is_sparse = matches!(self.items, Items::Sparse(_));
        for (item, out) in item_scores.chunks_exact_mut(width).enumerate() {
            if is_sparse && item + 1 < num_items {
                kernels.prefetch_rows(matrix, width, self.item(item + 1).indices);
            }
            kernels.gather(matrix, self.item(item), scales, out);
        }
        let shared_rows = shared_scores.chunks_mut(width).zip(shared_weights.chunks(width));
        for (row, (out, weights)) in (features..).zip(shared_rows) {
            add_scaled(out, scales.map_or(1.0, |scales| scales.of(row)), weights);
        }
    }

    /// Writes the scores of these blocks of parts, and leaves the rest of `scores` as it is.
    pub(crate) fn write_block_scores(&self, weights: &[f64], blocks: &[u32], scores: &mut [f64]) {
        let (width, kernels) = (self.shape.width, Kernels::detect());
        for (position, &block) in blocks.iter().enumerate() {
            if let (Items::Sparse(rows), Some(&next)) = (self.items, blocks.get(position + 1))
                && (next as usize) < rows.num_rows()
            {
                kernels.prefetch_rows(weights, width, rows.row(next as usize).indices);
            }
            let out = &mut scores[self.parts_of(block)];
            match self.shared_row(block) {
                Some(row) => out.copy_from_slice(&weights[row * width..][..out.len()]),
                None => {
                    out.fill(0.0);
                    kernels.gather(weights, self.item(block as usize), None, out);
                }
            }
        }
    }

    /// The parts that make up a block.
    #[inline]
    pub(crate) fn parts_of(&self, block: u32) -> Range<usize> {
        let start = block as usize * self.shape.width;
        start..(start + self.shape.width).min(self.num_parts())
    }

    /// The row of weights that a block repeats, unless the block is an item's.
    #[inline]
    pub(crate) fn shared_row(&self, block: u32) -> Option<usize> {
        (block as usize).checked_sub(self.num_items()).map(|row| self.shape.features + row)
    }

    /// Calls `visit` with each row of weights that a block reads, and its factor.
    #[inline]
    pub(crate) fn for_rows_of(&self, block: u32, mut visit: impl FnMut(usize, f64)) {
        if let Some(row) = self.shared_row(block) {
            return visit(row, 1.0);
        }
        let Features { indices, values } = self.item(block as usize);
        match values {
            None => indices.iter().for_each(|&row| visit(row as usize, 1.0)),
            Some(values) => {
                indices.iter().zip(values).for_each(|(&row, &x)| visit(row as usize, x))
            }
        }
    }

    /// Adds the transposed product with `part_gradient`, each row times its scale, to `weights`.
    pub(crate) fn pull_back(
        &self,
        part_gradient: &[f64],
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        for (block, values) in self.nonzero_blocks(part_gradient) {
            self.pull_back_block(block, values, scales, 0..self.shape.num_rows(), weights);
        }
    }

    /// Zeroes every weight that this example reads.
    pub(crate) fn clear_used_rows(&self, weights: &mut [f64]) {
        let Shape { features, width, .. } = self.shape;
        for &row in (0..self.num_items()).flat_map(|item| self.item(item).indices) {
            weights[row as usize * width..][..width].fill(0.0);
        }
        weights[features * width..].fill(0.0);
    }

    /// Cuts a vector of parts into blocks of one width, and skips those that are all zero.
    pub(crate) fn nonzero_blocks<'p>(
        &self,
        parts: &'p [f64],
    ) -> impl Iterator<Item = (usize, &'p [f64])> + use<'p> {
        // Or-ing the bits, less the sign, vectorises where a search would not.
        let is_nonzero =
            |values: &[f64]| values.iter().fold(0, |bits, v| bits | v.to_bits()) << 1 != 0;
        parts.chunks(self.shape.width).enumerate().filter(move |(_, values)| is_nonzero(values))
    }

    /// Pulls one block back onto `shard`, which holds the weights of `rows`. Other rows are skipped.
    #[inline]
    pub(crate) fn pull_back_block(
        &self,
        block: usize,
        values: &[f64],
        scales: Option<RowScales>,
        rows: Range<usize>,
        shard: &mut [f64],
    ) {
        match self.shared_row(block as u32) {
            None => Kernels::detect().scatter(shard, rows, self.item(block), scales, values),
            Some(row) => {
                if rows.contains(&row) {
                    let out = &mut shard[(row - rows.start) * self.shape.width..];
                    add_scaled(out, scales.map_or(1.0, |scales| scales.of(row)), values);
                }
            }
        }
    }
}

#[inline]
fn add_scaled(out: &mut [f64], scale: f64, values: &[f64]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out += scale * value;
    }
}
