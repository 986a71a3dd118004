//! The transpose of a design: from a gradient in the part scores to one in the weights.

use super::design::Design;
use super::kernels::{Kernels, LINE, RowScales, add_scaled};

impl Design<'_> {
    /// Adds the transposed product with `part_gradient`, each row times its scale, to `weights`.
    pub(crate) fn pull_back(
        &self,
        part_gradient: &[f64],
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        self.pull_back_blocks(self.nonzero_blocks(part_gradient), scales, weights);
    }

    /// The same for a gradient of which only these blocks are not zero.
    pub(crate) fn pull_back_blocks<'p>(
        &self,
        blocks: impl Iterator<Item = (usize, &'p [f64])>,
        scales: Option<RowScales>,
        weights: &mut [f64],
    ) {
        let runs = blocks.map(|(block, values)| {
            let (start, values) = nonzero_lines(values);
            (block, start, values)
        });
        let (mut runs, items) = (runs.peekable(), self.num_items());
        if let Some(pattern) = self.storage().pattern {
            let of_items = std::iter::from_fn(|| runs.next_if(|run| run.0 < items));
            self.scatter_sparse(pattern, of_items, scales, weights);
        }
        while let Some((block, start, values)) = runs.next() {
            if let Some(row) = self.shared_row(block as u32) {
                let scale = scales.map_or(1.0, |scales| scales.of(row));
                add_scaled(&mut weights[self.storage().dense_row(row)][start..], scale, values);
            } else {
                let rows = self.rows(block, runs.peek().map_or(usize::MAX, |next| next.0), scales);
                Kernels::detect().scatter(&mut weights[start..], rows, values);
            }
        }
    }

    /// Zeroes every weight that this example reads.
    pub(crate) fn clear_used_rows(&self, weights: &mut [f64]) {
        let storage = self.storage();
        for &row in (0..self.num_items()).flat_map(|item| self.item(item).indices) {
            storage.for_row(row as usize, |_, index| weights[index] = 0.0);
        }
        weights[storage.dense_rows() * storage.shape.width..storage.sparse_start()].fill(0.0);
    }

    /// Cuts a vector of parts into blocks of one width, and skips those that are all zero.
    pub(crate) fn nonzero_blocks<'p>(
        &self,
        parts: &'p [f64],
    ) -> impl Iterator<Item = (usize, &'p [f64])> + use<'p> {
        parts.chunks(self.shape().width).enumerate().filter(|(_, values)| is_nonzero(values))
    }
}

/// Or-ing the bits, less the sign, vectorises where a search would not.
#[inline]
fn is_nonzero(values: &[f64]) -> bool {
    values.iter().fold(0, |bits, value| bits | value.to_bits()) << 1 != 0
}

/// Trims the cache lines of zeros off both ends of `values`, and returns the start and the rest.
/// Under the hinge few labels of an item have a gradient, so most of each row need not be loaded.
#[inline]
pub(super) fn nonzero_lines(values: &[f64]) -> (usize, &[f64]) {
    let Some(first) = values.chunks(LINE).position(is_nonzero) else { return (0, &[]) };
    let last = values.chunks(LINE).rposition(is_nonzero).unwrap_or(first);
    (first * LINE, &values[first * LINE..values.len().min((last + 1) * LINE)])
}
