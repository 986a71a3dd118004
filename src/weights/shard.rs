//! A range of rows of the weights, which one thread may update while others update theirs.

use std::ops::Range;

use super::design::Design;
use super::kernels::{Kernels, RowScales, Rows, Selection, add_scaled};
use super::pull_back::nonzero_lines;
use super::storage::Storage;

/// The weights of some rows. `start` is the index of the first among all weights.
struct Piece<'a> {
    rows: Range<usize>,
    start: usize,
    weights: &'a mut [f64],
}

pub(crate) struct Shard<'a> {
    dense: Piece<'a>,
    shared: Piece<'a>,
    sparse: Piece<'a>,
    selections: [Selection; 3],
}

impl Storage<'_> {
    /// Cuts `weights` at `ranges`, which cover all rows in order.
    pub fn shards<'w>(
        &self,
        weights: &'w mut [f64],
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> Vec<Shard<'w>> {
        let (features, dense_rows, width) =
            (self.shape.features, self.dense_rows(), self.shape.width);
        let (mut dense, rest) = weights.split_at_mut(dense_rows * width);
        let (mut shared, mut sparse) = rest.split_at_mut(self.shape.shared);
        let shard = |range: Range<usize>| {
            let piece =
                |within: Range<usize>, from: &mut &'w mut [f64], place: &dyn Fn(usize) -> usize| {
                    let [first, end] =
                        [range.start, range.end].map(|row| row.clamp(within.start, within.end));
                    let len = (place(end) - place(first)).min(from.len());
                    let weights = from.split_off_mut(..len).unwrap_or_default();
                    Piece { rows: first..end, start: place(first), weights }
                };
            let sparse_place = |row| {
                self.sparse_start() + self.pattern.map_or(0, |pattern| pattern.span(row).start)
            };
            Shard {
                dense: piece(0..dense_rows, &mut dense, &|row| row * width),
                shared: piece(features..usize::MAX, &mut shared, &|row| {
                    (row - features + dense_rows) * width
                }),
                sparse: piece(dense_rows..features, &mut sparse, &sparse_place),
                selections: Default::default(),
            }
        };
        ranges.map(shard).collect()
    }
}

impl Shard<'_> {
    /// Pulls back these blocks of a gradient in the parts, each row times its scale. Other rows are
    /// skipped.
    pub fn pull_back<'p>(
        &mut self,
        design: &Design,
        blocks: impl Iterator<Item = (usize, &'p [f64])>,
        scales: Option<RowScales>,
    ) {
        let Self { dense, shared, sparse, selections: [current, next, others] } = self;
        let (stride, pattern) = (design.shape().width, design.storage().pattern);
        let scale = |row| scales.map_or(1.0, |scales| scales.of(row));
        let shard_scales = scales
            .map(|all| RowScales { group_of_row: &all.group_of_row[dense.rows.start..], ..all });
        let mask =
            pattern.and_then(|pattern| pattern.mask().get(dense.start..)).unwrap_or_default();
        let select = |selection: &mut Selection, block: Option<usize>, rows: &Range<usize>| {
            let item = block.filter(|&block| block < design.num_items() && !rows.is_empty());
            selection.select(item.map(|item| design.item(item)).unwrap_or_default(), rows);
        };
        let mut blocks = blocks.peekable();
        select(next, blocks.peek().map(|first| first.0), &dense.rows);
        while let Some((block, values)) = blocks.next() {
            std::mem::swap(current, next);
            select(next, blocks.peek().map(|next| next.0), &dense.rows);
            if let Some(row) =
                design.shared_row(block as u32).filter(|row| shared.rows.contains(row))
            {
                add_scaled(
                    &mut shared.weights[(row - shared.rows.start) * stride..],
                    scale(row),
                    values,
                );
            }
            let (features, upcoming) = (current.features(), next.features().indices);
            if !features.indices.is_empty() {
                let (start, values) = nonzero_lines(values);
                let (rows, mask) =
                    (Rows { stride, features, scales: shard_scales, upcoming }, mask.get(start..));
                Kernels::detect().scatter_masked(
                    &mut dense.weights[start..],
                    mask.unwrap_or_default(),
                    rows,
                    values,
                );
            }
            let Some(pattern) = pattern else { continue };
            select(others, Some(block), &sparse.rows);
            others.features().for_each(|row, value| {
                let factor = value * scale(sparse.rows.start + row);
                for (column, index) in pattern.sparse_row(sparse.rows.start + row) {
                    sparse.weights[index - sparse.start] += factor * values[column];
                }
            });
        }
    }
}
