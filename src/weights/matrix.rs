//! A trained model's weights. Frequent rows are dense, and the others store only what is not zero.

use super::kernels;
use super::pattern::{self, Pattern};
use super::shape::Shape;
use super::storage::Storage;
use crate::{Design, Result, SparseRows, check};

/// The first rows are dense up to this many weights, whatever their zeros.
const SMALL: usize = 1 << 18;

#[derive(Clone, Debug)]
pub(crate) struct WeightMatrix {
    shape: Shape,
    pattern: Option<Pattern>,
    values: Vec<f64>,
}

impl WeightMatrix {
    /// `write_row` pushes a row's weights that are not zero, in order, with their columns. It sees
    /// each row twice.
    pub fn new(shape: Shape, write_row: impl Fn(usize, &mut Vec<(usize, f64)>)) -> Result<Self> {
        let mut entries = Vec::new();
        let lengths = Vec::from_iter((0..shape.features).map(|row| {
            write_row(row, &mut entries);
            entries.drain(..).len()
        }));
        let dense_rows = pattern::dense_rows(shape.width, lengths.iter().copied())
            .max((SMALL / shape.width).min(shape.features));
        let sparse = &lengths[dense_rows..];
        let len = dense_rows * shape.width + shape.shared + sparse.iter().sum::<usize>();
        check::memory(len, 1)?;
        let pattern = (!sparse.is_empty()).then(|| Pattern::new(shape, dense_rows));
        let mut matrix = Self { shape, pattern, values: kernels::zeros(len) };
        for row in 0..shape.num_rows() {
            write_row(row, &mut entries);
            for (column, value) in entries.drain(..) {
                let index = match &mut matrix.pattern {
                    Some(pattern) if pattern.is_sparse(row) => {
                        pattern.push(row, column);
                        pattern.num_weights() - 1
                    }
                    _ => matrix.storage().dense_row(row).start + column,
                };
                matrix.values[index] = value;
            }
        }
        Ok(matrix)
    }

    fn storage(&self) -> Storage<'_> {
        Storage { shape: self.shape, pattern: self.pattern.as_ref() }
    }

    pub fn num_rows(&self) -> usize {
        self.shape.num_rows()
    }

    pub fn num_nonzeros(&self) -> usize {
        self.values.iter().filter(|&&weight| weight != 0.0).count()
    }

    /// The weights of `row` that are not zero, by column.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let sparse_pattern = self.pattern.as_ref().filter(|pattern| pattern.is_sparse(row));
        let dense = if sparse_pattern.is_some() { 0..0 } else { self.storage().dense_row(row) };
        let entries = dense
            .enumerate()
            .chain(sparse_pattern.into_iter().flat_map(move |pattern| pattern.sparse_row(row)));
        entries.map(|(column, index)| (column, self.values[index])).filter(|entry| entry.1 != 0.0)
    }

    /// The part scores of an example with these features.
    pub fn scores(&self, features: &SparseRows) -> Result<Vec<f64>> {
        let Shape { features: rows, width, shared } = self.shape;
        let design = Design::sparse(features, rows, width, shared)?;
        let mut scores = vec![0.0; design.num_parts()];
        design.with_pattern(self.pattern.as_ref()).add_scores(&self.values, None, &mut scores);
        Ok(scores)
    }
}
