//! Scores and pull-backs that touch only the few cache lines in which a sparse gradient lies.

use std::ops::Range;

use super::design::Design;
use super::kernels::{Kernels, LINE, RowScales};
use super::pull_back::nonzero_lines;

/// Some adjacent columns of one block of parts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patch {
    pub block: u32,
    pub start: u32,
    /// It may lie past the block's end.
    pub end: u32,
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

impl Design<'_> {
    /// Writes the scores of these patches, and leaves the rest of `scores` as it is.
    pub(crate) fn write_patch_scores(
        &self,
        weights: &[f64],
        patches: &[Patch],
        scores: &mut [f64],
    ) {
        let (storage, kernels) = (self.storage(), Kernels::detect());
        for (position, patch) in patches.iter().enumerate() {
            let (out, block, start) =
                (&mut scores[self.parts_of(patch)], patch.block as usize, patch.start as usize);
            if let Some(row) = self.shared_row(patch.block) {
                out.copy_from_slice(&weights[storage.whole_row(row)][start..][..out.len()]);
                continue;
            }
            out.fill(0.0);
            let next = patches.get(position + 1).map_or(usize::MAX, |next| next.block as usize);
            match storage.pattern {
                None => kernels.gather(&weights[start..], self.rows(block, next, None), out),
                Some(pattern) => self.gather_listed(pattern, weights, (block, start), None, out),
            }
        }
    }

    /// Calls `visit` with the row and the place of each weight that these patches read, perhaps twice.
    pub(crate) fn for_weights_of(&self, patches: &[Patch], mut visit: impl FnMut(usize, usize)) {
        for &Patch { block, start, end } in patches {
            self.for_rows_of(block, |row, _| {
                let columns = start as usize..end as usize;
                self.storage().for_row(row, columns, |_, index| visit(row, index));
            });
        }
    }

    /// The parts that make up a patch.
    #[inline]
    pub(crate) fn parts_of(&self, patch: &Patch) -> Range<usize> {
        let (first, width) = (patch.block as usize * self.shape().width, self.shape().width);
        first + patch.start as usize..(first + width.min(patch.end as usize)).min(self.num_parts())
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
}
