//! The linear map from the weights to one example's part scores.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::kernels::{Features, Kernels, LINE, RowScales, Rows, Selection, add_scaled};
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
    /// Empty, or how many equal features each row stands for. Its values are √ of that times theirs.
    multiplicities: &'a [u32],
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

/// Some adjacent columns of one block of parts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Patch {
    pub block: u32,
    start: u32,
    /// It may lie past the block's end.
    end: u32,
}

impl Patch {
    /// The whole line of `column`.
    pub fn around(block: u32, column: u32) -> Self {
        let start = column - column % LINE as u32;
        Self { block, start, end: start.saturating_add(LINE as u32) }
    }

    /// Grows to cover `other`, which is in the same block.
    pub fn cover(&mut self, other: Self) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
    }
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
        Ok(Self::new(Items::Sparse(rows), Shape::new(features, width, shared)?))
    }

    /// `columns` lists `0..features`, which is not empty, and `values` holds whole rows.
    pub(crate) fn dense(columns: &'a [u32], values: &'a [f64], shape: Shape) -> Self {
        Self::new(Items::Dense { columns, values }, shape)
    }

    /// The design whose scores are the weights.
    pub(crate) fn identity(dimension: usize) -> Self {
        Self::new(Items::None, Shape { features: 0, width: IDENTITY_WIDTH, shared: dimension })
    }

    fn new(items: Items<'a>, shape: Shape) -> Self {
        Self { items, shape, multiplicities: &[] }
    }

    pub(crate) fn with_multiplicities(self, multiplicities: &'a [u32]) -> Self {
        Self { multiplicities, ..self }
    }

    /// How many equal features a row of weights stands for.
    pub(crate) fn multiplicity(&self, row: usize) -> f64 {
        self.multiplicities.get(row).map_or(1.0, |&count| count.into())
    }

    /// Starts fetching the features of the first item.
    pub(crate) fn prefetch(&self) {
        if let Items::Sparse(rows) = self.items {
            rows.prefetch();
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
            Items::None => Features::default(),
            Items::Sparse(rows) => rows.row(item),
            Items::Dense { columns, values } => Features {
                indices: columns,
                values: &values[item * columns.len()..][..columns.len()],
            },
        }
    }

    /// The rows that `item` reads, with those of the block `next` to be fetched meanwhile.
    #[inline]
    fn rows<'s>(&self, item: usize, next: usize, scales: Option<RowScales<'s>>) -> Rows<'s>
    where
        'a: 's,
    {
        let upcoming = match self.items {
            Items::Sparse(rows) if next < rows.num_rows() => rows.row(next).indices,
            _ => &[],
        };
        Rows { stride: self.shape.width, features: self.item(item), scales, upcoming }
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
        for (item, out) in item_scores.chunks_exact_mut(width).enumerate() {
            kernels.gather(matrix, self.rows(item, item + 1, scales), out);
        }
        let shared_rows = shared_scores.chunks_mut(width).zip(shared_weights.chunks(width));
        for (row, (out, weights)) in (features..).zip(shared_rows) {
            add_scaled(out, scales.map_or(1.0, |scales| scales.of(row)), weights);
        }
    }

    /// Writes the scores of these patches, and leaves the rest of `scores` as it is.
    pub(crate) fn write_patch_scores(
        &self,
        weights: &[f64],
        patches: &[Patch],
        scores: &mut [f64],
    ) {
        let (width, kernels) = (self.shape.width, Kernels::detect());
        for (position, patch) in patches.iter().enumerate() {
            let (out, weights) =
                (&mut scores[self.parts_of(patch)], &weights[patch.start as usize..]);
            match self.shared_row(patch.block) {
                Some(row) => out.copy_from_slice(&weights[row * width..][..out.len()]),
                None => {
                    let next =
                        patches.get(position + 1).map_or(usize::MAX, |next| next.block as usize);
                    out.fill(0.0);
                    kernels.gather(weights, self.rows(patch.block as usize, next, None), out);
                }
            }
        }
    }

    /// The parts that make up a patch.
    #[inline]
    pub(crate) fn parts_of(&self, patch: &Patch) -> Range<usize> {
        let (first, width) = (patch.block as usize * self.shape.width, self.shape.width);
        first + patch.start as usize..(first + width.min(patch.end as usize)).min(self.num_parts())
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
        self.item(block as usize).for_each(visit);
    }

    /// Adds the transposed product with `part_gradient`, each row times its scale, to `weights`.
    pub(crate) fn pull_back(
        &self,
        part_gradient: &[f64],
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        let mut blocks = self.nonzero_blocks(part_gradient).peekable();
        while let Some((block, values)) = blocks.next() {
            let next = blocks.peek().map_or(usize::MAX, |next| next.0);
            self.pull_back_block(block, next, nonzero_lines(values), scales, weights);
        }
    }

    /// As [`pull_back`](Self::pull_back), for the entries of `part_gradient` within `patches`.
    pub(crate) fn pull_back_patches(
        &self,
        part_gradient: &[f64],
        patches: &[Patch],
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        for patch in patches {
            let (start, values) = nonzero_lines(&part_gradient[self.parts_of(patch)]);
            if !values.is_empty() {
                let columns = (patch.start as usize + start, values);
                self.pull_back_block(patch.block as usize, usize::MAX, columns, scales, weights);
            }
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
        parts.chunks(self.shape.width).enumerate().filter(|(_, values)| is_nonzero(values))
    }

    /// Pulls back the `values` of one block, which begin at column `start`.
    #[inline]
    fn pull_back_block(
        &self,
        block: usize,
        next: usize,
        (start, values): (usize, &[f64]),
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        let weights = &mut weights[start..];
        match self.shared_row(block as u32) {
            None => Kernels::detect().scatter(weights, self.rows(block, next, scales), values),
            Some(row) => {
                let scale = scales.map_or(1.0, |scales| scales.of(row));
                add_scaled(&mut weights[row * self.shape.width..], scale, values);
            }
        }
    }

    /// Pulls blocks back onto `shard`, which holds the weights of `rows`. Other rows are skipped.
    pub(crate) fn pull_back_onto<'p>(
        &self,
        blocks: impl Iterator<Item = (usize, &'p [f64])>,
        rows: &Range<usize>,
        shard: &mut [f64],
        [current, next]: &mut [Selection; 2],
    ) {
        let (stride, kernels) = (self.shape.width, Kernels::detect());
        let select = |selection: &mut Selection, block: Option<usize>| {
            let item = block.filter(|&block| block < self.num_items());
            selection.select(item.map(|item| self.item(item)).unwrap_or_default(), rows);
        };
        let mut blocks = blocks.peekable();
        select(next, blocks.peek().map(|first| first.0));
        while let Some((block, values)) = blocks.next() {
            std::mem::swap(current, next);
            select(next, blocks.peek().map(|next| next.0));
            let (features, upcoming) = (current.features(), next.features().indices);
            match self.shared_row(block as u32) {
                None if features.indices.is_empty() => {}
                None => {
                    let ((start, values), scales) = (nonzero_lines(values), None);
                    let rows = Rows { stride, features, scales, upcoming };
                    kernels.scatter(&mut shard[start..], rows, values);
                }
                Some(row) if rows.contains(&row) => {
                    add_scaled(&mut shard[(row - rows.start) * stride..], 1.0, values)
                }
                Some(_) => {}
            }
        }
    }
}

/// Or-ing the bits, less the sign, vectorises where a search would not.
#[inline]
fn is_nonzero(values: &[f64]) -> bool {
    values.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 != 0
}

/// `values` without the lines of zeros at its ends, and where that starts. Under the hinge few
/// labels of an item have a gradient, and most of each row then stays out of the cache.
#[inline]
fn nonzero_lines(values: &[f64]) -> (usize, &[f64]) {
    let Some(first) = values.chunks(LINE).position(is_nonzero) else { return (0, &[]) };
    let last = values.chunks(LINE).rposition(is_nonzero).unwrap_or(first);
    (first * LINE, &values[first * LINE..values.len().min((last + 1) * LINE)])
}
