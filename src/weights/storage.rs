//! Where each weight of a matrix lies in a vector.

use std::ops::Range;

use super::pattern::Pattern;
use super::shape::Shape;

/// A shape and its optional pattern. Without a pattern, all rows are dense and in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Storage<'a> {
    pub shape: Shape,
    pub pattern: Option<&'a Pattern>,
}

impl Storage<'_> {
    pub fn num_weights(&self) -> usize {
        self.pattern.map_or(self.shape.num_weights(), Pattern::num_weights)
    }

    /// The number of dense rows, which are those of the first features.
    #[inline]
    pub fn dense_rows(&self) -> usize {
        self.pattern.map_or(self.shape.features, Pattern::dense_rows)
    }

    /// The index of the first sparse weight, after the dense rows and the shared weights.
    #[inline]
    pub fn sparse_start(&self) -> usize {
        self.dense_rows() * self.shape.width + self.shape.shared
    }

    /// The places of the shared weights.
    #[inline]
    pub fn shared(&self) -> Range<usize> {
        self.dense_rows() * self.shape.width..self.sparse_start()
    }

    /// The places of a dense row, or of a row of shared weights.
    #[inline]
    pub fn dense_row(&self, row: usize) -> Range<usize> {
        let Shape { features, width, .. } = self.shape;
        let start = width * if row < features { row } else { row - features + self.dense_rows() };
        start..self.sparse_start().min(start + width)
    }

    /// The row that is stored in this place among the dense and the shared ones.
    #[inline]
    pub fn row_at(&self, place: usize) -> usize {
        place.checked_sub(self.dense_rows()).map_or(place, |shared| self.shape.features + shared)
    }

    /// Calls `visit` with the column and the place of each weight of `row`.
    #[inline]
    pub fn for_row(&self, row: usize, mut visit: impl FnMut(usize, usize)) {
        match self.pattern {
            Some(pattern) if pattern.is_sparse(row) => {
                pattern.sparse_row(row).for_each(|(column, index)| visit(column, index));
            }
            _ => {
                let Range { start, end } = self.dense_row(row);
                let mask = self.pattern.map_or(&[][..], Pattern::mask);
                for column in 0..end - start {
                    if mask.get(start + column) != Some(&0.0) {
                        visit(column, start + column);
                    }
                }
            }
        }
    }

    /// Whether a feature's row is dense, and has no hole.
    pub fn is_complete(&self, row: usize) -> bool {
        let mask = self.pattern.map_or(&[][..], Pattern::mask);
        row < self.dense_rows()
            && mask.get(self.dense_row(row)).is_none_or(|of_row| !of_row.contains(&0.0))
    }

    /// Picks the stored weights out of `dense`, which is the full matrix.
    pub fn restrict(&self, dense: &[f64]) -> Vec<f64> {
        let (width, mut stored) = (self.shape.width, vec![0.0; self.num_weights()]);
        for row in 0..self.shape.num_rows() {
            self.for_row(row, |column, index| stored[index] = dense[row * width + column]);
        }
        stored
    }
}
