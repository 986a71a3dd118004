//! The linear map from the weights to one example's part scores.

use super::kernels::{Blend, Features, Kernels, RowScales, Rows, add_scaled};
use super::pattern::Pattern;
use super::shape::Shape;
use super::storage::Storage;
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
    items: DesignItems<'a>,
    shape: Shape,
    /// How many duplicate features each row stands for, or empty. A merged feature's values are
    /// those of one duplicate times the root of that count.
    multiplicities: &'a [u32],
    /// Which weights are stored, unless all are.
    pattern: Option<&'a Pattern>,
}

#[derive(Clone, Copy, Debug)]
enum DesignItems<'a> {
    None,
    Sparse(&'a SparseRows),
    Dense { columns: &'a [u32], values: &'a [f64] },
}

impl<'a> Design<'a> {
    /// The design of sparse feature rows. Fails if a row uses a feature at or past `features`.
    pub fn sparse(
        rows: &'a SparseRows,
        features: usize,
        width: usize,
        shared: usize,
    ) -> Result<Self> {
        Self::of_rows(rows, Shape::new(features, width, shared)?)
    }

    #[inline]
    pub(crate) fn of_rows(rows: &'a SparseRows, shape: Shape) -> Result<Self> {
        if let Some(largest) = rows.num_columns().checked_sub(1) {
            check::index("feature", largest, shape.features)?;
        }
        Ok(Self::new(DesignItems::Sparse(rows), shape))
    }

    /// `columns` lists `0..features`, which is not empty, and `values` holds all columns of each
    /// item.
    pub(crate) fn dense(columns: &'a [u32], values: &'a [f64], shape: Shape) -> Self {
        Self::new(DesignItems::Dense { columns, values }, shape)
    }

    /// The design whose scores are the weights.
    pub(crate) fn identity(dimension: usize) -> Self {
        Self::new(
            DesignItems::None,
            Shape { features: 0, width: IDENTITY_WIDTH, shared: dimension },
        )
    }

    fn new(items: DesignItems<'a>, shape: Shape) -> Self {
        Self { items, shape, multiplicities: &[], pattern: None }
    }

    /// Changes the width, which is valid only for a design without items.
    pub(crate) fn with_width(self, width: usize) -> Self {
        Self { shape: Shape { width, ..self.shape }, ..self }
    }

    pub(crate) fn with_multiplicities(self, multiplicities: &'a [u32]) -> Self {
        Self { multiplicities, ..self }
    }

    /// Stores only the weights of `pattern`, if there is one. It has this design's shape.
    pub(crate) fn with_pattern(self, pattern: Option<&'a Pattern>) -> Self {
        Self { pattern: pattern.or(self.pattern), ..self }
    }

    #[inline]
    pub(crate) fn storage(&self) -> Storage<'a> {
        Storage { shape: self.shape, pattern: self.pattern }
    }

    /// How many duplicate features a row of weights stands for.
    pub(crate) fn multiplicity(&self, row: usize) -> f64 {
        self.multiplicities.get(row).map_or(1.0, |&count| count.into())
    }

    /// Starts fetching the features of the first item.
    pub(crate) fn prefetch(&self) {
        if let DesignItems::Sparse(rows) = self.items {
            rows.prefetch();
        }
    }

    /// The same for all items.
    pub(crate) fn prefetch_all(&self) {
        if let DesignItems::Sparse(rows) = self.items {
            rows.prefetch_all();
        }
    }

    /// The number of part scores.
    pub fn num_parts(&self) -> usize {
        self.num_item_parts() + self.shape.shared
    }

    /// The number of those that are not shared.
    pub(crate) fn num_item_parts(&self) -> usize {
        self.num_items() * self.shape.width
    }

    pub(crate) fn shape(&self) -> Shape {
        self.shape
    }

    #[inline]
    pub(crate) fn num_items(&self) -> usize {
        match self.items {
            DesignItems::None => 0,
            DesignItems::Sparse(rows) => rows.num_rows(),
            DesignItems::Dense { columns, values } => values.len() / columns.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn item(&self, item: usize) -> Features<'a> {
        match self.items {
            DesignItems::None => Features::default(),
            DesignItems::Sparse(rows) => rows.row(item),
            DesignItems::Dense { columns, values } => Features {
                indices: columns,
                values: &values[item * columns.len()..][..columns.len()],
            },
        }
    }

    /// The rows that `item` reads, with those of the block `next` to be fetched meanwhile.
    #[inline]
    pub(super) fn rows<'s>(
        &self,
        item: usize,
        next: usize,
        scales: Option<RowScales<'s>>,
    ) -> Rows<'s>
    where
        'a: 's,
    {
        let upcoming = match self.items {
            DesignItems::Sparse(rows) if next < rows.num_rows() => rows.row(next).indices,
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
        let (Shape { features, width, .. }, kernels) = (self.shape, Kernels::detect());
        let (item_scores, shared_scores) = scores.split_at_mut(self.num_item_parts());
        if let Some(pattern) = self.pattern {
            self.gather_sparse((pattern, weights), scales, item_scores);
        } else {
            for (item, out) in item_scores.chunks_exact_mut(width).enumerate() {
                kernels.gather(weights, self.rows(item, item + 1, scales), out);
            }
        }
        let shared_weights = &weights[self.storage().shared()];
        let shared_rows = shared_scores.chunks_mut(width).zip(shared_weights.chunks(width));
        for (row, (out, weights)) in (features..).zip(shared_rows) {
            add_scaled(out, scales.map_or(1.0, |scales| scales.of(row)), weights);
        }
    }

    /// Adds the scores of the weights of `blend`.
    pub(crate) fn add_blended_scores(&self, blend: Blend, scores: &mut [f64]) {
        let (Shape { features, width, .. }, kernels) = (self.shape, Kernels::detect());
        let (item_scores, shared_scores) = scores.split_at_mut(self.num_items() * width);
        if let Some(pattern) = self.pattern {
            self.gather_sparse_blend(pattern, blend, item_scores);
        } else {
            for (item, out) in item_scores.chunks_exact_mut(width).enumerate() {
                kernels.gather_blend(blend, self.rows(item, item + 1, None), out);
            }
        }
        for (row, out) in (features..).zip(shared_scores.chunks_mut(width)) {
            let (places, numbers) = (self.storage().dense_row(row), blend.of_row(row));
            out.iter_mut().zip(places).for_each(|(out, index)| *out += blend.at(index, numbers));
        }
    }

    /// The row of shared weights whose scores are in `block`, or `None` if the block is an item's.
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
}
